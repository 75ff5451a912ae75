"""The databases that `restore` has replaced. They hold personal data, so they do not stay."""

import shutil
import tempfile
import time
from math import inf
from pathlib import Path

from cloud_aggregator.fleet.database import SQLITE_FILE

KEPT_S = 30 * 86400
_PREFIX = "replaced-"


def set_database_aside(folder: Path) -> Path | None:
    """Returns where it is now, if there was one."""
    if not (files := [*folder.glob(f"{SQLITE_FILE}*"), *folder.glob("activity.sqlite*")]):
        return None
    kept = Path(tempfile.mkdtemp(dir=folder, prefix=time.strftime(f"{_PREFIX}%Y%m%d-")))
    for path in files:
        shutil.move(path, kept)
    return kept


def delete_replaced(folder: Path, before: float = inf) -> None:
    for kept in folder.glob(f"{_PREFIX}{'[0-9]' * 8}-*"):
        if kept.is_dir() and kept.stat().st_mtime < before:
            shutil.rmtree(kept)
