"""What a replay takes and gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vehicle_agent.advisor import Outcome
    from vehicle_agent.forecast import Prediction
    from vehicle_agent.perception.activity import ActivityReader
    from vehicle_agent.perception.perceiver import View
    from vehicle_agent.perception.seats import DriverSide
    from vehicle_agent.report.subject import Subject
    from vehicle_agent.sensors.vehicle import Reading


@dataclass(frozen=True)
class Footage:
    cabin: Path | str
    readings: Iterable[Reading] = ()
    can_offset_s: float = 0.0  # the time in the log at the cabin video's first frame
    road: Path | str | None = None
    road_map: Path | None = None
    driver_side: DriverSide = "auto"
    mirrored: bool = False
    stream: int | None = None  # of the cabin's file; by default, the one that shows a face
    fps: float | None = None  # of the cabin's file, if it has no timing of its own


@dataclass(frozen=True)
class Replay:
    """Read `outcomes` or `predictions`, once. They are computed as they are read."""

    subject: Subject
    seconds: float | None
    outcomes: Iterable[Outcome]
    predictions: Iterable[Prediction]
    view: Callable[[], View | None]  # the cabin at the latest outcome
    activity: ActivityReader | None = None

    @property
    def title(self) -> str:
        return self.subject.title
