"""Is there a junction just ahead? From GNSS and a road map."""

from math import atan2, cos, hypot, radians, sin

import numpy as np

from vehicle_agent.sensors.position import METRES_PER_DEGREE, MOVED_M, north_and_east_m
from vehicle_agent.sensors.road_map import RoadMap
from vehicle_agent.sensors.vehicle import VehicleState

AHEAD_M = 15.0
_BEHIND_M = 3.0
_BESIDE_M = 10.0  # half a wide road, and the error of a good fix


class JunctionFinder:
    def __init__(self, road_map: RoadMap) -> None:
        self._map = road_map
        self._fix = (0.0, 0.0)
        self._fixed_at = 0.0
        self._anchor: tuple[float, float] | None = None
        self._course_rad: float | None = None

    def ahead(self, t: float, vehicle: VehicleState) -> bool | None:
        """None without a fix, without a direction of travel, or off the map."""
        if vehicle.latitude_deg is None or vehicle.longitude_deg is None:
            self._anchor = self._course_rad = None
            return None
        fix = vehicle.latitude_deg, vehicle.longitude_deg
        if fix != self._fix:
            self._fix, self._fixed_at = fix, t
        self._anchor = self._anchor or fix
        north, east = north_and_east_m(self._anchor, fix)
        if hypot(north, east) > MOVED_M:
            self._anchor, self._course_rad = fix, atan2(east, north)
        speed_m_s = (vehicle.speed_kmh or 0) / 3.6
        if vehicle.heading_deg is not None and speed_m_s > 2:  # a receiver at rest points anywhere
            self._course_rad = radians(vehicle.heading_deg)
        if self._course_rad is None or not self._map.covers(*fix):
            return None
        metres = METRES_PER_DEGREE, METRES_PER_DEGREE * cos(radians(fix[0]))
        offsets = (self._map.junctions_near(*fix) - fix) * metres
        c, s = cos(self._course_rad), sin(self._course_rad)
        # At one fix a second, the car has since covered most of the distance in question.
        along = offsets @ (c, s) - speed_m_s * min(t - self._fixed_at, 1.5)
        beside = np.abs(offsets @ (-s, c))
        return bool(((along > -_BEHIND_M) & (along <= AHEAD_M) & (beside < _BESIDE_M)).any())
