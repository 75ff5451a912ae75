"""What surrounds the general model, which needs no download."""

from dataclasses import replace

import numpy as np
import pytest

from driver_models.pretrained import SIGLIP
from foreglance.errors import InputError
from tests.support.programs import agent
from tests.support.stories import assess, during, look
from vehicle_agent.distraction.crop import DriverCrop, Head
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.distraction.general import Sighting
from vehicle_agent.distraction.pace import Pace
from vehicle_agent.distraction.settings import BUILT_IN, read_distraction
from vehicle_agent.doctor.distraction import check_distraction
from vehicle_agent.live.config import Config
from vehicle_agent.sensors.picture import Picture, Region

SAFE, PHONING = Sighting("safe_driving", "none"), Sighting("phoning", "serious")


def test_without_the_model_a_replay_and_doctor_say_so(short_drive, tmp_path):
    said = agent("replay", short_drive / "cabin.mp4", "--out", tmp_path).stdout
    for text in (said, (tmp_path / "report.html").read_text()):
        assert "phone use was not watched for" in text
        assert "vehicle-agent models --distraction" in text
    finding = check_distraction(Config(cabin={"source": "csi:0"}))
    assert (finding.result, finding.detail) == ("warn", "phone use is not watched for")
    assert "vehicle-agent models --distraction" in finding.remedy


def test_a_half_copied_model_fails_and_is_not_taken_for_an_absent_one(tmp_path):
    (tmp_path / "distraction").mkdir()
    (tmp_path / "distraction/image-int8.onnx").write_bytes(b"half")
    finding = check_distraction(Config(cabin={"source": "csi:0"}, face_networks=tmp_path))
    assert finding.result == "fail"


def test_a_download_that_is_not_the_pinned_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "other").write_bytes(b"other weights")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: tmp_path / "other")
    with pytest.raises(InputError, match="SHA-256"):
        GeneralFolder(tmp_path).prepare(SIGLIP)
    assert not GeneralFolder(tmp_path).exists


def test_a_fleet_adds_changes_and_turns_off_classes(tmp_path):
    path = tmp_path / "agent.toml"
    path.write_text(
        'driver = "ana"\n[distraction.classes]\nDrinking.risk = "mild"\nsmoking.risk = "none"\n'
        '"No seat belt".looks_like = "a driver without a seat belt"\n'
    )
    watched = read_distraction(path).watched
    assert list(watched) == ["phoning", "texting", "drinking", "eating", "no_seat_belt"]
    assert watched["drinking"].looks_like == BUILT_IN["drinking"].looks_like
    assert (watched["drinking"].risk, watched["no_seat_belt"].risk) == ("mild", "mild")
    for table, cause in [
        ("safe.looks_like = 'x'", "cannot be the name"),
        ("a.limit = 0", "looks_like"),
    ]:
        path.write_text(f"[distraction.classes]\n{table}")
        with pytest.raises(InputError, match=cause):
            read_distraction(path)


def asked(answer, moving=True, seconds=10, **state):
    """The times at which the general model is asked."""
    pace, times, random = Pace(), [], np.random.default_rng(0)
    vars(pace).update(state)
    still = random.integers(256, size=(20, 20, 3))
    for t in np.arange(5 * seconds) / 5:
        rgb = (random.integers(256, size=(20, 20, 3)) if moving else still).astype(np.uint8)
        if pace.due(t, rgb):
            pace.answered(t, rgb, answer(t))
            times.append(round(t, 1))
    return times


def test_the_model_is_asked_only_as_often_as_it_is_needed():
    assert asked(lambda _: SAFE, moving=False) == [0, 3, 6, 9]
    assert asked(lambda _: SAFE, seconds=2) == [0, 0.6, 1.2, 1.8]
    assert asked(lambda _: SAFE, sparing=True) == [0, 2, 4, 6, 8]
    assert asked(lambda _: SAFE, seconds=4, cost_s=0.13) == [0, 1.2, 2.4, 3.6]
    call = asked(lambda t: PHONING if t > 1 else SAFE, seconds=6)
    assert call == [0, 0.6, *np.arange(12, 47, 2) / 10, 5.2, 5.8]


def test_the_crop_follows_the_driver_holds_while_hidden_and_greys_a_passenger():
    rgb = np.random.default_rng(0).integers(256, size=(400, 800, 3), dtype=np.uint8)
    rgb[:, 400:] //= 2
    picture, crop = Picture.from_rgb(rgb), DriverCrop()
    assert crop.cut(picture, 800).shape == (400, 800, 3)
    crop.follow(0, picture, Head(Region(300, 300, 50), 0.5, sure=False))  # a dial, perhaps
    assert crop.cut(picture, 800).shape == (400, 800, 3)
    crop.follow(0, picture, Head(Region(600, 100, 100), 0))
    alone = crop.cut(picture, 800)
    assert alone.shape == (270, 220, 3)
    crop.follow(1, picture, None, [Region(440, 100, 100)])
    beside = crop.cut(picture, 800)
    assert np.ptp(beside[:, :30]) == 0
    assert (beside[:, 30:] == alone[:, 30:]).all()
    crop.follow(2, picture, Head(Region(200, 100, 100), 0.8))  # a side view: the hands lie ahead
    assert crop.cut(picture, 800).shape[1] == pytest.approx(270, abs=1)


@pytest.mark.parametrize(
    ("looks", "hand_low", "warned"),
    [
        ((5, 9, 13), True, [14]),
        ((5, 9, 13), False, []),
        ((5, 9), True, []),
        ((5, 20, 35), True, []),
    ],
)
def test_repeated_looks_at_the_lap_with_a_hand_low_are_texting(looks, hand_low, warned):
    down = [during(t, t + 1.2, look(head_pitch_deg=-40)) for t in looks]
    story = assess(change=[*down, lambda tick: replace(tick, hand_low=hand_low)], seconds=40)
    alerts = [alert for each in story for alert in each.alerts if alert.kind == "distraction"]
    assert [(round(alert.t), alert.message) for alert in alerts] == [(t, "Texting") for t in warned]
