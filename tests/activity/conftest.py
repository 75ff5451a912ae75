from contextlib import closing

import pytest

from tests.support.programs import agent, aggregator
from vehicle_agent.sensors.encoder import VideoWriter
from vehicle_agent.synthetic.activities import render_activity
from vehicle_agent.synthetic.driver import Pose, Seat


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """Rendered images, a model of them, and a video with a phone call from 2 s to 8 s."""
    folder = tmp_path_factory.mktemp("rendered")
    agent("extract", "synthetic:0-3", "--out", folder / "images")
    aggregator(
        "train", folder / "images", "--out", folder / "model", "--epochs=12", "--hold-out=0.2"
    )
    with closing(VideoWriter(folder / "call.mp4", 25)) as video:
        for index in range(300):
            activity = "phone_call_left" if 50 <= index < 200 else "normal_driving"
            video.write(
                index / 25,
                render_activity(320, 240, Seat(0.5, 0.4, 0.3), Pose(index % 9), activity),
            )
    return folder
