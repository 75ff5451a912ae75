"""Distances between GNSS fixes."""

from math import cos, radians

METRES_PER_DEGREE = 111_320.0
MOVED_M = 3.0  # between fixes, enough to give a direction


def north_and_east_m(start: tuple[float, float], end: tuple[float, float]) -> tuple[float, float]:
    """Between two near (latitude, longitude)."""
    east_deg = (end[1] - start[1] + 180) % 360 - 180
    north_deg = end[0] - start[0]
    return north_deg * METRES_PER_DEGREE, east_deg * METRES_PER_DEGREE * cos(radians(start[0]))
