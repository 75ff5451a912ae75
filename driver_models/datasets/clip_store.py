"""Labelled clips on disk: one small file each, with features and never a picture."""

import logging
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from driver_models.datasets.clips import Clip
from driver_models.datasets.store import Census
from driver_models.features.names import CLASSES, FEATURES, STRAIGHT, WINDOW_TICKS
from driver_models.features.observations import Floats
from foreglance.files import set_aside, write_atomically

log = logging.getLogger(__name__)

MOST_PER_MANOEUVRE = 200
_KEY = "features-1"  # the tensor's name carries the format
_FILE_NAME = re.compile(r"[0-9]{8}\.safetensors")
_DAMAGED = ValueError, safetensors.SafetensorError


class ClipStore:
    """Files are `CLASS/NUMBER.safetensors`, numbered in the order in which they came."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def paths(self) -> list[Path]:
        return [self._path(number, label) for number, label in self._listing()]

    def labels(self) -> list[int]:
        return [label for _, label in self._listing()]

    def census(self) -> Census:
        numbers = [number for number, _ in self._listing()]
        training = sum(not _is_held_out(f"{number:08}") for number in numbers)
        return Census(max(numbers, default=0), training)

    def add(self, label: int, features: Floats, confidence: float = 1.0, /, **origin: str) -> None:
        """As a unit does, which makes room by dropping the class's oldest."""
        listing = self._listing()
        self.write(listing[-1][0] + 1 if listing else 1, label, features, confidence, **origin)
        most = MOST_PER_MANOEUVRE * (4 if label == STRAIGHT else 1)
        earlier = [number for number, each in listing if each == label]
        for number in earlier[: -(most - 1)]:
            self._path(number, label).unlink()

    def write(
        self, number: int, label: int, features: Floats, confidence: float = 1.0, /, **origin: str
    ) -> None:
        """`origin` may give the clip's name, recording, day and driver."""
        metadata = origin | {"confidence": str(float(confidence))}
        content = safetensors.numpy.save({_KEY: np.ascontiguousarray(features)}, metadata)
        write_atomically(self._path(number, label), content)

    def read(self) -> list[Clip]:
        clips, driver = [], self.folder.resolve().parent.name
        for path in self.paths():
            try:
                clips.append(_read_clip(path, driver))
            except (OSError, *_DAMAGED) as error:
                log.warning("Skipping the damaged clip %s (%s).", path, error)
        return clips

    def repair(self) -> None:
        for path in self.paths():
            try:
                _read_clip(path, "")
            except _DAMAGED as error:
                set_aside(path, f"the clip is damaged ({error})")

    def _listing(self) -> list[tuple[int, int]]:
        """Numbers and labels. The live agent asks often, and making a Path of each is slow."""
        found: list[tuple[int, int]] = []
        for label, name in enumerate(CLASSES):
            with suppress(FileNotFoundError, NotADirectoryError):
                files = os.listdir(self.folder / name)  # noqa: PTH208
                found += ((int(file[:8]), label) for file in files if _FILE_NAME.fullmatch(file))
        return sorted(found)

    def _path(self, number: int, label: int) -> Path:
        return self.folder / CLASSES[label] / f"{number:08}.safetensors"


def _read_clip(path: Path, driver: str) -> Clip:
    with safetensors.safe_open(path, "numpy") as file:
        features = file.get_tensor(_KEY).reshape(WINDOW_TICKS, len(FEATURES))
        origin = file.metadata() or {}
    confidence = float(origin.get("confidence", 1))
    if not (0 <= confidence <= 1 and np.isfinite(features).all()):
        raise ValueError("values out of range")
    return Clip(
        origin.get("name", path.stem),
        CLASSES.index(path.parent.name),
        features,
        origin.get("recording", path.stem),
        origin.get("day", "unknown"),
        origin.get("driver", driver),
        confidence,
    )


def split_held_out(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Training clips, and the fifth that no model ever trains on. A clip's name settles which."""
    held_out = [clip for clip in clips if _is_held_out(clip.name)]
    return [clip for clip in clips if not _is_held_out(clip.name)], held_out


def _is_held_out(name: str) -> bool:
    return zlib.crc32(name.encode()) % 5 == 0
