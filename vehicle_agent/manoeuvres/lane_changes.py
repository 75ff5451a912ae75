"""Finds lane changes after the fact: from the lane where it is seen, and else from the course."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from driver_models.features.names import TICKS_PER_SECOND as SECOND
from vehicle_agent.manoeuvres.trace import Finding, Series, Trace, peaks

SLOWEST_KMH = 30.0
ONSET_TICKS = 2 * SECOND  # before the line

# In lane widths, towards the line from the lane's middle.
NEAR_LINE, AT_LINE, NEW_LANE, STEP_BACK = 0.28, 0.36, 0.2, 0.2
LONGEST_BLIND_S = 8.0
APPROACH_M, APPROACH_S = 0.4, 6.0  # covered towards the line
SEEN_SHARE = 0.4  # of the last two seconds; a camera that has only just found a line may be wrong
RIDING_S = 2.0  # a crossing that is undone this soon is none

SIDESTEP_M, SIDESTEP_S = 3.0, (3.5, 5.5)  # of its quick middle part
S_BEND_M = 5.5  # a wider one is the road's
MISFIT = 0.3  # this share of any difference from that size counts as unexplained
ROADS = (14, 1), (20, 3)  # over so many seconds, a road's course is a polynomial of this degree
CLEAR, CLEAR_IF_SIGNALLED = 1.6, 0.9  # the sidestep's size over what the fit leaves unexplained
_WANDER_M_S = 0.03
_STRIDE = 5  # ticks


def find_crossings(trace: Trace) -> list[Finding]:
    """The car nears a line, and is next seen well back from it: the camera has a new lane.

    Some cameras then start from the far side, and others go blind and return near the middle.
    """
    seen = np.flatnonzero(~np.isnan(trace.offset_m))
    shares = (trace.offset_m / trace.width_m)[seen]
    lost = np.diff(seen, append=len(trace)) > LONGEST_BLIND_S * SECOND
    stepped_back = np.sign(shares) * -np.diff(shares, append=shares[-1:]) > STEP_BACK
    found: list[Finding] = []
    for last in np.flatnonzero((abs(shares) > NEAR_LINE) & (stepped_back | lost)).tolist():
        tick, sign = int(seen[last]), int(np.sign(shares[last]))
        onset = max(tick - ONSET_TICKS, 0)
        at_line = abs(shares[last]) > AT_LINE
        if found and onset - found[-1].onset < RIDING_S * SECOND:
            if at_line and found[-1].sign != sign:
                found[-1] = replace(found[-1], confidence=0, if_signalled=0)
            continue
        before = sign * trace.offset_m[trace.around(tick, APPROACH_S, 0)]
        approached = before[-1] - np.nanmin(before) > APPROACH_M
        tracked = np.isfinite(before[-2 * SECOND :]).mean() > SEEN_SHARE
        if lost[last]:
            crossed, confidence = at_line, 0.7
        else:
            crossed = np.median(sign * shares[last + 1 : last + SECOND]) < NEW_LANE
            confidence = 0.95 if at_line else 0.7
        if approached and tracked and crossed and trace.speed_kmh[tick] >= SLOWEST_KMH:
            found.append(Finding(onset, sign, "lane_change", "lane", confidence, 1.0))
    return found


def find_sidesteps(trace: Trace) -> Iterator[Finding]:
    """A lane change is a bump of sideways speed, a lane in area, on a road that curves smoothly."""
    if np.isnan(trace.offset_m).sum() < 3 * SECOND or not trace.has_course.any():
        return
    push_m_s = np.radians(trace.turned_deg) * np.nan_to_num(trace.speed_kmh) / 3.6
    sideways_m_s = np.cumsum(push_m_s)[::_STRIDE]
    fits = np.array(
        [[_fit(sideways_m_s, seconds, *road) for seconds in SIDESTEP_S] for road in ROADS]
    ).mean(axis=0)
    signs = np.sign(fits.max(axis=0) + fits.min(axis=0))
    # A slower road winds more, so that less of what looks like a sidestep is one.
    clarity = abs(fits).max(axis=0) * np.nan_to_num(trace.speed_kmh[::_STRIDE] / 100).clip(
        0.6, 1.25
    )
    for place in peaks(clarity, CLEAR_IF_SIGNALLED, 4 * SECOND // _STRIDE):
        tick = place * _STRIDE
        during = trace.around(tick, 3, 3)
        # A camera that kept the lane in view would have seen the crossing.
        blind = np.isnan(trace.offset_m[trace.around(tick, 2, 2)]).mean() > 0.75
        if (
            blind
            and trace.has_course[during].all()
            and trace.speed_kmh[during].min() >= SLOWEST_KMH
        ):
            clear = clarity[place] > CLEAR and trace.has_yaw_rate[during].all()
            onset, source = max(tick - ONSET_TICKS, 0), trace.course_source(tick)
            yield Finding(
                onset, int(signs[place]), "lane_change", source, 0.7 if clear else 0, 0.95
            )


def _fit(sideways_m_s: Series, seconds: float, road_s: int, degree: int) -> Series:
    """How clearly a sidestep is centred on each place. Negative is to the right."""
    road, bump = _shapes(seconds, road_s, degree)
    padded = np.pad(sideways_m_s, len(bump) // 2, "reflect", reflect_type="odd")
    size = np.linalg.norm(bump)
    along = np.correlate(padded, bump / size)
    unexplained = np.correlate(padded**2, np.ones(len(bump))) - along**2
    unexplained -= sum(np.correlate(padded, each) ** 2 for each in road.T)
    noise = np.sqrt(unexplained.clip(0)) + _WANDER_M_S * len(bump) ** 0.5
    metres = abs(along) / size
    noise += MISFIT * size * abs(metres - SIDESTEP_M)
    return np.where(metres < S_BEND_M, along / noise, 0)


@cache
def _shapes(seconds: float, road_s: int, degree: int) -> tuple[Series, Series]:
    """An orthonormal basis for the road, and what it leaves of a sidestep of one metre."""
    t = np.linspace(-road_s / 2, road_s / 2, road_s * SECOND // _STRIDE + 1)
    road = np.linalg.qr(np.vander(t, degree + 1))[0]
    bump = (abs(t) < seconds / 2) * (1 + np.cos(2 * np.pi * t / seconds)) / seconds
    return road, bump - road @ (road.T @ bump)
