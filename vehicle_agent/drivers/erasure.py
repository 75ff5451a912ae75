"""Removes all that a unit holds of one driver, or with None of all. Nothing may be writing it."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from driver_models.tasks.activity.task import TASK as ACTIVITY
from driver_models.tasks.intention.task import TASK as INTENTION
from foreglance.files import sync
from vehicle_agent.alerts.log import erase_alerts
from vehicle_agent.drivers.choice import current_driver, remember_driver
from vehicle_agent.drivers.holdings import drivers_by_drive, known_drivers
from vehicle_agent.drives.quota import DELETING, delete_drive
from vehicle_agent.events.outbox import Outbox
from vehicle_agent.live.config import Config
from vehicle_agent.live.state_folder import drives_folder, profiles_folder
from vehicle_agent.serving.profile import profile_of

# Built from weights that may be the driver's own. Version 0.1 named each engine by a hash alone.
_PERSONAL_ENGINES = "intention-*", "activity-*", "[0-9a-f]" * 64 + ".engine"


@dataclass
class Erased:
    driver: str | None
    clips: int = 0
    drives: int = 0
    images: int = 0
    alerts: int = 0
    events: int = 0
    kept: list[str] = field(default_factory=list)  # drives that may be another driver's

    def __str__(self) -> str:
        whose = f"the driver {self.driver}" if self.driver else "every driver"
        text = (
            f"Erased {self.clips} clips, {self.drives} drives, {self.images} images, "
            f"{self.alerts} logged alerts, {self.events} unsent events, the calibration and the "
            f"personal models of {whose}."
        )
        if self.kept:
            text += f" Kept {', '.join(self.kept[:5])}: a damaged manifest hides who drove."
        return text


def erase_without_agent(config: Config, driver: str | None) -> str:
    erased = erase_records(config, driver)
    erased.events = Outbox(config.state_dir).erase(driver)
    return str(erased)


def erase_records(config: Config, driver: str | None) -> Erased:
    """If power fails half-way, running it again finds the rest."""
    erased, known = Erased(driver), known_drivers(config)
    if driver and driver not in known:
        return erased
    # Drives go first, as that makes room on a full disk.
    _erase_drives(config, erased, alone=known == {driver})
    profiles = profiles_folder(config.state_dir)
    for profile in sorted(profiles.glob(driver or "*")):
        erased.clips += len(INTENTION.store(profile).paths())
        images = profile_of(config.state_dir, profile.name, ACTIVITY.name).folder
        erased.images += ACTIVITY.store(images).count()
        _remove(profile)
    for pattern in _PERSONAL_ENGINES:
        for engine in config.state_dir.glob(f"engines/{pattern}"):
            engine.unlink(missing_ok=True)
    if config.alerts.jsonl:
        erased.alerts = erase_alerts(config.alerts.jsonl, driver)
    if driver in (None, current_driver(config)):
        remember_driver(config, config.driver)
    for folder in (profiles, drives_folder(config.state_dir), config.state_dir):
        if folder.exists():
            sync(folder)
    return erased


def _erase_drives(config: Config, erased: Erased, alone: bool) -> None:
    with DELETING:
        for drive, name in drivers_by_drive(config).items():
            if erased.driver is None or erased.driver == name or (name is None and alone):
                delete_drive(drive)
                erased.drives += 1
            elif name is None:
                erased.kept.append(drive.name)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path.resolve())
    path.unlink(missing_ok=True)
