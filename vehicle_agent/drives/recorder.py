"""Writes a live drive to disk, in segments that a power cut leaves readable."""

import errno
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from driver_models.bundle import Bundle
from driver_models.features.names import TICKS_PER_SECOND
from foreglance.documents import json_line
from foreglance.files import sync, write_atomically
from vehicle_agent.advisor import Outcome
from vehicle_agent.drives import layout
from vehicle_agent.drives.manifest import describe_drive
from vehicle_agent.drives.quota import DELETING, enforce_quota, make_room
from vehicle_agent.drives.tick_log import HEADER, tick_row

SEGMENT_TICKS = 60 * TICKS_PER_SECOND


class Recorder:
    def __init__(self, folder: Path, quota_bytes: int, driver: str) -> None:
        self._folder, self._quota_bytes, self._driver = folder, quota_bytes, driver
        self._manifest: layout.DriveManifest | None = None
        self._saved_manifest: layout.DriveManifest | None = None
        self.drive: Path | None = None
        self.segment: Path | None = None
        self._next_index = 0

    def write(self, outcomes: Sequence[Outcome]) -> None:
        """All of it is on the disk when this returns. After an error, a new segment begins."""
        self._manifest = describe_drive(self._manifest, self._driver, outcomes)
        try:
            self._append(outcomes)
        except OSError as error:
            if self.segment and error.errno == errno.ENOSPC:
                with suppress(OSError), DELETING:
                    make_room(self._folder, self.segment)
            self._next_index = 0
            raise

    def _append(self, outcomes: Sequence[Outcome]) -> None:
        first, segment = outcomes[0].tick.index, self.segment
        starting = (
            first != self._next_index or not segment or first - int(segment.name) >= SEGMENT_TICKS
        )
        if starting or not segment:
            segment = self._begin_segment(first)
        self._save_manifest(segment.parent)  # before the ticks that it explains
        for bundle in {each.bundle.id: each.bundle for each in outcomes if each.bundle}.values():
            self._keep(bundle, segment.parent / layout.MODELS / bundle.id)
        alerts = [alert for each in outcomes for alert in each.alerts]
        if any(alert.level == "warning" for alert in alerts):
            (segment / layout.WARNING_MARK).touch()
        texts = {
            layout.TICKS: [
                HEADER * starting,
                *(tick_row(each.tick, each.model) for each in outcomes),
            ],
            layout.PREDICTIONS: [
                json_line(each.prediction) for each in outcomes if each.prediction
            ],
            layout.ALERTS: list(map(json_line, alerts)),
        }
        for name, lines in texts.items():
            if lines or starting:
                with (segment / name).open("a", encoding="utf-8") as file:
                    file.writelines(lines)
                    file.flush()
                    os.fsync(file.fileno())
        for each in outcomes:
            if history := each.assessment.checkpoint:
                checkpoint = layout.Checkpoint(tick=each.tick.index, drowsiness=history)
                write_atomically(segment / layout.CHECKPOINT, checkpoint.model_dump_json().encode())
        self._next_index = outcomes[-1].tick.index + 1
        if starting:
            for folder in (segment, segment.parent, self._folder):
                sync(folder)
            if DELETING.acquire(blocking=False):  # or else room is being made already
                try:
                    enforce_quota(self._folder, self._quota_bytes, segment)
                finally:
                    DELETING.release()

    def _begin_segment(self, first_index: int) -> Path:
        if self.segment and not _has_ticks(self.segment):  # a full disk must not leave one a second
            for leftover in self.segment.glob("*"):
                leftover.unlink()
            with suppress(FileNotFoundError):
                self.segment.rmdir()
        self.drive = self.drive or _new_drive(self._folder)
        self.segment = self.drive / f"{first_index:08}"
        self._save_manifest(self.drive)
        self.segment.mkdir()
        return self.segment

    def _save_manifest(self, drive: Path) -> None:
        path, manifest = drive / layout.MANIFEST, self._manifest
        if manifest and (manifest is not self._saved_manifest or not path.exists()):
            write_atomically(path, manifest.model_dump_json(indent=2).encode())
            self._saved_manifest = manifest

    @staticmethod
    def _keep(bundle: Bundle, folder: Path) -> None:
        if not (folder / layout.MANIFEST).exists():
            bundle.save(folder)


def _new_drive(folder: Path) -> Path:
    last = layout.drives_in(folder)[-1:]
    drive = folder / f"drive-{int(last[0].name[6:]) + 1 if last else 1:06}"
    drive.mkdir(parents=True)  # refuses a number that the last driver's recorder has just taken
    return drive


def _has_ticks(segment: Path) -> bool:
    ticks = segment / layout.TICKS
    return ticks.exists() and ticks.stat().st_size > len(HEADER)
