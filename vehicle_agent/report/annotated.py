"""The cabin video with the face, the probabilities and the alerts drawn on it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.forecast import Prediction
from vehicle_agent.perception.perceiver import View
from vehicle_agent.report.overlay import draw_face
from vehicle_agent.sensors.encoder import VideoWriter
from vehicle_agent.sensors.picture import Pixels

_LONGEST_SIDE, _PANEL_WIDTH, _PANEL_HEIGHT = 720, 280, 320
_ALERT_SHOWN_S = 3.0
_TEXT = (235, 235, 235)
_BAR = (70, 130, 220)
_LEVELS = {"notice": (255, 210, 60), "warning": (255, 90, 80)}


class AnnotatedVideo:
    def __init__(self, path: Path) -> None:
        self._writer = VideoWriter(path, TICKS_PER_SECOND)
        self._prediction: Prediction | None = None
        self._alert: Alert | None = None
        self._painter = ThreadPoolExecutor(1)  # a frame is drawn while the next is tracked
        self._painting = self._painter.submit(lambda: None)

    def close(self) -> None:
        with closing(self._writer), self._painter:
            self._painting.result()

    def add(self, outcome: Outcome, view: View | None) -> None:
        self._painting.result()
        self._painting = self._painter.submit(self._paint, outcome, view)

    def _paint(self, outcome: Outcome, view: View | None) -> None:
        t = outcome.tick.t
        self._prediction = outcome.prediction or self._prediction
        self._alert = outcome.alerts[0] if outcome.alerts else self._alert
        cabin = draw_face(view, _LONGEST_SIDE) if view else np.zeros((2, 2, 3), np.uint8)
        height, width, _ = cabin.shape
        frame = np.zeros((max(height, _PANEL_HEIGHT), width + _PANEL_WIDTH, 3), np.uint8)
        frame[:height, :width] = cabin
        self._draw_panel(frame, width + 14, outcome)
        self._writer.write(t - 1 / TICKS_PER_SECOND, frame)

    def _draw_panel(self, frame: Pixels, left: int, outcome: Outcome) -> None:
        def write(row: int, text: str, colour: tuple[int, int, int] = _TEXT) -> None:
            cv2.putText(
                frame,
                text,
                (left + 4, 32 * row),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.5,
                colour,
                1,
                cv2.LINE_AA,
            )

        t, speed = outcome.tick.t, outcome.tick.vehicle.speed_kmh
        write(1, f"{t:.1f} s   " + ("speed unknown" if speed is None else f"{speed:.0f} km/h"))
        if prediction := self._prediction:
            write(2, prediction.status.replace("_", " "))
            for row, (name, probability) in enumerate(prediction.probabilities.items(), 3):
                right = left + round(probability * (_PANEL_WIDTH - 28))
                cv2.rectangle(frame, (left, 32 * row - 18), (right, 32 * row + 7), _BAR, cv2.FILLED)
                write(row, f"{name.replace('_', ' ')}  {probability:.2f}")
        if self._alert and t - self._alert.t < _ALERT_SHOWN_S:
            write(9, self._alert.message, _LEVELS[self._alert.level])
