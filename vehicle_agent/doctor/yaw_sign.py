"""Checks the yaw rate's sign on recorded drives, as a parked car cannot show it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from driver_models.features.names import TICKS_PER_SECOND
from foreglance.errors import InputError
from vehicle_agent.doctor.finding import Finding
from vehicle_agent.drives.layout import drives_in
from vehicle_agent.drives.recorded import RecordedDrive
from vehicle_agent.live.config import Config
from vehicle_agent.live.state_folder import drives_folder
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.sensors.yaw_sign import yaw_sign_fault

_NEWEST_DRIVES = 5
_MOST_TICKS = 20 * 60 * TICKS_PER_SECOND  # of each


def check_yaw_sign(config: Config) -> Iterator[Finding]:
    """Judges the newest drive on which the car moved. It only warns: that drive outlasts a mended
    profile, and must not hold up the upgrade that brings one."""
    drives = drives_in(drives_folder(config.state_dir)) if config.can else []
    for drive in reversed(drives[-_NEWEST_DRIVES:]):
        states = _states(drive)
        if not any(state.speed_kmh and state.yaw_rate_deg_s for _, state in states):
            continue
        if fault := yaw_sign_fault(states):
            yield Finding("yaw rate", "warn", f"in {drive.name}, {fault}", "Then drive again.")
        else:
            yield Finding("yaw rate", "ok", f"nothing in {drive.name} contradicts its sign")
        return


def _states(drive: Path) -> list[tuple[float, VehicleState]]:
    with suppress(InputError, OSError):  # an empty or damaged drive shows nothing
        ticks = islice(RecordedDrive(drive).ticks(), _MOST_TICKS)
        return [(tick.t, tick.vehicle) for tick in ticks]
    return []
