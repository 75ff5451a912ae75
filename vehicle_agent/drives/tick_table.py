"""A tick log as columns, and the ticks that they make. An unknown takes its field's default."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import MISSING, Field, dataclass, fields, replace
from itertools import chain, repeat
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from driver_models.features.observations import Floats
from vehicle_agent.drives.tick_log import PARTS, kind_of
from vehicle_agent.tick import Tick


@dataclass(frozen=True)
class TickTable:
    indices: NDArray[np.int64]  # rising
    features: Floats
    models: list[str]  # the id of the one that served each tick
    faults: list[tuple[str, ...]]
    texts: dict[str, list[str | None]]  # by column
    numbers: dict[str, NDArray[np.float64]]  # by column, unless all are unknown. NaN is unknown
    damaged: bool  # rows were left out

    def without(self, parts: Container[str]) -> "TickTable":
        kept = {
            name: each for name, each in self.numbers.items() if name.split(".")[0] not in parts
        }
        return replace(self, numbers=kept)

    def ticks(self) -> Iterator[Tick]:
        given = {"index": self.indices.tolist(), "features": self.features, "faults": self.faults}
        columns: dict[str, Iterable[Any]] = {**given, **self.texts}
        columns |= {part: self._records(part, kind) for part, kind in PARTS.items()}
        arguments = [
            columns[field.name] if field.name in columns else self._values(field.name, field)
            for field in fields(Tick)
            if field.init
        ]
        return map(Tick, *arguments)

    def _records(self, part: str, kind: type) -> Iterable[Any]:
        """A row that repeats the one before shares its record."""
        named = {f"{part}.{field.name}": field for field in fields(kind)}
        starts = np.zeros(len(self.indices), bool)
        starts[:1] = True
        for name in named.keys() & self.numbers:
            bits = self.numbers[name].view(np.int64)  # so that NaN equals NaN
            starts[1:] |= bits[1:] != bits[:-1]
        values = [self._values(name, field, starts) for name, field in named.items()]
        known = np.ones(len(starts), bool)
        for name, field in named.items():
            if field.default is MISSING:  # without it, there is no such record
                known &= ~np.isnan(self.numbers.get(name, np.nan))
        made = zip(map(kind, *values), known[starts].tolist(), strict=False)
        lengths = np.diff(np.flatnonzero(starts), append=len(starts)).tolist()
        return chain.from_iterable(map(repeat, (r if ok else None for r, ok in made), lengths))

    def _values(self, name: str, field: Field[Any], rows: Any = slice(None)) -> Iterable[Any]:
        default = None if field.default is MISSING else field.default
        if name not in self.numbers:
            return repeat(default)
        numbers = self.numbers[name][rows]
        values = (numbers == 1 if kind_of(field) is bool else numbers).astype(object)
        values[np.isnan(numbers)] = default
        return cast(list[Any], values.tolist())
