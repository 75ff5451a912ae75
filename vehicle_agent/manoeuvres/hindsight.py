"""Labels a stream of ticks as it goes, up to half a minute behind."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from driver_models.features.names import TICKS_PER_SECOND as SECOND
from vehicle_agent.manoeuvres.labels import Label, Survey
from vehicle_agent.manoeuvres.motion import Motion

SETTLED_AFTER_TICKS = 18 * SECOND  # by then a label can hardly change
_HISTORY_TICKS = 50 * SECOND  # remembered beside those that are new
EVERY_S = 10
_LATE_TICKS = 10 * SECOND  # a label may first show this long after its onset was settled
_SAME_TICKS = 4 * SECOND  # an onset shifts a little as more of the road is known


@dataclass(frozen=True)
class Settled:
    ticks: range
    manoeuvres: list[Label]  # each is given once
    survey: Survey


class Hindsight:
    def __init__(self, every_s: int = EVERY_S) -> None:
        self._every_ticks = every_s * SECOND
        self.memory_ticks = _HISTORY_TICKS + self._every_ticks
        self._motions: list[float] = []  # end to end
        self._given: deque[Label] = deque(maxlen=20)
        self._index = self._unsettled = 0

    def add(self, index: int, motion: Motion) -> Settled | None:
        if index != self._index + 1 or not self._motions:
            ended = self.finish()
            self._motions = list(motion)
            self._index = self._unsettled = index
            return ended
        self._motions += motion
        self._index = index
        if index - self._unsettled < SETTLED_AFTER_TICKS + self._every_ticks:
            return None
        return self._settle(index - SETTLED_AFTER_TICKS)

    def finish(self) -> Settled | None:
        """What is left when the ticks end."""
        return self._settle(self._index + 1) if self._motions else None

    def _settle(self, until: int) -> Settled:
        del self._motions[: -self.memory_ticks * len(Motion._fields)]
        motions = np.fromiter(self._motions, float).reshape(-1, len(Motion._fields))
        survey = Survey(motions, self._index - len(motions) + 1)
        ticks, self._unsettled = range(self._unsettled, until), until
        new = [
            label
            for label in survey.manoeuvres()
            if ticks.start - _LATE_TICKS <= label.onset < until and not self._was_given(label)
        ]
        self._given.extend(new)
        return Settled(ticks, new, survey)

    def _was_given(self, label: Label) -> bool:
        return any(
            each.kind == label.kind and abs(each.onset - label.onset) < _SAME_TICKS
            for each in self._given
        )
