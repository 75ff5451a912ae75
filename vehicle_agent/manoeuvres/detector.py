"""Sees lane changes and turns as they begin."""

from collections.abc import Container
from dataclasses import dataclass
from math import inf, isnan

from vehicle_agent.manoeuvres.course import Course
from vehicle_agent.manoeuvres.lane_changes import SLOWEST_KMH
from vehicle_agent.manoeuvres.lateral import LANE_LOST_S, LaneTracker
from vehicle_agent.manoeuvres.motion import SIGNS, Motion, Side, Source, side_of
from vehicle_agent.manoeuvres.turns import FASTEST_KMH, FASTEST_SIGNALLED_KMH

# A move that a turn signal or a prediction gives reason to expect needs less evidence.
LOOK_AHEAD_S, EXPECTED_LOOK_AHEAD_S = 1.8, 3.2  # by then the car's middle must be over the line
TURNED_DEG, EXPECTED_TURNED_DEG = 40.0, 15.0

LINE = 0.47  # the paint's inner edge, in lane widths from the middle
MARGIN_M = -0.07  # past the line, beside the tracker's doubt
OFF_MIDDLE = 0.12  # in lane widths
SLOWEST_M_S = 0.08  # towards the line
TRACKED_S, BLIND_S = 0.5, 1.0
TURNING_DEG_S = 5.0  # less, and the corner is already behind
SIDEWAYS_M_S = 0.5  # by yaw rate
SUDDEN_S = 1.5  # unless it is expected, such a move must break out of a steady course
LANE_TRUSTED_S = 60.0  # a car that saw its lane this lately does not guess by yaw rate
LASTS_S = 2.0  # after its last evidence
STRAIGHTENING_S = 5.0  # steering back after a move looks like a move the other way
_GAP_S = 1.0


@dataclass(frozen=True)
class Move:
    t: float  # when it was first seen
    side: Side
    name: str  # lane_change or turn
    source: Source
    crossing_in_s: float | None = None

    @property
    def kind(self) -> str:
        return f"{self.side}_{self.name}"

    @property
    def sure(self) -> bool:
        """Yaw rate and GNSS mistake bends for moves too often to sound a warning by themselves."""
        return self.source == "lane"


class MoveDetector:
    def __init__(self) -> None:
        self._lane, self._course = LaneTracker(), Course()
        self._move: Move | None = None
        self._t = self._evidence_at = -inf

    def step(self, t: float, motion: Motion, predicted: Container[Side] = ()) -> Move | None:
        """The move under way. It is the same object for as long as it lasts."""
        dt, self._t = t - self._t, t
        if not 0 <= dt < _GAP_S:
            self._lane, self._course, dt = LaneTracker(), Course(), 0.0
        self._lane.step(motion, dt)
        self._course.step(motion, dt)
        if seen := self._by_lane(motion, predicted) or self._by_course(motion, predicted):
            self._consider(seen)
        return self._move if t - self._evidence_at < LASTS_S else None

    def _consider(self, seen: Move) -> None:
        last, since_s = self._move, self._t - self._evidence_at
        if last is None or since_s >= (LASTS_S if seen.sure else STRAIGHTENING_S):
            self._move = seen
        elif (seen.kind, seen.sure) != (last.kind, last.sure):
            if seen.name == "lane_change" and not seen.sure:
                return
            self._move = seen
        self._evidence_at = self._t

    def _by_lane(self, motion: Motion, predicted: Container[Side]) -> Move | None:
        lane = self._lane
        if lane.unseen_s > LANE_LOST_S / 2 or abs(lane.speed_m_s) < SLOWEST_M_S:
            return None
        side, speed_m_s = side_of(lane.speed_m_s), abs(lane.speed_m_s)
        offset_m = SIGNS[side] * lane.offset_m
        if (
            offset_m < OFF_MIDDLE * lane.width_m
            or motion.speed_kmh < SLOWEST_KMH
            or lane.tracked_s < TRACKED_S
        ):
            return None
        to_line_m = LINE * lane.width_m - offset_m
        ahead_s = EXPECTED_LOOK_AHEAD_S if _is_expected(side, motion, predicted) else LOOK_AHEAD_S
        if speed_m_s * ahead_s < to_line_m + lane.doubt_m + MARGIN_M:
            return None
        return Move(self._t, side, "lane_change", "lane", max(to_line_m, 0) / speed_m_s)

    def _by_course(self, motion: Motion, predicted: Container[Side]) -> Move | None:
        course, blind_s = self._course, self._lane.unseen_s
        if abs(course.corner_deg) > EXPECTED_TURNED_DEG:
            side = side_of(course.corner_deg)
            fastest_kmh = FASTEST_SIGNALLED_KMH if motion.signal == SIGNS[side] else FASTEST_KMH
            if (
                (abs(course.corner_deg) > TURNED_DEG or _is_expected(side, motion, predicted))
                and SIGNS[side] * course.turning_deg_s > TURNING_DEG_S
                and motion.speed_kmh <= fastest_kmh
            ):
                source: Source = "gnss" if isnan(motion.yaw_rate_deg_s) else "yaw_rate"
                return Move(self._t, side, "turn", source)
        if blind_s > BLIND_S and abs(course.sideways_m_s) > SIDEWAYS_M_S:
            side = side_of(course.sideways_m_s)
            sudden = blind_s > LANE_TRUSTED_S and course.since_calm_s < SUDDEN_S
            credible = sudden or _is_expected(side, motion, predicted)
            if credible and motion.speed_kmh >= SLOWEST_KMH:
                return Move(self._t, side, "lane_change", "yaw_rate")
        return None


def _is_expected(side: Side, motion: Motion, predicted: Container[Side]) -> bool:
    return side in predicted or motion.signal == SIGNS[side]
