"""Reads a CSV of time and speed, as `signals`, Torque, Car Scanner, OBDLink or a phone saves it."""

from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice, pairwise
from math import inf, isnan, nan

from foreglance.errors import InputError
from vehicle_agent.sensors.can.log_file import LogFile
from vehicle_agent.sensors.can.quantities import QUANTITIES
from vehicle_agent.sensors.clock import on_one_clock
from vehicle_agent.sensors.damage import IMPOSSIBLE_TIME, UNREADABLE_LINE
from vehicle_agent.sensors.exports.columns import ColumnOptions, choose_columns
from vehicle_agent.sensors.exports.headings import Column, column_of
from vehicle_agent.sensors.exports.series import Series
from vehicle_agent.sensors.exports.table_layout import Layout, layout_of
from vehicle_agent.sensors.exports.times import TimeReader, time_columns

_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(("", "na", "n/a", "null", "none", "-"), nan)}
_OUR_HEADINGS = {"t", *(each.field for each in QUANTITIES.values())}  # as `signals` prints
_SAMPLE_ROWS = 1000
Values = dict[str, "array[float]"]  # by quantity, a value for each row; NaN for an empty cell


def read_csv(file: LogFile, options: ColumnOptions) -> dict[str, Series]:
    with ExitStack() as files:
        layout = layout_of(lambda: files.enter_context(file.reading()), file.path)
        return _series(file, layout, options)


def _series(file: LogFile, layout: Layout, options: ColumnOptions) -> dict[str, Series]:
    sample = list(islice(layout.rows, _SAMPLE_ROWS))
    time_at = _finest_time(layout.columns, [cells for _, cells in sample])
    time = layout.columns[time_at]
    clock = TimeReader(time.heading, time.unit, file.path)
    rows = chain(sample, layout.rows)
    stamps, values = _read_rows(file, rows, layout.columns, time_at, clock, options)
    with_speed = [t for t, speed in zip(stamps, values["speed"], strict=True) if not isnan(speed)]
    seconds = clock.seconds_per_unit(with_speed or stamps) if stamps else 1.0
    digits = 3 if seconds > 1 else 6  # a count of days is too coarse for microseconds
    records = ((round(stamp * seconds, digits), row) for row, stamp in enumerate(stamps))
    # Where each row has only some readings, an empty cell is skipped. Elsewhere it is unknown.
    sparse = set()
    if not all(each.heading in _OUR_HEADINGS for each in layout.columns):
        filled = [{at for at, cell in enumerate(row) if cell.strip("- ")} for _, row in sample]
        for name, choice in choose_columns(layout.columns, options, file.path).items():
            if layout.is_long or _takes_turns(choice.index, filled, time_at):
                sparse.add(name)
    found = {name: Series() for name in values}
    for t, (_, row) in on_one_clock(records, file.damage):
        for name, series in found.items():
            if not (isnan(value := values[name][row]) and name in sparse):
                series.add(t, value)
    _require_order(file, stamps, seconds)
    return found


def _finest_time(columns: list[Column], sample: list[list[str]]) -> int:
    """Torque has the GPS's time in whole seconds and the device's in milliseconds."""
    candidates = time_columns([each.heading for each in columns])
    return max(candidates, key=lambda at: len({cells[at] for cells in sample if at < len(cells)}))


def _read_rows(
    file: LogFile,
    rows: Iterator[tuple[int, list[str]]],
    columns: list[Column],
    time_at: int,
    clock: TimeReader,
    options: ColumnOptions,
) -> tuple["array[float]", Values]:
    choices, width = choose_columns(columns, options, file.path), len(columns)
    stamps, values = array("d"), {name: array("d") for name in choices}
    heading, cause = columns[time_at].heading, ""
    for number, cells in rows:
        cells += [""] * (width - len(cells))
        text = cells[time_at].strip()
        if text == heading:  # logging began again, maybe of other things
            if [each.strip() for each in cells[:width]] != [each.heading for each in columns]:
                columns = list(map(column_of, cells))
                choices, width = choose_columns(columns, options, file.path), len(columns)
            continue
        try:
            if "".join(cells[width:]).strip():
                raise ValueError("has more cells than the header")
            stamps.append(clock.read(text))
        except ValueError as error:
            file.damage.add_line(number)
            cause = cause or f"line {number}: {error}"
            continue
        for name, column in values.items():
            choice = choices.get(name)
            column.append(_number(cells[choice.index]) * choice.factor if choice else nan)
    if file.damage.counts[UNREADABLE_LINE] > len(stamps):
        raise InputError(f"{file.path}: {cause}")
    _blank_null_island(values)
    return stamps, values


def _number(text: str) -> float:
    """Infinite for what is no number, so that it is counted as impossible."""
    try:
        return float(text)
    except ValueError:
        try:
            return float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            return _WORDS.get(text.strip().lower(), inf)


def _blank_null_island(values: Values) -> None:
    """Apps write 0° north, 0° east until they have a fix."""
    places = zip(values.get("latitude", ()), values.get("longitude", ()), strict=False)
    for row, place in enumerate(places):
        if 0 in place and all(each == 0 or isnan(each) for each in place):
            for name in values.keys() & {"latitude", "longitude", "heading"}:
                values[name][row] = nan


def _takes_turns(column: int, filled: list[set[int]], time_at: int) -> bool:
    """Whether other readings have rows of their own. `filled` has each row's cells with a value."""
    rows = [row for row in filled if column in row]
    counts = Counter(at for row in rows for at in row)
    beside = {at for at, count in counts.items() if count > len(rows) / 2} | {time_at}
    if any(row - beside for row in filled if column not in row):
        return True
    # A slow reading beside a quick one, which is in every row, leaves regular gaps.
    gaps = sum(column in this and column not in then for this, then in pairwise(filled))
    return len(beside) > 2 and gaps > max(1, len(rows) / 2)


def _require_order(file: LogFile, stamps: "array[float]", seconds: float) -> None:
    """A few wrong times are damage, but many mean that the rows are not in order."""
    falls = sum(-3000 < (later - earlier) * seconds < 0 for earlier, later in pairwise(stamps))
    if max(falls, file.damage.counts[IMPOSSIBLE_TIME]) > 1 + len(stamps) / 5:
        raise InputError(f"{file.path}: time often runs backwards; sort the rows by time")
