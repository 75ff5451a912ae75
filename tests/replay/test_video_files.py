"""Video files that leave a choice open: of frame rate, of stream, or of driver."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from foreglance.errors import InputError
from tests.support.programs import agent, ffmpeg, json_lines
from vehicle_agent.drives.replay import Footage, replay_footage
from vehicle_agent.sensors.encoder import VideoWriter
from vehicle_agent.sensors.video import VideoFile, _stamped
from vehicle_agent.synthetic.driver import Pose, Seat, render_cabin


def times(video):
    return [t for t, _ in video]


def test_a_bare_stream_needs_its_rate_unless_it_states_one(tmp_path):
    source = "-f", "lavfi", "-i", "testsrc=r=12:d=2:s=64x48", "-pix_fmt", "yuv420p"
    ffmpeg(*source, tmp_path / "stated.h264")
    ffmpeg(*source, "-pix_fmt", "yuvj420p", "-f", "mjpeg", tmp_path / "bare.mjpeg")
    expected = pytest.approx([k / 12 for k in range(24)], abs=1e-4)
    assert times(VideoFile(tmp_path / "stated.h264")) == expected
    assert times(VideoFile(tmp_path / "bare.mjpeg", fps=12)) == expected
    with pytest.raises(InputError, match="give --fps"):
        VideoFile(tmp_path / "bare.mjpeg")


@pytest.mark.parametrize("error_s", [600, -50])
def test_one_wrong_timestamp_does_not_move_the_rest(error_s):
    stamps = [100 + k / 25 + error_s * (k == 3) for k in range(6)] + [200, 200.04, 0, 0.04]
    read = [stamp for stamp, _ in _stamped(SimpleNamespace(time=each) for each in stamps)]
    assert read == [*stamps[:3], None, *stamps[4:]]


def test_the_stream_with_the_face_is_the_cabin(short_drive, tmp_path):
    inputs = "-f", "lavfi", "-i", "testsrc=s=160x120", "-i", short_drive / "cabin.mp4", "-t", 2
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-pix_fmt", "yuv420p", tmp_path / "both.mkv")
    ffmpeg(*inputs, "-map", 1, "-map", 1, tmp_path / "twins.mkv")
    assert list(replay_footage(Footage(tmp_path / "both.mkv")).outcomes)[-1].tick.look
    with pytest.raises(InputError, match="give --stream 0 to 1"):
        replay_footage(Footage(tmp_path / "twins.mkv"))
    chosen = json_lines(agent("replay", tmp_path / "twins.mkv", "--stream", 1).stdout)
    assert chosen[-1]["status"] == "ok"


def test_tags_need_not_be_utf8(tmp_path):
    path = tmp_path / "tagged.avi"
    ffmpeg("-f", "lavfi", "-i", "testsrc=d=1:s=64x48", "-metadata", "title=XXXX", path)
    path.write_bytes(path.read_bytes().replace(b"XXXX", b"\xca\xd3\xc6\xff"))
    assert len(times(VideoFile(path))) == 25


def test_a_nearer_sleeper_on_the_passengers_side_is_not_taken_for_the_driver(tmp_path):
    with closing(VideoWriter(tmp_path / "cabin.mp4", 10)) as video:
        for k in range(30):
            sleeper = Pose(k / 3, eyes_open=k < 10)
            seats = {Seat(0.27, 0.45, 0.3): sleeper, Seat(0.73, 0.45, 0.25): Pose(-k / 3)}
            video.write(k / 10, render_cabin(480, 270, seats))
    with pytest.raises(InputError, match="give --driver-side"):
        list(replay_footage(Footage(tmp_path / "cabin.mp4")).outcomes)
    outcomes = replay_footage(Footage(tmp_path / "cabin.mp4", driver_side="left")).outcomes
    assert [alert for each in outcomes for alert in each.alerts] == []
