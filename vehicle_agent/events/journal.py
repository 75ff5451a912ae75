"""Turns the pipeline's outcomes into the outbox's entries. It runs in a side thread."""

import secrets
import sqlite3
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.events.evidence import AFTER_TICKS, BEFORE_TICKS, event_of
from vehicle_agent.events.outbox import Draft, Outbox

SAVE_TICKS = 10 * TICKS_PER_SECOND  # the most driving that a power cut can lose
STRETCH_TICKS = 60 * TICKS_PER_SECOND
_MOST_UNSAVED = 5000  # held in memory while the disk fails


class Journal:
    def __init__(self, state_dir: Path) -> None:
        self.outbox, self.run = Outbox(state_dir), secrets.token_hex(8)
        self._lock = threading.Lock()
        self.collected: bool | None = None  # what the fleet last said; any thread may set it
        self._numbers = count(1)
        self._recent: deque[Outcome] = deque(maxlen=BEFORE_TICKS + AFTER_TICKS + 1)
        self._warnings: list[tuple[Draft, Alert, Outcome]] = []  # that await their later signals
        self._stretch: Draft | None = None
        self._stretch_began = 0
        self._unsaved: dict[int, Draft] = {}
        self._erased: tuple[str | None, int] = None, 0  # its ticks may still be queued

    def write(self, outcomes: Sequence[tuple[float, Outcome]]) -> None:
        """Each is beside its time since boot. What cannot be saved is tried again next time."""
        with self._lock:
            for uptime_s, outcome in outcomes:
                erased, until_tick = self._erased
                if outcome.tick.index <= until_tick and erased in (None, outcome.driver):
                    continue
                driver_changed = self._recent and self._recent[-1].driver != outcome.driver
                if driver_changed or self.collected is False:
                    self._finish_all()
                if self.collected is not False:
                    self._step(uptime_s, outcome)
            self._save()

    def close(self) -> None:
        with self._lock, suppress(sqlite3.Error):
            self._finish_all()
            self._save()

    def erase(self, driver: str | None, until_tick: int = 0) -> int:
        """From any thread: one driver's or everyone's, on the disk and in memory."""
        with self._lock:
            self._erased = driver, until_tick
            self._finish_all()
            kept = (each for each in self._unsaved.values() if driver not in (None, each.driver))
            self._unsaved = {each.number: each for each in kept}
            return self.outbox.erase(driver)

    def _step(self, uptime_s: float, outcome: Outcome) -> None:
        index = outcome.tick.index
        self._recent.append(outcome)
        if outcome.assessment.motion.state == "moving":
            if self._stretch is None:
                self._stretch, self._stretch_began = self._begin(uptime_s, outcome), index
                self._keep(self._stretch)
            self._stretch.driven_s += 1 / TICKS_PER_SECOND
        if self._stretch and index - self._stretch_began >= STRETCH_TICKS:
            self._finish_stretch()
        elif self._stretch and index % SAVE_TICKS == 0:
            self._keep(self._stretch)
        for alert in outcome.alerts:
            if alert.level == "warning":
                self._finish_stretch()  # or the warning would wait behind it
                draft = self._begin(uptime_s, outcome)
                draft.event = event_of(alert, outcome, self._recent)
                self._warnings.append((draft, alert, outcome))
                self._keep(draft)
        while self._warnings and index >= self._warnings[0][2].tick.index + AFTER_TICKS:
            self._finish_warning()

    def _begin(self, uptime_s: float, outcome: Outcome) -> Draft:
        return Draft(next(self._numbers), uptime_s, outcome.driver, asked=bool(self.collected))

    def _finish_warning(self) -> None:
        draft, alert, warned = self._warnings.pop(0)
        draft.event, draft.finished = event_of(alert, warned, self._recent), True
        self._keep(draft)

    def _finish_stretch(self) -> None:
        if self._stretch:
            self._stretch.finished = True
            self._keep(self._stretch)
        self._stretch = None

    def _finish_all(self) -> None:
        self._finish_stretch()
        while self._warnings:
            self._finish_warning()
        self._recent.clear()

    def _keep(self, draft: Draft) -> None:
        if len(self._unsaved) < _MOST_UNSAVED or draft.saved:
            self._unsaved[draft.number] = draft

    def _save(self) -> None:
        if self._unsaved:
            drafts = [self._unsaved[number] for number in sorted(self._unsaved)]
            self.outbox.save(
                self.run, [d for d in drafts if d.asked or self.collected is not False]
            )
            for draft in drafts:
                draft.saved = True
            self._unsaved.clear()
            if self.collected is not None and not all(draft.asked for draft in drafts):
                self.outbox.settle(self.collected)
