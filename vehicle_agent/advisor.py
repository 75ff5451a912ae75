"""The second half of the pipeline: ticks in, predictions and alerts out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from driver_models.bundle import Bundle
from driver_models.intention.predictor import Predictor
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.distraction import Activity
from vehicle_agent.alerts.policy import AlertPolicy, Assessment
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.forecast import NO_MODEL_ID, Answer, Forecaster, Prediction
from vehicle_agent.tick import Tick


@dataclass(slots=True)
class Outcome:
    tick: Tick
    bundle: Bundle | None
    prediction: Prediction | None  # on whole seconds
    assessment: Assessment
    settings: WarningSettings = field(default_factory=WarningSettings)  # that decided it
    driver: str = ""  # unknown in a replay of video

    @property
    def alerts(self) -> list[Alert]:
        return self.assessment.alerts

    @property
    def activity(self) -> Activity | None:
        return self.assessment.activity

    @property
    def model(self) -> str:
        return self.bundle.id if self.bundle else NO_MODEL_ID


class Advisor:
    def __init__(
        self, predictor: Predictor | None, settings: WarningSettings | None = None, driver: str = ""
    ) -> None:
        self.predictor = predictor  # may be replaced between ticks, from any thread
        self.settings = settings or WarningSettings()  # so may these
        self._driver = driver
        self._forecaster, self.policy = Forecaster(), AlertPolicy()

    def step(self, tick: Tick) -> Outcome:
        return self.advise([tick], {})[0]

    def advise(self, ticks: Sequence[Tick], answers: Mapping[int, Answer]) -> list[Outcome]:
        predictor = self.predictor
        self.policy.settings = settings = self.settings
        predictions = [self._forecaster.step(tick, predictor, answers) for tick in ticks]
        intents = [each.intent if each else None for each in predictions]
        assessments = self.policy.assess(ticks, intents)
        bundle = predictor.bundle if predictor else None
        return [
            Outcome(tick, bundle, prediction, assessment, settings, self._driver)
            for tick, prediction, assessment in zip(ticks, predictions, assessments, strict=True)
        ]
