"""A model's answers as counts, and their scores. In every task, class 0 raises no alarm."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foreglance.documents import Document


class Scores(Document):
    clips: int
    precision: float
    recall: float
    f1: float
    ttm_s: float
    ftm: float
    straight_alarmed: float


@dataclass(frozen=True)
class Tally:
    """Counts that add up across folds or vehicles."""

    confusion: NDArray[np.int64]  # label × answer
    lead_s: float  # summed over correctly predicted manoeuvres

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.confusion + other.confusion, self.lead_s + other.lead_s)

    def scores(self) -> Scores:
        """Equations 15 to 17 of the FedPMR paper."""
        precision, recall, f1, straight_alarmed = map(float, rates_of(self.confusion))
        ttm_s = self.lead_s / max(int(self.confusion.diagonal()[1:].sum()), 1)
        return Scores(
            clips=int(self.confusion.sum()),
            precision=precision,
            recall=recall,
            f1=f1,
            ttm_s=ttm_s,
            ftm=ftm(f1, ttm_s),
            straight_alarmed=straight_alarmed,
        )


def rates_of(confusion: NDArray[np.int64]) -> tuple[NDArray[np.float64], ...]:
    """Precision, recall and F1 over the classes that have examples, and the share of class 0 that
    raised an alarm. `confusion` is … × label × answer, so that many can be scored at once."""
    present, answered = confusion.sum(axis=-1), confusion.sum(axis=-2)
    right = confusion.diagonal(axis1=-2, axis2=-1)
    seen = np.maximum((present[..., 1:] > 0).sum(axis=-1), 1)
    precision = (right / np.maximum(answered, 1))[..., 1:].sum(axis=-1) / seen
    recall = (right / np.maximum(present, 1))[..., 1:].sum(axis=-1) / seen
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    return precision, recall, f1, (present - right)[..., 0] / np.maximum(present[..., 0], 1)


def ftm(f1: float, ttm_s: float) -> float:
    return float(f1 * (ttm_s / 3.6) ** (1.0 if ttm_s < 3.6 else 0.1))
