"""Decides a recorded drive again."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from driver_models.bundle import Bundle
from driver_models.features.names import TICKS_PER_SECOND, WINDOW_TICKS
from driver_models.intention.predictor import Predictor
from foreglance.errors import InputError
from foreglance_export.runner import Loader
from vehicle_agent.advisor import Advisor, Outcome
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.drives.layout import MODELS
from vehicle_agent.drives.recorded import RecordedDrive, checked_ticks
from vehicle_agent.drives.tick_table import TickTable
from vehicle_agent.drives.workers import map_ahead
from vehicle_agent.forecast import NO_MODEL_ID, Answer, Forecaster, Prediction, answer_to
from vehicle_agent.tick import Tick

if TYPE_CHECKING:
    from vehicle_agent.perception.perceiver import View

log = logging.getLogger(__name__)

_Segment = tuple[TickTable, dict[int, Answer]]  # answers by tick
_Step = tuple[Tick, Predictor | None, Answer | None]


class Playback:
    """With the models and settings that served at the time, unless others are given.

    After a gap in the ticks, all starts afresh.
    """

    def __init__(
        self, drive: RecordedDrive, load: Loader, instead: Bundle | None, processes: int
    ) -> None:
        self._drive, self._load, self._instead = drive, load, instead
        self._predictor = lru_cache(maxsize=4)(self._load_predictor)
        segments = map_ahead(self._read, drive.logs, processes)
        self._steps = chain.from_iterable(map(self._steps_of, drive.logs, segments))
        self._index = -1

    def outcomes(self, settings: WarningSettings | None) -> Iterator[Outcome]:
        manifest = self._drive.manifest
        changes = {each.tick for each in manifest.changes}
        for tick, predictor, answer in self._steps:
            if afresh := tick.index != self._index + 1:
                advisor = Advisor(None, driver=manifest.driver)
            if afresh or tick.index in changes:
                advisor.settings = settings or manifest.warnings_at(tick.index)
            advisor.predictor, self._index = predictor, tick.index
            yield advisor.step(tick, answer)

    def predictions(self) -> Iterator[Prediction]:
        """Those of `outcomes`, without the work of deciding alerts."""
        for tick, predictor, answer in self._steps:
            if tick.index != self._index + 1:
                forecaster = Forecaster()
            self._index = tick.index
            if prediction := forecaster.step(tick, predictor, answer):
                yield prediction

    def view(self) -> "View | None":
        return self._drive.view(self._index)

    def _read(self, path: Path) -> _Segment:
        """Also answers each window that lies whole within the segment."""
        table, answers = self._drive.table(path), {}
        indices, span = table.indices, WINDOW_TICKS - 1
        ends = indices[span:]
        due = (ends % TICKS_PER_SECOND == 0) & (ends - indices[: len(ends)] == span)
        for first in np.flatnonzero(due).tolist():
            window = table.features[first : first + WINDOW_TICKS]
            predictor = self._predictor(table.models[first + span])
            answers[int(ends[first])] = answer_to(window, predictor)
        return table, answers

    def _steps_of(self, path: Path, segment: _Segment) -> Iterator[_Step]:
        table, answers = segment
        predictors = map(self._predictor, table.models)
        known = map(answers.get, table.indices.tolist())
        return zip(checked_ticks(path, table), predictors, known, strict=True)

    def _load_predictor(self, model: str) -> Predictor | None:
        bundle = self._instead or self._bundle(model)
        return Predictor(bundle, self._load) if bundle else None

    def _bundle(self, model: str) -> Bundle | None:
        folder = self._drive.folder
        if model == NO_MODEL_ID:
            return None
        if not re.fullmatch("[0-9a-f]{8}", model):
            raise InputError(f"{folder}: {model!r} is not a model's id")
        try:
            return Bundle.load(folder / MODELS / model)
        except InputError as error:
            log.warning("%s. Its part of the drive has no predictions; give --model.", error)
            return None
