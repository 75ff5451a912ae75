"""Draws training windows from continuous driving, and lends its gaze to clips that have none."""

from collections.abc import Sequence

import numpy as np

from driver_models.datasets.streams import Stream
from driver_models.features.names import (
    CLASSES,
    STRAIGHT,
    TICKS_PER_SECOND,
    WINDOW_SECONDS,
    WINDOW_TICKS,
    columns,
    group_columns,
)
from driver_models.features.observations import Floats
from driver_models.intention.augment import Batch, answered
from driver_models.intention.disturb import Integers, disturb
from driver_models.road_score import FORESEEN_WITHIN_S

AHEAD_S = 2.0  # a manoeuvre is the answer from this long before its start
MANOEUVRE_SHARE = 0.3  # of the windows drawn; their weights restore the real odds
BOLDNESS = 11.0  # a second that foresees a manoeuvre is worth this many straight ones
WEIGHT = 2  # beside a clip, of which three times as many seconds count
GAZE_OVER_HEAD = 1.3
_EITHER = -1  # any answer will do
_YAW, _FACE_KNOWN, _GAZE_KNOWN = columns("yaw", "face_known", "gaze_known")
_GAZE = group_columns("gaze")


class StreamWindows:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self.features = np.concatenate([each.features for each in streams])
        self._answers = np.concatenate(list(map(_answers, streams)))
        whole = np.concatenate([np.arange(len(each.features)) >= WINDOW_TICKS for each in streams])
        self._ends = [np.flatnonzero(whole & (self._answers == k)) for k in range(len(CLASSES))]
        self._manoeuvre_ends = np.concatenate(self._ends[1:])

    def draw(self, count: int, random: np.random.Generator) -> Batch:
        straight, others = self._ends[STRAIGHT], self._manoeuvre_ends
        drawn = round(count * MANOEUVRE_SHARE) if len(others) else 0
        ends = np.concatenate(
            [random.choice(others, drawn), random.choice(straight, count - drawn)]
        )
        batch, labels = self._windows(ends), self._answers[ends]
        seconds = ends[:, None] - np.arange(WINDOW_SECONDS)[::-1] * TICKS_PER_SECOND
        counted = self._answers[seconds] == labels[:, None]
        # As for a manoeuvre, so that the place in the window gives nothing away.
        counted[:, : -round(AHEAD_S)] = False
        odds = len(others) / len(straight) * (1 - MANOEUVRE_SHARE) / MANOEUVRE_SHARE
        weights = np.where(labels == STRAIGHT, 1, BOLDNESS * odds).astype(np.float32)
        disturb(batch, labels, random)
        return Batch(batch, labels, counted & answered(batch), weights * WEIGHT)

    def lend_gaze(self, clips: Floats, labels: Integers, random: np.random.Generator) -> Floats:
        """Faces with no gaze get that of a stream before the same manoeuvre, on top of the head's.

        A unit sees both at once, which neither kind of data shows.
        """
        clips = clips.copy()
        for clip, label in zip(clips, labels, strict=True):
            if len(self._ends[label]) and not clip[:, _GAZE_KNOWN].any():
                end = random.choice(self._ends[label])
                gaze = self.features[end + 1 - WINDOW_TICKS : end + 1, _GAZE]
                gaze[:, 0] = (gaze[:, 0] + GAZE_OVER_HEAD * clip[:, _YAW]).clip(-2, 2)
                clip[:, _GAZE] = gaze * gaze[:, -1:] * clip[:, [_FACE_KNOWN]]
        return clips

    def _windows(self, ends: Integers) -> Floats:
        return self.features.take(ends[:, None] + np.arange(1 - WINDOW_TICKS, 1), axis=0)


def _answers(stream: Stream) -> Integers:
    """The class that is due at each tick."""
    t = np.arange(1, len(stream.features) + 1) / TICKS_PER_SECOND
    answers = np.full(len(t), STRAIGHT)
    for each in stream.manoeuvres:
        answers[(t > each.start_s - FORESEEN_WITHIN_S) & (t < each.end_s)] = _EITHER
    for each in stream.manoeuvres:
        if each.kind in CLASSES:
            answers[(t > each.start_s - AHEAD_S) & (t <= each.start_s)] = CLASSES.index(each.kind)
    return answers
