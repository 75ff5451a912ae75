"""The two clocks that watches share: how long something has held, and when to warn again."""

from dataclasses import dataclass

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.alert import KINDS, LAST_STAGE

FLICKER_S = 0.3
LONG_AGO = -1e9  # finite, so that it can be saved as JSON


class Spell:
    """How long something has held. Step it on every tick.

    A break is put down to the tracker if it is under FLICKER_S and under a quarter of the spell so
    far, so quick blinks do not join into one closure.
    """

    def __init__(self) -> None:
        self._ticks = self._gap = 0
        self.seconds = 0.0

    def step(self, holds: bool) -> float:
        if holds:
            self._ticks, self._gap = self._ticks + self._gap + 1, 0
            self.seconds = self._ticks / TICKS_PER_SECOND
        elif not self._ticks:
            return 0.0
        elif self._gap < min(FLICKER_S * TICKS_PER_SECOND, self._ticks / 4) - 0.5:
            self._gap += 1
        else:
            self._ticks, self._gap, self.seconds = 0, 0, 0.0
        return self.seconds


@dataclass
class Repeater:
    """Paces the warnings of one danger: at once when it begins or worsens, then at intervals."""

    warned_at: float = LONG_AGO
    priority: int = 0
    stage: int = 0

    def clear(self) -> None:
        self.warned_at, self.priority, self.stage = LONG_AGO, 0, 0

    def due(self, t: float, kind: str, every_s: float, afresh: bool = False) -> int | None:
        """The stage of the warning to give now, if any. `afresh`: the danger is back already."""
        priority = KINDS[kind][1]
        waited = t - self.warned_at >= every_s - 1e-6
        if not (afresh or waited or priority > self.priority):
            return None
        self.warned_at, self.priority = t, priority
        self.stage = min(self.stage + 1, LAST_STAGE)
        return self.stage
