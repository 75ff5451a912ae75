"""Notices that the cabin camera has been knocked.

A knock moves the whole cabin and leaves it there, while people and scenery move on their own. A
close-up with little cabin in it shows no knock; `NeutralPose` then finds the change by waiting.
"""

from math import atan2, degrees, hypot, inf

import cv2
import numpy as np

from foreglance_export.runner import Floats
from vehicle_agent.perception.picture_check import thumbnail, whole_of
from vehicle_agent.sensors.picture import Picture, Pixels, Region

_EVERY_S = 0.75
_SAME_SCENE = 0.5  # a correlation of edges, which a change of light leaves in place
_SIDE = 256
_KNOCK_SHIFT, _KNOCK_ROLL_DEG = 0.05, 6.0  # the shift is in picture widths
_FEWEST_MATCHES = 10
_LEAST_CABIN = 0.1  # of the scene; in a close-up, what is left round the driver is hair
_LEAST_SPREAD = 0.33  # of the picture; less may be one person, or one window

Shift = tuple[float, float, float]  # x, y and roll


class KnockCheck:
    def __init__(self) -> None:
        self._looked_at = -inf
        self._before: tuple[Picture, Floats] | None = None  # and its edges
        self._suspected: Shift | None = None

    def was_knocked(self, t: float, picture: Picture, face: Region | None) -> bool:
        if t - self._looked_at < _EVERY_S:
            return False
        self._looked_at, edges = t, _edges(picture)
        shift, suspected = None, self._suspected
        if self._before:
            alike = cv2.matchTemplate(self._before[1], edges, cv2.TM_CCOEFF_NORMED).item()
            shift = _shift(self._before[0], picture, face) if alike < _SAME_SCENE else None
        if shift is None or not _is_large(*shift):
            self._before, self._suspected = (picture, edges), None
            return False
        if suspected is None or _is_large(*(3 * np.subtract(shift, suspected))):
            self._suspected = shift  # it must be the same at the next look
            return False
        self._before, self._suspected = (picture, edges), None
        return True


def _is_large(x: float, y: float, roll_deg: float) -> bool:
    return hypot(x, y) > _KNOCK_SHIFT or abs(roll_deg) > _KNOCK_ROLL_DEG


def _edges(picture: Picture) -> Floats:
    return np.asarray(cv2.Laplacian(thumbnail(picture), cv2.CV_32F))


def _shift(before: Picture, after: Picture, face: Region | None) -> Shift | None:
    """How the cabin has moved, if corners across the picture agree on it."""
    finder, cabin = (
        cv2.ORB.create(500, nlevels=1, edgeThreshold=16, fastThreshold=8),
        _cabin_mask(after, face),
    )
    if cv2.countNonZero(cabin) < _LEAST_CABIN * cabin.size:
        return None
    new, new_marks = finder.detectAndCompute(_scene(after), cabin)
    old, old_marks = finder.detectAndCompute(_scene(before), _cabin_mask(before, None))
    if min(len(old), len(new)) < _FEWEST_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_marks, new_marks)
    if len(matches) < _FEWEST_MATCHES:
        return None
    starts = np.array([old[each.queryIdx].pt for each in matches]) - _SIDE / 2
    ends = np.array([new[each.trainIdx].pt for each in matches]) - _SIDE / 2
    transform, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=2.5)
    if transform is None or agree.sum() < _FEWEST_MATCHES:
        return None
    if np.ptp(ends[agree.ravel() > 0], axis=0).max() < _LEAST_SPREAD * _SIDE:
        return None
    (cosine, _, x), (sine, _, y) = transform.tolist()
    return x / _SIDE, y / _SIDE, degrees(atan2(sine, cosine))


def _scene(picture: Picture) -> Pixels:
    smooth = cv2.blur(picture.grey(whole_of(picture), _SIDE), (3, 3))
    return np.asarray(cv2.equalizeHist(smooth))


def _cabin_mask(picture: Picture, face: Region | None) -> Pixels:
    """The scene, less its edges and the driver's head and body."""
    whole, mask = whole_of(picture), np.zeros((_SIDE, _SIDE), np.uint8)

    def fill(left: float, top: float, right: float, bottom: float, value: int) -> None:
        corners = np.array([[left, top], [right, bottom]]) - (whole.x, whole.y)
        near, far = np.rint((corners / whole.size + 0.5) * _SIDE).astype(int).tolist()
        cv2.rectangle(mask, near, far, (value,), cv2.FILLED)

    edge = 0.03 * whole.size
    fill(edge, edge, picture.width - edge, picture.height - edge, 255)
    if face:
        reach = 0.7 * face.size
        fill(face.x - reach, face.y - reach, face.x + reach, picture.height, 0)
    return mask
