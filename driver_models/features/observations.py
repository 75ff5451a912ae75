"""What the sensors know at one moment. `None` always means unknown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

FAR_EYE_HIDDEN = 0.45  # the sine of the yaw past which the nose is in the way

# Rigid points that both trackers mark, as (68-point index, Face Mesh index).
SHARED_LANDMARKS = {
    **{17: 70, 19: 105, 21: 107, 22: 336, 24: 334, 26: 300},  # brows
    **{27: 168, 28: 197, 29: 5, 30: 4, 31: 98, 33: 2, 35: 327},  # nose
    **{36: 33, 39: 133, 42: 362, 45: 263},  # eye corners
    **{48: 61, 54: 291},  # mouth corners
}


@dataclass(frozen=True)
class Face:
    points: Floats  # SHARED_LANDMARKS × (x, y), in pixels of the upright picture
    rotation: NDArray[np.float64]  # the head's axes in the camera's frame; see pose.py
    eye_direction_deg: tuple[float, float] | None = None  # left and up, relative to the head
    eye_openness: float | None = None  # the gap between the lids, over the eye's width
    iris_contrast: float | None = None  # high while an iris shows, whatever the lids seem to do
    mouth_openness: float | None = None  # the gap between the lips, over the mouth's width
    smile: float | None = None  # the mouth's width, over the span of the eyes


@dataclass(frozen=True)
class RoadContext:
    speed_kmh: float | None = None
    lane_left: bool | None = None
    lane_right: bool | None = None
    junction: bool | None = None
