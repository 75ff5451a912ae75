"""An MDF file of decoded signals, as CANape, INCA or asammdf's "extract CAN logging" saves it."""

import io
from collections import Counter
from collections.abc import Iterator
from math import nan
from pathlib import Path
from typing import Any

from foreglance.errors import InputError
from vehicle_agent.sensors.can.formats.contained import BYTES_PER_BYTE, contained
from vehicle_agent.sensors.can.formats.mf4 import require_asammdf
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.clock import on_one_clock
from vehicle_agent.sensors.exports.columns import ColumnOptions, choose_columns
from vehicle_agent.sensors.exports.headings import Column, column_of
from vehicle_agent.sensors.exports.series import Series


def read_mdf(file: LogFile, options: ColumnOptions) -> dict[str, Series]:
    require_asammdf()
    from asammdf import MDF

    content = file.content()

    def read() -> Iterator[tuple[str, float, Any, Any]]:
        with MDF(io.BytesIO(content)) as mdf:
            most = BYTES_PER_BYTE * len(content)
            if any(group.channel_group.cycles_nr > most for group in mdf.groups):
                raise ValueError("it counts more records than it can hold")
            yield from _signals(mdf, file.path, options)

    try:
        signals = list(contained(read, len(content)))
    except ValueError as error:
        raise InputError(f"{file.path}: the MF4 log is cut off or damaged ({error})") from error
    found = {}
    for name, start, times, values in signals:
        found[name] = Series()
        records = zip(times.tolist(), values.tolist(), strict=True)
        for t, (_, value) in on_one_clock(records, file.damage):
            found[name].add(round(start + t, 6), value)
    return found


def _signals(mdf: Any, path: Path, options: ColumnOptions) -> Iterator[tuple[str, float, Any, Any]]:
    """Each quantity's name, its start in seconds from the file's, its times and its values."""
    places, columns = _channels(mdf)
    if not columns:
        raise InputError(f"{path}: holds neither CAN frames nor signals")
    origin = min(mdf.get_master(group, record_count=1)[0] for group in {at for at, _ in places})
    for name, choice in choose_columns(columns, options, path).items():
        group, index = places[choice.index]
        (signal,) = mdf.select([(None, group, index)], ignore_value2text_conversions=True)
        values = signal.samples.astype(float).reshape(len(signal.timestamps)) * choice.factor
        if signal.invalidation_bits is not None:
            values[signal.invalidation_bits] = nan
        yield name, float(signal.timestamps[0] - origin), signal.timestamps, values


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
