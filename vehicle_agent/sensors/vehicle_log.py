"""Reads any file of vehicle signals: a CAN log, a table, decoded MDF or a GNSS track."""

from collections.abc import Iterator
from pathlib import Path

from vehicle_agent.sensors.can.decoder import Decoder
from vehicle_agent.sensors.can.log_file import EXPORTS, LogFile
from vehicle_agent.sensors.can.logs import read_log
from vehicle_agent.sensors.can.profile import choose_profile
from vehicle_agent.sensors.vehicle import Reading


def read_vehicle_log(
    log: Path | str,
    *,
    vehicle: str | None = None,
    dbc: Path | str | None = None,
    speed: str | None = None,
    speed_unit: str | None = None,
    yaw_rate: str | None = None,
    yaw_rate_unit: str | None = None,
    steering: str | None = None,
    steering_unit: str | None = None,
    channel: str | None = None,
) -> tuple[list[str], Iterator[Reading]]:
    """The fields of VehicleState that the log gives, and its readings. Options are `signals`'."""
    named = {
        "speed": (speed, speed_unit),
        "yaw_rate": (yaw_rate, yaw_rate_unit),
        "steering": (steering, steering_unit),
    }
    if (file := LogFile(Path(log))).kind in EXPORTS:
        from vehicle_agent.sensors.exports.columns import ColumnOptions
        from vehicle_agent.sensors.exports.reader import read_export  # slow to import

        return read_export(file, ColumnOptions(named, for_frames=bool(dbc or vehicle)))
    decoder = Decoder(choose_profile(vehicle, Path(dbc) if dbc else None, channel, **named))
    return decoder.fields, read_log(file, decoder)
