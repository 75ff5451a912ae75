"""Names where the driver looks. The zones are the same on both sides, to suit either wheel."""

from math import hypot
from typing import Literal

from driver_models.features.look import Look
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.alerts.speed import TURNING_DEG_S

Zone = Literal[
    "road",
    "left_mirror",
    "right_mirror",
    "rear_mirror",
    "instruments",
    "centre_display",
    "lap",
    "side",
    "above",
    "out_of_sight",
]
MIRRORS = ("left_mirror", "right_mirror", "rear_mirror")

JUNCTION_KMH = 20.0  # slower than this, looking sideways is looking at the road
BEND_DEG = 55.0  # how far into a bend or a turn the road may lie
ABOVE_DEG = 28.0
SIDE_DEG = 65.0
LAP_DEG = 32.0


def gaze_of(look: Look) -> tuple[float, float]:
    """Yaw and pitch: of the eyes where they are seen, and otherwise of the head."""
    if look.gaze_yaw_deg is None or look.gaze_pitch_deg is None:
        return look.head_yaw_deg, look.head_pitch_deg
    return look.gaze_yaw_deg, look.gaze_pitch_deg


def zone_of(
    look: Look, settings: WarningSettings, speed_kmh: float | None, yaw_rate_deg_s: float | None
) -> Zone:
    yaw, pitch = gaze_of(look)
    aside, turning = abs(yaw), yaw_rate_deg_s or 0
    road_aside = settings.road_aside_deg
    if speed_kmh is not None and speed_kmh < JUNCTION_KMH:
        road_aside = 180
    elif abs(turning) > TURNING_DEG_S and turning * yaw > 0:
        road_aside = BEND_DEG
    # An ellipse: its corners would take in the centre display.
    road_height = ABOVE_DEG if pitch > 0 else settings.road_below_deg
    if hypot(aside / road_aside, pitch / road_height) <= 1:
        return "road"
    if aside > SIDE_DEG:
        return "side"
    if pitch < -LAP_DEG:
        return "lap"
    if pitch < (-10 if aside < 40 else -22):  # wing mirrors sit below the horizon too
        return "instruments" if aside < 15 else "centre_display"
    if pitch > 12 and aside < 45:
        return "above" if aside < 15 else "rear_mirror"
    return "left_mirror" if yaw > 0 else "right_mirror"
