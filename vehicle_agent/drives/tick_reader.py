"""Reads a tick log by column name. Unknown columns are ignored, and damaged rows left out."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driver_models.features.observations import Floats
from foreglance.errors import InputError, require_file
from vehicle_agent.drives.tick_log import COLUMNS, FEATURE_COLUMNS, SCALARS, kind_of
from vehicle_agent.drives.tick_table import TickTable

MAX_BYTES = 200 * 2**20  # a unit's segments are under 2 MB
_TEXTS = ["model", "faults", *(field.name for field in SCALARS if kind_of(field) is str)]
_NUMBERS = [name for name in COLUMNS if name not in (*_TEXTS, *FEATURE_COLUMNS)]
_BLOCK_BYTES = 2**16  # larger ones cost page faults
_EMPTY = "NaN"
_LAST_TICK = 2**53


def columns_of(path: Path) -> list[str] | None:
    """None if the first line is not a whole header."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline(MAX_BYTES)
    columns = line.strip().split(",")
    whole = line.endswith("\n") and "\0" not in line and {"tick", "model"} <= set(columns)
    return columns if whole else None


def read_table(path: Path, spare_columns: list[str] = COLUMNS) -> TickTable:
    """`spare_columns` stand in for a header that a power cut destroyed."""
    require_file(path, "tick log", MAX_BYTES, may_be_empty=True)
    header = columns_of(path)
    columns = header or spare_columns
    places = {name: place for place, name in enumerate(columns)}
    if missing := [name for name in ("faults", *FEATURE_COLUMNS) if name not in places]:
        raise InputError(f"{path}: not a Foreglance tick log; it has no column {missing[0]}")
    texts, numbers = ([name for name in names if name in places] for names in (_TEXTS, _NUMBERS))
    layout = [
        ("texts", object, (len(texts),)),
        ("numbers", np.float64, (len(numbers),)),
        ("features", np.float32, (len(FEATURE_COLUMNS),)),
    ]
    wanted = [places[name] for name in (*texts, *numbers, *FEATURE_COLUMNS)]
    blocks, row_count, commas = [np.empty(0, layout)], 0, len(columns) - 1
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if header:
            file.readline()
        while block := file.read(_BLOCK_BYTES) + file.readline():
            *lines, unfinished = _filled(block).split("\n")
            row_count += sum(map(bool, map(str.strip, [*lines, unfinished])))
            whole = [line for line in lines if line.count(",") == commas and "\0" not in line]
            blocks.append(_parse(whole, blocks[0].dtype, wanted))
    rows = np.concatenate(blocks)
    kept = _usable(rows["numbers"][:, 0], rows["features"])
    damaged = bool(kept.sum() < max(row_count, 1))
    return _table(rows[kept] if damaged else rows, texts, numbers, damaged)


def _usable(indices: NDArray[np.float64], features: Floats) -> NDArray[np.bool_]:
    """Rows with all their features, whose ticks rise."""
    valid = (indices > 0) & (indices < _LAST_TICK) & np.isfinite(features).all(axis=1)
    # A tick with a wrong digit may be far ahead of the next two, and must not hide the rest.
    valid[:-2] &= ~(indices[:-2] > np.maximum(indices[1:-1], indices[2:]))
    latest = np.maximum.accumulate(np.where(valid, indices, 0).astype(np.int64))
    return np.diff(latest, prepend=0) > 0


def _filled(text: str) -> str:
    """With a word in each empty cell, which NumPy would refuse."""
    codes = np.frombuffer(text.encode(), np.uint8).copy()
    commas = codes == ord(",")
    before_empty = commas[:-1] & (commas[1:] | (codes[1:] == ord("\n")))
    # Replacing one byte that UTF-8 never uses is five times as fast as searching for two commas.
    codes[:-1][before_empty] = 0xFF
    return codes.tobytes().replace(b"\xff", f",{_EMPTY}".encode()).decode()


def _parse(lines: list[str], layout: np.dtype[Any], places: list[int]) -> NDArray[Any]:
    """Where a line is refused, each half is tried by itself."""
    if not lines:
        return np.empty(0, layout)
    try:
        return np.loadtxt(lines, layout, comments=None, delimiter=",", usecols=places, ndmin=1)
    except ValueError:
        middle = len(lines) // 2
        halves = (lines[:middle], lines[middle:]) if middle else ([],)
        return np.concatenate([_parse(half, layout, places) for half in halves])


def _table(rows: NDArray[Any], texts: list[str], numbers: list[str], damaged: bool) -> TickTable:
    # Equal cells become one object, which is quick to pass between processes.
    text_of = cache(lambda cell: None if cell == _EMPTY else cell)
    words_of = cache(lambda cell: () if cell == _EMPTY else tuple(cell.split()))
    models, faults, *others = rows["texts"].T.tolist()
    indices, *values = np.ascontiguousarray(rows["numbers"].T)
    return TickTable(
        indices.astype(np.int64),
        np.ascontiguousarray(rows["features"]),
        list(map(cache(str), models)),
        list(map(words_of, faults)),
        {name: list(map(text_of, cells)) for name, cells in zip(texts[2:], others, strict=True)},
        {n: each for n, each in zip(numbers[1:], values, strict=True) if not np.isnan(each).all()},
        damaged,
    )
