"""Carries a mesh across the frames between two runs of its network, at a sixth of the cost.

Optical flow follows a few rigid points. Their depth is known from the mesh, so their motion gives
the whole head's, turns and nods included.
"""

from math import sqrt
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foreglance_export.runner import Floats
from vehicle_agent.perception.mesh import Mesh
from vehicle_agent.sensors.picture import Picture

_SIDE = 88
# Brows, nose, eye corners, mouth corners and chin: rigid, and with texture to follow.
_POINTS = np.array(
    [70, 105, 107, 336, 334, 300, 168, 4, 98, 2, 327, 33, 133, 362, 263, 61, 291, 199]
)
_FEWEST_POINTS = 12  # the others may be off the picture, in shadow, or caught on the background
_SEARCH: dict[str, Any] = {
    "winSize": (9, 9),
    "maxLevel": 2,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
}
# A worse fit means a hand, a shadow, or a turn that shows new skin.
_WORST_FIT_PX, _WORST_FIT_OF_MOTION = 0.65, 0.1
_MOST_STRAYS = 3
_WORST_CHANGE = 20  # in grey levels, around the points
_STIFFNESS = np.diag([12, 12, 12, 0]).astype(np.float32)  # px²: keeps noise from becoming a turn


class MeshFlow:
    def __init__(self, picture: Picture, mesh: Mesh, before: Mesh | None = None) -> None:
        """`before` is the mesh of the frame before, whose motion is taken to go on."""
        self.latest = self._first = mesh
        self._patch = picture.grey(mesh.region, _SIDE)
        (a, b, x), (c, d, y), _ = mesh.region.to_picture(_SIDE).tolist()
        step = mesh.region.size / _SIDE
        self._to_picture = np.array([[a, c, 0], [b, d, 0], [0, 0, step], [x, y, 0]], np.float32)
        to_patch = self._to_picture[:3].T / step**2
        # In the patch, as (x, y, depth, 1).
        self._points = np.ones((len(mesh.points), 4), np.float32)
        self._points[:, :3] = (mesh.points - self._to_picture[3]) @ to_patch
        self._follow_only(self._points[_POINTS])
        earlier = (before or mesh).points[_POINTS]
        self._last: Any = self._start
        self._guess = self._start + (mesh.points[_POINTS] - earlier) @ to_patch[:, :2]

    def _follow_only(self, points: Floats) -> None:
        self._followed, self._start = points, np.ascontiguousarray(points[:, :2])
        self._solve = cv2.solve(points.T @ points + _STIFFNESS, points.T)[1]

    def follow(self, picture: Picture) -> Mesh | None:
        """None if the face has not simply moved, and the network must look again."""
        patches = self._patch, picture.grey(self._first.region, _SIDE)
        places, found, change = cv2.calcOpticalFlowPyrLK(
            *patches, self._start, self._guess, **_SEARCH
        )
        self._guess, self._last = 2 * places - self._last, places
        if not found.all():
            if found.sum() < _FEWEST_POINTS:
                return None
            change = change[found > 0]
            self._keep(found.ravel() > 0)
        if cv2.mean(change)[0] > _WORST_CHANGE or (bend := self._fit()) is None:
            return None

        # What the picture shows of a rotation is two of its axes. The third is square to both.
        (xx, xy), (yx, yy), (zx, zy), (x, y) = bend.tolist()
        xx, yy = xx + 1, yy + 1
        xz, yz, zz = yx * zy - zx * yy, zx * xy - xx * zy, xx * yy - yx * xy
        z = -(xz + yz) * _SIDE / 2  # the middle keeps its depth
        motion = [[xx, xy, xz, 0], [yx, yy, yz, 0], [zx, zy, zz, 0], [x, y, z, 1]]
        points = self._points @ (np.array(motion, np.float32) @ self._to_picture)
        self.latest = Mesh.of(points, self._first.presence)
        return self.latest

    def _fit(self) -> Floats | None:
        """From a point to its motion, if one such map suits all but a few strays."""
        for _ in range(_MOST_STRAYS + 1):
            moved, root = self._last - self._start, sqrt(len(self._start))
            bend = self._solve @ moved
            misfit = moved - self._followed @ bend
            if cv2.norm(misfit) < _WORST_FIT_PX * root + _WORST_FIT_OF_MOTION * cv2.norm(moved):
                return np.asarray(bend)
            if len(moved) == _FEWEST_POINTS:
                break
            self._keep(np.arange(len(moved)) != np.hypot(*misfit.T).argmax())
        return None

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        self._follow_only(self._followed[kept])
        self._guess, self._last = self._guess[kept], self._last[kept]
