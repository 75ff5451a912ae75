"""Errors that a user can put right. Commands print them as one line, without a traceback."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class InputError(Exception):
    """A file, option or device is not usable. The message names it, the cause and the remedy."""


class Skipped:
    """Names the items of an input that are left out, without letting thousands flood a terminal."""

    MOST_NAMED = 50

    def __init__(self, log: logging.Logger, source: object) -> None:
        self._log, self.source, self.count = log, source, 0

    def __call__(self, item: object, cause: str) -> None:
        self.count += 1
        if self.count <= self.MOST_NAMED:
            self._log.warning("Leaving out %s: %s.", item, cause)

    def __enter__(self) -> "Skipped":
        return self

    def __exit__(self, *_: object) -> None:
        if self.count > self.MOST_NAMED:
            self._log.warning("Left out %d more of %s.", self.count - self.MOST_NAMED, self.source)


def describe(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known name, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(typed.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def require_file(
    path: Path, kind: str, max_bytes: int | None = None, may_be_empty: bool = False
) -> None:
    """Refuse a path that cannot hold a `kind` of file, before any reader gives a vaguer error."""
    if not path.exists():
        raise InputError(f"{path}: no such {kind}")
    if not path.is_file():
        raise InputError(f"{path}: expected a {kind}, but this is not a file")
    size = path.stat().st_size
    if size == 0 and not may_be_empty:
        raise InputError(f"{path}: the {kind} is empty")
    if max_bytes is not None and size > max_bytes:
        raise InputError(f"{path}: a {kind} may hold at most {max_bytes / 2**20:g} MB")


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps imports that the base install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the package {error.name}; "
            f"in the Foreglance checkout, run: pip install '.[{extra}]'"
        ) from error
