"""Finds what a unit holds of each driver."""

from pathlib import Path

from pydantic import BaseModel

from foreglance.documents import read_json
from foreglance.errors import InputError, did_you_mean
from vehicle_agent.alerts.log import logged_alerts
from vehicle_agent.drivers.choice import current_driver
from vehicle_agent.drives.layout import MANIFEST, drives_in
from vehicle_agent.events.outbox import Outbox
from vehicle_agent.live.config import Config
from vehicle_agent.live.state_folder import drives_folder, profiles_folder


class _Driven(BaseModel):
    driver: str


def drivers_by_drive(config: Config) -> dict[Path, str | None]:
    """None where the manifest is damaged."""
    return {drive: _driver_of(drive) for drive in drives_in(drives_folder(config.state_dir))}


def known_drivers(config: Config) -> set[str]:
    """The current one, and each with a profile, a drive or a line in the alert log."""
    names = {current_driver(config), *drivers_by_drive(config).values()}
    names.update(each.name for each in profiles_folder(config.state_dir).glob("*"))
    if config.alerts.jsonl:
        names.update(name for name, _ in logged_alerts(config.alerts.jsonl))
    return set(filter(None, names))


def require_known(config: Config, driver: str) -> None:
    known = known_drivers(config) | {config.driver}
    if driver not in known and not Outbox(config.state_dir).of_driver(driver):
        raise InputError(f"this unit holds nothing of {driver}{did_you_mean(driver, known)}")


def _driver_of(drive: Path) -> str | None:
    try:
        return read_json(drive / MANIFEST, _Driven, "drive manifest").driver
    except InputError:
        return None
