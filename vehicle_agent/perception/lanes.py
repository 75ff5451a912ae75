"""Reads the lane markings from a forward camera that needs no calibration.

Seen from the vanishing point, each marking is a ray whose slope is its distance to the side, in
camera heights. A ray that is painted all along is a solid line. One that is painted in part is a
dashed line, with a lane beyond it.
"""

from collections import deque
from dataclasses import dataclass
from math import cos, radians, tan
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from driver_models.features.running_quantile import RunningQuantile
from vehicle_agent.sensors.picture import Picture, Pixels

FRAMES_PER_SECOND = 10
STALE_AFTER_S = 1.0
_WIDTH_PX = 320
_SLOPES = np.linspace(-4, 4, 161, dtype=np.float32)
_LANE_WIDTHS = (1.0, 4.2)  # in camera heights, from a lorry's cab to a low bonnet
_DASHED, _SOLID = (0.12, 0.55), 0.75  # the share of a ray that is painted
_MEMORY_FRAMES = 15
_LARGEST_SHIFT = 5  # rays, between two frames
_CLEARLY = 1.2  # a shift must fit this much better than none, as dashes and bumps shift a little


@dataclass(frozen=True)
class Lanes:
    left: bool | None = None
    right: bool | None = None
    offset: float | None = None  # the camera's place left of the lane's middle, in lane widths


class LaneReader:
    """One thread may show it pictures while another asks for the lanes."""

    def __init__(self) -> None:
        self._paint: deque[Pixels] = deque(maxlen=_MEMORY_FRAMES // 2)
        self._vanishing = RunningQuantile(2, capacity=200)
        self._rays: deque[NDArray[np.float32]] = deque(maxlen=_MEMORY_FRAMES // 3)
        self._painted: deque[list[NDArray[np.float32]]] = deque(maxlen=_MEMORY_FRAMES)
        self._latest = -STALE_AFTER_S, Lanes()

    def at(self, t: float) -> Lanes:
        seen_at, lanes = self._latest
        return lanes if t - seen_at < STALE_AFTER_S else Lanes()

    def see(self, t: float, picture: Picture) -> None:
        if int(t * FRAMES_PER_SECOND + 1e-4) == int(self._latest[0] * FRAMES_PER_SECOND + 1e-4):
            return
        paint = _find_paint(picture)
        if self._paint and self._paint[-1].shape != paint.shape:
            self._paint.clear()
        self._paint.append(paint)
        if point := _vanishing_point(np.bitwise_or.reduce(self._paint)):
            self._vanishing.add(point)
        lanes = self._read(paint) if self._vanishing.count >= 3 else None
        if lanes is None:
            self._painted.clear()
        self._latest = t, lanes or Lanes()

    def _read(self, paint: Pixels) -> Lanes | None:
        self._remember(_paint_along_rays(paint & 1, *self._vanishing.value))
        rays = np.mean(self._rays, axis=0)
        peaks = (rays >= _DASHED[0]) & (
            rays == cv2.dilate(rays[None], np.ones((1, 13), np.uint8))[0]
        )
        lefts = np.flatnonzero(peaks & (_SLOPES < 0))
        rights = np.flatnonzero(peaks & (_SLOPES >= 0))
        if not (len(lefts) and len(rights)) or np.median(rays) > _DASHED[0] / 2:
            return None  # no lines, or clutter everywhere
        left, right = lefts[-1], rights[0]
        width = float(_SLOPES[right] - _SLOPES[left])
        if not _LANE_WIDTHS[0] < width < _LANE_WIDTHS[1]:
            return None
        now = np.stack([self._rays[-1], _paint_along_rays(paint >> 1, *self._vanishing.value)])
        self._painted.append(
            [now[:, max(ray - 3, 0) : ray + 4].max(axis=1) for ray in (left, right)]
        )
        if len(self._painted) < _MEMORY_FRAMES // 2:
            return Lanes()
        to_left, to_right = (_has_lane_beyond(*each) for each in np.mean(self._painted, axis=0))
        return Lanes(to_left, to_right, float(_SLOPES[left] + _SLOPES[right]) / 2 / width)

    def _remember(self, rays: NDArray[np.float32]) -> None:
        """A move sideways shifts all rays alike. Earlier frames follow it, or they would blur."""
        if self._rays:
            earlier = np.sum(self._rays, axis=0)
            fits = np.correlate(np.pad(rays, _LARGEST_SHIFT), earlier)
            if fits.max() > _CLEARLY * fits[_LARGEST_SHIFT]:
                shift = int(fits.argmax()) - _LARGEST_SHIFT
                self._rays = deque(np.roll(self._rays, shift, axis=1), self._rays.maxlen)
        self._rays.append(rays)


def _has_lane_beyond(painted: float, bright: float) -> bool | None:
    if painted > _SOLID:
        return False
    # A worn or unlit solid line also shows only in part, but then faintly.
    return True if painted < _DASHED[1] and bright > max(_DASHED[0], 0.6 * painted) else None


def _find_paint(picture: Picture) -> Pixels:
    """1 where a narrow stripe is brighter than the road on both sides of it, 3 where much so."""
    rgb = picture.scaled(2 * _WIDTH_PX)
    size = _WIDTH_PX, max(8, min(_WIDTH_PX * rgb.shape[0] // rgb.shape[1], 2 * _WIDTH_PX))
    grey = cv2.resize(rgb[:, :, 0], size, interpolation=cv2.INTER_AREA)  # red: yellow is bright too
    reach = 8
    beside = cv2.max(grey[:, : -2 * reach], grey[:, 2 * reach :])
    paint = np.zeros(grey.shape, np.uint8)
    contrast, faint = cv2.subtract(grey[:, reach:-reach], beside), 10 + beside // 8
    paint[:, reach:-reach] = (contrast > faint) + np.uint8(2) * (contrast > 2 * faint)
    paint[: len(paint) * 2 // 5] = 0
    return paint


def _vanishing_point(paint: Pixels) -> tuple[float, float] | None:
    """Where the strongest line that leans each way meets the other."""
    height, width = paint.shape
    lines = []
    for low, high in ((15, 72), (108, 165)):
        found = cv2.HoughLines(
            paint[height // 2 :],
            1,
            radians(1),
            height // 8,
            None,
            0,
            0,
            radians(low),
            radians(high),
        )
        if found is None or not found.size:  # OpenCV 4, OpenCV 5
            return None
        distance, angle = found.reshape(-1, 2)[0].tolist()
        lines.append((distance / cos(angle), -tan(angle)))  # x = x0 + slope · y
    (left_x, left_slope), (right_x, right_slope) = lines
    y = (right_x - left_x) / (left_slope - right_slope)
    x, y = left_x + left_slope * y, y + height // 2
    return (x, y) if 0.25 < x / width < 0.75 and 0.2 < y / height < 0.75 else None


def _paint_along_rays(paint: NDArray[Any], x: float, y: float) -> NDArray[np.float32]:
    """For each of `_SLOPES`, the share of the ray's visible length that is painted."""
    height, width = paint.shape
    depths = np.linspace(0.15, 0.75, 32, dtype=np.float32)[:, None] * np.float32(height - y)
    columns = np.float32(x) + depths * _SLOPES
    rows = np.broadcast_to(depths + np.float32(y), columns.shape).copy()
    hits = cv2.dilate(cv2.remap(paint, columns, rows, cv2.INTER_NEAREST), np.ones((1, 3), np.uint8))
    visible = ((columns > 8) & (columns < width - 8)).sum(axis=0)
    return np.asarray(hits.sum(axis=0) / np.maximum(visible, 12), np.float32)
