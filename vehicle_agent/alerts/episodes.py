"""Blinks, yawns and glances, each reported once it has ended."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Literal

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.zones import Zone
from vehicle_agent.tick import Tick

# A blink is often incomplete, or falls between two frames. So it is a quick fall of the openness
# that need not reach "shut", and it ends when the eye is half-way back.
BLINK_FALL, FALLS_WITHIN_TICKS, BLINK_BELOW = 0.22, 6, 0.85
LONGEST_BLINK_S = 1.0
SHORTEST_GLANCE_TICKS = 5
_TICK_S = 1 / TICKS_PER_SECOND


@dataclass(frozen=True)
class Episode:
    kind: Literal["blink", "yawn", "glance"]
    start: float
    end: float
    zone: Zone | None = None  # where most of a glance was spent


class BlinkFinder:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=FALLS_WITHIN_TICKS)
        self._start: float | None = None
        self._top = self._bottom = 0.0

    def step(self, tick: Tick) -> Episode | None:
        openness, start = tick.look.eye_openness if tick.look else None, self._start
        if openness is None or (start is not None and tick.t - start > LONGEST_BLINK_S):
            self._start = None
            self._recent.clear()
        elif start is None:
            self._recent.append(openness)
            if openness < BLINK_BELOW and openness < max(self._recent) - BLINK_FALL:
                self._start, self._top, self._bottom = tick.t - _TICK_S, max(self._recent), openness
        elif openness > (min(self._top, 1) + self._bottom) / 2:
            self._start = None
            self._recent.clear()
            self._recent.append(openness)
            return Episode("blink", round(start, 2), tick.t)
        else:
            self._bottom = min(self._bottom, openness)
        return None


class EpisodeFinder:
    def __init__(self) -> None:
        self._blinks = BlinkFinder()
        self._yawn: Episode | None = None
        self._glance: Episode | None = None
        self._zones: Counter[Zone] = Counter()
        self.under_way: list[Episode] = []  # to report if the drive ended now

    def step(self, tick: Tick, driver: DriverState) -> list[Episode]:
        """Those that have just ended."""
        blink = self._blinks.step(tick)
        if driver.zone == "road" and not (blink or driver.yawning or self._yawn or self._zones):
            return []
        ended = blink, self._step_yawn(tick.t, driver), self._step_glance(tick.t, driver)
        self.under_way = [each for each in (self._yawn, self._glance) if each]
        return [episode for episode in ended if episode]

    def _step_yawn(self, t: float, driver: DriverState) -> Episode | None:
        yawn = self._yawn
        start = yawn.start if yawn else round(t - driver.mouth_open_s, 2)
        self._yawn = Episode("yawn", start, t) if driver.yawning else None
        return None if driver.yawning else yawn

    def _step_glance(self, t: float, driver: DriverState) -> Episode | None:
        glance, zones = self._glance, self._zones
        if driver.zone is not None and driver.zone != "road":
            zones[driver.zone] += 1
            if zones.total() >= SHORTEST_GLANCE_TICKS:
                start = glance.start if glance else round(t - SHORTEST_GLANCE_TICKS * _TICK_S, 2)
                self._glance = Episode("glance", start, t, max(zones, key=zones.__getitem__))
        elif zones and not driver.off_road_s:
            self._glance = None
            zones.clear()
            return glance
        return None
