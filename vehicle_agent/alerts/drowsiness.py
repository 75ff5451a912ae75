"""A level of drowsiness from PERCLOS, blink duration, yawns and time at the wheel. 1 is drowsy."""

from collections import deque
from collections.abc import Sequence
from math import inf
from statistics import fmean, pstdev

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.episodes import Episode
from vehicle_agent.alerts.motion import MotionState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.timers import Repeater

PERCLOS_WINDOW_S = 60
ALERT_PERCLOS, DROWSY_PERCLOS = 0.05, 0.15  # the share of the time with the eyes shut
BLINK_WINDOW = 30
BASELINE_S = 300  # blinks in the first minutes at the wheel are taken as alert ones
DROWSY_BLINK_SCORE = 0.75  # standard deviations above the driver's alert blink duration
LEAST_BLINK_SPREAD_S = 0.06  # durations come in steps of a tick
YAWN_WINDOW_S, PER_YAWN = 600, 0.25
PER_HOUR, MOST_FROM_HOURS = 0.1, 0.4
BREAK_S = 900  # a stop this long starts the time at the wheel again
REMIND_EVERY_S = 300
RECOVERED = 0.5  # of the level that warns


def blink_level(scores: Sequence[float]) -> float:
    """From recent blinks' durations, each as a standard score against the driver's alert ones."""
    return max(fmean(scores), 0) / DROWSY_BLINK_SCORE


class DrowsinessWatch:
    def __init__(self) -> None:
        self._repeater = Repeater()
        self._shut_at: deque[float] = deque()
        self._yawns_at: deque[float] = deque()
        self._alert_blinks_s: list[float] = []
        self._baseline_s: tuple[float, float] | None = None  # their mean and spread
        self._blink_scores: deque[float] = deque(maxlen=BLINK_WINDOW)
        self._blink_level = 0.0
        self._driven_s = 0.0
        self._moved_at = -inf
        self.level = 0.0

    def step(
        self,
        t: float,
        driver: DriverState,
        episodes: list[Episode],
        motion: MotionState,
        settings: WarningSettings,
    ) -> list[Alert]:
        moving, limit = motion.state == "moving", settings.drowsy_level
        if moving:
            self._observe(t, driver, episodes)
        self.level = self._level(t)
        if self.level < limit:
            if self.level < RECOVERED * limit:
                self._repeater.clear()
            return []
        fast = motion.speed_kmh is None or motion.speed_kmh >= settings.drowsy_from_kmh
        # Advice waits until the driver is awake and can take it in.
        due = fast and moving and driver.on_road_s >= 1
        if due and (stage := self._repeater.due(t, "drowsiness", REMIND_EVERY_S)):
            return [Alert.of(t, "drowsiness", "You seem drowsy; take a break", stage=stage)]
        return []

    def _observe(self, t: float, driver: DriverState, episodes: list[Episode]) -> None:
        if t - self._moved_at > BREAK_S:
            self._driven_s = self._blink_level = 0.0
            self._blink_scores.clear()
        self._moved_at = t
        self._driven_s += 1 / TICKS_PER_SECOND
        if driver.shut_s and driver.zone is None:
            self._shut_at.append(t)
        for episode in episodes:
            if episode.kind == "yawn":
                self._yawns_at.append(t)
            elif episode.kind == "blink":
                self._score_blink(episode.end - episode.start)

    def _score_blink(self, seconds: float) -> None:
        alert = self._alert_blinks_s
        learning = self._driven_s < BASELINE_S and not self._blink_scores
        if len(alert) < BLINK_WINDOW or (learning and len(alert) < 10 * BLINK_WINDOW):
            alert.append(seconds)
            self._baseline_s = None
            return
        if self._baseline_s is None:
            self._baseline_s = fmean(alert), max(pstdev(alert), LEAST_BLINK_SPREAD_S)
        mean_s, spread_s = self._baseline_s
        self._blink_scores.append((seconds - mean_s) / spread_s)
        if len(self._blink_scores) == BLINK_WINDOW:
            self._blink_level = blink_level(self._blink_scores)

    def _level(self, t: float) -> float:
        shut_at, yawns_at = self._shut_at, self._yawns_at
        while shut_at and shut_at[0] <= t - PERCLOS_WINDOW_S:
            shut_at.popleft()
        while yawns_at and yawns_at[0] <= t - YAWN_WINDOW_S:
            yawns_at.popleft()
        perclos = len(shut_at) / (PERCLOS_WINDOW_S * TICKS_PER_SECOND)
        # Slow blinks raise PERCLOS too, so the two are not added.
        eyes = max((perclos - ALERT_PERCLOS) / (DROWSY_PERCLOS - ALERT_PERCLOS), self._blink_level)
        hours = min(PER_HOUR * self._driven_s / 3600, MOST_FROM_HOURS)
        return eyes + PER_YAWN * len(yawns_at) + hours
