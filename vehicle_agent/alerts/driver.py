"""What the driver is doing at each tick: where they look, and whether their eyes are shut."""

from dataclasses import dataclass
from math import inf

from driver_models.features.look import Look
from vehicle_agent.alerts.alert import Side
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.timers import Spell
from vehicle_agent.alerts.yawns import YawnWatch
from vehicle_agent.alerts.zones import Zone, gaze_of, zone_of
from vehicle_agent.tick import Tick

BLINK_S = 0.5  # a longer closure is time off the road
HYSTERESIS = 0.1  # of the openness, once the eyes have stayed shut
BOWED_DEG, BOWS_WITHIN_S = 14.0, 0.7  # in a look down, the head follows the lids this soon
# A face that vanishes from such a pose has turned or bent out of sight.
LEAVING_YAW_DEG, LEAVING_PITCH_DEG, LEAVING_SHIFT = 25.0, 15.0, 0.5
LEAVING_WITHIN_S = 0.5
GLIMPSE_S = 0.3  # a face that is back for less may be an ear or a headrest
# How long a vanished driver is taken to be as last seen. It may be the tracker that failed.
AWAY_UNSEEN_S, ASLEEP_UNSEEN_S, ASLEEP_WITHOUT_CAMERA_S = 30.0, 300.0, 15.0


@dataclass
class DriverState:
    zone: Zone | None = None  # None if unknown, or if the eyes are shut
    side: Side | None = None  # of a look off the road
    shut_s: float = 0.0
    off_road_s: float = 0.0  # looking away, or with the eyes shut
    on_road_s: float = 0.0
    yawning: bool = False
    mouth_open_s: float = 0.0
    bent_over: bool = False


class DriverWatch:
    def __init__(self) -> None:
        self._shut, self._off_road, self._on_road = Spell(), Spell(), Spell()
        self._yawns = YawnWatch()
        self._leaving_at = self._seen_at = self._out_of_sight_at = -inf
        self._last_look: Look | None = None

    def step(self, tick: Tick, speed_kmh: float | None, settings: WarningSettings) -> DriverState:
        look = tick.look
        yawning = self._yawns.step(tick.t, look, self._shut.seconds, settings)
        shut, zone = (
            self._see(tick, look, speed_kmh, settings) if look else self._as_last_seen(tick)
        )
        away = zone is not None and zone != "road"
        shut_s = self._shut.step(shut)
        if shut and shut_s <= BLINK_S:
            # A blink breaks no glance, and the one that often comes before is no part of it.
            off_road, on_road = self._off_road.seconds > 0, self._on_road.seconds > 0
        else:
            off_road, on_road = shut or away, zone == "road"
        side = self._side() if away else None
        off_road_s, on_road_s = self._off_road.step(off_road), self._on_road.step(on_road)
        mouth_open_s = self._yawns.mouth_open_s
        bent = look is not None and (look.head_pitch_deg < -BOWED_DEG or (look.head_shift or 0) > 1)
        return DriverState(zone, side, shut_s, off_road_s, on_road_s, yawning, mouth_open_s, bent)

    def _see(
        self, tick: Tick, look: Look, speed_kmh: float | None, settings: WarningSettings
    ) -> tuple[bool, Zone | None]:
        """Whether the eyes are shut, and the zone if they are not."""
        t = self._seen_at = tick.t
        self._last_look = look
        glimpsed = t - self._out_of_sight_at < GLIMPSE_S
        if (
            glimpsed
            or abs(look.head_yaw_deg) > LEAVING_YAW_DEG
            or look.head_pitch_deg < -LEAVING_PITCH_DEG
            or (look.head_shift or 0) > LEAVING_SHIFT
        ):
            self._leaving_at = t
        zone = zone_of(look, settings, speed_kmh, tick.vehicle.yaw_rate_deg_s)
        in_yawn = t <= self._yawns.excused_until
        if in_yawn and zone in ("above", "rear_mirror"):
            zone = "road"  # a yawn throws the head back
        # Lids fall with a look down, and blink with a turn of the head. In sleep they fall first.
        asleep = self._shut.seconds > BOWS_WITHIN_S
        if look.eye_openness is None:
            zone = "out_of_sight" if glimpsed else zone
            shut = asleep and zone != "road"  # the head has lolled, and hides them
        elif in_yawn or look.eye_openness >= settings.shut_below + (HYSTERESIS if asleep else 0):
            shut = False
        elif look.head_pitch_deg < -BOWED_DEG:
            shut, zone = asleep, "instruments" if zone == "road" else zone
        else:
            shut = asleep or zone == "road" or abs(look.head_yaw_deg) < LEAVING_YAW_DEG
        return shut, None if shut else zone

    def _side(self) -> Side | None:
        yaw = gaze_of(self._last_look)[0] if self._last_look else 0
        return None if abs(yaw) < 15 else "left" if yaw > 0 else "right"

    def _as_last_seen(self, tick: Tick) -> tuple[bool, Zone | None]:
        """Whether the eyes are shut, and the zone, while there is no face."""
        unseen_s = tick.t - self._seen_at
        if self._shut.seconds > BOWS_WITHIN_S:
            return unseen_s < (ASLEEP_WITHOUT_CAMERA_S if tick.blind else ASLEEP_UNSEEN_S), None
        left_view = self._seen_at - self._leaving_at <= LEAVING_WITHIN_S
        away = left_view and unseen_s < AWAY_UNSEEN_S and not tick.blind
        if away:
            self._out_of_sight_at = tick.t
        return False, "out_of_sight" if away else None
