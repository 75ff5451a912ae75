"""What the vehicle reports about itself, and when each value is too old to use."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass
class VehicleState:
    """`None` is unknown. Yaw rate, steering and lane offset are positive to the left."""

    speed_kmh: float | None = None
    yaw_rate_deg_s: float | None = None
    steering_deg: float | None = None
    left_signal: bool | None = None
    right_signal: bool | None = None
    left_blind_spot: bool | None = None
    right_blind_spot: bool | None = None
    lane_left: bool | None = None
    lane_right: bool | None = None
    reverse: bool | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    heading_deg: float | None = None  # clockwise from north
    lane_offset_m: float | None = None  # from the lane's middle
    lane_width_m: float | None = None
    gnss_speed_kmh: float | None = None  # only beside the wheels' speed, never in its place


class Reading(NamedTuple):
    t: float
    field: str  # of VehicleState
    value: float | bool | None
    lasts_s: float


class LatestReadings:
    """One thread may add readings while another asks for the state."""

    def __init__(self) -> None:
        self._latest: dict[str, Reading] = {}

    def add(self, reading: Reading) -> None:
        self._latest[reading.field] = reading

    def values_at(self, t: float) -> dict[str, Any]:
        readings = self._latest.copy().values()
        return {each.field: each.value for each in readings if t - each.t <= each.lasts_s}

    def at(self, t: float) -> VehicleState:
        return VehicleState(**self.values_at(t))
