"""Decides a recorded drive again."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from driver_models.bundle import Bundle
from driver_models.features.names import FEATURES, TICKS_PER_SECOND, WINDOW_TICKS
from driver_models.intention.predictor import Predictor
from foreglance.errors import InputError
from foreglance_export.runner import Loader
from vehicle_agent.advisor import Advisor, Outcome
from vehicle_agent.alerts.policy import CHECKPOINT_TICKS
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.drives.layout import MODELS
from vehicle_agent.drives.recorded import RecordedDrive, checked_ticks, read_checkpoint
from vehicle_agent.drives.tick_table import TickTable
from vehicle_agent.drives.workers import map_ahead
from vehicle_agent.forecast import NO_MODEL_ID, Answer, Forecaster, Prediction, answer_to
from vehicle_agent.tick import Tick

if TYPE_CHECKING:
    from vehicle_agent.perception.perceiver import View

log = logging.getLogger(__name__)

_LONGEST_RUN = 50  # ticks; more would wake the garbage collector
_BRIDGED_TICKS = 2 * TICKS_PER_SECOND  # a few damaged rows must not cost the drive's history


class _Run(NamedTuple):
    """Ticks in a row, with one model and one set of settings."""

    ticks: list[Tick]
    predictor: Predictor | None
    answers: dict[int, Answer]
    segment: Path
    afresh: bool  # what came before it is gone


class Playback:
    """With the models and settings that served at the time, unless others are given."""

    def __init__(
        self, drive: RecordedDrive, load: Loader, instead: Bundle | None, processes: int
    ) -> None:
        self._drive, self._load, self._instead = drive, load, instead
        self._predictor = lru_cache(maxsize=4)(self._load_predictor)
        self._earlier = np.empty(0, np.int64), np.empty((0, len(FEATURES)), np.float32)
        self._processes, self._index = processes, 0

    def outcomes(self, settings: WarningSettings | None) -> Iterator[Outcome]:
        manifest = self._drive.manifest
        for run in self._runs():
            first = run.ticks[0].index
            if run.afresh:
                advisor = Advisor(None, driver=manifest.driver)
                has_history = first == manifest.first_tick
            if not has_history and first % CHECKPOINT_TICKS == 1:
                checkpoint = read_checkpoint(run.segment)
                if checkpoint and checkpoint.tick == first:
                    advisor.policy.resume(checkpoint.drowsiness)
                    has_history = True
            advisor.predictor = run.predictor
            advisor.settings = settings or manifest.warnings_at(first)
            for outcome in advisor.advise(run.ticks, run.answers):
                self._index = outcome.tick.index
                yield outcome

    def predictions(self) -> Iterator[Prediction]:
        """Those of `outcomes`, without the work of deciding alerts."""
        for ticks, predictor, answers, _, afresh in self._runs(unused=("look", "calibration")):
            if afresh:
                forecaster = Forecaster()
            yield from filter(None, [forecaster.step(tick, predictor, answers) for tick in ticks])

    def view(self) -> "View | None":
        return self._drive.view(self._index)

    def _read(self, path: Path) -> tuple[TickTable, dict[int, Answer]]:
        """Also answers each window that it has whole, with the end of the last that it read."""
        table, answers, span = self._drive.table(path), {}, WINDOW_TICKS - 1
        indices = np.concatenate([self._earlier[0], table.indices])
        features = np.concatenate([self._earlier[1], table.features])
        self._earlier, ends = (indices[-span:], features[-span:]), indices[span:]
        models = table.models[len(table.models) - len(ends) :]
        due = (ends % TICKS_PER_SECOND == 0) & (ends - indices[: len(ends)] == span)
        for first in np.flatnonzero(due).tolist():
            window = features[first : first + WINDOW_TICKS]
            answers[int(ends[first])] = answer_to(window, self._predictor(models[first]))
        return table, answers

    def _runs(self, unused: tuple[str, ...] = ()) -> Iterator[_Run]:
        changes, latest = [each.tick for each in self._drive.manifest.changes], -inf
        segments = map_ahead(self._read, self._drive.logs, self._processes)
        for path, (table, answers) in zip(self._drive.logs, segments, strict=True):
            ticks, indices = checked_ticks(path, table.without(unused)), table.indices
            models = np.array(table.models, object)
            starts = np.isin(indices, changes) | (indices % CHECKPOINT_TICKS == 1)
            starts[1:] |= (np.diff(indices) != 1) | (models[1:] != models[:-1])
            starts[::_LONGEST_RUN] = True
            for first, end in pairwise([*np.flatnonzero(starts).tolist(), len(indices)]):
                run = list(islice(ticks, end - first))
                afresh, latest = not 0 < run[0].index - latest <= _BRIDGED_TICKS, run[-1].index
                yield _Run(run, self._predictor(models[first]), answers, path.parent, afresh)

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
