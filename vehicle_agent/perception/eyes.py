"""Reads the eyes: from the networks' lids and iris, and from the picture itself.

The networks cost twenty times as much as a look at the picture. So on each frame the eyes are only
compared with how they were at the last reading, and are read again when they have changed.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import asin, atan2, cos, degrees, hypot, radians, sqrt

import cv2
import numpy as np

from driver_models.features.observations import FAR_EYE_HIDDEN
from foreglance_export.runner import Floats
from vehicle_agent.perception.mesh import Mesh
from vehicle_agent.sensors.picture import Picture, Pixels, Region

MIN_EYE_WIDTH_PX = 10
_EYEBALL_RADIUS = 0.4  # in eye widths
_SHUT = 0.12  # below this openness, the iris is a guess
_CORNERS = np.array([[33, 133], [362, 263]])  # of the right eye and the left, in picture order
_SIDE, _EYE_WIDTH = 32, 25.6  # of a patch round one eye, in its pixels
_IRIS_SIGMA = 3.0
_THIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_OPENING = np.s_[11:21, 8:24]  # where in the patch the iris can be
_LIDS = np.s_[8:24, 4:28]
_BELOW_EYE = np.s_[19:28, 6:26]
_NOSE_TIP = 4
_DARK_LENS, _BLACK_LENS = 0.56, 0.3  # of the skin's brightness: below the eye, and across it
_CHANGED = 0.025  # one less the correlation of two patches
_CONTRAST_CHANGED, _CONTRAST_CHANGED_TURNING = 0.12, 0.3
_LIDS_STAYED = 0.07  # of their gap
_TURNED = cos(radians(4))


@dataclass(frozen=True)
class Eyes:
    """As in `Face`. All unknown if the eyes are too small, or behind dark glasses."""

    direction_deg: tuple[float, float] | None = None
    openness: float | None = None
    iris_contrast: float | None = None


class EyeReader:
    def __init__(self) -> None:
        self.eyes = Eyes()
        self._patches: dict[int, Pixels] = {}  # by eye, at the last reading
        self._facing = np.zeros(3)
        self._patience = 1.0  # rises while glare or noise keeps changing eyes whose lids stay put
        self._change_seen = False

    def read(self, picture: Picture, mesh: Mesh) -> None:
        before, on_change, self._change_seen = self.eyes.openness, self._change_seen, False
        self.eyes, self._patches, self._facing = Eyes(), {}, mesh.rotation[:, 2]
        if mesh.eyes is None or mesh.presence <= 0:
            return
        lids = {eye: each for eye in (0, 1) if (each := _lids_and_iris(mesh, mesh.eyes, eye))}
        patches = {eye: _patch(picture, mesh, eye) for eye in lids}
        if not patches or _are_behind_dark_lenses(picture, mesh, patches.values()):
            return
        yaw, pitch, gap = (sum(values) / len(lids) for values in zip(*lids.values(), strict=True))
        contrast = _iris_contrast(patches.values())
        self.eyes = Eyes((yaw, pitch) if gap > _SHUT else None, gap, contrast)
        self._patches = patches
        in_vain = on_change and before is not None and abs(gap - before) < _LIDS_STAYED * before
        self._patience = min(self._patience * 1.4, 4) if in_vain else max(self._patience / 1.2, 1)

    def head_has_turned(self, mesh: Mesh) -> bool:
        """Since the last reading."""
        return bool(mesh.rotation[:, 2] @ self._facing < _TURNED)

    def have_changed(self, picture: Picture, mesh: Mesh) -> bool:
        """Whether the lids have moved. A turn changes the eyes too, but keeps the iris in view."""
        if (before_contrast := self.eyes.iris_contrast) is None:
            return False
        patches = {eye: _patch(picture, mesh, eye) for eye in self._patches}
        alike = sum(_correlation(self._patches[eye][_LIDS], patches[eye][_LIDS]) for eye in patches)
        if alike / len(patches) > 1 - _CHANGED * self._patience:
            return False
        contrast = _iris_contrast(patches.values())
        limit = _CONTRAST_CHANGED_TURNING if self.head_has_turned(mesh) else _CONTRAST_CHANGED
        self._change_seen = abs(contrast - before_contrast) > limit * max(contrast, before_contrast)
        return self._change_seen


def _lids_and_iris(mesh: Mesh, eyes: Floats, eye: int) -> tuple[float, float, float] | None:
    """Yaw, pitch and the lids' gap, if the picture shows this eye."""
    side = 1 - 2 * eye
    outer, lower, inner, upper, iris = (complex(x, y) for x, y in eyes[eye].tolist())
    span = side * (inner - outer)  # towards the driver's left
    if abs(span) < MIN_EYE_WIDTH_PX or -side * mesh.rotation[0, 2] >= FAR_EYE_HIDDEN:
        return None
    offset = (iris - (outer + inner) / 2) / span / _EYEBALL_RADIUS
    # A turned eye looks narrower, but no taller.
    gap = max(((lower - upper) / span).imag, 0) * hypot(*mesh.rotation[:2, 0])
    return _arc(offset.real), _arc(-offset.imag), gap


def _arc(sine: float) -> float:
    return degrees(asin(max(-1.0, min(1.0, sine))))


def _patch(picture: Picture, mesh: Mesh, eye: int) -> Pixels:
    (x0, y0, _), (x1, y1, _) = mesh.points[_CORNERS[eye]].tolist()
    size = hypot(x1 - x0, y1 - y0) * _SIDE / _EYE_WIDTH
    return picture.grey(Region((x0 + x1) / 2, (y0 + y1) / 2, size, atan2(y1 - y0, x1 - x0)), _SIDE)


def _correlation(one: Pixels, other: Pixels) -> float:
    """Of the patches at half size, which averages out noise and the mesh's jitter."""
    a, b = cv2.pyrDown(one).ravel().astype(float), cv2.pyrDown(other).ravel().astype(float)
    sum_a, sum_b, count = a.sum(), b.sum(), len(a)
    spread = (a @ a - sum_a**2 / count) * (b @ b - sum_b**2 / count)
    return float(a @ b - sum_a * sum_b / count) / sqrt(max(spread, 1e-6))


def _hessian_filters() -> Floats:
    """Blur, then the second difference, the first, or neither, along one axis of a patch."""
    identity = np.eye(_SIDE, dtype=np.float32)
    blur = cv2.GaussianBlur(identity, (1, 25), 0, sigmaY=_IRIS_SIGMA)
    steps = (1, -2, 1), (-1, 0, 1), (1, 2, 1)
    return np.stack([cv2.filter2D(blur, -1, np.array(step, np.float32)[:, None]) for step in steps])


# As matrices, the three derivatives of the opening take two products.
_FILTERS = _hessian_filters()
_DOWN = _FILTERS[::-1, _OPENING[0]].copy()
_ACROSS = _FILTERS[:, _OPENING[1]].transpose(0, 2, 1).copy()


def _iris_contrast(patches: Collection[Pixels]) -> float:
    """The strongest dark, round spot: the Hessian's lesser eigenvalue, over the range of shades.

    Glints are first cut down, and thin lines are closed over: lashes, and the rims of glasses.
    """
    total = 0.0
    for patch in patches:
        skin, darkest = cv2.mean(patch)[0], cv2.minMaxLoc(patch)[0]
        matt = cv2.threshold(patch, skin, 255, cv2.THRESH_TRUNC)[1]
        plain = cv2.morphologyEx(matt, cv2.MORPH_CLOSE, _THIN)
        xx, xy, yy = _DOWN @ plain.astype(np.float32) @ _ACROSS
        lesser = cv2.minMaxLoc(xx + yy - cv2.magnitude(xx - yy, xy + xy))[1] / 2
        total += max(lesser, 0) / (skin - darkest + 5)
    return total / len(patches)


def _are_behind_dark_lenses(picture: Picture, mesh: Mesh, patches: Collection[Pixels]) -> bool:
    below, across = (
        max(cv2.mean(patch[part])[0] for patch in patches) for part in (_BELOW_EYE, _LIDS)
    )
    x, y, _ = mesh.points[_NOSE_TIP].tolist()
    nose_and_cheeks = picture.grey(Region(x, y, mesh.region.size / 4), 6)
    skin = sorted(nose_and_cheeks.ravel().tolist())[20]  # above the median, for the nostrils
    return bool(below < _DARK_LENS * skin or across < _BLACK_LENS * skin)
