"""A camera frame, kept as the decoder made it.

Networks look at small regions, so only those are turned upright and converted to RGB. The cost of
a frame then hardly depends on its resolution.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import cos, sin
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

cv2.setNumThreads(0)  # on crops this small, handing out the work costs more than doing it

Pixels = NDArray[np.uint8]
Affine = NDArray[np.float64]

_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_LOW_CONTRAST = 36.0  # a standard deviation of luma; the networks lose faces well below it
_MAX_GAIN = 8.0
_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True)
class Region:
    """A square of the upright picture, in pixels, turned clockwise by `angle_rad`."""

    x: float
    y: float
    size: float
    angle_rad: float = 0.0

    def to_picture(self, side: int) -> Affine:
        """Maps points of a `side` × `side` crop into the picture."""
        step = self.size / side
        c, s, half = step * cos(self.angle_rad), step * sin(self.angle_rad), side / 2
        x, y = self.x - half * (c - s), self.y - half * (s + c)
        return np.array([[c, -s, x], [s, c, y], [0, 0, 1]])


@dataclass(frozen=True)
class Mounting:
    """What turns a camera's picture upright, with the driver's left on the picture's right."""

    rotate_deg: int = 0  # anticlockwise
    mirrored: bool = False


def _as_array(plane: Any) -> Pixels:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width]


@lru_cache(maxsize=8)
def _upright(
    width: int, height: int, aspect: float, turns: int, mirrored: bool
) -> tuple[float, float, Affine]:
    """The upright picture's width and height, and the map from it to the frame's pixels."""
    size = (height, width * aspect) if turns % 2 else (width * aspect, height)
    c, s = ((1, 0), (0, 1), (-1, 0), (0, -1))[turns]
    flip = -1 if mirrored else 1
    linear = np.array([[flip * c / aspect, -s / aspect], [flip * s, c]])
    shift = (np.subtract((width, height), 1) - linear @ np.subtract(size, 1)) / 2
    return size[0], size[1], np.column_stack([linear, shift])


class Picture:
    def __init__(
        self, frame: VideoFrame, mounting: Mounting | None = None, pixel_aspect: float = 1.0
    ) -> None:
        mounting = mounting or Mounting()
        turns = round((frame.rotation + mounting.rotate_deg) / 90) % 4
        if frame.format.name not in ("yuv420p", "yuvj420p"):
            frame = frame.reformat(format="yuv420p")
        self._full_range = frame.color_range == _FULL_RANGE
        self.luma, *self._chroma = (_as_array(plane) for plane in frame.planes)
        self.width, self.height, self._to_luma = _upright(
            frame.width, frame.height, pixel_aspect, turns, mounting.mirrored
        )

    @classmethod
    def from_rgb(cls, rgb: Pixels) -> "Picture":
        return cls(VideoFrame.from_ndarray(rgb, format="rgb24"))

    def crop(self, region: Region, side: int) -> Pixels:
        """RGB, with a dim or washed-out region brought to the contrast that the networks expect."""
        return self._render(region.to_picture(side), side, side, enhance=True)

    def grey(self, region: Region, side: int) -> Pixels:
        matrix = self._to_luma @ region.to_picture(side)
        return np.asarray(cv2.warpAffine(self.luma, matrix, (side, side), flags=_LINEAR))

    def scaled(self, longest_side: int) -> Pixels:
        """The whole picture in RGB, never enlarged, with even sides as encoders need."""
        step = max(1.0, max(self.width, self.height) / longest_side)
        width, height = (max(2, int(side / step) & ~1) for side in (self.width, self.height))
        return self._render(np.diag([step, step, 1]), width, height, enhance=False)

    def _render(self, to_picture: Affine, width: int, height: int, enhance: bool) -> Pixels:
        (a, b, x), (c, d, y) = (self._to_luma @ to_picture).tolist()

        def warp(plane: Pixels, shrink: int, into: Pixels, black: int) -> None:
            matrix = np.array([[a, b, x / shrink], [c, d, y / shrink]])
            cv2.warpAffine(
                plane, matrix, into.shape[::-1], into, _LINEAR, cv2.BORDER_CONSTANT, black
            )

        planar = np.empty((height * 3 // 2, width), np.uint8)
        luma = planar[:height]
        # Black beyond the edge: smeared pixels make a half-visible face seem 15° less turned.
        warp(self.luma, 1, luma, 0)
        halves = planar[height:].reshape(2, height // 2, width // 2)
        for plane, half in zip(self._chroma, halves, strict=True):
            warp(plane, 2, half, 128)

        if self._full_range:  # OpenCV's conversion takes luma from 16 to 235, and chroma to 240
            chroma = planar[height:]
            cv2.convertScaleAbs(luma, luma, 219 / 255, 16)
            cv2.convertScaleAbs(chroma, chroma, 224 / 255, 128 * 31 / 255)
        if enhance:
            mean, spread = cv2.meanStdDev(
                luma[height // 6 : -height // 6, width // 6 : -width // 6]
            )
            if (contrast := spread.item()) < _LOW_CONTRAST:
                gain = _LOW_CONTRAST / max(contrast, _LOW_CONTRAST / _MAX_GAIN)
                # Towards mid-grey as contrast falls, so that there is no step at the limit.
                lift = 120 + (mean.item() - 120) / gain - gain * mean.item()
                cv2.addWeighted(luma, gain, luma, 0, lift, luma)
        return np.asarray(cv2.cvtColor(planar, cv2.COLOR_YUV2RGB_I420))
