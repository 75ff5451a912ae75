"""Searches the cabin for faces, a few tiles at a time."""

from collections import deque
from collections.abc import Iterator
from math import ceil, inf

from vehicle_agent.perception.detector import FaceDetector
from vehicle_agent.perception.mesh import Mesh, MeshNetwork
from vehicle_agent.perception.seats import Seats, separation
from vehicle_agent.sensors.picture import Picture, Region

_WORTH_A_CLOSER_LOOK, _LIKELY, _SURE = 0.45, 0.5, 0.62  # of the detector's score
_NOT_RULED_OUT, _MESH_SURE = -7.5, 6.0  # of the mesh's presence
_NEARBY = 0.9  # a separation
_CLOSE_UP = 1.8  # times a face's region
_RETRY_EVERY_S, _LOOK_AROUND_EVERY_S = 0.07, 1.5
_TILES_PER_SECOND = 25  # while there is no driver
_TILES_PER_SECOND_NEAR = 3  # while the driver has only just gone, and is likely to come back
_JUST_GONE_S = 10.0
_MOST_TILES_PER_FRAME = 5


class FaceSearch:
    def __init__(self, detector: FaceDetector, mesh_network: MeshNetwork) -> None:
        self._detector, self._mesh_network = detector, mesh_network
        self._tiles: deque[Region] = deque()
        self._searched_at = self._retried_at = -inf
        self._try_seat = False
        self.last_seen: Region | None = None  # where the driver's face was

    def all_tiles(self, t: float, picture: Picture) -> list[Region]:
        """Starts afresh."""
        self._tiles, self._searched_at = deque(search_tiles(picture.width, picture.height)), t
        self.last_seen = None
        return list(self._tiles)

    def just_lost(self, t: float, picture: Picture, face: Region) -> Mesh | None:
        self._retried_at = t
        return self._face_near(picture, face)

    def driver_back(self, t: float, picture: Picture, seats: Seats) -> Mesh | None:
        """Looks where the face was lost, and in the seat, so that a glance ends on time."""
        if not seats.driver or t - self._retried_at < _RETRY_EVERY_S:
            return None
        place = self.last_seen or seats.driver
        self._try_seat = not self._try_seat and separation(place, seats.driver) > _NEARBY / 2
        self._retried_at = t
        found = self._face_near(picture, seats.driver if self._try_seat else place)
        return found if found and seats.is_driver(found.region) else None

    def tiles_due(self, t: float, seats: Seats, driver: Mesh | None) -> list[Region]:
        """While the driver is followed, one now and then: for passengers, or a likelier driver."""
        waited_s = t - self._searched_at
        if driver:
            count = int(waited_s >= _LOOK_AROUND_EVERY_S)
            while count and not self._could_hold_rival(self._tiles[0], driver.region):
                self._tiles.rotate(-1)
        else:
            near = seats.turned_away and t - seats.seen_at < _JUST_GONE_S
            rate = _TILES_PER_SECOND_NEAR if near else _TILES_PER_SECOND
            count = min(round(waited_s * rate), _MOST_TILES_PER_FRAME)
        if not count:
            return []
        self._searched_at = t
        self._tiles.rotate(-count)
        return list(self._tiles)[-count:]

    def faces_in(self, picture: Picture, tiles: list[Region], known: list[Region]) -> list[Mesh]:
        """Those that are not yet known."""
        found: list[Mesh] = []
        known = known.copy()

        def is_new(face: Region) -> bool:
            return all(max(abs(face.x - k.x), abs(face.y - k.y)) > k.size / 3 for k in known)

        for tile in tiles:
            if not all(self._could_hold_rival(tile, each.region) for each in found):
                continue
            for detection in self._detector.detect(picture, tile, _WORTH_A_CLOSER_LOOK):
                mesh = is_new(detection.region) and self._face_near(picture, detection.region)
                if mesh and is_new(mesh.region):
                    found.append(mesh)
                    known.append(mesh.region)
        return found

    def _face_near(self, picture: Picture, near: Region) -> Mesh | None:
        """One network must be sure of a face, and the other must not rule it out.

        The mesh doubts profiles that it fits well, and the detector doubts tiny faces.
        """
        close_up = Region(near.x, near.y, near.size * _CLOSE_UP)
        detections = self._detector.detect(picture, close_up, _LIKELY)
        nearest = min(detections, key=lambda each: separation(each.region, near), default=None)
        if nearest is None or separation(nearest.region, near) > _NEARBY:
            return None
        mesh = self._mesh_network.fit(picture, nearest.region)
        needed = _NOT_RULED_OUT if nearest.score > _SURE else _MESH_SURE
        if 0 < mesh.presence <= needed:  # the mesh's own crop suits it better
            mesh = self._mesh_network.fit(picture, mesh.region)
        return mesh if mesh.presence > needed else None

    def _could_hold_rival(self, tile: Region, face: Region) -> bool:
        """Tiles that are small beside a known face add only the back seats."""
        return tile.size >= min(2.5 * face.size, max(each.size for each in self._tiles))


def search_tiles(width: float, height: float) -> list[Region]:
    """Overlapping squares, largest first, that find faces down to a sixteenth of the short side."""
    short, long = sorted((width, height))
    tiles = [Region(width / 2, height / 2, long)]
    for size in (max(short, long / 4), max(short, long / 4) / 2):
        if size < 0.9 * long:
            tiles += [
                Region(x, y, size) for y in _centres(height, size) for x in _centres(width, size)
            ]
    return tiles


def _centres(length: float, size: float) -> Iterator[float]:
    steps = ceil((length - size) / (0.7 * size))
    if steps <= 0:
        yield length / 2
    else:
        yield from (size / 2 + (length - size) * step / steps for step in range(steps + 1))
