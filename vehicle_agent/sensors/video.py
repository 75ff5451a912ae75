"""Reads a video file by its own timestamps."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from foreglance.errors import InputError, require_file
from vehicle_agent.sensors.picture import Mounting, Picture

log = logging.getLogger(__name__)

MAX_PIXELS = 8192 * 4320
MAX_GAP_S = 3600.0
_STILLS = ".jpg", ".jpeg"
# Before version 19, which Python 3.10 cannot have, PyAV refuses tags that are not UTF-8.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


def count_streams(path: Path | str) -> int:
    container, streams = _open(Path(path))
    container.close()
    return len(streams)


def _open(path: Path) -> tuple[InputContainer, list[av.VideoStream]]:
    require_file(path, "video")
    try:
        # An absolute name and one protocol: neither a name nor a playlist can reach a network.
        container = av.open(
            str(path.resolve()), options={"protocol_whitelist": "file"}, **_ANY_TAGS
        )
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a readable video ({error.strerror}); "
            "an MP4 that was cut off before its index was written cannot be opened"
        ) from error
    streams = [
        each
        for each in container.streams.video
        if each.codec_context is not None
        and each.codec_context.name != "ansi"  # a text file
        and not each.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        container.close()
        raise InputError(f"{path}: holds no video")
    return container, streams


def _stamped(frames: Iterator[av.VideoFrame]) -> Iterator[tuple[float | None, av.VideoFrame]]:
    """Each frame's time, unless it has none, or lies far outside its neighbours' by a bit error."""
    before, frame = None, next(frames, None)
    while frame is not None:
        following = next(frames, None)
        stamp, after = frame.time, None if following is None else following.time
        if stamp is not None and before is not None and after is not None and before <= after:
            stamp = stamp if before - 1 <= stamp <= after + 1 else None
        yield stamp, frame
        before, frame = stamp, following


class VideoFile:
    """Iterates (seconds from the first frame, picture). A cut-off file ends at the cut."""

    def __init__(
        self,
        path: Path | str,
        mounting: Mounting | None = None,
        threads: int = 2,
        stream: int | None = None,
        fps: float | None = None,
    ) -> None:
        """`stream` counts video streams from 0. `fps` overrules the file's own timing."""
        self.path, self._mounting = path, mounting
        self._container, streams = _open(Path(path))
        if stream is None and len(streams) > 1:
            raise InputError(f"{path}: holds {len(streams)} video streams, and one is needed")
        if not 0 <= (stream or 0) < len(streams):
            raise InputError(f"{path}: has no video stream {stream}; they count from 0")
        self._stream = streams[stream or 0]
        self._fps = fps or self._rate_of_bare_stream()
        codec = self._stream.codec_context
        self.pixels = codec.width * codec.height
        if self.pixels > MAX_PIXELS:
            raise InputError(f"{path}: frames may be at most 8192×4320 pixels")
        codec.thread_type, codec.thread_count = "AUTO", threads
        self.announced_s: float | None = None
        if self._fps:
            self.announced_s = self._stream.frames / self._fps or None
        elif self._stream.duration and self._stream.time_base:
            self.announced_s = float(self._stream.duration * self._stream.time_base)
        elif self._container.duration:
            self.announced_s = self._container.duration / av.time_base
        self.end_s = 0.0  # when the latest frame leaves the screen

    def _rate_of_bare_stream(self) -> float | None:
        """Without a container FFmpeg assumes 25 frames a second, and times would be wrong."""
        layout = self._container.format
        mjpeg = layout.name == "jpeg_pipe" and Path(self.path).suffix.lower() not in _STILLS
        if not (layout.flags & av.format.Flags.no_timestamps.value or mjpeg):
            return None
        if rate := self._stream.codec_context.framerate:
            return float(rate)
        raise InputError(f"{self.path}: does not say how many frames a second it has; give --fps")

    def __iter__(self) -> Iterator[tuple[float, Picture]]:
        interval_s = 1 / float(self._fps or self._stream.guessed_rate or 25)
        aspect = float(self._stream.sample_aspect_ratio or 1)
        origin_s: float | None = None
        t = -interval_s
        with self._container:
            for stamp, frame in _stamped(self._frames()):
                if self._fps or stamp is None:
                    t += interval_s
                elif origin_s is None or stamp - origin_s < t - 1:  # files joined end to end
                    t += interval_s
                    origin_s = stamp - t
                elif stamp - origin_s > t + MAX_GAP_S:
                    raise InputError(
                        f"{self.path}: the timestamps jump by over an hour at {t:.1f} s"
                    )
                elif stamp - origin_s > t:
                    t = stamp - origin_s
                else:
                    continue
                shown_s = float(frame.duration * frame.time_base) if frame.time_base else 0
                self.end_s = t + (interval_s if self._fps or not shown_s else shown_s)
                yield round(t, 6), Picture(frame, self._mounting, aspect)
        if not self.end_s:
            raise InputError(f"{self.path}: no frame of the video can be decoded")
        if self.announced_s and self.end_s < self.announced_s - 1:
            log.warning(
                "%s is cut off at %.1f s of %.1f s.", self.path, self.end_s, self.announced_s
            )

    def _frames(self) -> Iterator[av.VideoFrame]:
        damaged = 0
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:  # half a frame would be filled in with a guess
                    damaged += 1
                    continue
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    damaged += 1
        except av.FFmpegError as error:
            log.warning("%s cannot be read past %.1f s: %s", self.path, self.end_s, error.strerror)
        if damaged and self.end_s:
            log.warning("%s: skipped %d damaged frames.", self.path, damaged)
