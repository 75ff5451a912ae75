"""The part of the cabin that holds the driver's head, chest and hands."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, hypot

import numpy as np

from vehicle_agent.sensors.picture import Picture, Pixels, Region

# In face regions from the face. Seen from the side, the hands lie ahead of it. The crop is squeezed
# to a square, so any more width would leave a phone too thin to recognise.
_ABOVE, _BELOW, _ASIDE, _AHEAD, _BEHIND = 0.7, 2.0, 1.1, 0.85, 0.35
_SIDE_VIEW = 0.45  # a face that is turned this far from the camera has the whole of that reach
_SMALL_FACE = 0.2  # of the picture's short side. If the mesh doubts one, it is often the dashboard
_OWN_WIDTH = 0.8  # what lies this near the face's middle is the driver's, whoever sits behind
_FOLLOW_S, _TURN_S = 2.0, 10.0  # so a glance, or a hand over the face, does not move the crop
_GREY = 96


@dataclass(frozen=True)
class Head:
    region: Region
    facing: float  # 0 towards the camera, 1 towards the picture's right
    sure: bool = True  # that it is a face


class DriverCrop:
    """Until a face has been seen it is the whole picture. It stays put while the face is hidden."""

    def __init__(self) -> None:
        self._seat: Head | None = None
        self._seen_at, self._faces, self._size = 0.0, 0, (0.0, 0.0)
        self._passengers: Sequence[Region] = ()

    @property
    def has_driver(self) -> bool:
        return self._seat is not None

    def follow(
        self, t: float, picture: Picture, face: Head | None, passengers: Sequence[Region] = ()
    ) -> None:
        if self._size != (picture.width, picture.height):
            self._seat, self._size = None, (picture.width, picture.height)
        self._passengers = passengers
        if face is None or (not face.sure and face.region.size < _SMALL_FACE * min(self._size)):
            return
        if self._seat is None or _apart(self._seat.region, face.region):
            self._seat, self._faces = face, 0
        self._faces += 1
        step_s, self._seen_at = min(t - self._seen_at, 0.2), t
        move, turn = (max(step_s / lag_s, 1 / self._faces) for lag_s in (_FOLLOW_S, _TURN_S))
        old, new = self._seat.region, face.region
        pairs = (old.x, new.x), (old.y, new.y), (old.size, new.size)
        facing = self._seat.facing + turn * (face.facing - self._seat.facing)
        self._seat = Head(Region(*(a + move * (b - a) for a, b in pairs)), facing)

    def cut(self, picture: Picture, longest_side: int) -> Pixels:
        """RGB, with passengers greyed out."""
        left, top, right, bottom = self._box(picture)
        size = max(right - left, bottom - top)
        side = 2 * ceil(min(size, longest_side) / 2)
        middle = Region((left + right) / 2, (top + bottom) / 2, size)
        square = picture.crop(middle, side)

        def span(start: float, end: float, centre: float) -> slice:
            edges = (np.array([start, end]) - centre) * side / size + side / 2
            return slice(*np.rint(edges).clip(0, side).astype(int))

        if self._seat and self._passengers:
            hidden, own = np.zeros((side, side), bool), self._seat.region
            for each in self._passengers:
                rows = span(each.y - _ABOVE * each.size, each.y + _BELOW * each.size, middle.y)
                hidden[rows, span(each.x - each.size, each.x + each.size, middle.x)] = True
            reach = _OWN_WIDTH * own.size
            hidden[:, span(own.x - reach, own.x + reach, middle.x)] = False
            square[hidden] = _GREY
        return square[span(top, bottom, middle.y), span(left, right, middle.x)]

    def _box(self, picture: Picture) -> tuple[float, float, float, float]:
        if self._seat is None:
            return 0, 0, picture.width, picture.height
        face, rightward = self._seat.region, min(max(self._seat.facing / _SIDE_VIEW, -1), 1)
        left, right = (
            face.size * (_ASIDE + way * (_AHEAD if way > 0 else _BEHIND))
            for way in (-rightward, rightward)
        )
        x, y = min(max(face.x, 0), picture.width), min(max(face.y, 0), picture.height)
        return (
            max(x - left, 0),
            max(y - _ABOVE * face.size, 0),
            min(x + right, picture.width),
            min(y + _BELOW * face.size, picture.height),
        )


def _apart(a: Region, b: Region) -> bool:
    return hypot(a.x - b.x, a.y - b.y) > 1.5 * max(a.size, b.size)
