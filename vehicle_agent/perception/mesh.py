"""Face Mesh: 468 points in three dimensions, the eyes in detail, and the head's pose."""

from dataclasses import dataclass, replace
from math import atan2, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from foreglance_export.runner import Floats, Runner
from vehicle_agent.perception.crops import CropNetwork
from vehicle_agent.perception.seats import separation
from vehicle_agent.sensors.picture import Picture, Region

_MARGIN = 1.5
_OUTRUN = 0.08  # a separation: the face has moved too far from the crop for a good fit
_SURE, _SURER = 16.0, 6.0  # of the presence
_EYE_POINTS = np.array([0, 4, 8, 12, 71])  # of 71 contour points, then 5 of the iris
# The mesh alone opens a yawn's mouth half-way, so these points are taken from the lips' network.
_INNER_LIPS, _LIP_POINTS = np.array([78, 14, 308, 13]), np.array([20, 25, 30, 35])
# Rigid points in mirror-image pairs: eye corners, brows, temples, cheeks.
_DRIVERS_RIGHT = [33, 133, 70, 105, 127, 234, 93, 116, 50]
_DRIVERS_LEFT = [263, 362, 300, 334, 356, 454, 323, 345, 280]
_FOREHEAD, _BELOW_NOSE = [10, 151, 109, 338], [2, 164, 98, 327]
# Across the lips, along them inside and outside, and between the outer corners of the eyes.
_SPANS = np.array([[13, 78, 61, 33], [14, 308, 291, 263]])
# One product gives the head's sideways and upward axes.
_AXES = np.zeros((2, 468), np.float32)
_AXES[0, _DRIVERS_LEFT], _AXES[0, _DRIVERS_RIGHT] = 1, -1
_AXES[1, _FOREHEAD], _AXES[1, _BELOW_NOSE] = 1, -1


@dataclass(frozen=True)
class Mesh:
    points: Floats  # 468 × (x, y, depth) in pixels
    # (right, left) × (outer corner, lower lid, inner corner, upper lid, iris) × (x, y)
    eyes: Floats | None
    presence: float  # a logit: above 0, the network itself believes that this is a face
    rotation: NDArray[np.float64]
    region: Region  # where to look in the next frame

    @classmethod
    def of(cls, points: Floats, presence: float, eyes: Floats | None = None) -> "Mesh":
        return cls(points, eyes, presence, _rotation(points), _surround(points))

    def mouth(self) -> tuple[float, float]:
        """Its openness and its smile, as in `Face`."""
        gap, lips, corners, eyes = np.linalg.norm(
            self.points[_SPANS[0]] - self.points[_SPANS[1]], axis=1
        ).tolist()
        return gap / max(lips, 1e-3), corners / max(eyes, 1e-3)


class MeshNetwork:
    def __init__(self, runner: Runner) -> None:
        self._network = CropNetwork(runner, 192)

    def fit(self, picture: Picture, region: Region) -> Mesh:
        landmarks, presence, *details = self._network(picture, region)
        points, eyes = landmarks.reshape(468, 3), None
        if details:
            # MediaPipe names the eyes as the picture shows them: its left is the driver's right.
            eyes = np.concatenate(details[:4], axis=None).reshape(2, -1, 2)[:, _EYE_POINTS]
            eyes = self._network.to_picture(eyes, region)
        if details[4:]:  # the graphs of version 0.1 have no lips
            points[_INNER_LIPS, :2] = details[4].reshape(-1, 2)[_LIP_POINTS]
        return Mesh.of(self._network.to_picture(points, region), presence.item(), eyes)

    def follow(self, picture: Picture, region: Region) -> Mesh | None:
        """The face that was in this region a frame ago, if it is still there."""
        mesh = self.fit(picture, region)
        if mesh.presence > 0 and separation(mesh.region, region) > _OUTRUN:
            mesh = self.fit(picture, mesh.region)
        return mesh if mesh.presence > 0 else None

    def right_way_up(self, picture: Picture, mesh: Mesh) -> Mesh:
        """The network can fit an upright face to one that is upside down, though less surely."""
        if not 0 < mesh.presence < _SURE:
            return mesh
        other = self.follow(picture, replace(mesh.region, angle_rad=mesh.region.angle_rad + pi))
        return other if other and other.presence > mesh.presence + _SURER else mesh


def _rotation(points: Floats) -> NDArray[np.float64]:
    (sx, sy, sz), (ux, uy, uz) = (_AXES @ points).tolist()
    sx, sy, sz = _unit(sx, -sy, -sz)  # pixels count down and away
    ux, uy, uz = ux, -uy, -uz
    nx, ny, nz = _unit(sy * uz - sz * uy, sz * ux - sx * uz, sx * uy - sy * ux)
    return np.array(
        [[sx, ny * sz - nz * sy, nx], [sy, nz * sx - nx * sz, ny], [sz, nx * sy - ny * sx, nz]]
    )


def _unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    length = sqrt(x * x + y * y + z * z) or 1.0
    return x / length, y / length, z / length


def _surround(points: Floats) -> Region:
    """The crop that the network was trained on."""
    x, y = np.ascontiguousarray(points.T[:2])
    left, right, top, bottom = float(x.min()), float(x.max()), float(y.min()), float(y.max())
    angle = atan2(y[263] - y[33], x[263] - x[33])
    size = max(right - left, bottom - top, 1.0) * _MARGIN
    return Region((left + right) / 2, (top + bottom) / 2, size, angle)
