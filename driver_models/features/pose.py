"""Head rotations.

The camera's frame has x to the picture's right, y up and z towards the camera. A driver who faces
the camera has their left at x, so yaw is positive to the driver's left and pitch is positive up.
"""

from math import asin, atan2, cos, degrees, radians, sin

import numpy as np
from numpy.typing import NDArray


def rotation_from(yaw_deg: float, pitch_deg: float, roll_deg: float) -> NDArray[np.float64]:
    """A turn about y, of a nod about x, of a tilt about z."""
    yaw, pitch, roll = radians(yaw_deg), radians(pitch_deg), radians(roll_deg)
    cy, sy, cp, sp, cr, sr = cos(yaw), sin(yaw), cos(pitch), sin(pitch), cos(roll), sin(roll)
    return np.array(
        [
            [cy * cr - sy * sp * sr, -cy * sr - sy * sp * cr, sy * cp],
            [cp * sr, cp * cr, sp],
            [-sy * cr - cy * sp * sr, sy * sr - cy * sp * cr, cy * cp],
        ]
    )


def angles_of(rotation: NDArray[np.float64]) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees: the inverse of `rotation_from`."""
    (_, _, nose_x), (side_y, top_y, nose_y), (_, _, nose_z) = rotation.tolist()
    pitch = asin(max(-1.0, min(1.0, nose_y)))
    return degrees(atan2(nose_x, nose_z)), degrees(pitch), degrees(atan2(side_y, top_y))
