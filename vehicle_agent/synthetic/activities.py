"""Renders a driver who holds a phone or a cup, for trying out activity models without real data."""

from collections.abc import Iterator

import cv2
import numpy as np

from driver_models.provenance import DataSource
from vehicle_agent.sensors.picture import Pixels
from vehicle_agent.synthetic.driver import Pose, Seat, render_cabin

RENDERED = DataSource(
    name="Rendered drivers", credit="synthetic", terms="Foreglance's own", commercial_use=True
)
# The hand's place from the head, in half-widths of it, and the size and colour of what it holds.
_HELD = {
    "phone_call_left": ((1.2, 0.2), (0.2, 0.55), (225, 225, 235)),
    "phone_call_right": ((-1.2, 0.2), (0.2, 0.55), (225, 225, 235)),
    "texting_right": ((-0.9, 2.0), (0.55, 0.3), (170, 215, 255)),
    "drinking": ((0.0, 1.0), (0.4, 0.6), (200, 60, 50)),
}
ACTIVITIES = ("normal_driving", *_HELD)
_SKIN = (200, 156, 128)


def render_activity(width: int, height: int, seat: Seat, pose: Pose, activity: str) -> Pixels:
    image = render_cabin(width, height, {seat: pose})
    if activity in _HELD:
        place, size, colour = _HELD[activity]
        head, unit = np.array([seat.x * width, seat.y * height]), seat.head_width * height / 2

        def at(x: float, y: float) -> list[int]:
            return [round(each) for each in head + unit * np.add(place, (x, y))]

        cv2.line(image, at(place[0] * 0.7, 3), at(0, 0.5), _SKIN, round(unit * 0.5), cv2.LINE_AA)
        cv2.rectangle(image, at(-size[0], -size[1]), at(*size), colour, -1)
    return image


def rendered_subject(number: int, count: int) -> Iterator[tuple[str, Pixels]]:
    """Each subject sits in their own place and light."""
    random = np.random.default_rng(number)
    usual = random.uniform((0.35, 0.3, 0.2), (0.65, 0.5, 0.4))
    light = np.diag(random.uniform(0.5, 1.1, 3))
    for index in range(count):
        activity = ACTIVITIES[index % len(ACTIVITIES)]
        seat = Seat(*random.normal(usual, 0.015).tolist())
        pose = Pose(*random.normal(0, (15, 6)).tolist())
        yield (
            activity,
            np.asarray(cv2.transform(render_activity(160, 120, seat, pose, activity), light)),
        )
