"""Synthetic landmark tracks, for drivers whose habits differ."""

from dataclasses import dataclass

import numpy as np

from driver_models.datasets.brain4cars import Track, track_features
from driver_models.datasets.clips import Clip
from driver_models.features.names import CLASSES, TICKS_PER_SECOND, WINDOW_TICKS
from driver_models.features.observations import Face, RoadContext
from driver_models.features.pose import rotation_from

# One half of a face and its midline, as (left, up, forward) from the neck.
_HALF = np.array(
    [
        [1.3, 0.9, 0.4, 1.1, 0.4, 0.4, 0.7],
        [1.2, 1.4, 1.3, 0.7, 0.7, -0.5, -1.2],
        [2.4, 2.8, 3, 2.6, 2.8, 3.1, 2.8],
    ]
).T
_MIDLINE = np.array([(0, 0.8, 3), (0, 0.4, 3.2), (0, 0, 3.5), (0, -0.3, 3.6), (0, -0.6, 3.2)])
_POINTS = np.concatenate([_HALF, _HALF * (-1, 1, 1), _MIDLINE])
_BRAKING_KMH = 25  # lost in the six seconds before a turn


def face_at(
    yaw_deg: float, size_px: float = 80, mount: tuple[float, float, float] = (0, 0, 0)
) -> Face:
    rotation = rotation_from(*mount) @ rotation_from(yaw_deg, 0, 0)
    points = (_POINTS @ rotation.T)[:, :2] * (size_px, -size_px) + 500
    return Face(points.astype(np.float32), rotation)


@dataclass(frozen=True)
class Habits:
    check_deg: float  # how far the head turns before a manoeuvre
    idle_deg: float  # and how far when nothing follows
    check_s: float = 1.5


def synthetic_clips(driver: str, habits: Habits, count: int, seed: int) -> list[Clip]:
    random, t, clips = np.random.default_rng(seed), np.arange(WINDOW_TICKS) / TICKS_PER_SECOND, []
    for number in range(count):
        label = max(number % 7 - 2, 0)
        name = CLASSES[label]
        side = random.choice([1, -1]) if name == "straight" else 1 if "left" in name else -1
        size = side * (habits.check_deg if label else habits.idle_deg) * random.uniform(0.8, 1.2)
        knots = random.uniform(1.2, 3) + np.array(
            [0, 0.4, 0.4 + habits.check_s, 0.8 + habits.check_s]
        )
        yaws = np.interp(t, knots, [0, size, size, 0]) + random.normal(0, 0.15, len(t))
        turning = "turn" in name
        last_kmh = random.uniform(10, 25) if turning else random.uniform(50, 110)
        speeds_kmh = np.linspace(last_kmh + _BRAKING_KMH * turning, last_kmh, len(t))
        lanes = not turning  # they turn off a street of one lane, and cruise in the middle of three
        roads = [RoadContext(speed, lanes, lanes, turning) for speed in speeds_kmh.tolist()]
        features = track_features(Track(list(map(face_at, yaws)), roads))
        clips.append(
            Clip(f"{driver}-{seed}-{number}", label, features, str(number), "synthetic", driver)
        )
    return clips
