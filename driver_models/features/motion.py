"""The paper's histograms of landmark motion, free of face size, frame rate and tracker jitter."""

from math import hypot, sqrt

import numpy as np

from driver_models.features.observations import Floats

# The paper's bins are pixels a frame on Brain4Cars faces, whose `face_size` is 80 pixels.
REFERENCE_SIZE_PX = 80.0
_EDGES_PX = np.array([[-5.0], [-2.5], [0.0], [2.5], [5.0], [0.0]], np.float32)
_AXES = np.array([0, 0, 0, 0, 0, 1])  # five edges lie sideways, and the last upward
# With hard edges, a still head's histogram would be the sign of its tracker's noise.
_EDGE_SOFTNESS_PX = 1.5


def face_size(centred_points: Floats) -> float:
    """The points' spread along their longest axis, which neither a turn nor a nod shortens much."""
    (xx, xy), (_, yy) = (centred_points.T @ centred_points / len(centred_points)).tolist()
    return sqrt((xx + yy) / 2 + hypot((xx - yy) / 2, xy))


def motion_histograms(steps_px: Floats) -> list[float]:
    """SIDEWAYS_MOTION then MOTION_DIRECTION, from each point's (left, up) step in one tick."""
    beyond = 0.5 + 0.5 * np.tanh((steps_px.T[_AXES] - _EDGES_PX) / _EDGE_SOFTNESS_PX)
    count = len(steps_px)
    totals = beyond.sum(axis=1)
    shares = [1.0, *(totals[:-1] / count).tolist(), 0.0]
    left, up, up_left = shares[3], float(totals[-1]) / count, float(beyond[2] @ beyond[-1]) / count
    sideways = [shares[edge] - shares[edge + 1] for edge in range(6)]
    return [*sideways, up_left, up - up_left, left - up_left, 1 - left - up + up_left]
