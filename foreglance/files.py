"""Writes that survive a crash or a power cut: a reader sees the old content or the new."""

import logging
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foreglance.errors import InputError

log = logging.getLogger(__name__)

_ABANDONED_AFTER_S = 86400  # no job that is still running has taken this long


def sync(path: Path) -> None:
    """Push a file's content, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def is_blank(path: Path) -> bool:
    """Whether a small file is missing, empty or holds NUL bytes, as a power cut leaves them."""
    content = path.read_bytes() if path.is_file() else b""
    return not content.strip() or b"\0" in content


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder whose files move into `folder` only if the block succeeds."""
    if folder.is_file():
        raise InputError(f"{folder}: is a file, and a folder is needed")
    created = not folder.exists()
    stage = folder / f".partial-{secrets.token_hex(4)}"
    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_stages(folder)
    stage.mkdir()
    try:
        yield stage
        # A manifest goes last: where it exists, so does all that it describes.
        finished = sorted(stage.iterdir(), key=lambda path: path.stem == "manifest")
        for path in finished:
            sync(path)
        for path in finished:
            path.replace(folder / path.name)
        sync(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if created and not any(folder.iterdir()):
            folder.rmdir()


def _remove_abandoned_stages(folder: Path) -> None:
    """A process that was killed leaves its stage behind."""
    for stage in folder.glob(".partial-*"):
        with suppress(OSError):
            if time.time() - stage.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(stage)


def require_writable(folder: Path) -> None:
    with staged(folder):
        pass


def set_aside(path: Path, cause: str) -> None:
    """Renames a damaged file or folder to NAME.damaged, over any earlier one, and says so."""
    aside = path.with_name(f"{path.name}.damaged")
    shutil.rmtree(aside, ignore_errors=True)
    path.replace(aside)
    log.warning("Set %s aside as %s: %s.", path, aside.name, cause)
