"""Which parts of the unit are not working, and why."""

import logging
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class Health:
    """Any thread may report. A part that has gone quiet needs no thread to be found out."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._causes: dict[str, str] = {}
        self._deadlines: dict[str, float] = {}

    def expect(self, part: str, within_s: float) -> None:
        """The part works, and counts as failed unless it says so again in time."""
        self._deadlines[part] = self._clock() + within_s
        self.recover(part)

    def fail(self, part: str, cause: str) -> None:
        if self._causes.get(part) != cause:
            log.warning("%s: %s", part.replace("_", " "), cause)
        self._causes[part] = cause

    def recover(self, part: str) -> None:
        self._causes.pop(part, None)

    def report(self, part: str, failing: bool, cause: str) -> None:
        if failing:
            self.fail(part, cause)
        else:
            self.recover(part)

    @property
    def faults(self) -> dict[str, str]:
        now = self._clock()
        quiet = {
            part: "no data" for part, deadline in self._deadlines.copy().items() if now > deadline
        }
        return quiet | self._causes.copy()
