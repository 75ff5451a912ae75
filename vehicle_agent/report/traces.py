"""The timeline's traces of gaze, eyes and speed, at five samples a second."""

from math import inf
from typing import IO

from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.zones import gaze_of

_TICKS_PER_SAMPLE = 5


class Traces:
    """Writes each sample as a JSON array and a comma: time, yaw, pitch, eyes in percent, km/h."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool = spool
        self._narrowest = inf  # since the last sample, so that every blink shows
        self._unsampled: Outcome | None = None

    def add(self, outcome: Outcome) -> None:
        self._unsampled, look = outcome, outcome.tick.look
        if look and look.eye_openness is not None and look.eye_openness < self._narrowest:
            self._narrowest = look.eye_openness
        if outcome.tick.index % _TICKS_PER_SAMPLE == 0:
            self.flush()

    def flush(self) -> None:
        if self._unsampled is None:
            return
        tick, speed_kmh = self._unsampled.tick, self._unsampled.assessment.motion.speed_kmh
        gaze = "null,null"
        if tick.look:
            yaw, pitch = gaze_of(tick.look)
            gaze = f"{round(yaw)},{round(pitch)}"
        eyes = "null" if self._narrowest == inf else round(100 * min(self._narrowest, 1))
        speed = "null" if speed_kmh is None else round(speed_kmh)
        self._spool.write(f"[{tick.t},{gaze},{eyes},{speed}],")
        self._narrowest, self._unsampled = inf, None
