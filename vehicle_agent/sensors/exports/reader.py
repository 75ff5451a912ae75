"""Reads any file of values that need no DBC."""

from collections.abc import Iterator

from vehicle_agent.sensors.can.log_file import DECODED_MDF, GPX, NMEA, LogFile
from vehicle_agent.sensors.exports.columns import ColumnOptions
from vehicle_agent.sensors.exports.mdf import read_mdf
from vehicle_agent.sensors.exports.series import readings_of
from vehicle_agent.sensors.exports.table import read_csv
from vehicle_agent.sensors.exports.tracks import gpx_fixes, nmea_fixes, read_track
from vehicle_agent.sensors.vehicle import Reading


def read_export(file: LogFile, options: ColumnOptions) -> tuple[list[str], Iterator[Reading]]:
    """The fields of VehicleState that it gives, and its readings with `t` from its start."""
    if file.kind == GPX:
        found = read_track(gpx_fixes(file), file)
    elif file.kind == NMEA:
        found = read_track(nmea_fixes(file), file)
    elif file.kind == DECODED_MDF:
        found = read_mdf(file, options)
    else:
        found = read_csv(file, options)
    return readings_of(found, file.damage)
