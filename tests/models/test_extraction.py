import shutil

import numpy as np
import pytest
from scipy.io import savemat

from driver_models.bundle import STARTER, Bundle
from driver_models.datasets.finder import read_clips
from driver_models.features.names import CLASSES, FEATURES
from driver_models.intention.predictor import Predictor
from foreglance.errors import InputError
from tests.support.programs import agent, printed_by
from vehicle_agent.advisor import Advisor
from vehicle_agent.cli import app
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.synthetic.footage import write_video
from vehicle_agent.synthetic.script import LEFT, Event, Script
from vehicle_agent.tick import Tick


def write_download(root, label, name, glance_deg, frames=150):
    folder = root / "face_camera" / label / name
    folder.mkdir(parents=True)
    script = Script(frames / 25, (Event("glance", 3, 2, glance_deg),))
    write_video(script, folder / "rendered.mp4", (320, 240))
    (folder / "rendered.mp4").rename(folder / f"video_{name}.avi")
    rows = np.empty(max(frames, 150), object)
    rows[:] = [{"speed": 70.0, "heading": 3.0}] * len(rows)
    params = {
        "id": name,
        "frame_start": 1,
        "frame_end": 150,
        "laneInfo": "1,2,0",
        "frame_data": rows,
    }
    savemat(folder / f"params_{name}.mat", {"params": params})
    return folder


def test_the_full_download_becomes_clips_that_keep_its_terms(tmp_path):
    write_download(tmp_path, "lchange", "20141019_091035_1_151", 40, frames=175)
    damaged = write_download(tmp_path, "end_action", "20141019_091135_1_151", 0, frames=60)
    said = agent("extract", tmp_path, "--out", tmp_path / "clips").stderr
    assert f"{damaged.name}: its video stops" in said
    data = read_clips(tmp_path / "clips")
    (clip,) = data.clips
    assert (CLASSES[clip.label], clip.recording) == ("left_lane_change", "20141019_091035")
    assert not data.sources[0].commercial_use
    last = dict(zip(FEATURES, clip.features[-1], strict=True))
    assert (last["lane_left"], last["lane_right"], last["speed"], last["speed_known"]) == (
        1,
        -1,
        0,
        1,
    )
    assert np.flatnonzero(clip.features[:, FEATURES.index("yaw")] > 0.6).mean() == pytest.approx(
        100, abs=5
    )
    assert Predictor(Bundle.load(STARTER)).tally([clip]).confusion[1, 1] == 1


def test_recorded_drives_become_clips_of_their_drivers(tmp_path):
    script = Script(60, (Event("lane_change", 30, 5, LEFT),))
    advisor, row = Advisor(Predictor(Bundle.load(STARTER))), np.ones(len(FEATURES), np.float32)
    outcomes = [advisor.step(Tick(k, row, vehicle=script.vehicle(k / 25))) for k in range(1, 1500)]
    for driver in ("ann", "bo"):
        Recorder(tmp_path / "fleet" / driver / "drives", 10**8, driver).write(outcomes)
    printed_by(app, "extract", tmp_path / "fleet", "--out", tmp_path / "clips")
    clips = read_clips(tmp_path / "clips").clips
    assert [(c.driver, c.label) for c in clips if c.label] == [("ann", 1), ("bo", 1)]
    assert len({clip.recording for clip in clips}) == 2
    with pytest.raises(InputError, match="not empty"):
        printed_by(app, "extract", tmp_path / "fleet", "--out", tmp_path)
    shutil.rmtree(tmp_path / "fleet")
    with pytest.raises(InputError, match="expected recorded drives"):
        printed_by(app, "extract", tmp_path, "--out", tmp_path / "x")
    assert not (tmp_path / "x").exists()
