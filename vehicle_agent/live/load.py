"""Decides when heat or overload calls for optional work to be shed."""

from collections import Counter, deque
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

SLOW_MS = 35  # a frame that takes longer endangers the 50 ms from frame to alert
_SLOW_SHARE = 0.1
_SHED_MORE_AFTER_S, _RESTORE_AFTER_S = 3, 20
_COOLER_C = 5
FEWEST_FPS, _ENOUGH_FPS, _RATE_OVER_S = 6, 8, 5  # with fewer, a head turns away between frames
_PROCESSORS = ("cpu", "gpu", "soc", "tj", "x86_pkg")


class Shed(IntEnum):
    """What stops, in this order. Tracking, prediction, warnings and the tick log never do."""

    NOTHING = 0
    TRAINING = 1
    PICTURES = 2  # video recording, and the live page's camera
    ROAD_CAMERA = 3
    GENERAL_MODEL = 4  # for heat only. From PICTURES on it is asked too seldom to overload


def hottest_c(zones: Path) -> float | None:
    """Zones are matched by type, as their numbers vary. Those of sleeping blocks cannot be read."""
    readings = []
    for zone in zones.glob("thermal_zone*"):
        with suppress(OSError, ValueError):
            if (zone / "type").read_bytes().decode().lower().startswith(_PROCESSORS):
                with (zone / "temp").open("rb", buffering=0) as file:
                    readings.append(int(file.read(16) or b"") / 1000)
    return max(readings, default=None)


class LoadMonitor:
    def __init__(self, shed_above_c: float) -> None:
        self._shed_above_c = shed_above_c
        self._recent_ms: deque[int] = deque(maxlen=50)
        self._frames = 0  # in this second
        self._frame_counts: deque[int] = deque(maxlen=_RATE_OVER_S)
        self._all_ms: Counter[int] = Counter()
        self._strained_s = self._calm_s = 0
        self.shed = Shed.NOTHING
        self.too_few_frames = False
        self.temperature_c: float | None = None

    def record_latency(self, seconds: float) -> None:
        milliseconds = min(int(seconds * 1000) + 1, 1000)
        self._recent_ms.append(milliseconds)
        self._all_ms[milliseconds] += 1
        self._frames += 1

    def latency_ms(self, quantile: float) -> int | None:
        """From frame to alert, since the start, rounded up."""
        counts = dict(self._all_ms)
        remaining = quantile * sum(counts.values())
        for milliseconds in sorted(counts):
            remaining -= counts[milliseconds]
            if remaining <= 0:
                return milliseconds
        return None

    def step(self, temperature_c: float | None) -> None:
        """Once a second."""
        self.temperature_c = temperature_c
        over_c = (temperature_c or 0) - self._shed_above_c
        self._count_frames()
        recent = self._recent_ms.copy()
        strained = over_c > 0 or sum(each > SLOW_MS for each in recent) > _SLOW_SHARE * len(recent)
        self._calm_s = 0 if strained or over_c > -_COOLER_C else self._calm_s + 1
        if strained and self._strained_s % _SHED_MORE_AFTER_S == 0:
            hot = over_c > (-_COOLER_C if self.shed == Shed.GENERAL_MODEL else 0)
            self.shed = Shed(min(self.shed + 1, Shed.GENERAL_MODEL if hot else Shed.ROAD_CAMERA))
        elif self._calm_s >= _RESTORE_AFTER_S:
            self.shed, self._calm_s = Shed(max(self.shed - 1, 0)), 0
        self._strained_s = self._strained_s + 1 if strained else 0

    def _count_frames(self) -> None:
        frames, self._frames = self._frames, 0
        self._frame_counts.append(frames)
        if not frames:  # slow frames from before the camera stopped say nothing now
            self._recent_ms.clear()
        # A camera that has stopped, or only just started, is not a slow one.
        seconds = sum(count > 0 for count in self._frame_counts)
        needed = (_ENOUGH_FPS if self.too_few_frames else FEWEST_FPS) * seconds
        self.too_few_frames = seconds >= _RATE_OVER_S - 1 and sum(self._frame_counts) < needed
