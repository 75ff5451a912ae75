"""Writes H.264 video."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from vehicle_agent.sensors.picture import Pixels

_MILLISECOND = Fraction(1, 1000)


class VideoWriter:
    """The first picture sets the size. A `.ts` file stays readable after a power cut."""

    def __init__(self, path: Path, frames_per_second: int) -> None:
        self._container = av.open(str(path.resolve()), "w", options={"flush_packets": "1"})
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24", "threads": "1"}
        self._stream = self._container.add_stream("libx264", frames_per_second, options)
        assert isinstance(self._stream, av.VideoStream)
        self._stream.codec_context.pix_fmt = "yuv420p"
        self._stream.codec_context.time_base = _MILLISECOND
        self._stream.codec_context.gop_size = 2 * frames_per_second
        self._started = False

    def write(self, t: float, rgb: Pixels) -> None:
        if not self._started:
            codec = self._stream.codec_context
            codec.height, codec.width = rgb.shape[:2]
            self._started = True
        planes: Pixels = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420))  # FFmpeg is slower
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts, frame.time_base = round(t * 1000), _MILLISECOND
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            if self._started:
                self._container.mux(self._stream.encode())
