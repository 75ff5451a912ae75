"""Ticks as CSV rows. An empty cell is unknown, and flags are 0 or 1."""

from dataclasses import Field, fields, is_dataclass
from typing import Any, get_args

from driver_models.features.names import FEATURES
from vehicle_agent.tick import Tick


def kind_of(field: Field[Any]) -> Any:
    """A field's type, without its `| None`."""
    return (get_args(field.type) or [field.type])[0]


_OWN = [field for field in fields(Tick) if field.name not in ("index", "t", "features", "faults")]
SCALARS = [field for field in _OWN if not is_dataclass(kind_of(field))]
PARTS = {field.name: kind_of(field) for field in _OWN if field not in SCALARS}
FEATURE_COLUMNS = [f"feature.{name}" for name in FEATURES]
COLUMNS = [
    *("tick", "model", "faults"),
    *(field.name for field in SCALARS),
    *(f"{part}.{field.name}" for part, kind in PARTS.items() for field in fields(kind)),
    *FEATURE_COLUMNS,
]
HEADER = ",".join(COLUMNS) + "\n"
_FEATURE_CELLS = ",".join(["%.5g"] * len(FEATURES))


def tick_row(tick: Tick, model: str) -> str:
    cells = [str(tick.index), model, " ".join(tick.faults)]
    cells += (_cell(getattr(tick, field.name), 5) for field in SCALARS)
    for part, kind in PARTS.items():
        record = getattr(tick, part)
        values = vars(record).values() if record else [None] * len(fields(kind))
        cells += (_cell(value, 9 if part == "vehicle" else 5) for value in values)
    cells.append(_FEATURE_CELLS % tuple(tick.features.tolist()))
    return ",".join(cells) + "\n"


def _cell(value: float | str | None, digits: int) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else f"{value:.{digits}g}"
