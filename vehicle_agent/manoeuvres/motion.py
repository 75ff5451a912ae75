"""How the car moves at one tick, from whichever sensors it has."""

from collections.abc import Iterable, Iterator
from math import nan
from typing import Literal, NamedTuple

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.sensors.vehicle import LatestReadings, Reading, VehicleState

USUAL_LANE_M = 3.5
_NARROWEST_LANE_M = 2.0  # any less is a camera's way of saying that it sees no lane
_LOGGER_SLEPT_S = 60

Side = Literal["left", "right"]
SIGNS: dict[Side, int] = {"left": 1, "right": -1}
Source = Literal["lane", "yaw_rate", "gnss"]


class Motion(NamedTuple):
    """NaN is unknown, and fails every comparison. All but the heading are positive to the left."""

    speed_kmh: float
    yaw_rate_deg_s: float
    heading_deg: float
    signal: float  # 0 for neither, and for hazard lights
    offset_m: float
    width_m: float


def side_of(sign: float) -> Side:
    return "left" if sign > 0 else "right"


def motion_of(vehicle: VehicleState, camera_offset: float | None = None) -> Motion:
    """`camera_offset` is in lane widths, and counts where the car reports no lane itself."""
    offset_m, width_m = vehicle.lane_offset_m, vehicle.lane_width_m
    if width_m is None:
        width_m = USUAL_LANE_M
    elif width_m < _NARROWEST_LANE_M:
        offset_m, width_m = None, USUAL_LANE_M
    if offset_m is None and camera_offset is not None:
        offset_m = camera_offset * width_m
    left, right = vehicle.left_signal, vehicle.right_signal
    speed_kmh = vehicle.gnss_speed_kmh if vehicle.speed_kmh is None else vehicle.speed_kmh
    yaw_rate, heading = vehicle.yaw_rate_deg_s, vehicle.heading_deg
    return Motion(
        0 if vehicle.reverse else nan if speed_kmh is None else speed_kmh,
        nan if yaw_rate is None else yaw_rate,
        nan if heading is None else heading,
        nan if left is None and right is None else (left or 0) - (right or 0),
        nan if offset_m is None else offset_m,
        width_m,
    )


def states_of_log(readings: Iterable[Reading]) -> Iterator[tuple[int, VehicleState]]:
    """Each tick's index, and what the live agent would then know."""
    latest, index = LatestReadings(), 0
    for reading in readings:
        if reading.t - index / TICKS_PER_SECOND > _LOGGER_SLEPT_S:
            index = int(reading.t * TICKS_PER_SECOND)
        while index / TICKS_PER_SECOND < reading.t:
            yield index, latest.at(index / TICKS_PER_SECOND)
            index += 1
        latest.add(reading)
