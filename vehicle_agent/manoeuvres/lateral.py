"""Follows the car's place and speed across its lane, and its course, using only the past."""

from collections import deque
from math import inf, isnan, nan, radians

from vehicle_agent.manoeuvres.motion import USUAL_LANE_M, Motion
from vehicle_agent.manoeuvres.trace import CREEPING_KMH
from vehicle_agent.manoeuvres.turns import CORNER_M

BEND_MEMORY_S = 2.0
LARGEST_PUSH_M_S2 = 0.4  # more than this is the road's doing
PUSH_NOISE, OFFSET_NOISE_M = 0.17, 0.06  # m/s in a second, and m
OUTLIER_M, NEW_LANE_M = 0.1, 0.6
LANE_LOST_S = 0.7
_REPEATED_S = 0.5
ROAD_MEMORY_S, DRIFT_MEMORY_S = 5.0, 2.5
CALM_M_S, CALM_FOR_S = 0.12, 5.0
_NO_CORNER_KMH = 60.0


class LaneTracker:
    """A Kalman filter of offset and sideways speed. The yaw rate shows a move before the camera."""

    def __init__(self) -> None:
        self.offset_m = self.speed_m_s = 0.0
        self.width_m = USUAL_LANE_M
        self.unseen_s = inf
        self.tracked_s = 0.0
        self._variance = (0.0, 0.0, 0.0)  # offset, both, speed
        self._bend_m_s2 = 0.0
        self._reading_m = nan

    def step(self, motion: Motion, dt: float) -> None:
        reading_m = motion.offset_m
        if self.unseen_s > LANE_LOST_S and isnan(reading_m):
            self.unseen_s += dt
            return
        self._predict(self._push_m_s2(motion, dt), dt)
        # Ticks repeat a slower sensor's last reading, which is no new evidence.
        if isnan(reading_m) or (reading_m == self._reading_m and self.unseen_s < _REPEATED_S):
            return
        self.width_m = motion.width_m
        if self.unseen_s > LANE_LOST_S or abs(reading_m - self.offset_m) > NEW_LANE_M:
            self.offset_m, self.speed_m_s, self.tracked_s = reading_m, 0.0, 0.0
            self._variance = OFFSET_NOISE_M**2, 0.0, 0.04
        else:
            self._correct(reading_m - self.offset_m)
        self._reading_m, self.unseen_s = reading_m, 0.0

    def _push_m_s2(self, motion: Motion, dt: float) -> float:
        """Sideways acceleration, less that of the bend and the sensor's bias."""
        push = radians(motion.yaw_rate_deg_s) * motion.speed_kmh / 3.6
        if isnan(push):
            return 0.0
        self._bend_m_s2 += (push - self._bend_m_s2) * dt / BEND_MEMORY_S
        return max(-LARGEST_PUSH_M_S2, min(push - self._bend_m_s2, LARGEST_PUSH_M_S2))

    def _predict(self, push_m_s2: float, dt: float) -> None:
        offset, both, speed = self._variance
        self.offset_m += self.speed_m_s * dt
        self.speed_m_s += push_m_s2 * dt
        self._variance = (
            offset + 2 * both * dt + speed * dt**2,
            both + speed * dt,
            speed + PUSH_NOISE**2 * dt,
        )
        self.unseen_s += dt
        self.tracked_s += dt

    def _correct(self, error_m: float) -> None:
        offset, both, speed = self._variance
        total = offset + OFFSET_NOISE_M**2
        # A camera that jumps has changed its mind about the line, and the car has not moved.
        believed_m = max(-OUTLIER_M, min(error_m, OUTLIER_M))
        self.offset_m += offset / total * error_m
        self.speed_m_s += both / total * believed_m
        kept = OFFSET_NOISE_M**2 / total
        self._variance = offset * kept, both * kept, speed - both**2 / total


class Course:
    """What yaw rate or GNSS alone shows. Neither can tell a move from the start of a bend."""

    def __init__(self) -> None:
        self.sideways_m_s = 0.0  # apart from the bend that the car was already following
        self.corner_deg = 0.0  # turned within the last CORNER_M
        self.since_calm_s = inf  # since the car last held a steady course for CALM_FOR_S
        self._calm_s = 0.0
        self._bend_deg_s = self._heading_deg = nan
        self._travelled_m = 0.0
        self._turns: deque[tuple[float, float]] = deque()  # where, and how many degrees

    def step(self, motion: Motion, dt: float) -> None:
        yaw_rate, speed_m_s = motion.yaw_rate_deg_s, motion.speed_kmh / 3.6
        if isnan(yaw_rate * speed_m_s):
            self._bend_deg_s, self.sideways_m_s = nan, 0.0
        else:
            bend = yaw_rate if isnan(self._bend_deg_s) else self._bend_deg_s
            self._bend_deg_s = bend + (yaw_rate - bend) * dt / ROAD_MEMORY_S
            push_m_s2 = radians(yaw_rate - bend) * speed_m_s
            self.sideways_m_s += (push_m_s2 - self.sideways_m_s / DRIFT_MEMORY_S) * dt
        self._calm_s = self._calm_s + dt if abs(self.sideways_m_s) < CALM_M_S else 0.0
        self.since_calm_s = 0.0 if self._calm_s >= CALM_FOR_S else self.since_calm_s + dt
        if CREEPING_KMH <= motion.speed_kmh <= _NO_CORNER_KMH:
            self._follow_corner(motion, dt)
        elif self._turns and motion.speed_kmh > _NO_CORNER_KMH:
            self._turns.clear()
            self.corner_deg, self._heading_deg = 0.0, nan

    def _follow_corner(self, motion: Motion, dt: float) -> None:
        yaw_rate = motion.yaw_rate_deg_s
        by_gnss = (self._heading_deg - motion.heading_deg + 180) % 360 - 180
        turned_deg = by_gnss if isnan(yaw_rate) else yaw_rate * dt
        self._heading_deg = motion.heading_deg
        self._travelled_m += motion.speed_kmh / 3.6 * dt
        if not isnan(turned_deg):
            self._turns.append((self._travelled_m, turned_deg))
            self.corner_deg += turned_deg
        while self._turns and self._travelled_m - self._turns[0][0] > CORNER_M:
            self.corner_deg -= self._turns.popleft()[1]
