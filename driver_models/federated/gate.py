"""Whether a candidate may serve the fleet, from counts that any one vehicle may have falsified.

Each test is a margin on pooled counts, taken with the two most extreme vehicles left out: the
maximum over i of the minimum over j of the margin without i and j. Whatever one vehicle reports,
that lies between two margins that the other vehicles give without it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, permutations
from statistics import median, median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driver_models.road_score import RoadScore
from driver_models.tally import Tally, rates_of

APPROVED = "approved"
_MOST_SAY = 2  # times the median vehicle's clips
_SUSPECTS = 4  # at each extreme; trying every pair of a large fleet would take too long
_ENOUGH_ROAD_S = 600
_PRECISION = 1000  # scaled counts are kept in thousandths, so that taking one away is exact


class Report(NamedTuple):
    """Both models' answers on one vehicle's held-out clips."""

    candidate: Tally
    approved: Tally


class GateScores(NamedTuple):
    f1: float
    false_alarms: float  # the share of straight clips, or safe images, that raised an alarm


@dataclass(frozen=True)
class Verdict:
    """The scores are those of the vehicles that decided each test."""

    text: str
    clips: int = 0
    candidate: GateScores | None = None
    approved: GateScores | None = None
    outliers: tuple[str, ...] = ()


Both = tuple[GateScores, GateScores]  # the candidate's, and the approved model's


@dataclass(frozen=True)
class Gate:
    first_f1: float = 0.6  # what a model must reach while none is approved
    first_alarmed: float = 0.2
    more_alarmed: float = 0.02  # than the approved model
    most_false_per_hour: float = 25  # notices on the road; past it, a quieter model is preferred
    less_f1: float = 0.02  # that a quieter one may then have

    def judge(
        self,
        reports: Mapping[str, Report],
        has_rival: bool,
        min_clips: int,
        quorum: int,
        on_road: Sequence[RoadScore] = (),
    ) -> Verdict:
        """`has_rival` says whether another model is approved, which the candidate must match.
        `on_road` is how the vehicles' serving models have done."""
        reports = {name: each for name, each in reports.items() if each.candidate.confusion.any()}
        if not reports:
            return Verdict("too few clips")
        counts = np.array([[tally.confusion for tally in each] for each in reports.values()])
        pool = _Pool(counts)
        rates = [each.false_per_hour for each in on_road if each.seconds >= _ENOUGH_ROAD_S]
        enough = has_rival and len(rates) >= min(len(reports), 3)
        noisy = enough and median_low(rates) > self.most_false_per_hour

        def f1_margin(both: Both) -> float:
            least = both[1].f1 if has_rival else self.first_f1
            if noisy and both[0].false_alarms < both[1].false_alarms:
                least -= self.less_f1
            return both[0].f1 - max(least, 1e-9)  # a tie at zero is no evidence

        def alarm_margin(both: Both) -> float:
            more = 0 if noisy else self.more_alarmed
            most = both[1].false_alarms + more if has_rival else self.first_alarmed
            return most - both[0].false_alarms

        for_f1, for_alarms = pool.deciding(f1_margin), pool.deciding(alarm_margin)
        if len(reports) < min(quorum, 2):
            text = "too few vehicles with clips"
        elif pool.clips < min_clips:
            text = "too few clips"
        elif f1_margin(for_f1) < 0:
            text = "F1 too low"
        elif alarm_margin(for_alarms) < 0:
            text = "too many false notices on the road" if noisy else "too many false alarms"
        else:
            text = APPROVED
        candidate, approved = (GateScores(for_f1[k].f1, for_alarms[k].false_alarms) for k in (0, 1))
        outliers = _outliers(list(reports), counts, has_rival)
        return Verdict(text, pool.clips, candidate, approved if has_rival else None, outliers)


class _Pool:
    def __init__(self, counts: NDArray[np.int64]) -> None:
        """`counts` is vehicle × model × label × answer."""
        sizes = counts.sum(axis=(2, 3)).max(axis=1)
        second_largest = np.sort(sizes)[-2:][0]
        says = np.minimum(sizes, min(_MOST_SAY * median_low(sizes.tolist()), second_largest))
        scales = _PRECISION * says / sizes
        self.clips = int(says.sum())
        self._counts = np.rint(counts * scales[:, None, None, None]).astype(np.int64)
        self._total = self._counts.sum(axis=0)
        self._without_each = _scores(self._total - self._counts)

    def deciding(self, margin: Callable[[Both], float]) -> Both:
        if len(self._counts) == 1:
            return _scores(self._counts)[0]
        ranked = np.argsort([margin(both) for both in self._without_each], kind="stable").tolist()
        if len(ranked) == 2:  # nothing says which of two is honest, so both must agree
            return min(self._without_each, key=margin)
        suspects = list(dict.fromkeys([*ranked[:_SUSPECTS], *ranked[-_SUSPECTS:]]))
        pairs = list(permutations(suspects, 2))  # for each i in turn, every j
        without_pair = _scores(self._total - self._counts[np.array(pairs)].sum(axis=1))
        others = len(suspects) - 1
        for_each_i = [without_pair[k : k + others] for k in range(0, len(pairs), others)]
        worst = [min(each, key=margin) for each in for_each_i]
        return max(reversed(worst), key=margin)


def _scores(counts: NDArray[np.int64]) -> list[Both]:
    *_, f1, alarmed = (each.tolist() for each in rates_of(counts))
    return [
        (GateScores(f[0], a[0]), GateScores(f[1], a[1])) for f, a in zip(f1, alarmed, strict=True)
    ]


def _outliers(names: list[str], counts: NDArray[np.int64], has_rival: bool) -> tuple[str, ...]:
    """Those whose gain in accuracy is further from the median than drivers and chance explain."""
    if len(names) < 3:
        return ()
    clips = counts.sum(axis=(2, 3))
    accuracy = counts.trace(axis1=2, axis2=3) / np.maximum(clips, 1)
    gains = accuracy[:, 0] - (accuracy[:, 1] if has_rival else 0)
    allowance = 0.25 + 1.5 / np.sqrt(clips[:, 0])  # three standard errors, at their widest
    return tuple(compress(names, np.abs(gains - median(gains.tolist())) > allowance))
