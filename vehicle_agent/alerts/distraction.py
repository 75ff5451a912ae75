"""From the classes of single frames to activities with a start and an end, and their alerts."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from math import inf

from driver_models.datasets.activities import risk, title
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.texting import WITHIN_S, LapWatch
from vehicle_agent.alerts.timers import Repeater
from vehicle_agent.tick import UNSURE, Tick

WINDOW_S, BEGINS_AT_SHARE, SHORTEST_S = 2.0, 0.7, 1.0
STILL_SEEN_S = 0.5  # an activity outlives its last frame, but its warnings do not
NOTICE_AGAIN_S = 30.0
TEXTING = "texting"


@dataclass(frozen=True)
class Activity:
    activity: str
    start: float
    end: float  # so far


class ActivitySmoother:
    """An activity begins when most recent frames agree, and ends when none of them shows it.

    It is known a little late, so its start and end are those of the frames that showed it.
    """

    def __init__(self) -> None:
        self._frames: deque[tuple[float, str]] = deque()
        self._current: Activity | None = None
        self.risk = "none"  # of the latest activity

    def step(self, t: float, seen: str | None, seen_risk: str | None = None) -> Activity | None:
        """Older drives have no risks in their ticks."""
        frames, current = self._frames, self._current
        while frames and frames[0][0] <= t - WINDOW_S:
            frames.popleft()
        if current and current.end <= t - WINDOW_S:
            current = None
        if seen:
            frames.append((t, seen))
            name, count = Counter(name for _, name in frames).most_common(1)[0]
            start = next(when for when, each in frames if each == name)
            agreed = count >= BEGINS_AT_SHARE * len(frames) and t - start >= SHORTEST_S
            if current and current.activity == seen:
                current = replace(current, end=t)
            elif agreed and name == seen and name != UNSURE:
                self.risk = seen_risk or risk(name)
                current = None if self.risk == "none" else Activity(name, start, t)
        self._current = current
        return current


def follow(activities: list[Activity], latest: Activity) -> bool:
    """Keeps a list up to date with the activity under way. True if that is a new one."""
    new = not activities or replace(activities[-1], end=latest.end) != latest
    if new:
        activities.append(latest)
    else:
        activities[-1] = latest
    return new


class DistractionWatch:
    def __init__(self) -> None:
        self._smoother, self._lap = ActivitySmoother(), LapWatch()
        self._repeater = Repeater()
        self._inferred: Activity | None = None
        self._noticed: Activity | None = None
        self._warned_at = self._noticed_at = -inf
        self.activity: Activity | None = None  # the one under way
        self.serious = self.danger = False  # a danger is serious, and has passed its limit

    def step(
        self, tick: Tick, driver: DriverState, moving: bool, settings: WarningSettings
    ) -> list[Alert]:
        at_lap = driver.zone == "lap" or self._lap.looking
        if not (tick.activity or tick.hand_low or self.activity or at_lap):
            return []
        t, limit_s = tick.t, settings.distraction_s
        activity = self._smoother.step(t, tick.activity, tick.activity_risk)
        serious = activity is not None and self._smoother.risk == "serious"
        if (inferred := self._infer_texting(tick, driver)) and not serious:
            activity, serious = inferred, True
        self.activity, self.serious, self.danger = activity, serious, False
        if not (moving and activity and t - activity.end <= STILL_SEEN_S):
            return []
        held_s, message = round(activity.end - activity.start, 2), title(activity.activity)
        if held_s < limit_s:
            return []
        if not serious:
            return [Alert.of(t, "activity", message)] if self._is_news(t, activity) else []
        self.danger = settings.allows("distraction")
        if tick.blind and self._warned_at >= activity.start:
            return []  # a frozen picture would show the phone for ever
        if t - self._warned_at > WITHIN_S:
            self._repeater.clear()
        if (stage := self._repeater.due(t, "distraction", settings.repeat_s)) is None:
            return []
        self._warned_at = t
        return [Alert.of(t, "distraction", message, stage=stage, held_s=held_s, limit_s=limit_s)]

    def _infer_texting(self, tick: Tick, driver: DriverState) -> Activity | None:
        """Looks that follow one another make one activity."""
        if (start := self._lap.step(tick, driver)) is None:
            return None
        if self._inferred and self._inferred.end >= start:
            start = self._inferred.start
        self._inferred = Activity(TEXTING, round(start, 2), tick.t)
        return self._inferred

    def _is_news(self, t: float, activity: Activity) -> bool:
        """One notice for an activity however long it lasts, and few for one that flickers."""
        told = self._noticed and replace(self._noticed, end=activity.end) == activity
        if told or t < self._noticed_at + NOTICE_AGAIN_S:
            return False
        self._noticed, self._noticed_at = activity, t
        return True
