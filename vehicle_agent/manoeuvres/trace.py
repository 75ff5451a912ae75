"""An unbroken stretch of driving as arrays, with one value for each tick."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driver_models.features.names import TICKS_PER_SECOND as SECOND
from vehicle_agent.manoeuvres.motion import Motion, Source

Series = NDArray[np.float64]
CREEPING_KMH = 3.0  # a GNSS receiver at rest points anywhere, and a gyro drifts


@dataclass(frozen=True)
class Finding:
    """A manoeuvre that the trace may hold."""

    onset: int
    sign: int  # 1 is to the left
    name: str
    source: Source
    confidence: float  # 0 if it is no label by itself, and no straight driving either
    if_signalled: float  # its confidence after the driver signalled that way


class Trace:
    def __init__(self, motions: Sequence[Motion] | Series) -> None:
        columns = np.asarray(motions, float).T
        self.speed_kmh, yaw_rate, heading, self.signal, self.offset_m, self.width_m = columns
        self.has_yaw_rate = ~np.isnan(yaw_rate)
        self.has_course = self.has_yaw_rate | ~np.isnan(heading)
        moving = self.speed_kmh >= CREEPING_KMH
        heading = heading[np.maximum.accumulate(np.arange(len(heading)) * moving)]
        by_gnss = (180 - np.diff(heading, prepend=heading[0])) % 360 - 180
        by_yaw = yaw_rate * moving / SECOND
        # How far the car turned to the left in each tick.
        self.turned_deg = np.where(self.has_yaw_rate, by_yaw, np.nan_to_num(by_gnss))

    def __len__(self) -> int:
        return len(self.speed_kmh)

    def around(self, tick: int, before_s: float, after_s: float) -> slice:
        return slice(max(tick - round(before_s * SECOND), 0), tick + round(after_s * SECOND) + 1)

    def course_source(self, tick: int) -> Source:
        return "yaw_rate" if self.has_yaw_rate[tick] else "gnss"


def peaks(values: Series, above: float, apart: int) -> list[int]:
    """Where `values` is over `above`, and the largest within `apart` places on each side."""
    found: list[int] = []
    for place in np.flatnonzero(values > above).tolist():
        highest = values[place] == values[max(place - apart, 0) : place + apart + 1].max()
        if highest and (not found or place - found[-1] > apart):
            found.append(place)
    return found
