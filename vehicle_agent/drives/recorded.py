"""Reads a recorded drive. What a power cut damaged is named and left out."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from driver_models.features.names import TICKS_PER_SECOND
from foreglance.documents import read_json
from foreglance.errors import InputError
from foreglance.files import is_blank
from vehicle_agent.drives import layout
from vehicle_agent.drives.tick_log import COLUMNS
from vehicle_agent.drives.tick_reader import columns_of, read_table
from vehicle_agent.drives.tick_table import TickTable
from vehicle_agent.forecast import NO_MODEL_ID
from vehicle_agent.tick import Tick

if TYPE_CHECKING:
    from vehicle_agent.perception.perceiver import View

log = logging.getLogger(__name__)

_AWAITING_MODEL = "manoeuvre_model"  # up to format 2, this fault stood for having no model


class RecordedDrive:
    def __init__(self, folder: Path) -> None:
        if newest := layout.drives_in(folder)[-1:]:
            raise InputError(f"{folder}: holds drives; choose one, such as {newest[0]}")
        self.folder = folder
        self.logs = [
            path for each in layout.segments_of(folder) if (path := each / layout.TICKS).exists()
        ]
        if not self.logs:
            raise InputError(f"{folder}: not a recorded drive, whose segments hold {layout.TICKS}")
        self.manifest = _read_manifest(folder / layout.MANIFEST)
        self.seconds = int(self.logs[-1].parent.name) / TICKS_PER_SECOND + 60
        self._columns = next(filter(None, map(columns_of, self.logs)), COLUMNS)
        self._frames = self._video_frames()
        self._frame: tuple[int, View | None] = 0, None

    def ticks(self) -> Iterator[Tick]:
        for path in self.logs:
            yield from checked_ticks(path, self.table(path))

    def table(self, path: Path) -> TickTable:
        """One of `logs`, in the terms of today's format."""
        table = read_table(path, self._columns)
        if self.manifest.format > 2 or not any(_AWAITING_MODEL in each for each in table.faults):
            return table
        served = zip(table.models, table.faults, strict=True)
        models = [NO_MODEL_ID if _AWAITING_MODEL in faults else model for model, faults in served]
        faults = [tuple(part for part in each if part != _AWAITING_MODEL) for each in table.faults]
        return replace(table, models=models, faults=faults)

    def view(self, index: int) -> "View | None":
        """The cabin at that tick, if video was recorded. Ask in order of time."""
        while self._frame[0] < index and (frame := next(self._frames, None)):
            self._frame = frame
        return self._frame[1] if abs(self._frame[0] - index) < TICKS_PER_SECOND else None

    def _video_frames(self) -> Iterator[tuple[int, "View"]]:
        videos = (each for each in self.folder.glob("*/cabin-*.ts") if each.stem[6:].isdecimal())
        for path in sorted(videos, key=lambda each: int(each.stem[6:])):
            from vehicle_agent.perception.perceiver import View  # most drives have no video
            from vehicle_agent.sensors.video import VideoFile

            with suppress(InputError):  # power failed before its first frame
                for t, picture in VideoFile(path):
                    yield int(path.stem[6:]) + round(t * TICKS_PER_SECOND), View(picture, None)


def read_checkpoint(segment: Path) -> layout.Checkpoint | None:
    """None if it is lost, or the drive is of a format without them."""
    with suppress(InputError):
        return read_json(segment / layout.CHECKPOINT, layout.Checkpoint, "checkpoint")
    return None


def checked_ticks(path: Path, table: TickTable) -> Iterator[Tick]:
    if table.damaged:
        log.warning("%s is damaged; only its whole rows are read.", path)
    return table.ticks()


def _read_manifest(path: Path) -> layout.DriveManifest:
    if is_blank(path):
        log.warning("%s is lost, so the default warning settings are used.", path)
        return layout.DriveManifest(version="", started_at="", driver="")
    return read_json(path, layout.DriveManifest, "drive manifest")
