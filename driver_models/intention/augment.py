"""Draws training windows from clips, varied in time so that position gives nothing away."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driver_models.features import names
from driver_models.features.names import STRAIGHT, WINDOW_TICKS
from driver_models.features.observations import Floats
from driver_models.features.scales import scaled_speed
from driver_models.intention.disturb import DRIVER, HISTOGRAMS, POSE, disturb
from driver_models.intention.disturb import Integers as Integers
from driver_models.intention.windows import shows_driver

# The share of clips that get each change.
SHIFTED, WITH_LEAD_IN, FROZEN, HELD = 0.45, 0.7, 0.03, 0.35
PASSING, TOO_FAST_TO_TURN_KMH = 0.15, 60
PACE_SPREAD = 0.15  # as a logarithm

_TICKS = np.arange(WINDOW_TICKS)
_SECOND_ENDS = np.arange(1, names.WINDOW_SECONDS + 1) * names.TICKS_PER_SECOND
_YAW = names.FEATURES.index("yaw")
_SPEED, _SPEED_KNOWN = names.group_columns("speed")
_JUNCTION = names.group_columns("junction")
_SIDES = np.array([1 if name.startswith("left") else -1 for name in names.CLASSES])
_STILL = np.array([0, 0.03, 0.47, 0.47, 0.03, 0, 0.25, 0.25, 0.25, 0.25], np.float32)


@dataclass(frozen=True)
class Batch:
    features: Floats
    labels: Integers
    counted: NDArray[np.bool_]  # for each second: the label holds, and the predictor would answer
    weights: Floats | None = None  # each label's confidence; None trusts all alike


def augment(
    features: Floats, labels: Integers, chosen: Integers, random: np.random.Generator
) -> Batch:
    """Draws variations of the `chosen` clips. The others lend their straight driving."""
    count = len(chosen)

    def chance(probability: float) -> NDArray[np.bool_]:
        return random.random(count) < probability

    # A clip ends where its manoeuvre begins and a live window does not, so clips slide later.
    delays = chance(SHIFTED) * random.integers(1, 5 * names.TICKS_PER_SECOND, count)
    pace = np.exp(random.normal(0, PACE_SPREAD, (count, 1)))
    anchor = random.uniform(0, WINDOW_TICKS, (count, 1))
    ticks = anchor + (_TICKS - delays[:, None] - anchor) * pace
    targets = labels[chosen]
    # A longer look towards a manoeuvre means the same, though the data has few: pause at its peak.
    peaks = (features[chosen, :, _YAW] * _SIDES[targets, None]).argmax(axis=1)[:, None]
    pauses = chance(HELD) * (targets != STRAIGHT) * random.integers(10, 100, count)
    pauses *= features[chosen, :, _YAW].any(axis=1)
    ticks -= (ticks - peaks).clip(0, pauses[:, None])
    batch = features[chosen[:, None], ticks.clip(0, WINDOW_TICKS - 1).astype(int)]

    straight = np.flatnonzero(labels == STRAIGHT)
    for row in np.flatnonzero(delays):
        before = batch[row, : delays[row]]
        if len(straight) and random.random() < WITH_LEAD_IN:
            lender = straight[random.integers(len(straight))]
            before[:, DRIVER] = features[lender, -delays[row] :, DRIVER]
        else:
            before[:] = 0

    for row in np.flatnonzero(chance(FROZEN)):
        batch[row][:, POSE] = 0
        batch[row][:, HISTOGRAMS] = _STILL
        targets[row] = STRAIGHT

    # Clips have few junctions that the car only passes, and roads have many.
    fast = batch[:, -1, _SPEED] > scaled_speed(TOO_FAST_TO_TURN_KMH)
    fast &= batch[:, -1, _SPEED_KNOWN] > 0
    for row in np.flatnonzero(chance(PASSING) & fast):
        batch[row, random.integers(-WINDOW_TICKS, WINDOW_TICKS).clip(0) :, _JUNCTION] = 1

    disturb(batch, targets, random)
    begun = (delays * (targets != STRAIGHT))[:, None] < _SECOND_ENDS
    return Batch(batch, targets, begun & answered(batch))


def answered(batch: Floats) -> NDArray[np.bool_]:
    """For each second of each window, whether the predictor would answer."""
    return shows_driver(batch.reshape(len(batch), names.WINDOW_SECONDS, -1, batch.shape[2]))
