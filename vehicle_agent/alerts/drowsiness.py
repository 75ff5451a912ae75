"""A level of drowsiness from PERCLOS, blink duration, yawns and time at the wheel. 1 is drowsy."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean, pstdev
from typing import Annotated

from pydantic import Field

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.episodes import Episode
from vehicle_agent.alerts.motion import MotionState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.timers import LONG_AGO, Repeater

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


@dataclass
class DrowsinessHistory:
    """All that the level rests on. It spans hours, so a drive records it every minute."""

    level: float = 0.0
    driven_s: float = 0.0
    moved_at: float = LONG_AGO
    shut_at: deque[float] = field(default_factory=deque)
    yawns_at: deque[float] = field(default_factory=deque)
    alert_blinks_s: list[Annotated[float, Field(ge=0, le=60)]] = field(default_factory=list)
    blink_scores: list[Annotated[float, Field(ge=-1e3, le=1e3)]] = field(default_factory=list)
    blink_level: float = 0.0
    reminders: Repeater = field(default_factory=Repeater)


class DrowsinessWatch:
    def __init__(self) -> None:
        self.history = DrowsinessHistory()

    def step(
        self,
        t: float,
        driver: DriverState,
        episodes: list[Episode],
        motion: MotionState,
        settings: WarningSettings,
    ) -> list[Alert]:
        history, moving, limit = self.history, motion.state == "moving", settings.drowsy_level
        if moving:
            _observe(history, t, driver, episodes)
        history.level = _level(history, t)
        if history.level < limit:
            if history.level < RECOVERED * limit:
                history.reminders.clear()
            return []
        fast = motion.speed_kmh is None or motion.speed_kmh >= settings.drowsy_from_kmh
        # Advice waits until the driver is awake and can take it in.
        due = fast and moving and driver.on_road_s >= 1
        if due and (stage := history.reminders.due(t, "drowsiness", REMIND_EVERY_S)):
            return [Alert.of(t, "drowsiness", "You seem drowsy; take a break", stage=stage)]
        return []


def _observe(
    history: DrowsinessHistory, t: float, driver: DriverState, episodes: list[Episode]
) -> None:
    if t - history.moved_at > BREAK_S:
        history.driven_s = history.blink_level = 0.0
        history.blink_scores.clear()
    history.moved_at = t
    history.driven_s += 1 / TICKS_PER_SECOND
    if driver.shut_s and driver.zone is None:
        history.shut_at.append(t)
    for episode in episodes:
        if episode.kind == "yawn":
            history.yawns_at.append(t)
        elif episode.kind == "blink":
            _score_blink(history, episode.end - episode.start)


def _score_blink(history: DrowsinessHistory, seconds: float) -> None:
    alert, scores = history.alert_blinks_s, history.blink_scores
    learning = history.driven_s < BASELINE_S and not scores
    if len(alert) < BLINK_WINDOW or (learning and len(alert) < 10 * BLINK_WINDOW):
        alert.append(seconds)
        return
    mean_s, spread_s = _baseline_s(tuple(alert))
    scores.append((seconds - mean_s) / spread_s)
    del scores[:-BLINK_WINDOW]
    if len(scores) == BLINK_WINDOW:
        history.blink_level = blink_level(scores)


@lru_cache(maxsize=1)
def _baseline_s(alert_blinks_s: tuple[float, ...]) -> tuple[float, float]:
    return fmean(alert_blinks_s), max(pstdev(alert_blinks_s), LEAST_BLINK_SPREAD_S)


def _level(history: DrowsinessHistory, t: float) -> float:
    shut_at, yawns_at = history.shut_at, history.yawns_at
    while shut_at and shut_at[0] <= t - PERCLOS_WINDOW_S:
        shut_at.popleft()
    while yawns_at and yawns_at[0] <= t - YAWN_WINDOW_S:
        yawns_at.popleft()
    perclos = len(shut_at) / (PERCLOS_WINDOW_S * TICKS_PER_SECOND)
    # Slow blinks raise PERCLOS too, so the two are not added.
    eyes = max((perclos - ALERT_PERCLOS) / (DROWSY_PERCLOS - ALERT_PERCLOS), history.blink_level)
    hours = min(PER_HOUR * history.driven_s / 3600, MOST_FROM_HOURS)
    return eyes + PER_YAWN * len(yawns_at) + hours
