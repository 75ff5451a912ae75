"""Follows the car's place and speed across its lane, using only the past."""

from math import inf, isnan, nan, radians

from vehicle_agent.manoeuvres.motion import USUAL_LANE_M, Motion

BEND_MEMORY_S, WINDING_MEMORY_S, WIDTH_MEMORY_S = 2.5, 4.0, 1.0
LARGEST_PUSH_M_S2 = 0.4  # more than this is the road's doing
USUAL_WINDING_M_S2 = 0.3  # assumed without a yaw rate
SWING_S2 = 1.0  # metres that a car swings wide, for each m/s² of winding
PUSH_NOISE, OFFSET_NOISE_M = 0.2, 0.06  # m/s in a second, and m
OUTLIER_M, NEW_LANE_M = 0.1, 0.8
LANE_LOST_S = 0.7
_REPEATED_S = 0.5
_TO_M_S2 = radians(1) / 3.6  # from degrees a second times km/h


class LaneTracker:
    """A Kalman filter of offset and sideways speed. The yaw rate shows a move before the camera."""

    def __init__(self) -> None:
        self.offset_m = self.speed_m_s = 0.0
        self.width_m = self._recent_width_m = USUAL_LANE_M
        self.unseen_s = inf
        self.tracked_s = 0.0
        self._variance = (0.0, 0.0, 0.0)  # offset, both, speed
        self._bend_m_s2 = self._winding_m_s2 = 0.0
        self._reading_m = nan

    @property
    def doubt_m(self) -> float:
        """How far a forecast of the offset may be out.

        A car swings wide where the road winds, and a camera that changes its mind about one line
        shifts the lane's middle.
        """
        return SWING_S2 * self._winding_m_s2 + abs(self.width_m - self._recent_width_m)

    def step(self, motion: Motion, dt: float) -> None:
        reading_m = motion.offset_m
        if self.unseen_s == inf and isnan(reading_m):
            return
        self._predict(motion.yaw_rate_deg_s * motion.speed_kmh * _TO_M_S2, dt)
        # Ticks repeat a slower sensor's last reading, which is no new evidence.
        if isnan(reading_m) or (reading_m == self._reading_m and self.unseen_s < _REPEATED_S):
            return
        if self.unseen_s > LANE_LOST_S or abs(reading_m - self.offset_m) > NEW_LANE_M:
            self.offset_m, self.speed_m_s, self.tracked_s = reading_m, 0.0, 0.0
            self._variance, self._recent_width_m = (OFFSET_NOISE_M**2, 0.0, 0.04), motion.width_m
        elif reading_m == self._reading_m:
            self.offset_m, self.speed_m_s = reading_m, 0.0  # it holds its place, whatever the bend
        else:
            self._correct(reading_m - self.offset_m, motion.width_m - self.width_m)
        self._reading_m, self.width_m, self.unseen_s = reading_m, motion.width_m, 0.0

    def _predict(self, sideways_m_s2: float, dt: float) -> None:
        offset, both, speed = self._variance
        self._variance = (
            offset + (2 * both + speed * dt) * dt,
            both + speed * dt,
            speed + PUSH_NOISE * PUSH_NOISE * dt,
        )
        self.offset_m += self.speed_m_s * dt
        self._recent_width_m += (self.width_m - self._recent_width_m) * dt / WIDTH_MEMORY_S
        self.unseen_s += dt
        self.tracked_s += dt
        if isnan(sideways_m_s2):
            self._winding_m_s2 = USUAL_WINDING_M_S2
            return
        push = sideways_m_s2 - self._bend_m_s2  # the bend takes in the sensor's bias too
        self._bend_m_s2 += push * dt / BEND_MEMORY_S
        self._winding_m_s2 += (abs(push) - self._winding_m_s2) * dt / WINDING_MEMORY_S
        self.speed_m_s += _within(push, LARGEST_PUSH_M_S2) * dt

    def _correct(self, error_m: float, widened_m: float) -> None:
        offset, both, speed = self._variance
        offset += (widened_m / 2) ** 2  # one line has moved, and the middle by half as much
        total = offset + OFFSET_NOISE_M**2
        self.offset_m += offset / total * error_m
        # A camera that jumps has changed its mind, and the car has not moved.
        self.speed_m_s += both / total * _within(error_m, OUTLIER_M)
        kept = OFFSET_NOISE_M**2 / total
        self._variance = offset * kept, both * kept, speed - both * both / total


def _within(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value
