"""`report.html`: one file that needs no network. It is spooled, so length costs no memory."""

from __future__ import annotations

import base64
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader

from driver_models.datasets.activities import title
from driver_models.features.names import CLASSES
from driver_models.intention.scoring import DEFAULT_THRESHOLD
from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.distraction import Activity, follow
from vehicle_agent.report.coverage import Coverage
from vehicle_agent.report.evidence import clock, evidence_for
from vehicle_agent.report.subject import Subject
from vehicle_agent.report.traces import Traces
from vehicle_agent.self_score import SelfScore

if TYPE_CHECKING:  # a drive without video needs no OpenCV
    from vehicle_agent.perception.activity import ActivityReader
    from vehicle_agent.perception.perceiver import View

_FRAME_SIDE = 320
_SCORED_EVERY_S = 300
UNWATCHED = (
    "; phone use was not watched for "
    "(to get the model for it, run `vehicle-agent models --distraction`)"
)


class Report:
    def __init__(
        self, subject: Subject, scratch: Path, activity: ActivityReader | None = None
    ) -> None:
        self._subject, self._reader = subject, activity
        self.activities: list[Activity] = []
        self._spools = [tempfile.TemporaryFile("w+", dir=scratch) for _ in range(4)]  # noqa: SIM115
        self._seconds, self._samples, self._events, self._heat_maps = self._spools
        self._traces, self._coverage = Traces(self._samples), Coverage(subject.first_tick)
        self._counts: Counter[str] = Counter()
        self._models: dict[str, float] = {}  # and their thresholds
        self._face_tracked = 0.0
        self._self_score = SelfScore(every_s=_SCORED_EVERY_S)

    def close(self) -> None:
        for spool in self._spools:
            spool.close()

    @property
    def summary(self) -> str:
        seconds, notices, warnings = (self._counts[key] for key in ("second", "notice", "warning"))
        return (
            f"{seconds} s, face seen {self._face_tracked / seconds:.0%} of the time, "
            f"{notices} notice{'s' * (notices != 1)}, {warnings} warning{'s' * (warnings != 1)}"
            f"{'' if self._coverage.watched_phones else UNWATCHED}"
        )

    def add(self, outcome: Outcome, view: Callable[[], View | None]) -> None:
        self._coverage.add(outcome)
        self._self_score.add(outcome)
        self._traces.add(outcome)
        if prediction := outcome.prediction:
            probabilities = ",".join([f"{p:.3f}" for p in prediction.probabilities.values()])
            self._seconds.write(f'[{prediction.t},"{prediction.status}",[{probabilities}]],')
            self._counts["second"] += 1
            self._face_tracked += prediction.face_tracked
            bundle = outcome.bundle
            self._models[outcome.model] = bundle.manifest.threshold if bundle else DEFAULT_THRESHOLD
        for alert in outcome.assessment.alerts:
            evidence = evidence_for(alert, outcome, outcome.settings)
            event = vars(alert) | {"frame": _frame(view()), "evidence": evidence}
            print(json.dumps(event), file=self._events)
            self._counts[alert.level] += 1
        if (activity := outcome.assessment.activity) and follow(self.activities, activity):
            print(json.dumps(self._heat_map(activity, view())), file=self._heat_maps)

    def _heat_map(self, activity: Activity, seen: View | None) -> str | None:
        if seen is None:
            return None
        from vehicle_agent.perception.activity import ActivityReader
        from vehicle_agent.report.overlay import heat_jpeg

        reader = self._reader or ActivityReader()
        evidence = reader.evidence(seen.picture, activity.activity, _FRAME_SIDE)
        return base64.b64encode(heat_jpeg(*evidence)).decode()

    def write(self, path: Path) -> None:
        self._traces.flush()
        subject = self._subject
        pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        pages.get_template("report.html.j2").stream(
            title=subject.title.encode(errors="replace").decode(),
            about=subject.about,
            what_if=subject.what_if,
            shut_below=subject.settings.shut_below,
            gaps=self._coverage.gaps(),
            clock=clock,
            summary=self.summary,
            self_score=self._self_score.finish(),
            models=self._models,
            threshold=max(self._models.values()),
            classes=CLASSES,
            seconds=_chunks(self._seconds),
            samples=_chunks(self._samples),
            events=_rows(self._events),
            activities=zip(self.activities, _rows(self._heat_maps), strict=True)
            if self.activities
            else None,
            title_of=title,
        ).dump(str(path), encoding="utf-8")


def _frame(seen: View | None) -> str | None:
    if seen is None:
        return None
    from vehicle_agent.report.overlay import face_jpeg

    return base64.b64encode(face_jpeg(seen, _FRAME_SIDE)).decode()


def _chunks(spool: IO[str]) -> Iterator[str]:
    spool.seek(0)
    return iter(lambda: spool.read(2**16), "")


def _rows(spool: IO[str]) -> Iterator[Any]:
    spool.seek(0)
    return map(json.loads, spool)
