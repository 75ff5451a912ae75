"""Follows the driver's face from frame to frame, by the cheapest way that is sure."""

from collections.abc import Mapping
from math import inf

import numpy as np

from driver_models.features.observations import SHARED_LANDMARKS, Face
from foreglance_export.runner import Loader, load_on_cpu
from vehicle_agent.perception.detector import FaceDetector
from vehicle_agent.perception.eyes import EyeReader
from vehicle_agent.perception.flow import MeshFlow
from vehicle_agent.perception.mesh import Mesh, MeshNetwork
from vehicle_agent.perception.search import FaceSearch
from vehicle_agent.perception.seats import DriverSide, Seats
from vehicle_agent.sensors.picture import Picture, Region

_SHARED = np.array(list(SHARED_LANDMARKS.values()))
_READ_EVERY_S = 0.395  # the networks run at least this often, and optical flow in between
_READ_BUSY_EVERY_S = 0.195  # after a blink, or while the head turns and the eyes swing back
_READ_AT_MOST_EVERY_S = 0.06
_READ_EARLY_S = 0.09  # if the mesh must run anyway
_TURN_OVER_EVERY_S = 6.0


class FaceTracker:
    def __init__(
        self, graphs: Mapping[str, bytes], load: Loader = load_on_cpu, side: DriverSide = "auto"
    ) -> None:
        detector = FaceDetector(load("face_detector", graphs["face_detector"]))
        self._mesh_network = MeshNetwork(load("face_mesh", graphs["face_mesh"]))
        self._iris_network = MeshNetwork(load("face_mesh_iris", graphs["face_mesh_iris"]))
        self._search = FaceSearch(detector, self._mesh_network)
        self._eyes = EyeReader()
        self._lids_moved = False
        self._mouth: tuple[float | None, float | None] = None, None
        self._read_at = self._turned_over_at = -inf
        self._side = side
        self.seats = Seats(side)
        self._size = (0.0, 0.0)
        self._flow: MeshFlow | None = None
        self.mesh: Mesh | None = None

    def track(self, t: float, picture: Picture) -> Face | None:
        if self._size != (picture.width, picture.height):
            self._size = picture.width, picture.height
            self.seats, self.mesh = Seats(self._side), None
            before, tiles = None, self._search.all_tiles(t, picture)
        else:
            before, self.mesh = self.mesh, self._follow(t, picture)
            tiles = self._search.tiles_due(t, self.seats, self.mesh)
        if tiles:
            self._look_around(t, picture, tiles)
        if (mesh := self.mesh) is None:
            return None
        if mesh.presence > 0:  # a doubted face may be a headrest
            self._search.last_seen = mesh.region
        self.seats.follow(t, mesh.region, complex(*mesh.rotation[:2, 2].tolist()))
        if not (self._flow and mesh is self._flow.latest):
            self._flow = MeshFlow(picture, mesh, before)
            if mesh.eyes is not None or mesh.presence <= 0:
                self._eyes.read(picture, mesh)
                self._mouth = mesh.mouth() if mesh.presence > 0 else (None, None)
                self._read_at = t
        eyes, points = self._eyes.eyes, mesh.points[_SHARED, :2]
        return Face(
            points,
            mesh.rotation,
            eyes.direction_deg,
            eyes.openness,
            eyes.iris_contrast,
            *self._mouth,
        )

    def forget_seats(self) -> None:
        """The camera has moved, so the next frame is searched afresh."""
        self._size = 0.0, 0.0

    def _follow(self, t: float, picture: Picture) -> Mesh | None:
        if last := self.mesh:
            if mesh := self._carry_on(t, picture, last):
                return mesh
            found = self._search.just_lost(t, picture, last.region)
        else:
            found = self._search.driver_back(t, picture, self.seats)
        return found and self._in_detail(picture, found)

    def _carry_on(self, t: float, picture: Picture, last: Mesh) -> Mesh | None:
        """By flow, by the mesh alone, or by the mesh with eyes and lips."""
        busy = self._lids_moved or self._eyes.head_has_turned(last)
        since_s = t - self._read_at
        due_in_s = (_READ_BUSY_EVERY_S if busy else _READ_EVERY_S) - since_s
        self._lids_moved &= due_in_s > 0
        if due_in_s > 0 and self._flow and (carried := self._flow.follow(picture)):
            if since_s < _READ_AT_MOST_EVERY_S or not self._eyes.have_changed(picture, carried):
                return carried
            self._lids_moved, last = True, carried
        elif due_in_s > _READ_EARLY_S and last.presence > 0:
            return self._mesh_network.follow(picture, last.region)
        return self._iris_network.follow(picture, last.region) if last.presence > 0 else None

    def _in_detail(self, picture: Picture, mesh: Mesh) -> Mesh:
        if mesh.presence <= 0:
            return mesh
        detailed = self._iris_network.fit(picture, mesh.region)
        return detailed if detailed.presence > 0 else mesh

    def _look_around(self, t: float, picture: Picture, tiles: list[Region]) -> None:
        if self.mesh and t - self._turned_over_at > _TURN_OVER_EVERY_S:
            self.mesh, self._turned_over_at = self._mesh_network.right_way_up(picture, self.mesh), t
        known = self.seats.settled_passengers(t) + ([self.mesh.region] if self.mesh else [])
        faces = {each.region: each for each in self._search.faces_in(picture, tiles, known)}
        if chosen := self.seats.choose(t, list(faces), picture.width, self.mesh is not None):
            self.mesh = self._in_detail(picture, faces[chosen])
