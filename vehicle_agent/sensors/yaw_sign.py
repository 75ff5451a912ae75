"""Notices a yaw rate with the wrong sign, or none, before it swaps left and right in the labels."""

from collections.abc import Iterable
from dataclasses import dataclass

from vehicle_agent.sensors.vehicle import VehicleState

_MOVING_KMH = 10  # slower, the car may be reversing, and a GNSS heading wanders
_TURNING_DEG_S = 3.0
_STEERED_DEG = 15.0
_BENDING_DEG_S = 1.5  # over a window, which averages the noise away
_HEADING_WINDOW_S = 2.0  # longer than a receiver's lag
_LONGEST_STEP_S = 1.5
_TURN_DEG = 30.0
_ENOUGH_S = 3.0
_ALWAYS_LEFT_S = 120.0  # no road keeps a live sensor above 0 for so long


@dataclass
class _Reference:
    """How long another signal has shown the car turning the same way, and the other way."""

    name: str
    agrees_s: float = 0.0
    disagrees_s: float = 0.0

    def compare(self, own: float, yaw_rate: float, seconds: float) -> None:
        if own * yaw_rate > 0:
            self.agrees_s += seconds
        else:
            self.disagrees_s += seconds

    @property
    def disagrees(self) -> bool:
        return self.disagrees_s >= max(_ENOUGH_S, self.agrees_s / 3)


class YawSignCheck:
    """Stepped with a drive's states, at any rate from one a second."""

    def __init__(self) -> None:
        self._steering = _Reference("the steering angle")
        self._heading = _Reference("the GNSS heading")
        self._t = 0.0
        self._window: tuple[float, float, float] | None = None  # its time, heading and `_turned`
        self._turned_deg = 0.0
        self._straight_at_deg = 0.0
        self._turns = 0
        self._positive_s = 0.0
        self._yaw_went_negative = False
        self._steering_went_negative = False

    def add(self, t: float, state: VehicleState) -> None:
        step_s, self._t = t - self._t, t
        yaw_rate, steering = state.yaw_rate_deg_s, state.steering_deg
        moving = (state.speed_kmh or 0) >= _MOVING_KMH and not state.reverse
        self._yaw_went_negative |= (yaw_rate or 0) < 0
        self._steering_went_negative |= (steering or 0) < 0
        if yaw_rate is None or not moving or not 0 <= step_s <= _LONGEST_STEP_S:
            self._window = None
            return
        self._turned_deg += yaw_rate * step_s
        self._positive_s += step_s * (yaw_rate > 0)
        if abs(yaw_rate) < _TURNING_DEG_S:
            self._turns += abs(self._turned_deg - self._straight_at_deg) >= _TURN_DEG
            self._straight_at_deg = self._turned_deg
        elif steering is not None and abs(steering) >= _STEERED_DEG:
            self._steering.compare(steering, yaw_rate, step_s)
        if state.heading_deg is not None:
            self._compare_heading(t, state.heading_deg)

    def _compare_heading(self, t: float, heading_deg: float) -> None:
        if self._window:
            since, heading_then, turned_then = self._window
            if (seconds := t - since) < _HEADING_WINDOW_S:
                return
            to_the_left = (heading_then - heading_deg + 180) % 360 - 180
            turned = self._turned_deg - turned_then
            if min(abs(to_the_left), abs(turned)) >= _BENDING_DEG_S * seconds:
                self._heading.compare(to_the_left, turned, _HEADING_WINDOW_S)
        self._window = t, heading_deg, self._turned_deg

    @property
    def contradicted_by(self) -> str | None:
        """The signal that shows the car turning the other way. A fault without one is a doubt."""
        return next((each.name for each in (self._heading, self._steering) if each.disagrees), None)

    @property
    def fault(self) -> str | None:
        """The cause and its remedy. None also while the drive has had too few bends to tell."""
        opposed_by = self.contradicted_by
        # A steering angle that is never negative either may have lost its sign in the same way.
        confirmed = self._heading.agrees_s or (
            self._steering.agrees_s and self._steering_went_negative
        )
        only_left = (self._turns >= 2 and not confirmed) or self._positive_s >= _ALWAYS_LEFT_S
        if not self._yaw_went_negative and (opposed_by or only_left):
            return (
                "the yaw rate never goes negative, so every turn reads as a left turn; if its "
                "sign is a signal of its own, name that as `sign` in the vehicle profile, and "
                "otherwise try `invert`"
            )
        if opposed_by:
            return (
                f"the yaw rate disagrees in sign with {opposed_by}; yaw rate and steering "
                "must be positive in a left turn, so `invert` the wrong one in the vehicle "
                "profile, or put a minus before its name"
            )
        return None


def yaw_sign_fault(states: Iterable[tuple[float, VehicleState]]) -> str | None:
    """What is wrong with the yaw rate's sign over a drive's (seconds, state), if anything."""
    check = YawSignCheck()
    for t, state in states:
        check.add(t, state)
    return check.fault
