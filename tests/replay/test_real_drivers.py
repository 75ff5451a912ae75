"""Real people at 80 km/h, and the ways in which their camera fails."""

import zipfile

import pytest

from tests.support.programs import ffmpeg
from vehicle_agent.drives.replay import Footage, replay_footage
from vehicle_agent.sensors.vehicle import Reading


def replayed(video):
    footage = Footage(video, [Reading(0, "speed_kmh", 80.0, 3600)])
    return list(replay_footage(footage).outcomes)


def warnings(outcomes):
    return [alert.kind for each in outcomes for alert in each.alerts if alert.level == "warning"]


def filtered(source, graph, path):
    ffmpeg("-i", source, "-filter_complex", graph, "-preset", "ultrafast", "-g", 25, path)
    return replayed(path)


@pytest.mark.parametrize(
    ("clip", "expected", "yawns"),
    [
        ("looks_behind_day.mp4", ["long_glance"], 0),
        ("looks_down_day.mp4", ["long_glance"], 0),
        ("eyes_close_night.mp4", ["microsleep", "eyes_closed"], 0),
        ("eyes_shut_from_the_start.mp4", ["microsleep", "eyes_closed", "unresponsive"], 0),
        ("laughs.avi", [], 0),
        ("yawns_night.mp4", [], 1),
        ("glances_briefly_night.mp4", [], 0),
        ("attentive_night.mp4", [], 0),
    ],
)
def test_a_cabin_clip_gives_its_warning(data, clip, expected, yawns):
    outcomes = replayed(data / "cabins" / clip)
    assert warnings(outcomes) == expected
    episodes = [episode.kind for each in outcomes for episode in each.assessment.episodes]
    assert episodes.count("yawn") == yawns


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("trim=0:2,scale=480:-2,tpad=stop_mode=clone:stop_duration=9", "frozen"),
        (
            "trim=0:2,scale=480:-2,tpad=stop_duration=9:color=0x281008,noise=alls=6:allf=t",
            "covered",
        ),
    ],
)
def test_a_useless_picture_is_told_within_ten_seconds(data, tmp_path, graph, cause):
    outcomes = filtered(data / "cabins/phones_briefly.mp4", graph, tmp_path / "cabin.mp4")
    assert warnings(outcomes) == ["camera_cannot_see"]
    assert cause in outcomes[-1].assessment.lost_senses["cabin_camera"]
    assert outcomes[-1].prediction is None or outcomes[-1].prediction.status != "ok"


@pytest.mark.parametrize("knock", ["crop=560:300:80:60", "rotate=0.3,crop=560:300:0:0"])
def test_a_knocked_camera_is_told_and_calibrated_again(data, tmp_path, knock):
    graph = (
        "scale=640:360,split[a][b];[a]trim=0:5,crop=560:300:0:0[before];"
        f"[b]{knock}[after];[before][after]concat"
    )
    outcomes = filtered(data / "cabins/phones_briefly.mp4", graph, tmp_path / "cabin.mp4")
    assert warnings(outcomes) == ["camera_moved"]
    assert outcomes[-1].tick.calibration.trusted


def test_dark_glasses_hide_the_eyes(data, tmp_path):
    with zipfile.ZipFile(data / "yawn_stills.zip") as archive:
        archive.extract(name := "no-yawn/525.jpg", tmp_path)
    still = "loop=250:1,noise=alls=6:allf=t,format=yuv420p"
    assert warnings(filtered(tmp_path / name, still, tmp_path / "cabin.mp4")) == ["eyes_unseen"]
