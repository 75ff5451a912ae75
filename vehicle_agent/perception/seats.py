"""Decides which face is the driver's, by where it sits and never by who it is."""

from math import hypot, inf, log
from typing import Literal

from vehicle_agent.sensors.picture import Region

DriverSide = Literal["auto", "left", "right"]

# A face vanishes, and a new one of its size appears elsewhere: the camera was moved. But if the
# driver was turning or leaning, the new face is far more likely a passenger's.
MOVED_AFTER_S, MOVED_AFTER_TURNING_S = 1.5, 60.0
_SAME_SIZE, _FRONT_ROW = 0.75, 0.65  # as a share of the driver's face
PASSENGER_MEMORY_S = 600.0
_SETTLED_S = 7.0
_SAME_SEAT = 1.0
_FOLLOW = 0.02  # the seat drifts this share of the way to the face each frame


def separation(a: Region, b: Region) -> float:
    """About 1 for a face that has moved by its region's width, or has doubled in size."""
    return hypot(hypot(a.x - b.x, a.y - b.y) / max(a.size, b.size), log(a.size / b.size, 2))


class Seats:
    def __init__(self, side: DriverSide) -> None:
        """`side` is the side of the car with the steering wheel."""
        # A camera that faces the cabin sees the car's left on the picture's right. Unless told,
        # the nearest face wins and the side only breaks ties.
        self._side_weight = {"auto": 0.3, "left": 1.5, "right": -1.5}[side]
        self._takeover_margin = 0.55 if side == "auto" else 0.25
        self.driver: Region | None = None
        self.in_doubt = False  # the nearest face is on the side that most cars give a passenger
        self.moves = 0  # how often the driver has turned up in a new place
        self._told = side != "auto"
        self.seen_at = 0.0
        self._nose: complex | None = None
        self._turning_at = -inf
        self._vacated: Region | None = None
        self._passengers: list[tuple[float, Region]] = []

    def follow(self, t: float, face: Region, nose: complex) -> None:
        """The driver's face is here, and points this way in the picture (x + iy)."""
        seat, self.seen_at = self.driver or face, t
        usual = nose if self._nose is None else self._nose
        if abs(nose - usual) > 0.25 or separation(face, seat) > 0.3:
            self._turning_at = t
        self._nose = usual + _FOLLOW * (nose - usual)
        self.driver = Region(
            seat.x + _FOLLOW * (face.x - seat.x),
            seat.y + _FOLLOW * (face.y - seat.y),
            seat.size + _FOLLOW * (face.size - seat.size),
        )

    def is_driver(self, face: Region) -> bool:
        if self.driver is None:
            return False
        others = (separation(face, seat) for _, seat in self._passengers)
        return separation(face, self.driver) < min([_SAME_SEAT, *others])

    def choose(self, t: float, faces: list[Region], width: float, tracking: bool) -> Region | None:
        """The face to follow from now on, if it is among `faces`, which exclude a tracked one."""
        self._passengers = [each for each in self._passengers if t - each[0] < PASSENGER_MEMORY_S]
        first = self.driver is None
        chosen = max(
            (face for face in faces if self._may_drive(t, face, width, tracking)),
            key=lambda face: (self.is_driver(face), self._rank(face, width)),
            default=None,
        )
        others = [face for face in faces if face is not chosen]
        if chosen and not self.is_driver(chosen):
            if tracking and self.driver:
                others.append(self.driver)
            self._hand_over(t, chosen, tracking)
        if chosen or tracking:
            # Once driving, one sighting may be a stray detection.
            sure = [face for face in others if first or (tracking and self._is_passenger(face))]
            self.in_doubt |= any(map(self._could_be_driver, sure))
            for face in others:
                self._forget_passenger(face)
                self._passengers.append((t, face))
        return chosen

    def settled_passengers(self, t: float) -> list[Region]:
        """Those whom a search need not look at again yet."""
        recent = (seat for seen_at, seat in self._passengers if t - seen_at < _SETTLED_S)
        return [seat for seat in recent if not self._could_be_driver(seat)]

    @property
    def turned_away(self) -> bool:
        """Whether the driver was turning or leaning when last seen."""
        return self.seen_at - self._turning_at < 0.5

    @property
    def passengers(self) -> list[Region]:
        return [seat for _, seat in self._passengers]

    def _rank(self, face: Region, width: float) -> float:
        return log(face.size) + self._side_weight * face.x / width

    def _may_drive(self, t: float, face: Region, width: float, tracking: bool) -> bool:
        if self.driver is None or (not tracking and self.is_driver(face)):
            return True
        if self._vacated and separation(face, self._vacated) < _SAME_SEAT:
            return True
        if self._rank(face, width) > self._rank(self.driver, width) + self._takeover_margin:
            return True
        return self._is_driver_moved(t, face)

    def _hand_over(self, t: float, face: Region, tracking: bool) -> None:
        self.moves += not self._vacated and self._is_driver_moved(t, face)
        # Someone who stood in for a hidden driver gives the seat back when the driver returns.
        self._vacated = None if tracking or self._vacated else self.driver
        self.driver = face
        self._forget_passenger(face)

    def _is_passenger(self, face: Region) -> bool:
        return any(separation(face, seat) < _SAME_SEAT for seat in self.passengers)

    def _is_driver_moved(self, t: float, face: Region) -> bool:
        if self.driver is None or face.size < _SAME_SIZE * self.driver.size:
            return False
        if self._is_passenger(face):
            return False
        return t - self.seen_at > (MOVED_AFTER_TURNING_S if self.turned_away else MOVED_AFTER_S)

    def _could_be_driver(self, face: Region) -> bool:
        driver = self.driver
        if self._told or driver is None:
            return False
        return face.size > _FRONT_ROW * driver.size and face.x > driver.x + driver.size / 2

    def _forget_passenger(self, face: Region) -> None:
        self._passengers = [each for each in self._passengers if separation(face, each[1]) > 0.5]
