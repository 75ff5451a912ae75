"""Decides which of a file's columns or channels holds each quantity, and in what unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from foreglance.errors import InputError, did_you_mean
from foreglance.tables import words_of
from vehicle_agent.sensors.can.quantities import QUANTITIES
from vehicle_agent.sensors.exports.headings import Column, speed_columns

_SPEED = QUANTITIES["speed"]
_FROM_GNSS = re.compile(r"\b(gps|gnss|location)")
_PLAINLY_THE_VEHICLES = r"(.* )?(vehicle|veh|car) ?(speed|spd)( sensor)?|(obd )?speed( obd)?|vss"
_GNSS_NAME = "(gps |gnss |location ?)?({})( gps)?"
_OTHER_NAMES = {
    "latitude": _GNSS_NAME.format("lat|latitude"),
    "longitude": _GNSS_NAME.format("lon|lng|long|longitude|longtitude"),
    "heading": _GNSS_NAME.format("heading|bearing|course"),
}
_MOST_LISTED = 8


@dataclass(frozen=True)
class ColumnOptions:
    """What `--speed`, `--speed-unit` and their like gave: (name, unit) by quantity."""

    named: Mapping[str, tuple[str | None, str | None]] = field(default_factory=dict)
    for_frames: bool = False  # a DBC was given, so a name need not be a column's


@dataclass(frozen=True)
class Choice:
    index: int
    factor: float


def choose_columns(
    columns: Sequence[Column], options: ColumnOptions, path: Path
) -> dict[str, Choice]:
    """By quantity. The speed is the vehicle's own if there is one, and otherwise GNSS's."""
    places = {name: _own_column(name, columns, path) for name in QUANTITIES if name != "speed"}
    speeds = speed_columns(columns)
    from_gnss = [index for index in speeds if _FROM_GNSS.search(columns[index].name)]
    if places["gnss_speed"] is None:
        known = (index for index in from_gnss if _SPEED.factor(columns[index].unit))
        places["gnss_speed"] = next(known, None)
    negated = set()
    for name, (typed, _) in options.named.items():
        if typed and (index := _named_column(typed, columns, options, path)) is not None:
            places[name] = index
            if typed.startswith("-"):
                negated.add(name)
    if "speed" not in places:
        own = [index for index in speeds if index not in from_gnss]
        places["speed"] = _vehicle_speed(own or from_gnss[:1], columns, path)
    if places["gnss_speed"] == places["speed"]:
        del places["gnss_speed"]
    choices = {}
    for name, index in places.items():
        if index is not None:
            factor = _factor(name, columns[index], options, path)
            choices[name] = Choice(index, -factor if name in negated else factor)
    return choices


def _own_column(name: str, columns: Sequence[Column], path: Path) -> int | None:
    """Headed as `signals` prints it. A position may have any usual name, as its sign is certain."""
    quantity, headings = QUANTITIES[name], [words_of(each.heading) for each in columns]
    if headings.count(own := words_of(quantity.field)) > 1:
        raise InputError(f"{path}: two columns are called {quantity.field}; keep one")
    if own in headings:
        return headings.index(own)
    for index, column in enumerate(columns):
        usable = not column.unit or quantity.factor(column.unit)
        if name in _OTHER_NAMES and re.fullmatch(_OTHER_NAMES[name], column.name) and usable:
            return index
    return None


def _named_column(
    typed: str, columns: Sequence[Column], options: ColumnOptions, path: Path
) -> int | None:
    whole, signal = words_of(typed), words_of(typed.rpartition(".")[2])
    for matches in (
        [words_of(each.heading) == whole for each in columns],
        [each.name == whole or words_of(each.heading).endswith(f" {whole}") for each in columns],
        [words_of(each.heading.rpartition(".")[2]) == signal for each in columns],
    ):
        if sum(matches) == 1:
            return matches.index(True)
    if options.for_frames:
        return None
    hint = did_you_mean(typed, (each.heading for each in columns))
    raise InputError(f"{path}: no single column is called {typed}{hint}")


def _vehicle_speed(speeds: list[int], columns: Sequence[Column], path: Path) -> int:
    plain = [index for index in speeds if re.fullmatch(_PLAINLY_THE_VEHICLES, columns[index].name)]
    with_unit = [index for index in plain if _SPEED.factor(columns[index].unit)]
    for rivals in (speeds, plain, with_unit):
        if len(rivals) == 1:
            return rivals[0]
    listed = [columns[index] for index in plain or speeds] or columns
    names = ", ".join(each.heading for each in listed[:_MOST_LISTED])
    if speeds:
        raise InputError(f"{path}: {names} could each be the speed; choose one with --speed")
    raise InputError(f"{path}: none of {names} is the vehicle's speed; choose one with --speed")


def _factor(name: str, column: Column, options: ColumnOptions, path: Path) -> float:
    quantity, (_, unit) = QUANTITIES[name], options.named.get(name, (None, None))
    if not quantity.units or (name in _OTHER_NAMES and not column.unit):
        return 1.0
    if factor := quantity.factor(unit or column.unit):
        return factor
    raise InputError(
        f"{path}: the unit of {column.heading} is not known; call the column {quantity.field}, "
        f"or give --{name.replace('_', '-')}-unit as {quantity.usual_units}"
    )
