"""A camera's newest picture, from a thread that reopens the camera whenever it fails."""

import threading
import time
import zlib
from collections import deque
from contextlib import closing

from vehicle_agent.live.config import CameraConfig
from vehicle_agent.live.threads import Supervisor
from vehicle_agent.sensors.cameras import Pictures, open_camera
from vehicle_agent.sensors.gstreamer import CameraError
from vehicle_agent.sensors.picture import Mounting, Picture
from vehicle_agent.synthetic.driver import Seat, render_cabin
from vehicle_agent.synthetic.script import DEMO

QUIET_S = 1.5
_REOPEN_FROZEN_AFTER_S = 10.0
_DRIVER_BUFFERS = 8  # a stuck driver may hand out its old buffers in turn


def pictures_from(config: CameraConfig) -> Pictures:
    if config.source == "synthetic:":
        return _rendered()
    mounting = Mounting(config.rotate_deg, config.mirrored)
    return open_camera(
        config.source, (config.width, config.height), config.fps, config.mjpeg, mounting
    )


def _rendered() -> Pictures:
    """The demo's driver, for trying a unit that has no camera yet."""
    started = time.monotonic()
    while True:
        time.sleep(0.1)
        pose = DEMO.pose((time.monotonic() - started) % DEMO.seconds)
        yield Picture.from_rgb(render_cabin(320, 240, {Seat(): pose}))


class CameraFeed:
    def __init__(self, supervisor: Supervisor, part: str, config: CameraConfig) -> None:
        self._supervisor, self._part, self._config = supervisor, part, config
        self._newest: tuple[float, Picture] | None = None
        self._changed = threading.Condition()
        self._fingerprints: deque[int] = deque(maxlen=_DRIVER_BUFFERS)
        supervisor.health.expect(part, QUIET_S)
        supervisor.keep_running(part, self._read)

    def take(self, not_before: float, until: float) -> tuple[float, Picture] | None:
        """The newest picture and when it arrived, once. Times are `time.monotonic()`."""
        with self._changed:
            fresh = self._changed.wait_for(
                lambda: self._newest and self._newest[0] >= not_before, until - time.monotonic()
            )
            newest, self._newest = self._newest, None
        return newest if fresh else None

    def _read(self) -> None:
        health, changed_at = self._supervisor.health, time.monotonic()
        with closing(pictures_from(self._config)) as pictures:
            for picture in pictures:
                now = time.monotonic()
                if self._supervisor.stopping.is_set():
                    return
                # Sensor noise makes every real frame differ. Equal ones come from a stuck driver,
                # which reopening mends. `PictureCheck` finds a freeze that an encoder has blurred.
                fingerprint = zlib.crc32(picture.luma[::7, ::7].tobytes())
                if fingerprint not in self._fingerprints:
                    self._fingerprints.append(fingerprint)
                    changed_at = now
                    health.expect(self._part, QUIET_S)
                elif now - changed_at > _REOPEN_FROZEN_AFTER_S:
                    raise CameraError("the picture is frozen")
                elif now - changed_at > QUIET_S:
                    health.fail(self._part, "the picture is frozen")
                if self._part not in health.faults:
                    with self._changed:
                        self._newest = now, picture
                        self._changed.notify()
