"""All that a unit holds of one driver, as a zip file. The agent may be running."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from foreglance import __version__
from foreglance.errors import InputError
from vehicle_agent.alerts.log import logged_alerts
from vehicle_agent.drivers.control import as_owner_of
from vehicle_agent.drivers.holdings import drivers_by_drive, known_drivers
from vehicle_agent.events.outbox import Outbox
from vehicle_agent.live.config import Config
from vehicle_agent.live.state_folder import profiles_folder

_ZIP_BEGINS = (1980, 1, 1, 0, 0, 0)  # a unit's clock may say 1970
_README = """\
What Foreglance {version} held on one vehicle of the driver {driver}.

drives/         Each recorded drive: signals 25 times a second (ticks.csv), predictions, alerts
                and any video. `vehicle-agent replay FOLDER --out results` makes its report.
profile/        The calibration (JSON), and clips, images and personal models (safetensors).
alerts.jsonl    The driver's lines of the alert log, if the unit keeps one.
events.json     Warnings that had yet to reach the fleet.

What the fleet has received is listed by `cloud-aggregator events --driver {driver}`.
"""


def export_driver(config: Config, driver: str, out: Path) -> int:
    """Returns the number of drives. Only its owner can read the file."""
    if out.exists():
        raise InputError(f"{out}: exists; name a new file, such as {driver}.zip")
    out.parent.mkdir(parents=True, exist_ok=True)
    with as_owner_of(config.state_dir):
        drives = [each for each, name in drivers_by_drive(config).items() if name == driver]
        files = list(_files(profiles_folder(config.state_dir) / driver, "profile"))
        files += (file for each in drives for file in _files(each, f"drives/{each.name}"))
    descriptor = os.open(out, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with (
            os.fdopen(descriptor, "wb") as file,
            ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
            as_owner_of(config.state_dir),
        ):
            for name, content in _lists(config, driver).items():
                archive.writestr(
                    ZipInfo(name, max(time.localtime()[:6], _ZIP_BEGINS)), content, ZIP_DEFLATED
                )
            for path, name in files:
                with suppress(FileNotFoundError):  # the agent has deleted it meanwhile
                    archive.write(path, name)
    except BaseException:
        out.unlink()
        raise
    return len(drives)


def _files(folder: Path, prefix: str) -> Iterator[tuple[Path, str]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            yield path, f"{prefix}/{path.relative_to(folder)}"


def _lists(config: Config, driver: str) -> dict[str, bytes]:
    """A logged alert that names nobody is this driver's only if the unit has had no other."""
    names = (driver, None) if known_drivers(config) == {driver} else (driver,)
    logged = logged_alerts(config.alerts.jsonl) if config.alerts.jsonl else iter(())
    return {
        "README.txt": _README.format(version=__version__, driver=driver).encode(),
        "alerts.jsonl": b"".join(line for name, line in logged if name in names),
        "events.json": json.dumps(Outbox(config.state_dir).of_driver(driver), indent=2).encode(),
    }
