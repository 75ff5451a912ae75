"""Whether the car is moving, from the best source that still works."""

from dataclasses import dataclass
from typing import Literal

from driver_models.features.names import TICKS_PER_SECOND
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.speed import SpeedWatch
from vehicle_agent.tick import Tick

PARKED_AFTER_S = 60.0  # a bus that falls silent after a longer stop has gone to sleep
DRIVING_AGAIN_AFTER_S = 60.0  # more on the road than off it, in a car that was taken for parked

# "unknown": the bus fell silent at a standstill, so the car is parked or has lost it.
State = Literal["moving", "stopped", "unknown"]


@dataclass(slots=True)
class MotionState:
    state: State = "moving"
    speed_kmh: float | None = None
    fault: str | None = None  # why the car's own speed cannot be used

    @property
    def may_be_moving(self) -> bool:
        return self.state != "stopped"


class MotionWatch:
    def __init__(self) -> None:
        self._speed = SpeedWatch()
        self._stopped_since: float | None = None
        self._parked = False
        self._road_lead_s = 0.0  # time spent watching the road, less the time away from it

    def step(self, tick: Tick, watching_road_s: float, settings: WarningSettings) -> MotionState:
        speed_kmh, fault = self._speed.step(tick), self._speed.fault
        if speed_kmh is None:
            if tick.vehicle.gnss_speed_kmh is None:
                return MotionState(self._guess(tick, watching_road_s), None, fault)
            speed_kmh, fault = tick.vehicle.gnss_speed_kmh, fault and f"{fault}; using GNSS"
        if speed_kmh >= settings.silent_below_kmh and not tick.vehicle.reverse:
            self._stopped_since, self._parked = None, False
            return MotionState("moving", speed_kmh, fault)
        if self._stopped_since is None:
            self._stopped_since = tick.t
        self._parked = tick.t - self._stopped_since >= PARKED_AFTER_S
        self._road_lead_s = watching_road_s
        return MotionState("stopped", speed_kmh, fault)

    def _guess(self, tick: Tick, watching_road_s: float) -> State:
        """With no speed at all."""
        speed, vehicle = self._speed, tick.vehicle
        never_heard = speed.seen_at is None and "can_bus" in tick.faults
        if self._stopped_since is None and not never_heard:
            return "moving"
        bus_awake = vehicle.yaw_rate_deg_s is not None or vehicle.steering_deg is not None
        if tick.t < speed.stuck_until or (bus_awake and speed.fault):
            return "moving"
        # Not one unbroken look, as many drivers check a mirror more often than that.
        step_s = (1 if watching_road_s else -1) / TICKS_PER_SECOND
        self._road_lead_s = max(self._road_lead_s + step_s, watching_road_s)
        self._parked &= self._road_lead_s < DRIVING_AGAIN_AFTER_S
        return "stopped" if self._parked else "unknown"
