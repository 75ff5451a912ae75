"""Finds turns after the fact. Angles are measured along the road, so a wait changes nothing."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from driver_models.features.names import TICKS_PER_SECOND as SECOND
from vehicle_agent.manoeuvres.trace import Finding, Series, Trace, peaks

CORNER_M = 30
CORNER_DEG, SQUARE_DEG = 55.0, 80.0
SHALLOW_DEG = 25.0  # enough after giving way, or with a signal
GIVING_WAY_KMH = 15.0
FASTEST_KMH, FASTEST_SIGNALLED_KMH = 31.0, 45.0  # a corner taken faster is a bend
ROAD_KMH = 20.0
CIRCLE_DEG, CIRCLE_M = 150.0, 80  # a U-turn, or the way round a roundabout
_STEERING_TICKS = 10  # the wheel moves before the course shows it
_GLITCH_M = 11  # a median this long removes a receiver's wild headings


def find_turns(trace: Trace) -> Iterator[Finding]:
    if not (trace.speed_kmh <= FASTEST_SIGNALLED_KMH).any():
        return
    speed_kmh = np.nan_to_num(trace.speed_kmh)
    travelled_m = np.cumsum(speed_kmh) / 3.6 / SECOND
    ticks = np.searchsorted(travelled_m, np.arange(travelled_m[-1]))  # at each metre
    if len(ticks) < _GLITCH_M:
        return
    course = np.pad(np.cumsum(trace.turned_deg)[ticks], _GLITCH_M // 2, "edge")
    course = np.sort(sliding_window_view(course, _GLITCH_M))[:, _GLITCH_M // 2]
    corner, circle = (_change(course, metres) for metres in (CORNER_M, CIRCLE_M))
    speeds = speed_kmh[ticks]
    for sign in (1, -1):
        for metre in peaks(sign * corner, SHALLOW_DEG, CORNER_M):
            first = max(metre - CORNER_M // 2, 0)
            progress = (course[first : metre + CORNER_M // 2 + 1] - course[first]) / corner[metre]
            begun, halfway = (first + int((progress >= share).argmax()) for share in (0.05, 0.5))
            if speeds[halfway] > FASTEST_SIGNALLED_KMH:
                continue
            angle_deg = sign * corner[metre]
            if max(angle_deg, abs(circle[halfway])) > CIRCLE_DEG or _in_car_park(speeds, halfway):
                confidence = signalled = 0.0
            elif angle_deg >= CORNER_DEG and speeds[halfway] <= FASTEST_KMH:
                confidence, signalled = 0.8 if angle_deg >= SQUARE_DEG else 0.6, 1.0
            else:
                approach = speed_kmh[ticks[max(halfway - CORNER_M, 0)] : ticks[halfway] + 1]
                confidence, signalled = 0.5 if approach.min() < GIVING_WAY_KMH else 0.0, 0.8
            onset = int(max(ticks[begun] - _STEERING_TICKS, ticks[halfway] - 3 * SECOND, 0))
            yield Finding(onset, sign, "turn", trace.course_source(onset), confidence, signalled)


def _in_car_park(speeds_kmh: Series, metre: int) -> bool:
    """The car is slow all the way there. If little of that way is known, it also stays slow."""
    ahead = 0 if metre >= CORNER_M else CORNER_M // 2
    return bool(speeds_kmh[max(metre - CIRCLE_M, 0) : metre + ahead + 1].max() < ROAD_KMH)


def _change(course: Series, metres: int) -> Series:
    padded = np.pad(course, metres // 2, "edge")
    return padded[metres:] - padded[:-metres]
