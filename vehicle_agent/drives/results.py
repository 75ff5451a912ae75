"""Writes what a replay gives."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from foreglance.console import progress_bar
from foreglance.documents import json_line
from foreglance.errors import InputError
from foreglance.files import staged
from vehicle_agent.drives.layout import ALERTS, PREDICTIONS
from vehicle_agent.drives.sources import Replay

ACTIVITIES, EPISODES = "activities.jsonl", "episodes.jsonl"
REPORT, VIDEO = "report.html", "annotated.mp4"


def print_predictions(replay: Replay) -> None:
    with _progress(replay) as advance:
        for prediction in replay.predictions:
            advance(prediction.t)
            print(json_line(prediction), end="", flush=True)  # a pipe gets it at once


def write_results(replay: Replay, folder: Path, video: bool = False) -> str:
    """Returns a summary. The folder's earlier results stay until the new ones are whole."""
    from vehicle_agent.report.page import Report

    with staged(folder) as stage, ExitStack() as files:
        predictions, alerts, episodes = (
            files.enter_context((stage / n).open("w")) for n in (PREDICTIONS, ALERTS, EPISODES)
        )
        report = files.enter_context(closing(Report(replay.subject, stage, replay.activity)))
        annotated = None
        if video:
            from vehicle_agent.report.annotated import AnnotatedVideo

            annotated = files.enter_context(closing(AnnotatedVideo(stage / VIDEO)))
        with _progress(replay) as advance:
            for outcome in replay.outcomes:
                assessment = outcome.assessment
                if outcome.prediction:
                    advance(outcome.tick.t)
                    predictions.write(json_line(outcome.prediction))
                if assessment.alerts or assessment.episodes:
                    alerts.writelines(map(json_line, assessment.alerts))
                    episodes.writelines(map(json_line, assessment.episodes))
                report.add(outcome, replay.view)
                if annotated:
                    annotated.add(outcome, replay.view())
        episodes.writelines(map(json_line, assessment.under_way))
        (stage / ACTIVITIES).write_text("".join(map(json_line, report.activities)))
        report.write(stage / REPORT)
    return f"{report.summary}. Open {folder / REPORT}"


@contextmanager
def _progress(replay: Replay) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes each prediction's time."""
    predicted = False

    def advance(t: float) -> None:
        nonlocal predicted
        predicted = True
        show(t)

    with progress_bar("Replaying", replay.seconds) as show:
        yield advance
    if not predicted:
        raise InputError(f"{replay.title}: shorter than one second, so there is nothing to predict")
