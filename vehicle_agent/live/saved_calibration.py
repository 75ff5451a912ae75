"""Keeps a driver's calibration from one start to the next."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ConfigDict, field_validator

from driver_models.features.neutral import ESTABLISHED_S, Calibration
from foreglance.documents import Document, read_json
from foreglance.errors import InputError
from foreglance.files import set_aside, write_atomically
from vehicle_agent.live.state_folder import profiles_folder

SAVE_EVERY_S = 10.0


class _Saved(Document):
    model_config = ConfigDict(extra="ignore")

    calibration: Calibration

    @field_validator("calibration")
    @classmethod
    def _possible(cls, saved: Calibration) -> Calibration:
        shares = saved.eye_openness, saved.iris_contrast, saved.shut_ratio
        if not all(0 <= share < 0.9 for share in shares):
            raise ValueError("no eye measures that")
        return saved


def calibration_path(state_dir: Path, driver: str) -> Path:
    return profiles_folder(state_dir) / driver / "calibration.json"


def load_calibration(path: Path) -> Calibration | None:
    """None if there is none that can be used. The unit then starts from its defaults."""
    try:
        return read_json(path, _Saved, "calibration").calibration if path.exists() else None
    except InputError as error:
        with suppress(OSError):
            set_aside(path, str(error))
    except OSError:
        pass  # saving reports the disk's fault
    return None


def save_calibration(path: Path, calibrations: list[Calibration]) -> None:
    """Saves the latest."""
    if (latest := calibrations[-1]).learned_s >= ESTABLISHED_S:
        write_atomically(path, json.dumps({"calibration": vars(latest)}, indent=2).encode())
