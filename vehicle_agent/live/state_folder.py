"""Where drives and drivers' profiles lie in the unit's state folder."""

from pathlib import Path


def drives_folder(state_dir: Path) -> Path:
    return state_dir / "drives"


def profiles_folder(state_dir: Path) -> Path:
    """It has a folder for each driver, under the driver's name."""
    return state_dir / "drivers"
