"""Whether the driver has looked to a side before moving there, and whether they look at all."""

from math import inf

from vehicle_agent.alerts.alert import Side
from vehicle_agent.alerts.driver import BLINK_S, DriverState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.timers import Spell
from vehicle_agent.alerts.zones import gaze_of
from vehicle_agent.manoeuvres.motion import SIGNS, side_of
from vehicle_agent.tick import Tick

CHECK_LASTS_S = 7.0  # a move is seen a second or two after it begins
# Well short of any mirror: a camera underestimates a glance, and must not accuse who made one.
GAZE_DEG, HEAD_DEG = 20.0, 12.0
SHORTEST_LOOK_S = 0.1
UNSEEN_S = 0.4  # long enough to hide a look
ABSENT_LASTS_S = 1.0  # a drift outlasts the lapse that began it
_IN_THE_CABIN = ("instruments", "centre_display", "lap")


class MirrorChecks:
    def __init__(self) -> None:
        self._looking, self._unseen = Spell(), Spell()
        self._looked_at: dict[Side, float] = {}
        self._absent_at = dict.fromkeys(SIGNS, -inf)
        self._t = 0.0

    def step(self, tick: Tick, driver: DriverState, settings: WarningSettings) -> None:
        self._t = t = tick.t
        side = _side_looked_to(tick, driver)
        if self._looking.step(side is not None) >= SHORTEST_LOOK_S and side:
            self._looked_at[side] = t
        unknown = (driver.zone is None and not driver.shut_s) or not tick.calibration.trusted
        if self._unseen.step(unknown) >= UNSEEN_S or not self._looked_at:
            self._looked_at = dict.fromkeys(SIGNS, t)
        if not (driver.shut_s or driver.off_road_s):
            return
        for each in SIGNS:
            longest_s = settings.long_glance_s if each == side else settings.mirror_check_s
            if driver.shut_s > BLINK_S or driver.off_road_s > longest_s:
                self._absent_at[each] = t

    def may_have_looked(self, side: Side) -> bool:
        return self._t - self._looked_at[side] <= CHECK_LASTS_S

    def absent(self, side: Side) -> bool:
        """Asleep, or looking away for longer than a check of that side would take."""
        return self._t - self._absent_at[side] <= ABSENT_LASTS_S


def _side_looked_to(tick: Tick, driver: DriverState) -> Side | None:
    if tick.look is None:
        return driver.side  # turned out of the camera's sight
    if driver.zone is None or driver.zone in _IN_THE_CABIN:
        return None
    if abs(gaze_deg := gaze_of(tick.look)[0]) >= GAZE_DEG:
        return side_of(gaze_deg)
    return side_of(head_deg) if abs(head_deg := tick.look.head_yaw_deg) >= HEAD_DEG else None
