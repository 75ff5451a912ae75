"""The folders of a recorded drive.

    drive-000042/manifest.json
                 models/ID/             each bundle that served
                 00001501/ticks.csv     a segment of up to a minute, named for its first tick
                          predictions.jsonl, alerts.jsonl, checkpoint.json
                          cabin-TICK.ts, has-warning

A drive has one driver. Drives are numbered, not dated: a unit often boots with the wrong time.
"""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from foreglance.documents import Document
from vehicle_agent.alerts.drowsiness import DrowsinessHistory
from vehicle_agent.alerts.settings import WarningSettings

MANIFEST, MODELS = "manifest.json", "models"
TICKS = "ticks.csv"
PREDICTIONS = "predictions.jsonl"
ALERTS = "alerts.jsonl"
CHECKPOINT = "checkpoint.json"
WARNING_MARK = "has-warning"


class SettingsChange(Document):
    tick: int  # the first that they decided
    warnings: WarningSettings


class Checkpoint(Document):
    """Lets a replay go on after deleted segments as the unit did."""

    model_config = ConfigDict(defer_build=True)  # most replays never read one

    tick: int  # the first that it does not cover
    drowsiness: DrowsinessHistory


class DriveManifest(Document):
    format: Literal[1, 2, 3] = 3
    version: str
    started_at: str  # the first tick's time, by the unit's wall clock
    first_tick: int = 1  # after a change of driver, the ticks count on
    driver: str
    warnings: WarningSettings = WarningSettings()
    changes: tuple[SettingsChange, ...] = ()

    def warnings_at(self, tick: int) -> WarningSettings:
        earlier = (each.warnings for each in reversed(self.changes) if each.tick <= tick)
        return next(earlier, self.warnings)


def drives_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("drive-" + "[0-9]" * 6))


def segments_of(drive: Path) -> list[Path]:
    """Oldest first. After 46 days of uptime, their names have a ninth digit."""
    segments = (each for each in drive.glob("[0-9]" * 8 + "*") if each.name.isdecimal())
    return sorted(segments, key=lambda each: int(each.name))
