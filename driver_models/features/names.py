"""The model's inputs and outputs, by name. Bundles record these, so a change is a new format."""

import numpy as np

TICKS_PER_SECOND = 25
WINDOW_SECONDS = 6
WINDOW_TICKS = WINDOW_SECONDS * TICKS_PER_SECOND

CLASSES = ("straight", "left_lane_change", "right_lane_change", "left_turn", "right_turn")
STRAIGHT = 0

SIDEWAYS_MOTION = (
    "moving_right_fast",
    "moving_right",
    "moving_right_slowly",
    "moving_left_slowly",
    "moving_left",
    "moving_left_fast",
)
MOTION_DIRECTION = ("moving_up_left", "moving_up_right", "moving_down_left", "moving_down_right")
# No pitch: as in the paper, it says nothing of a manoeuvre, and nods would only add noise.
HEAD_POSE = ("yaw", "roll", "head_x", "head_y", "head_nearness")

# Each group ends with its flag. While the flag is 0 the whole group is 0, which means unknown.
GROUPS = {
    "face": (*SIDEWAYS_MOTION, *MOTION_DIRECTION, *HEAD_POSE, "yaw_rate", "face_known"),
    "gaze": ("gaze_x", "gaze_y", "gaze_known"),
    "lane_left": ("lane_left", "lane_left_known"),
    "lane_right": ("lane_right", "lane_right_known"),
    "junction": ("junction", "junction_known"),
    "speed": ("speed", "speed_known"),
}
FEATURES = tuple(name for group in GROUPS.values() for name in group)
ROAD_GROUPS = ("lane_left", "lane_right", "junction")


def columns(*names: str) -> list[int]:
    return [FEATURES.index(name) for name in names]


def group_columns(*groups: str) -> list[int]:
    return [column for group in groups for column in columns(*GROUPS[group])]


def _other_side(name: str) -> str:
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


# Features @ MIRROR are those of the mirror image.
MIRROR = np.eye(len(FEATURES), dtype=np.float32)[:, columns(*map(_other_side, FEATURES))]
MIRROR[:, columns("yaw", "roll", "head_x", "yaw_rate", "gaze_x")] *= -1
MIRRORED_CLASSES = [CLASSES.index(_other_side(name)) for name in CLASSES]
