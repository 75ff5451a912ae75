"""Infers texting from gaze, for a phone that is held too low for the camera to make out."""

from collections import deque
from math import inf

from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.timers import Spell
from vehicle_agent.tick import Tick

LOOKS, WITHIN_S, SHORTEST_LOOK_S = 3, 20.0, 0.6
_HAND_KNOWN_FOR_S = 1.0


class LapWatch:
    def __init__(self) -> None:
        self._look = Spell()
        self._looks: deque[float] = deque()  # when each began
        self._counted = False
        self._hand_low_at = -inf

    @property
    def looking(self) -> bool:
        return self._look.seconds > 0

    def step(self, tick: Tick, driver: DriverState) -> float | None:
        """During a look at the lap that is one of several with a hand low: when the first began."""
        if tick.hand_low:
            self._hand_low_at = tick.t
        look_s = self._look.step(driver.zone == "lap")
        if not look_s:
            self._counted = False
            return None
        hand_low = tick.t - self._hand_low_at <= _HAND_KNOWN_FOR_S
        if hand_low and look_s >= SHORTEST_LOOK_S and not self._counted:
            self._counted = True
            self._looks.append(tick.t - look_s)
            while self._looks[0] < self._looks[-1] - WITHIN_S:
                self._looks.popleft()
        return self._looks[0] if self._counted and len(self._looks) >= LOOKS else None
