"""Ticks as CSV rows. An empty cell is unknown, and flags are 0 or 1.

Columns are read by name. One that a log lacks takes its field's default, and one that this version
does not know is ignored.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import Field, fields, is_dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, get_args

import numpy as np

from driver_models.features.names import FEATURES
from foreglance.errors import InputError
from vehicle_agent.tick import Tick

log = logging.getLogger(__name__)


def _kind(field: Field[Any]) -> Any:
    """A field's type, without its `| None`."""
    return (get_args(field.type) or [field.type])[0]


_OWN = [field for field in fields(Tick) if field.name not in ("index", "t", "features", "faults")]
_SCALARS = [field for field in _OWN if not is_dataclass(_kind(field))]
_PARTS = {field.name: _kind(field) for field in _OWN if field not in _SCALARS}
_FEATURE_COLUMNS = [f"feature.{name}" for name in FEATURES]
COLUMNS = [
    *("tick", "model", "faults"),
    *(field.name for field in _SCALARS),
    *(f"{part}.{field.name}" for part, kind in _PARTS.items() for field in fields(kind)),
    *_FEATURE_COLUMNS,
]
HEADER = ",".join(COLUMNS) + "\n"
_READERS: dict[type, Callable[[str], Any]] = {bool: "1".__eq__, float: float, int: int, str: str}


def tick_row(tick: Tick, model: str) -> str:
    cells = [str(tick.index), model, " ".join(tick.faults)]
    cells += (_cell(getattr(tick, field.name), 5) for field in _SCALARS)
    for part, kind in _PARTS.items():
        record = getattr(tick, part)
        values = vars(record).values() if record else [None] * len(fields(kind))
        cells += (_cell(value, 9 if part == "vehicle" else 5) for value in values)
    cells += (f"{value:.5g}" for value in tick.features.tolist())
    return ",".join(cells) + "\n"


def _cell(value: float | str | None, digits: int) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def columns_of(path: Path) -> list[str] | None:
    """None if the first line is not a whole header."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline()
    columns = line.strip().split(",")
    whole = line.endswith("\n") and "\0" not in line and {"tick", "model"} <= set(columns)
    return columns if whole else None


def read_ticks(path: Path, spare_columns: list[str] = COLUMNS) -> Iterator[tuple[Tick, str]]:
    """Each whole tick, with the id of the model that served it.

    `spare_columns` stand in for a header that a power cut destroyed.
    """
    columns = columns_of(path)
    parse = _RowParser(path, columns or spare_columns)
    damaged = latest = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if columns:
            file.readline()
        for line in filter(str.strip, file):
            try:
                tick, model = parse(line)
            except (ValueError, TypeError):
                damaged += 1
                continue
            if tick.index > latest:
                latest = tick.index
                yield tick, model
    if damaged or not latest:
        log.warning("%s is damaged; only its whole rows are read.", path)


class _RowParser:
    def __init__(self, path: Path, columns: list[str]) -> None:
        places = {name: place for place, name in enumerate(columns)}
        if missing := [name for name in ("faults", *_FEATURE_COLUMNS) if name not in places]:
            raise InputError(f"{path}: not a Foreglance tick log; it has no column {missing[0]}")

        def plan(prefix: str, wanted: Any) -> list[tuple[str, int, Callable[[str], Any]]]:
            return [
                (field.name, places[prefix + field.name], _READERS[_kind(field)])
                for field in wanted
                if prefix + field.name in places
            ]

        self._width = len(columns)
        self._head = itemgetter(places["tick"], places["model"], places["faults"])
        self._features = itemgetter(*(places[name] for name in _FEATURE_COLUMNS))
        self._scalars = plan("", _SCALARS)
        self._parts = [
            (part, kind, plan(f"{part}.", fields(kind))) for part, kind in _PARTS.items()
        ]

    def __call__(self, line: str) -> tuple[Tick, str]:
        cells = line.rstrip("\n").split(",")
        if not line.endswith("\n") or "\0" in line or len(cells) != self._width:
            raise ValueError("not a whole row")
        values = {name: read(cells[at]) for name, at, read in self._scalars if cells[at]}
        for part, kind, plan in self._parts:
            if known := {name: read(cells[at]) for name, at, read in plan if cells[at]}:
                values[part] = kind(**known)
        index, model, faults = self._head(cells)
        features = np.array(self._features(cells), np.float32)
        return Tick(int(index), features, faults=tuple(faults.split()), **values), model
