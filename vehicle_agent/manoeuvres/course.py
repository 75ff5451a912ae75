"""Follows the car's course by yaw rate or GNSS, using only the past."""

from collections import deque
from math import inf, isnan, nan, radians

from vehicle_agent.manoeuvres.motion import Motion
from vehicle_agent.manoeuvres.trace import CREEPING_KMH
from vehicle_agent.manoeuvres.turns import CORNER_M

ROAD_MEMORY_S, DRIFT_MEMORY_S = 5.0, 2.5
CALM_M_S, CALM_FOR_S = 0.12, 5.0
_NO_CORNER_KMH = 60.0


class Course:
    """What yaw rate or GNSS alone shows. Neither can tell a move from the start of a bend."""

    def __init__(self) -> None:
        self.sideways_m_s = 0.0  # apart from the bend that the car was already following
        self.corner_deg = 0.0  # turned within the last CORNER_M
        self.turning_deg_s = 0.0  # over about the last second
        self.since_calm_s = inf  # since the car last held a steady course for CALM_FOR_S
        self._calm_s = 0.0
        self._bend_deg_s = self._heading_deg = nan
        self._travelled_m = 0.0
        self._turns: deque[tuple[float, float]] = deque()  # where, and how many degrees

    def step(self, motion: Motion, dt: float) -> None:
        yaw_rate, speed_m_s = motion.yaw_rate_deg_s, motion.speed_kmh / 3.6
        if isnan(yaw_rate) or isnan(speed_m_s):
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
            self.corner_deg, self.turning_deg_s, self._heading_deg = 0.0, 0.0, nan

    def _follow_corner(self, motion: Motion, dt: float) -> None:
        yaw_rate = motion.yaw_rate_deg_s
        by_gnss = (self._heading_deg - motion.heading_deg + 180) % 360 - 180
        turned_deg = by_gnss if isnan(yaw_rate) else yaw_rate * dt
        self._heading_deg = motion.heading_deg
        self._travelled_m += motion.speed_kmh / 3.6 * dt
        if not isnan(turned_deg):
            self._turns.append((self._travelled_m, turned_deg))
            self.corner_deg += turned_deg
            self.turning_deg_s += turned_deg - self.turning_deg_s * dt
        while self._turns and self._travelled_m - self._turns[0][0] > CORNER_M:
            self.corner_deg -= self._turns.popleft()[1]
