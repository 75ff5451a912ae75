"""An alert, and every kind that there is."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["notice", "warning"]  # a notice is silent, a warning is audible
Side = Literal["left", "right"]

# Kind: level, priority. A warning interrupts the sound of one with a lower priority.
KINDS: dict[str, tuple[Level, int]] = {
    "eyes_closed": ("warning", 6),
    "blind_spot": ("warning", 5),
    "unsignalled_manoeuvre": ("warning", 4),
    "long_glance": ("warning", 3),
    "distraction": ("warning", 3),
    "many_glances": ("warning", 2),
    "camera_cannot_see": ("warning", 1),
    "manoeuvre": ("notice", 0),
    "activity": ("notice", 0),
    "fault": ("notice", 0),
    "recovered": ("notice", 0),
}


@dataclass(frozen=True)
class Alert:
    t: float
    kind: str
    level: Level
    priority: int
    message: str
    side: Side | None = None
    intent: str | None = None
    part: str | None = None  # of the unit, for a fault

    @classmethod
    def of(
        cls,
        t: float,
        kind: str,
        message: str,
        side: Side | None = None,
        intent: str | None = None,
        part: str | None = None,
    ) -> "Alert":
        return cls(t, kind, *KINDS[kind], message, side, intent, part)
