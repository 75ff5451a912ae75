"""Whether the car's own speed can be believed."""

from math import inf

from vehicle_agent.alerts.timers import Spell
from vehicle_agent.tick import Tick

LOST_AFTER_S = 3.0  # also outlasts the lag of GNSS behind a hard stop
GNSS_MOVING_KMH = 20.0  # well above its drift at a standstill
TURNING_DEG_S = 6.0
STUCK_FOR_S = 120.0  # after the latest proof, unless the speed leaves 0
_ZERO_KMH = 0.1


class SpeedWatch:
    def __init__(self) -> None:
        self._contradicted, self._turning_on_the_spot = Spell(), Spell()
        self._doubted = False  # until all evidence of a stuck speed has lapsed
        self.stuck_until = -inf
        self.seen_at: float | None = None
        self.fault: str | None = None  # for the driver, once it has lasted LOST_AFTER_S

    @property
    def expected(self) -> bool:
        """This car has a speed to give."""
        return self.seen_at is not None or self.fault is not None

    def step(self, tick: Tick) -> float | None:
        """The speed, unless it is missing or stuck."""
        speed_kmh, t = tick.vehicle.speed_kmh, tick.t
        zero = speed_kmh is not None and speed_kmh < _ZERO_KMH
        if (zero or self._doubted) and self._is_stuck(tick, zero):
            self.fault = "it reads 0 while the car moves"
            return None
        if speed_kmh is not None:
            self.seen_at, self.fault = t, None
        elif self.seen_at is None:
            self.fault = "no data" if "can_bus" in tick.faults and t >= LOST_AFTER_S else None
        else:
            self.fault = "no data" if t - self.seen_at >= LOST_AFTER_S else None
        return speed_kmh

    def _is_stuck(self, tick: Tick, zero: bool) -> bool:
        """A speed of 0 that GNSS or the yaw rate shows to be wrong."""
        vehicle = tick.vehicle
        contradicted = zero and (vehicle.gnss_speed_kmh or 0) >= GNSS_MOVING_KMH
        turning = zero and abs(vehicle.yaw_rate_deg_s or 0) > TURNING_DEG_S
        held_s = max(self._contradicted.step(contradicted), self._turning_on_the_spot.step(turning))
        if held_s >= LOST_AFTER_S:
            self.stuck_until = tick.t + STUCK_FOR_S
        elif vehicle.speed_kmh:
            self.stuck_until = -inf
        self._doubted = held_s > 0 or tick.t < self.stuck_until
        return zero and tick.t < self.stuck_until
