"""An MDF file of decoded signals, as CANape, INCA or asammdf's "extract CAN logging" saves it."""

import io
from collections import Counter
from math import nan
from typing import Any

from foreglance.errors import InputError, describe
from vehicle_agent.sensors.can.formats.mf4 import require_asammdf
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.clock import on_one_clock
from vehicle_agent.sensors.exports.columns import ColumnOptions, choose_columns
from vehicle_agent.sensors.exports.headings import Column, column_of
from vehicle_agent.sensors.exports.series import Series


def read_mdf(file: LogFile, options: ColumnOptions) -> dict[str, Series]:
    require_asammdf()
    from asammdf import MDF

    try:
        with MDF(io.BytesIO(file.content())) as mdf:
            return _series(mdf, file, options)
    except InputError:
        raise
    except Exception as error:  # it fails in many ways on a damaged file
        raise InputError(
            f"{file.path}: the MF4 log is cut off or damaged ({describe(error)})"
        ) from error


def _series(mdf: Any, file: LogFile, options: ColumnOptions) -> dict[str, Series]:
    places, columns = _channels(mdf)
    if not columns:
        raise InputError(f"{file.path}: holds neither CAN frames nor signals")
    origin = min(mdf.get_master(group, record_count=1)[0] for group in {at for at, _ in places})
    found = {}
    for name, choice in choose_columns(columns, options, file.path).items():
        group, index = places[choice.index]
        (signal,) = mdf.select([(None, group, index)], ignore_value2text_conversions=True)
        values = signal.samples.astype(float) * choice.factor
        if signal.invalidation_bits is not None:
            values[signal.invalidation_bits] = nan
        start = float(signal.timestamps[0] - origin)
        found[name] = Series()
        records = zip(signal.timestamps.tolist(), values.tolist(), strict=True)
        for t, (_, value) in on_one_clock(records, file.damage):
            found[name].add(round(start + t, 6), value)
    return found


def _channels(mdf: Any) -> tuple[list[tuple[int, int]], list[Column]]:
    """Each signal's group and index, and its name and unit."""
    places, columns, seen = [], [], Counter[str]()
    for group_index, group in enumerate(mdf.groups):
        for index, channel in enumerate(group.channels):
            if index == mdf.masters_db.get(group_index) or not group.channel_group.cycles_nr:
                continue
            # A display name such as CAN1.CCVS1.WheelBasedVehicleSpeed has the bus and message.
            names = [channel.name, *(each for each in channel.display_names if "=" not in each)]
            heading = max(names, key=len).partition("\\")[0]
            seen[heading] += 1
            heading += f" #{seen[heading]}" if seen[heading] > 1 else ""
            unit = mdf.get_channel_unit(group=group_index, index=index)
            column = column_of(channel.name.partition("\\")[0].rpartition(".")[2], unit)
            places.append((group_index, index))
            columns.append(Column(heading, column.name, column.unit))
    return places, columns
