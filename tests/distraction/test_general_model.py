"""The real general model, on real drivers."""

import json
import os
import shutil

import numpy as np
import pytest

from driver_models.activity.bundle import ActivityBundle
from driver_models.datasets.image_store import ImageStore
from foreglance_export.runner import OnnxRunner
from tests.support.programs import agent, eventually, ffmpeg, json_lines
from tests.support.unit import Unit
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.distraction.general import load_general_model
from vehicle_agent.distraction.settings import DistractionSettings
from vehicle_agent.perception.probes import probes_for
from vehicle_agent.sensors.video import VideoFile


@pytest.fixture(scope="module")
def models(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("general") / "models"
    shutil.copytree(os.environ["FOREGLANCE_MODELS"], folder)
    listed = json.loads(agent("models", "--distraction", "--out", folder, "--json").stdout)
    assert "google/siglip2-base-patch16-224" in [row["model"] for row in listed]
    assert ActivityBundle.load(GeneralFolder(folder).student).manifest.architecture.trunk
    yield folder
    shutil.rmtree(folder)  # nearly a gigabyte


@pytest.fixture
def replay(models, tmp_path, monkeypatch):
    monkeypatch.setenv("FOREGLANCE_MODELS", str(models))

    def run(video):
        assert "not watched" not in agent("replay", video, "--out", tmp_path).stdout
        alerts = json_lines(tmp_path / "alerts.jsonl")
        return [each for each in alerts if each["kind"] == "distraction"]

    return run


def test_a_call_warns_within_four_seconds_with_a_picture_of_it(replay, data, tmp_path):
    (warning,) = replay(data / "cabins/phones_day.mp4")
    assert warning["message"] == "Phoning"
    assert 3.5 < warning["t"] < 5
    assert [each["activity"] for each in json_lines(tmp_path / "activities.jsonl")] == ["phoning"]
    assert "Where the model saw it" in (tmp_path / "report.html").read_text()


def test_a_brief_call_does_not_warn(replay, data):
    assert replay(data / "cabins/phones_briefly.mp4") == []


def test_a_passengers_call_does_not_warn(replay, data, tmp_path):
    pair = "[0:v]crop=330:400:440:80[p];[1:v]crop=400:480:400:0,pad=730:480:330:0[d];[d][p]overlay"
    ffmpeg(
        *("-i", data / "cabins/phones_day.mp4", "-i", data / "cabins/attentive_night.mp4"),
        *("-filter_complex", pair, "-t", 6, "-preset", "ultrafast", tmp_path / "pair.mp4"),
    )
    assert replay(tmp_path / "pair.mp4") == []


def test_a_described_class_is_recognised_and_does_not_hide_a_phone(models, data):
    blue = {"looks_like": "a driver in a blue jacket", "unlike": "a driver in a white shirt"}
    model = load_general_model(models, DistractionSettings(classes={"Blue jacket": blue}))

    def seen(clip, at_s):
        picture = next(each for t, each in VideoFile(data / "cabins" / clip) if t >= at_s)
        return model.judge(model.embed(picture.scaled(800)[:, 350:])).name

    assert seen("phones_briefly.mp4", 0) == "blue_jacket"
    assert seen("phones_briefly.mp4", 4) == "phoning"
    assert seen("phones_day.mp4", 0) == "safe_driving"


def test_the_graphs_for_cpu_and_gpu_agree(models):
    pair = GeneralFolder(models).graphs()
    cpu, gpu = OnnxRunner(pair), OnnxRunner(pair.gpu.read_bytes())
    probe = probes_for("distraction")[0]
    assert np.abs(cpu(probe)[0] - gpu(probe)[0]).max() < pair.tolerance
    assert np.vdot(cpu(probe)[0], gpu(probe)[0]) > 0.98


def test_a_live_unit_warns_keeps_pictures_and_says_when_heat_stops_it(models, data, tmp_path):
    zone = tmp_path / "thermal/thermal_zone0"
    zone.mkdir(parents=True)
    (zone / "type").write_text("cpu-thermal")
    (zone / "temp").write_text("50000")
    cabin = {"source": data / "cabins/phones_day.mp4"}
    settings = {"heat": {"zones": zone.parent}, "distraction": {"keep_images": True}}
    unit = Unit(tmp_path, cabin=cabin, face_networks=models, **settings).start()
    try:
        eventually(lambda: "Phoning" in unit.output, 120)
        (zone / "temp").write_text("95000")
        eventually(lambda: "distraction model is not working" in unit.output)
        stopped_at = unit.prediction()["t"]
        eventually(lambda: unit.prediction()["t"] > stopped_at)
    finally:
        unit.stop()
    store = ImageStore(tmp_path / "state/drivers/default/activity/images.safetensors")
    kept = store.read()
    assert "phoning" in {kept.classes[label] for label in kept.labels}
    assert f"{len(kept)} images" in agent("erase", "--config", unit.config).stdout
    assert not store.path.exists()
