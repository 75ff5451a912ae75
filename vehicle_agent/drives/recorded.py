"""Reads a recorded drive, and decides it again. What a power cut damaged is named and left out."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from driver_models.bundle import Bundle
from driver_models.features.names import TICKS_PER_SECOND
from driver_models.intention.predictor import Predictor
from foreglance.documents import read_json
from foreglance.errors import InputError
from foreglance.files import is_blank
from foreglance_export.runner import Loader
from vehicle_agent.advisor import Advisor, Outcome
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.drives import layout
from vehicle_agent.drives.tick_log import COLUMNS, columns_of, read_ticks
from vehicle_agent.forecast import NO_MODEL_ID
from vehicle_agent.perception.perceiver import View
from vehicle_agent.sensors.video import VideoFile
from vehicle_agent.tick import Tick

log = logging.getLogger(__name__)

_AWAITING_MODEL = "manoeuvre_model"  # up to format 2, this fault stood for having no model


class RecordedDrive:
    def __init__(self, folder: Path) -> None:
        if newest := layout.drives_in(folder)[-1:]:
            raise InputError(f"{folder}: holds drives; choose one, such as {newest[0]}")
        self.folder = folder
        self._logs = [
            path for each in layout.segments_of(folder) if (path := each / layout.TICKS).exists()
        ]
        if not self._logs:
            raise InputError(f"{folder}: not a recorded drive, whose segments hold {layout.TICKS}")
        self.manifest = _read_manifest(folder / layout.MANIFEST)
        self.seconds = int(self._logs[-1].parent.name) / TICKS_PER_SECOND + 60
        self._index = 0
        self._frames = self._video_frames()
        self._frame: tuple[int, View | None] = 0, None

    def ticks(self) -> Iterator[tuple[Tick, str]]:
        columns = next(filter(None, map(columns_of, self._logs)), COLUMNS)
        for path in self._logs:
            for tick, model in read_ticks(path, columns):
                if self.manifest.format <= 2 and _AWAITING_MODEL in tick.faults:
                    faults = tuple(each for each in tick.faults if each != _AWAITING_MODEL)
                    yield replace(tick, faults=faults), NO_MODEL_ID
                else:
                    yield tick, model

    def outcomes(
        self, load: Loader, instead: Bundle | None = None, settings: WarningSettings | None = None
    ) -> Iterator[Outcome]:
        """With the models and settings that served at the time, unless others are given."""

        @lru_cache(maxsize=2)
        def predictor(model: str) -> Predictor | None:
            bundle = instead or self._bundle(model)
            return Predictor(bundle, load) if bundle else None

        advisor = None
        for tick, model in self.ticks():
            if advisor is None or tick.index != self._index + 1:  # the ticks between are gone
                advisor = Advisor(None, driver=self.manifest.driver)
            advisor.settings = settings or self.manifest.warnings_at(tick.index)
            advisor.predictor, self._index = predictor(model), tick.index
            yield advisor.step(tick)

    def _bundle(self, model: str) -> Bundle | None:
        if model == NO_MODEL_ID:
            return None
        if not re.fullmatch("[0-9a-f]{8}", model):
            raise InputError(f"{self.folder}: {model!r} is not a model's id")
        try:
            return Bundle.load(self.folder / layout.MODELS / model)
        except InputError as error:
            log.warning("%s. Its part of the drive has no predictions; give --model.", error)
            return None

    def view(self) -> View | None:
        """The cabin at the latest outcome, if video was recorded."""
        while self._frame[0] < self._index and (frame := next(self._frames, None)):
            self._frame = frame
        return self._frame[1] if abs(self._frame[0] - self._index) < TICKS_PER_SECOND else None

    def _video_frames(self) -> Iterator[tuple[int, View]]:
        for path in sorted(self.folder.glob("*/cabin-" + "[0-9]" * 8 + ".ts")):
            with suppress(InputError):  # power failed before its first frame
                for t, picture in VideoFile(path):
                    yield int(path.stem[6:]) + round(t * TICKS_PER_SECOND), View(picture, None)


def _read_manifest(path: Path) -> layout.DriveManifest:
    if is_blank(path):
        log.warning("%s is lost, so the default warning settings are used.", path)
        return layout.DriveManifest(version="", started_at="", driver="")
    return read_json(path, layout.DriveManifest, "drive manifest")
