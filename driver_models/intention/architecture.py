"""The sizes that make an MTSCT, apart from the network so that a manifest loads without torch."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from driver_models.features.names import MOTION_DIRECTION, SIDEWAYS_MOTION, WINDOW_TICKS, columns
from driver_models.features.observations import Floats
from foreglance.documents import Document

PAPER_INPUTS = columns(
    *SIDEWAYS_MOTION,
    *MOTION_DIRECTION,
    *("yaw", "roll", "gaze_x", "gaze_y", "lane_left", "lane_right", "junction", "speed"),
)
CONTEXT_TOKENS = 5
SPEED, SPEED_KNOWN = columns("speed", "speed_known")
SPEED_CHANGE_OVER = np.array([25, 75])  # ticks
SPEED_CHANGE_GAIN = np.array([10, 4], np.float32)  # firm braking gives about −1


class Architecture(Document):
    ticks_per_token: int = Field(default=5, ge=1, le=25)
    temporal_maps: int = Field(default=0, ge=0, le=512)  # above 0: the paper's embedding and inputs
    width: int = Field(default=32, ge=8, le=512)
    heads: int = Field(default=4, ge=1, le=32)
    feed_forward: int = Field(default=64, ge=8, le=2048)
    absolute_positions: bool = False
    dropout: float = Field(default=0.1, ge=0, lt=1)
    symmetric: bool = True  # a vehicle averages each window with its mirror image
    temperature: float = Field(default=0.55, gt=0)  # divides the logits that a vehicle sees
    # Unset in models of version 0.1, and then left out of a plan, which such units would refuse.
    speed_change: bool | None = None
    peaks: bool | None = None  # each token also sees the highest that every channel has been

    def speed_ticks(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each token's last tick, and the earlier ticks with whose speed that one is compared."""
        now = np.arange(self.ticks_per_token - 1, WINDOW_TICKS, self.ticks_per_token)[:, None]
        return now, (now - SPEED_CHANGE_OVER).clip(0)

    def positions(self) -> Floats:
        """tAPE, equation 11: tokens × width, and zeros without absolute positions."""
        tokens, width = WINDOW_TICKS // self.ticks_per_token, self.width
        frequencies = 10000 ** (-np.arange(0, width, 2) / width) * width / tokens
        phases = np.arange(tokens)[:, None] * frequencies
        waves = np.stack([np.sin(phases), np.cos(phases)], axis=2).reshape(tokens, -1)
        return np.asarray(waves * self.absolute_positions, np.float32)


PRESETS = {
    "fast": Architecture(width=48, heads=3, speed_change=True, peaks=True),
    "paper": Architecture(
        ticks_per_token=1,
        temporal_maps=128,
        heads=8,
        feed_forward=256,
        absolute_positions=True,
        dropout=0.01,
        symmetric=False,
        temperature=1.0,
    ),
}
