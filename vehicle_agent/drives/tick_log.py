"""Ticks as CSV rows. An empty cell is unknown, and flags are 0 or 1."""

from collections.abc import Iterator
from dataclasses import fields
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from driver_models.features.extractor import Look
from driver_models.features.names import FEATURES
from driver_models.features.neutral import Calibration
from foreglance.errors import InputError
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick

_PARTS: dict[str, Any] = {"look": Look, "calibration": Calibration, "vehicle": VehicleState}
_COLUMNS = (
    *("tick", "model", "faults", "face_in_frame", "camera_yaw_deg", "lane_offset"),
    *(f"{part}.{field.name}" for part, kind in _PARTS.items() for field in fields(kind)),
    *(f"feature.{name}" for name in FEATURES),
    "activity",
)
HEADER = ",".join(_COLUMNS) + "\n"
_FORMAT_1 = HEADER.replace(",activity", "")
_FLAGS = {f"vehicle.{field.name}" for field in fields(VehicleState) if field.type == bool | None}
_READERS = [
    "1".__eq__ if column in {*_FLAGS, "face_in_frame"} else float
    for column in _COLUMNS[3 : -1 - len(FEATURES)]
]
_LOOK, _CALIBRATION, _VEHICLE = (
    slice(*ends) for ends in pairwise(accumulate([3, *(len(fields(k)) for k in _PARTS.values())]))
)


def tick_row(tick: Tick, model: str) -> str:
    cells = [str(tick.index), model, " ".join(tick.faults)]
    cells += (
        _cell(value, 5) for value in (tick.face_in_frame, tick.camera_yaw_deg, tick.lane_offset)
    )
    for part, kind in _PARTS.items():
        record = getattr(tick, part)
        values = vars(record).values() if record else [None] * len(fields(kind))
        cells += (_cell(value, 9 if part == "vehicle" else 5) for value in values)
    cells += (f"{value:.5g}" for value in tick.features.tolist())
    return ",".join([*cells, tick.activity or ""]) + "\n"


def _cell(value: float | bool | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}g}"


def read_ticks(path: Path) -> Iterator[tuple[Tick, str]]:
    """Each tick with the id of the model that served it, up to where a power cut ended the file."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline()
        if header.endswith("\n") and header not in (HEADER, _FORMAT_1):
            raise InputError(f"{path}: these are not the columns of a Foreglance tick log")
        for number, line in enumerate(file, 2):
            if not line.endswith("\n") or "\0" in line:
                return
            try:
                if line.strip():
                    yield _parse(line.rstrip("\n") + "," * (header == _FORMAT_1))
            except ValueError as error:
                raise InputError(f"{path}: line {number} is damaged ({error})") from error


def _parse(line: str) -> tuple[Tick, str]:
    index, model, faults, *cells, activity = line.split(",")
    scalars, features = cells[: -len(FEATURES)], cells[-len(FEATURES) :]
    values: list[Any] = [
        read(cell) if cell else None for read, cell in zip(_READERS, scalars, strict=True)
    ]
    face_in_frame, camera_yaw_deg, lane_offset = values[:3]
    tick = Tick(
        index=int(index),
        features=np.array(features, np.float32),
        face_in_frame=face_in_frame,
        camera_yaw_deg=camera_yaw_deg,
        look=None if values[_LOOK.start] is None else Look(*values[_LOOK]),
        calibration=Calibration(*values[_CALIBRATION]),
        vehicle=VehicleState(*values[_VEHICLE]),
        lane_offset=lane_offset,
        activity=activity or None,
        faults=tuple(faults.split()),
    )
    return tick, model
