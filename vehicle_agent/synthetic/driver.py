"""Renders a driver that the real tracker follows: a shaded ellipsoid with a painted face."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from driver_models.features.pose import rotation_from
from vehicle_agent.sensors.picture import Pixels

_SKIN, _HAIR, _LIPS = (214, 168, 140), (52, 38, 30), (168, 92, 88)
_TEXTURE, _PER_UNIT = 384, 150  # pixels: the whole texture, and one half-width of the head
# Centre and radii, in half-widths of the head.
_SKULL = np.array([0.0, 0.0, 0.0]), np.array([1.0, 1.3, 1.12])
_NOSE = np.array([0.0, -0.22, 1.02]), np.array([0.15, 0.3, 0.3])
_NECK_BELOW = np.array([0.0, 0.6, 0.25])  # from the point that the head turns about
_LIGHT = np.array([0.2, 0.35, 0.91], np.float32)


@dataclass(frozen=True)
class Pose:
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    eye_yaw_deg: float = 0.0
    eyes_open: bool = True


@dataclass(frozen=True)
class Seat:
    """The head's place, as shares of the picture's width and height."""

    x: float = 0.56
    y: float = 0.46
    head_width: float = 0.36  # of the height


def render_cabin(width: int, height: int, occupants: dict[Seat, Pose]) -> Pixels:
    image = _empty_cabin(width, height, tuple(occupants)).copy()
    for seat, pose in occupants.items():
        _draw_head(image, seat, pose)
    return image


@lru_cache(maxsize=4)
def _empty_cabin(width: int, height: int, seats: tuple[Seat, ...]) -> Pixels:
    image = np.empty((height, width, 3), np.uint8)
    image[:] = np.linspace((92, 98, 108), (38, 41, 48), height)[:, None]
    cv2.ellipse(
        image,
        (width // 2, height // 4),
        (width * 2 // 5, height // 7),
        0,
        0,
        360,
        (150, 172, 190),
        -1,
        cv2.LINE_AA,
    )
    for seat in seats:
        unit = seat.head_width * height / 2
        for down, radii, colour in (
            (0.1, (1.35, 1.5), (30, 32, 38)),  # headrest
            (3.6, (2.7, 1.9), (48, 74, 110)),  # shoulders
            (1.3, (0.58, 0.8), (176, 134, 110)),  # neck
        ):
            centre = round(seat.x * width), round(seat.y * height + down * unit)
            axes = round(radii[0] * unit), round(radii[1] * unit)
            cv2.ellipse(image, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA)
    return image


def _draw_head(image: Pixels, seat: Seat, pose: Pose) -> None:
    height, width, _ = image.shape
    unit = seat.head_width * height / 2
    rotation = rotation_from(pose.yaw_deg, pose.pitch_deg, 0).astype(np.float32)
    shift = (rotation @ _NECK_BELOW - _NECK_BELOW)[:2] * unit
    x, y = seat.x * width + float(shift[0]), seat.y * height - float(shift[1])
    rows = slice(max(int(y - 1.4 * unit), 0), min(int(y + 1.4 * unit), height))
    columns = slice(max(int(x - 1.4 * unit), 0), min(int(x + 1.4 * unit), width))
    across = (np.arange(columns.start, columns.stop, dtype=np.float32) - x) / unit
    up = ((y - np.arange(rows.start, rows.stop, dtype=np.float32)) / unit)[:, None]

    # One ray per pixel, along the camera's axis, in the head's own frame.
    starts = [across * rotation[0, k] + up * rotation[1, k] for k in range(3)]
    ray, light = rotation[2].tolist(), (_LIGHT @ rotation).tolist()
    depth = np.full(starts[0].shape, -9, np.float32)
    shade = np.zeros_like(depth)
    for centre, radii in ((each.tolist() for each in solid) for solid in (_SKULL, _NOSE)):
        o = [(starts[k] - centre[k]) / radii[k] for k in range(3)]
        d = [ray[k] / radii[k] for k in range(3)]
        a, b = sum(v * v for v in d), o[0] * d[0] + o[1] * d[1] + o[2] * d[2]
        discriminant = b * b - a * (o[0] ** 2 + o[1] ** 2 + o[2] ** 2 - 1)
        reach = (np.sqrt(np.maximum(discriminant, 0)) - b) / a
        nearer = (discriminant > 0) & (reach > depth)
        normal = [(o[k] + reach * d[k]) / radii[k] for k in range(3)]
        facing = normal[0] * light[0] + normal[1] * light[1] + normal[2] * light[2]
        facing /= np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2) + 1e-6
        np.copyto(depth, reach, where=nearer)
        np.copyto(shade, 0.5 + 0.55 * np.maximum(facing, 0), where=nearer)

    px, py, pz = (starts[k] + depth * ray[k] for k in range(3))
    texture = _paint_face(round(pose.eye_yaw_deg / 3) * 3, pose.eyes_open)
    map_x = _TEXTURE / 2 + px * _PER_UNIT
    map_y = np.where(pz < -0.15, 0, _TEXTURE / 2 - py * _PER_UNIT)
    colour = cv2.remap(texture, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    lit = cv2.multiply(colour, cv2.merge([shade] * 3), dtype=cv2.CV_8U)
    cv2.copyTo(lit, (depth > -9).astype(np.uint8), image[rows, columns])


@lru_cache(maxsize=64)
def _paint_face(eye_yaw_deg: int, eyes_open: bool) -> Pixels:
    texture = np.full((_TEXTURE, _TEXTURE, 3), _SKIN, np.uint8)

    def blob(
        x: float,
        y: float,
        radii: tuple[float, float],
        colour: tuple[int, int, int],
        arc: tuple[int, int] = (0, 360),
        line: int = -1,
        on: Pixels = texture,
    ) -> None:
        centre = round(_TEXTURE / 2 + x * _PER_UNIT), round(_TEXTURE / 2 - y * _PER_UNIT)
        axes = round(radii[0] * _PER_UNIT), round(radii[1] * _PER_UNIT)
        cv2.ellipse(on, centre, axes, 0, *arc, colour, line, cv2.LINE_AA)

    for x in (-0.4, 0.4):
        blob(x, 0.17, (0.27, 0.17), (186, 138, 116))
    blob(0, -0.52, (0.2, 0.05), (170, 122, 102))
    texture[:] = cv2.GaussianBlur(texture, (0, 0), 7)
    blob(0, 1.3, (1.35, 0.48), _HAIR)
    for x in (-0.4, 0.4):
        blob(x, 0.34, (0.24, 0.09), _HAIR, (200, 340), 8)
        blob(x / 4.5, -0.47, (0.045, 0.025), (84, 52, 46))
        if eyes_open:
            eye, opening = np.full_like(texture, 236), np.zeros_like(texture)
            iris_x = x + 0.15 * float(np.sin(np.radians(eye_yaw_deg)))
            blob(iris_x, 0.15, (0.08, 0.08), (74, 52, 36), on=eye)
            blob(iris_x, 0.15, (0.035, 0.035), (12, 10, 10), on=eye)
            blob(x, 0.14, (0.18, 0.07), (255, 255, 255), on=opening)
            np.copyto(texture, eye, where=opening > 127)
            blob(x, 0.14, (0.185, 0.072), _HAIR, (180, 360), 3)
        else:
            blob(x, 0.12, (0.185, 0.045), _HAIR, (0, 180), 4)
    blob(0, -0.76, (0.3, 0.085), _LIPS)
    blob(0, -0.745, (0.3, 0.012), (92, 44, 44), (0, 180), 2)
    return np.asarray(cv2.GaussianBlur(texture, (0, 0), 1))
