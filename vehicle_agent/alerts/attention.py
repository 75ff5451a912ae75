"""Warns of shut eyes and of looking away, until the driver is back on the road."""

from collections import deque

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.timers import Repeater
from vehicle_agent.alerts.zones import MIRRORS
from vehicle_agent.tick import Tick

_MESSAGES = {
    "unresponsive": "The driver is not responding",
    "eyes_closed": "Eyes closed",
    "microsleep": "Microsleep",
    "long_glance": "Eyes off the road",
    "many_glances": "Looking away too often",
}


class AttentionWatch:
    def __init__(self) -> None:
        self._repeater = Repeater()
        self._glance_ticks: deque[int] = deque()
        self._uncounted: list[int] = []
        self._moving_ticks = 0
        self._warned_at: float | None = None  # in this spell off the road
        self.danger: str | None = None  # the kind that holds now

    def step(
        self, tick: Tick, driver: DriverState, moving: bool, settings: WarningSettings
    ) -> list[Alert]:
        self._moving_ticks = self._moving_ticks + 1 if moving else 0
        if not moving or driver.on_road_s >= settings.back_on_road_s:
            self._glance_ticks.clear()
            self._repeater.clear()
        if not (moving and driver.off_road_s):
            self._uncounted.clear()
            self._warned_at = self.danger = None
            return []
        before, worst = self.danger, self._worst(tick, driver, settings)
        self.danger = worst[0] if worst else None
        if worst is None:
            return []
        kind, held_s, limit_s = worst
        if kind != "microsleep" and self._warned_at is None:
            self._warned_at = tick.t
        if kind != "many_glances":
            self._glance_ticks.clear()  # this time has had its warning
        afresh = before is None and kind != "many_glances"
        stage = self._repeater.due(tick.t, kind, settings.repeat_s, afresh)
        if stage is None:
            return []
        held_s = round(held_s, 2)
        return [
            Alert.of(tick.t, kind, _MESSAGES[kind], stage=stage, held_s=held_s, limit_s=limit_s)
        ]

    def _worst(
        self, tick: Tick, driver: DriverState, settings: WarningSettings
    ) -> tuple[str, float, float] | None:
        """The most urgent kind whose limit is reached, how long it has held, and that limit."""
        moving_s = self._moving_ticks / TICKS_PER_SECOND  # time at a red light does not count
        shut_s, away_s = min(driver.shut_s, moving_s), min(driver.off_road_s, moving_s)
        unheeded_s = 0.0 if self._warned_at is None else tick.t - self._warned_at
        glances_s = self._sum_glances(tick.index, driver, settings)
        # Eyes that have been shut for a while get their own warning soon.
        glancing = shut_s < settings.microsleep_s or not settings.allows("eyes_closed")
        rules = [
            ("unresponsive", unheeded_s, settings.unresponsive_after_s),
            ("eyes_closed", shut_s, settings.eyes_closed_s),
            ("microsleep", shut_s, settings.microsleep_s),
            ("long_glance", away_s if glancing else 0, settings.long_glance_s),
            ("many_glances", glances_s, settings.many_glances_s),
        ]
        for kind, held_s, limit_s in rules:
            if held_s >= limit_s - 1e-6 and settings.allows(kind):
                return kind, held_s, limit_s
        return None

    def _sum_glances(self, index: int, driver: DriverState, settings: WarningSettings) -> float:
        """Seconds of recent glances, or 0 if the driver is not adding to them now.

        A look at a mirror counts, in full, only once it outlasts a mirror check.
        """
        if driver.zone in (None, "road"):
            return 0
        self._uncounted.append(index)
        if driver.zone in MIRRORS and driver.off_road_s <= settings.mirror_check_s:
            return 0
        self._glance_ticks.extend(self._uncounted)
        self._uncounted.clear()
        oldest = index - settings.many_glances_within_s * TICKS_PER_SECOND
        while self._glance_ticks and self._glance_ticks[0] <= oldest:
            self._glance_ticks.popleft()
        return len(self._glance_ticks) / TICKS_PER_SECOND
