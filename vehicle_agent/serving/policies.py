"""Which tasks a unit's configuration gives it, and what each may run."""

import os
from contextlib import suppress
from pathlib import Path

from driver_models.intention.bundle import STARTER
from fleet_link.settings import read_link
from foreglance.errors import InputError
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.live.config import Config
from vehicle_agent.perception.face_networks import default_folder
from vehicle_agent.serving.go_live import Policy


def policies_of(config: Config, from_scratch: bool = False) -> dict[str, Policy]:
    """A fleet that began `from_scratch` must not be served by a model with another's terms."""
    in_fleet = config.fleet is not None
    model = None if from_scratch or config.model == "none" else Path(config.model or STARTER)
    policies = {"intention": Policy(configured=model, in_fleet=in_fleet)}
    if activity := config.activity:
        policies["activity"] = Policy(
            configured=activity.model, in_fleet=in_fleet, heavy=activity.server_network
        )
    elif config.distraction.keep_images:
        general = GeneralFolder(config.face_networks or default_folder())
        policies["activity"] = Policy(configured=general.student, in_fleet=in_fleet)
    return policies


def policies_on_disk(config: Config) -> dict[str, Policy]:
    """For a command, which has no link to ask."""
    return policies_of(config, began_from_scratch(config))


def began_from_scratch(config: Config) -> bool:
    """By the enrolment, or by what the fleet last announced. Either may have been lost."""
    if config.fleet is None:
        return False
    with suppress(InputError, OSError):
        if read_link(config.fleet).from_scratch:
            return True
    return os.path.exists(_scratch_mark(config))  # noqa: PTH110  (Path's raises on a dead disk)


def note_origin(config: Config, from_scratch: bool) -> None:
    if from_scratch:
        _scratch_mark(config).touch()
    else:
        _scratch_mark(config).unlink(missing_ok=True)


def _scratch_mark(config: Config) -> Path:
    return config.state_dir / "fleet" / "from-scratch"
