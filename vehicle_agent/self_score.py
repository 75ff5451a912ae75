"""Scores the predictor against what the car then did, by the labels that the unit makes itself."""

from collections import deque

from driver_models.features.names import CLASSES, STRAIGHT, TICKS_PER_SECOND
from driver_models.notices import Prediction, notices_of
from driver_models.road_score import RoadScore, lead_s
from vehicle_agent.advisor import Outcome
from vehicle_agent.manoeuvres.hindsight import EVERY_S, Hindsight, Settled
from vehicle_agent.manoeuvres.motion import Side

_BLOCK_S = 600


class SelfScore:
    """Counts only the seconds in which the car moved and a model could answer.

    One thread may add outcomes while others read `score`.
    """

    def __init__(self, hours: int | None = None, every_s: int = EVERY_S) -> None:
        """With `hours`, it covers only that much of the latest driving."""
        self.score = RoadScore()
        self._blocks = deque([RoadScore()], maxlen=hours and hours * 3600 // _BLOCK_S)
        self._hindsight = Hindsight(every_s)
        memory_s = self._hindsight.memory_ticks // TICKS_PER_SECOND
        self._answered: deque[int] = deque(maxlen=memory_s)
        self._predictions: deque[Prediction] = deque(maxlen=memory_s)
        self._notices: deque[tuple[int, Side]] = deque(maxlen=memory_s)

    def add(self, outcome: Outcome) -> None:
        tick, prediction, assessment = outcome.tick, outcome.prediction, outcome.assessment
        if settled := self._hindsight.add(tick.index, assessment.kinematics):
            self._count(settled)
        if prediction is None or not assessment.motion.may_be_moving:
            return
        if prediction.status not in ("no_model", "no_face", "no_camera"):
            self._answered.append(tick.index)
        if assessment.intent and assessment.intent != CLASSES[STRAIGHT]:
            self._predictions.append(Prediction(tick.t, assessment.intent))
        self._notices += [
            (tick.index, each.side)
            for each in outcome.alerts
            if each.kind == "manoeuvre" and each.side
        ]

    def finish(self) -> RoadScore:
        if settled := self._hindsight.finish():
            self._count(settled)
        return self.score

    def _count(self, settled: Settled) -> None:
        ticks, survey = settled.ticks, settled.survey
        notices = notices_of(self._predictions)
        leads = [
            lead_s(each.kind, each.onset / TICKS_PER_SECOND, notices)
            for each in settled.manoeuvres
            if any(0 <= each.onset - at <= 2 * TICKS_PER_SECOND for at in self._answered)
        ]
        if self._blocks[-1].seconds >= _BLOCK_S:
            self._blocks.append(RoadScore())
        self._blocks[-1] += RoadScore(
            seconds=sum(at in ticks and survey.can_judge(at) for at in self._answered),
            manoeuvres=len(leads),
            foreseen=sum(lead is not None for lead in leads),
            lead_s=sum(lead or 0 for lead in leads),
            false_notices=sum(
                at in ticks and survey.can_judge(at) and not survey.hints_at(side, at)
                for at, side in self._notices
            ),
        )
        self.score = sum(self._blocks, RoadScore())
