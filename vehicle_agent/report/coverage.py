"""What could not be watched for, so that a quiet drive is not taken for a safe one."""

from collections import defaultdict

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.advisor import Outcome
from vehicle_agent.report.evidence import clock

_DELETED = "Not in the recording, as segments were deleted or damaged"
_SLOW = "No warnings, as the car was too slow or in reverse"
_SENSES = (
    "The speed was unknown, so the car was taken to be moving",
    "The driver was not seen",
    "The face was seen but not the eyes, so sleep could be missed",
    "No manoeuvre model, so nothing was predicted",
    "Turn signals were unknown, so no move could be called unsignalled",
    "Blind spots were unknown",
    "The lane was unknown, so drifting could be missed",
    "Phone use was not watched for",
)
_SHORTEST_S = 1


class Coverage:
    def __init__(self, first_tick: int) -> None:
        self._ticks: dict[tuple[bool, ...], int] = defaultdict(int)  # by which of _SENSES lacked
        self._slow_ticks = self._deleted_ticks = 0
        self._before = self._index = first_tick - 1
        self._phones_until = 0

    @property
    def watched_phones(self) -> bool:
        return self._phones_until > 0

    def add(self, outcome: Outcome) -> None:
        tick, motion = outcome.tick, outcome.assessment.motion
        index, look, vehicle = tick.index, tick.look, tick.vehicle
        self._deleted_ticks += index - self._index - 1
        self._index = index
        if tick.activity is not None:
            self._phones_until = index + 5 * TICKS_PER_SECOND
        if motion.state == "stopped":
            self._slow_ticks += 1
            return
        lacking = (
            motion.speed_kmh is None,
            look is None,
            look is not None and look.eye_openness is None,
            outcome.bundle is None,
            vehicle.left_signal is None,
            vehicle.left_blind_spot is None,
            vehicle.lane_offset_m is None and tick.lane_offset is None,
            index >= self._phones_until,
        )
        self._ticks[lacking] += 1

    def gaps(self) -> dict[str, str]:
        """Each thing that was not watched, and for how long."""
        counts = {_DELETED: self._deleted_ticks, _SLOW: self._slow_ticks}
        for place, words in enumerate(_SENSES):
            counts[words] = sum(ticks for lacking, ticks in self._ticks.items() if lacking[place])
        return {
            words: f"{clock(ticks / TICKS_PER_SECOND)} ({ticks / (self._index - self._before):.0%})"
            for words, ticks in counts.items()
            if ticks >= _SHORTEST_S * TICKS_PER_SECOND
        }
