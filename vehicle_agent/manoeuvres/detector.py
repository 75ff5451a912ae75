"""Sees lane changes and turns as they begin."""

from collections.abc import Container
from dataclasses import dataclass
from math import inf, isnan

from vehicle_agent.manoeuvres.lane_changes import SLOWEST_KMH
from vehicle_agent.manoeuvres.lateral import LANE_LOST_S, Course, LaneTracker
from vehicle_agent.manoeuvres.motion import SIGNS, Motion, Side, Source
from vehicle_agent.manoeuvres.turns import FASTEST_SIGNALLED_KMH

# Each pair is without and with a reason to expect the move: a turn signal or a prediction.
CROSSING_S = 1.12, 2.0  # until the car's middle reaches the line
OFF_MIDDLE = 0.18, 0.1  # in lane widths
TURNED_DEG = 40.0, 15.0

LINE = 0.47  # the paint's inner edge, in lane widths from the middle
TRACKED_S = 1.0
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
        lane, course = self._lane, self._course
        lane.step(motion, dt)
        course.step(motion, dt)
        if (
            abs(lane.speed_m_s) >= 0.15
            or abs(course.corner_deg) > TURNED_DEG[True]
            or abs(course.sideways_m_s) > SIDEWAYS_M_S
        ):
            for side, sign in SIGNS.items():
                expected = side in predicted or motion.signal == sign
                if seen := self._by_lane(side, motion, expected) or self._by_course(
                    side, motion, expected
                ):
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

    def _by_lane(self, side: Side, motion: Motion, expected: bool) -> Move | None:
        lane = self._lane
        offset_m, speed_m_s = SIGNS[side] * lane.offset_m, SIGNS[side] * lane.speed_m_s
        if (
            speed_m_s < 0.15
            or motion.speed_kmh < SLOWEST_KMH
            or lane.unseen_s > LANE_LOST_S / 2
            or lane.tracked_s < TRACKED_S
            or offset_m < OFF_MIDDLE[expected] * lane.width_m
        ):
            return None
        crossing_in_s = max(LINE * lane.width_m - offset_m, 0) / speed_m_s
        if crossing_in_s > CROSSING_S[expected]:
            return None
        return Move(self._t, side, "lane_change", "lane", crossing_in_s)

    def _by_course(self, side: Side, motion: Motion, expected: bool) -> Move | None:
        turning = SIGNS[side] * self._course.corner_deg > TURNED_DEG[expected]
        if turning and motion.speed_kmh <= FASTEST_SIGNALLED_KMH:
            source: Source = "gnss" if isnan(motion.yaw_rate_deg_s) else "yaw_rate"
            return Move(self._t, side, "turn", source)
        blind_s = self._lane.unseen_s
        credible = (expected and blind_s > TRACKED_S) or (
            blind_s > LANE_TRUSTED_S and self._course.since_calm_s < SUDDEN_S
        )
        moving = SIGNS[side] * self._course.sideways_m_s > SIDEWAYS_M_S
        if moving and credible and motion.speed_kmh >= SLOWEST_KMH:
            return Move(self._t, side, "lane_change", "yaw_rate")
        return None
