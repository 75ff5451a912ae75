"""Stores the choice of `vehicle-agent driver`. A new `driver` in agent.toml overrules it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from foreglance.documents import Document, read_json
from foreglance.errors import InputError
from foreglance.files import write_atomically
from vehicle_agent.live.config import Config, driver_name

DriverName = Annotated[str, AfterValidator(driver_name)]


class _Choice(Document):
    driver: DriverName
    configured: str  # the configuration's driver at the time


def current_driver(config: Config) -> str:
    with suppress(InputError, OSError):  # without a choice that can be read, warnings still start
        choice = read_json(_path(config), _Choice, "choice of driver")
        if choice.configured == config.driver:
            return choice.driver
    return config.driver


def driver_at_start(config: Config) -> str:
    """Also drops a choice that an edit of the configuration has overruled."""
    if (driver := current_driver(config)) == config.driver:
        with suppress(OSError):
            remember_driver(config, driver)
    return driver


def remember_driver(config: Config, driver: str) -> None:
    if driver == config.driver:
        _path(config).unlink(missing_ok=True)
        return
    choice = _Choice(driver=driver, configured=config.driver)
    try:
        write_atomically(_path(config), choice.model_dump_json().encode())
    except OSError:
        _path(config).unlink(missing_ok=True)  # or a restart would record under the old choice
        raise


def _path(config: Config) -> Path:
    return config.state_dir / "driver.json"
