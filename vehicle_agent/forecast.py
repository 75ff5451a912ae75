"""Turns ticks into one prediction a second."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driver_models.features.names import CLASSES, FEATURES, TICKS_PER_SECOND, WINDOW_TICKS
from driver_models.features.observations import Floats
from driver_models.intention.predictor import Predictor
from driver_models.intention.scoring import DEFAULT_THRESHOLD, intents, named
from driver_models.intention.windows import NO_OPINION, shows_driver
from vehicle_agent.alerts.speed import SpeedWatch
from vehicle_agent.tick import Tick

NO_MODEL_ID = "none"


@dataclass(frozen=True)
class Prediction:
    t: float
    intent: str
    status: str
    model: str
    probabilities: dict[str, float]
    speed_kmh: float | None
    face_tracked: float
    head_yaw_deg: float | None


class Answer(NamedTuple):
    """What a model says of one window of features."""

    intent: str
    probabilities: dict[str, float]
    shows_driver: bool


def answer_to(window: Floats, predictor: Predictor | None) -> Answer:
    probabilities = predictor(window) if predictor else NO_OPINION
    intent = intents(probabilities, predictor.threshold if predictor else DEFAULT_THRESHOLD)
    return Answer(CLASSES[int(intent)], named(probabilities), bool(shows_driver(window)))


class Forecaster:
    def __init__(self) -> None:
        unknown = np.zeros(len(FEATURES), np.float32)
        self._window = deque([unknown] * WINDOW_TICKS, maxlen=WINDOW_TICKS)
        self._frames: list[bool] = []
        self._speed = SpeedWatch()

    def step(
        self, tick: Tick, predictor: Predictor | None, answers: Mapping[int, Answer]
    ) -> Prediction | None:
        """A replay may already have some `answers`, each by the tick that ends its window."""
        self._window.append(tick.features)
        speed_kmh = self._speed.step(tick)
        if tick.face_in_frame is not None:
            self._frames.append(tick.face_in_frame)
        if tick.index % TICKS_PER_SECOND:
            return None
        answer = answers.get(tick.index) or answer_to(np.array(self._window), predictor)
        frames, self._frames = self._frames, []
        face_tracked = sum(frames) / len(frames) if frames else 0.0
        if predictor is None:
            status = "no_model"
        elif not answer.shows_driver:
            status = "no_face" if frames else "no_camera"
        elif face_tracked < 0.5:
            status = "face_partly_seen"
        elif speed_kmh is None and self._speed.expected:
            status = "speed_lost"
        else:
            status = "ok"
        return Prediction(
            t=tick.t,
            intent=answer.intent,
            status=status,
            model=predictor.bundle.id if predictor else NO_MODEL_ID,
            probabilities=answer.probabilities,
            speed_kmh=_rounded(tick.vehicle.speed_kmh),
            face_tracked=round(face_tracked, 2),
            head_yaw_deg=_rounded(tick.camera_yaw_deg),
        )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 1)
