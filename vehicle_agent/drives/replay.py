"""Sets up a replay, of video and logs or of a drive that a unit recorded.

Perception is imported late, as it takes longer to load than an hour's ticks take to read.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from driver_models.bundle import STARTER, Bundle
from driver_models.intention.predictor import Predictor
from foreglance_export.backends import Backend
from foreglance_export.runner import Graph, Loader, Runner, load_on_cpu
from vehicle_agent.advisor import Advisor
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.drives.playback import Playback
from vehicle_agent.drives.recorded import RecordedDrive
from vehicle_agent.drives.sources import Footage, Replay
from vehicle_agent.report.subject import Subject

if TYPE_CHECKING:
    from vehicle_agent.distraction.settings import DistractionSettings
    from vehicle_agent.perception.activity import ActivityReader

__all__ = ["Footage", "Replay", "replay_drive", "replay_footage"]


def replay_footage(
    footage: Footage,
    model: Path | str | None = None,
    backend: Backend = "onnxruntime",
    activity: Path | str | None = None,
    settings: WarningSettings | None = None,
    distraction: DistractionSettings | None = None,
) -> Replay:
    from vehicle_agent.drives.footage_replay import open_footage

    load = _loader(backend)
    advisor = Advisor(Predictor(Bundle.load(model or STARTER), load), settings)
    reader = _activity_reader(activity, load)
    ticks, perceiver, seconds = open_footage(footage, load, reader, distraction)
    outcomes = map(advisor.step, ticks)
    predictions = (each.prediction for each in outcomes if each.prediction)
    subject = Subject(Path(footage.cabin).name, advisor.settings)
    return Replay(subject, seconds, outcomes, predictions, lambda: perceiver.view, reader)


def replay_drive(
    folder: Path | str,
    model: Path | str | None = None,
    backend: Backend = "onnxruntime",
    activity: Path | str | None = None,
    settings: WarningSettings | None = None,
    processes: int = 0,
) -> Replay:
    """On ONNX Runtime, so many forked `processes` read and predict ahead."""
    drive, load = RecordedDrive(Path(folder)), _loader(backend)
    instead = Bundle.load(model) if model else None
    playback = Playback(drive, load, instead, processes if backend == "onnxruntime" else 0)
    return Replay(
        _subject(drive, model, settings),
        drive.seconds,
        playback.outcomes(settings),
        playback.predictions(),
        playback.view,
        # Its activities are in its ticks; a model only adds the report's maps.
        _activity_reader(activity, load) if activity else None,
    )


def _subject(
    drive: RecordedDrive, model: Path | str | None, settings: WarningSettings | None
) -> Subject:
    manifest = drive.manifest
    served = [manifest.warnings, *(each.warnings for each in manifest.changes)]
    other_settings = settings is not None and any(each != settings for each in served)
    changes = {"another model": model, "other settings": other_settings}
    if manifest.format < 3:
        changes["rules that are newer than the unit's"] = True
    return Subject(
        title=drive.folder.resolve().name,
        settings=settings or manifest.warnings,
        first_tick=manifest.first_tick,
        about={
            "Driver": manifest.driver or "unknown",
            "Began, by the unit's clock": manifest.started_at.replace("T", " ") or "unknown",
        },
        what_if=" and ".join(words for words, changed in changes.items() if changed),
    )


def _activity_reader(model: Path | str | None, load: Loader) -> ActivityReader:
    from driver_models.activity.bundle import ActivityBundle
    from vehicle_agent.perception.activity import ActivityReader

    return ActivityReader(ActivityBundle.load(model) if model else None, load)


def _loader(backend: Backend) -> Loader:
    if backend == "onnxruntime":
        return load_on_cpu
    from foreglance_export.runtime import Runtime
    from vehicle_agent.perception.probes import probes_for

    runtime = Runtime(backend, user_cache_path("foreglance") / "engines", probes_for)

    def load(name: str, graph: Graph) -> Runner:
        runner = runtime.load(name, graph)
        runtime.wait()  # changing engines half-way would make two replays differ
        return runner

    return load
