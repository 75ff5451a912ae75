"""When a small network, taught by the general model, may stand in for it on routine frames."""

import logging
from math import inf

from driver_models.activity.classifier import Classifier
from driver_models.datasets.images import ImageSet
from vehicle_agent.distraction.general import Sighting

log = logging.getLogger(__name__)

SURE = 0.8  # training keeps it from much over 0.9
LEAST_DISTRACTIONS, MOST_MISSED = 10, 0.05
DOUBTED_FOR_S = 600.0


class Takeover:
    """A network that has only ever seen safe driving always says so. It must show that it knows
    this driver's distractions, and it is set aside for a while whenever it misses one."""

    def __init__(self) -> None:
        self.proven: Classifier | None = None
        self._missed_at = -inf

    def examine(self, student: Classifier, held_out: ImageSet) -> None:
        distractions = held_out[held_out.labels > 0]
        enough = len(distractions) >= LEAST_DISTRACTIONS
        proven = enough and (student.over(distractions)[:, 0] >= SURE).mean() <= MOST_MISSED
        if proven and self.proven is None:
            log.info("The small network takes over routine frames.")
        self.proven = student if proven else None

    def vouches(self, t: float, student: Classifier, said: Sighting, last: Sighting | None) -> bool:
        """Whether the general model's `last` answer may stand for longer."""
        trusted = student is self.proven and t - self._missed_at > DOUBTED_FOR_S
        if not (trusted and said.sure and last):
            return False
        return said.name == last.name or (said.risk == "none" and last.risk == "mild")

    def audit(self, t: float, said: Sighting, answer: Sighting) -> None:
        if said.sure and said.risk == "none" and answer.sure and answer.risk == "serious":
            self._missed_at = t
