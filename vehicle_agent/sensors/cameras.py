"""Opens a live camera as a stream of pictures. The stream raises when the camera goes away."""

import shlex
import time
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import av

from vehicle_agent.sensors.gstreamer import OPEN_TIMEOUT_S, READ_TIMEOUT_S, CameraError, frames_from
from vehicle_agent.sensors.picture import Mounting, Picture
from vehicle_agent.sensors.video import VideoFile

Pictures = Generator[Picture, None, None]


def open_camera(
    source: str, size: tuple[int, int], fps: int, mjpeg: bool, mounting: Mounting
) -> Pictures:
    if source.startswith(("rtsp://", "rtsps://")):
        return _rtsp(source, mounting)
    mode = f"width={size[0]},height={size[1]},framerate={fps}/1"
    if source.startswith("csi:"):
        pipeline = (
            f"nvarguscamerasrc sensor-id={source[4:]} ! video/x-raw(memory:NVMM),{mode} ! nvvidconv"
        )
    elif source.startswith(("/dev/video", "/dev/v4l/")):
        decoded = f"image/jpeg,{mode} ! jpegdec" if mjpeg else f"video/x-raw,{mode}"
        pipeline = f"v4l2src device={shlex.quote(source)} ! {decoded} ! videoconvert"
    elif source.startswith("gst:"):
        pipeline = f"{source[4:]} ! videoconvert ! videoscale"
    else:
        return _file(Path(source), mounting)
    return _gstreamer(pipeline, size, mounting)


def _gstreamer(pipeline: str, size: tuple[int, int], mounting: Mounting) -> Pictures:
    with closing(frames_from(pipeline, size)) as frames:
        yield from (Picture(frame, mounting) for frame in frames)


def _rtsp(url: str, mounting: Mounting) -> Pictures:
    options = {"rtsp_transport": "tcp", "analyzeduration": "200000", "flags": "low_delay"}
    try:
        with av.open(url, options=options, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S)) as camera:
            for packet in camera.demux(camera.streams.video[0]):
                with suppress(av.InvalidDataError):  # until the first key frame
                    yield from (Picture(frame, mounting) for frame in packet.decode())
    except av.FFmpegError as error:
        raise CameraError(error.strerror) from None  # the full error would show the URL's password
    raise CameraError("the camera stopped sending frames")


def _file(path: Path, mounting: Mounting) -> Pictures:
    """Plays in real time, over and over. Removing the file is like unplugging a camera."""
    started = time.monotonic()
    while True:
        video = VideoFile(path, mounting, threads=1)
        for t, picture in video:
            wait_s = started + t - time.monotonic()
            started -= wait_s if wait_s < -0.5 else 0  # a camera does not catch up after a stall
            time.sleep(max(wait_s, 0))
            if not path.exists():
                raise CameraError(f"{path} is gone")
            yield picture
        started += video.end_s
