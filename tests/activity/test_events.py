import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driver_models.datasets.activities import ai_city_id
from driver_models.datasets.image_folders import read_images
from tests.support.programs import agent, eventually, json_lines
from tests.support.unit import Unit
from vehicle_agent.alerts.distraction import Activity, DistractionWatch, follow
from vehicle_agent.alerts.driver import DriverState
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.extraction.annotations import read_annotations, video_key
from vehicle_agent.extraction.challenge import Event, score, video_ids
from vehicle_agent.serving.profile import Learned, profile_of
from vehicle_agent.tick import Tick

NAMES = {".": "safe", "p": "phone", "t": "talking", "?": "?", " ": None}
RISKS = {"t": "mild"}  # the others have none, as in an older drive
HEADER = "User ID,Filename,Camera View,Activity Type,Start Time,End Time,Label/Class ID,Block\n"


def smoothed(frames, moving=True):
    """A letter for each frame, at five a second."""
    watch, activities, alerts = DistractionWatch(), [], []
    for index, letter in enumerate(frames):
        tick = Tick(5 * index, None, activity=NAMES[letter], activity_risk=RISKS.get(letter))
        alerts += watch.step(tick, DriverState(), moving, WarningSettings())
        if watch.activity:
            follow(activities, watch.activity)
    return activities, [(alert.t, alert.kind, alert.stage) for alert in alerts]


def test_an_event_has_the_times_of_its_frames_and_bridges_flicker():
    frames = "...p......" + "." * 10 + "ppppppppp?.tpppppppp" + "." * 20
    assert smoothed(frames) == ([Activity("phone", 4.0, 7.8)], [(7.0, "distraction", 1)])
    assert smoothed(frames, moving=False)[1] == []
    assert smoothed("t" * 20 + " " * 20 + "t" * 20) == (
        [Activity("talking", 0, 3.8), Activity("talking", 8, 11.8)],
        [(3, "activity", 1)],
    )


def test_a_call_warns_ever_more_urgently_until_it_ends_and_a_mild_activity_is_noticed_once():
    stages = [(3, 1), (6, 2), (9, 3), (12, 3)]
    assert smoothed("p" * 70 + "." * 30)[1] == [(t, "distraction", stage) for t, stage in stages]
    assert smoothed("t" * 500)[1] == [(3, "activity", 1)]


@given(st.lists(st.tuples(st.sampled_from(".pt? "), st.integers(1, 15)), max_size=20))
def test_events_are_in_order_and_later_frames_change_only_the_last_ones_end(runs):
    frames = "".join(letter * count for letter, count in runs)
    whole, early = smoothed(frames)[0], smoothed(frames[: len(frames) // 2])[0]
    assert [each.start for each in early] == [each.start for each in whole[: len(early)]]
    assert early[:-1] == whole[: len(early[:-1])]
    assert all(each.end - each.start >= 0.999 for each in whole)


def test_a_replay_warns_of_a_call_and_its_report_shows_where(rendered, tmp_path, browser):
    agent("replay", rendered / "call.mp4", "--activity", rendered / "model", "--out", tmp_path)
    (call,) = json_lines(tmp_path / "activities.jsonl")
    assert list(call.values()) == [
        "phone_call_left",
        pytest.approx(2, abs=0.3),
        pytest.approx(8, abs=0.3),
    ]
    alert, *_ = (
        each for each in json_lines(tmp_path / "alerts.jsonl") if each["kind"] == "distraction"
    )
    assert (alert["message"], alert["t"]) == ("Phone call left", pytest.approx(5, abs=0.4))
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert "Phone call left" in page.inner_text("#activities")
    assert page.evaluate("document.querySelector('#activities img').naturalWidth") == 320


def test_the_live_agent_warns_and_its_drive_replays_the_warning(rendered, tmp_path):
    settings = {
        "cabin": {"source": rendered / "call.mp4"},
        "activity": {"model": rendered / "model"},
    }
    unit = Unit(tmp_path, **settings).start()
    try:
        eventually(lambda: "Phone call left" in unit.output, 90)
    finally:
        unit.stop()
    agent("replay", unit.drives()[0], "--out", tmp_path / "again")
    assert json_lines(tmp_path / "again/alerts.jsonl") == unit.recorded("alerts")


def test_a_unit_alone_learns_its_imported_images_afresh_for_a_new_model(rendered, tmp_path):
    agent("extract", "synthetic:9", "--out", tmp_path / "own")
    unit = Unit(tmp_path, cabin={"source": "absent"}, activity={"model": rendered / "model"})
    agent("import-images", tmp_path / "own", "--config", unit.config)
    profile = profile_of(tmp_path / "state", "default", "activity")
    profile.write(Learned(lineage="an earlier model", live="00000000", newest_clip=150))
    try:
        unit.start()
        eventually(lambda: profile.read().personal, 300)
    finally:
        unit.stop()
    assert profile.read().live != "00000000"
    assert "150 images" in agent("erase", "--config", unit.config).stdout
    assert not profile.folder.exists()


def test_a_missing_activity_model_is_a_fault_and_stops_nothing(rendered, tmp_path):
    unit = Unit(
        tmp_path, cabin={"source": rendered / "call.mp4"}, activity={"model": "gone"}
    ).start()
    try:
        eventually(
            lambda: unit.prediction()["t"] > 1 and "activity model is not working" in unit.output
        )
    finally:
        unit.stop()


def test_annotated_video_gives_images_a_submission_and_its_score(rendered, tmp_path):
    user = tmp_path / "A1/user_id_7"
    user.mkdir(parents=True)
    for view in ("Dashboard", "Rear_view"):
        shutil.copy(rendered / "call.mp4", user / f"{view}_user_id_7_NoAudio_3.MP4")
    rows = """\
70, Dashboard_User_id_7_3, Dashboard, Distracted,0:00:00,0:00:02,NA ,None
 , , Dashboard, Distracted,0:00:02,0:00:08,3,None
 , , Dashboard, Distracted,0:00:08,0:00:12,0,None
 , , Dashboard, Distracted,0:00:09,soon,4,None
 , , Dashboard, Distracted,0:00:09,0:00:11,44,None
 , , Rearview, Distracted,0:00:09,0:00:11,4,None
 , Rear_view_User_id_7_3, Rear_view, Distracted,0:00:02,0:00:08,3,None
"""
    (user / "user_id_7.csv").write_text(HEADER + rows)
    (tmp_path / "A1/video_ids.csv").write_text(
        "video_id,video_files\n5,Dashboard_user_id_7_NoAudio_3.MP4,Rear_view_user_id_7_NoAudio_3.MP4\n"
    )
    said = agent("extract", tmp_path / "A1", "--out", tmp_path / "images").stderr
    assert [f"line {number}:" in said for number in range(2, 9)] == [0, 0, 0, 1, 1, 1, 0]
    images = read_images(tmp_path / "images", (80, 60))
    assert (images.classes, set(images.subjects)) == (
        ("00_normal_driving", "03_phone_call_left"),
        {"7"},
    )
    assert images.labels.tolist() == [0] * 4 + [1] * 8
    submission = tmp_path / "submission.txt"
    agent("aicity", "submit", tmp_path / "A1", "--model", rendered / "model", "--out", submission)
    assert submission.read_text() == "5 3 2 8\n"
    (row,) = json.loads(agent("aicity", "score", submission, tmp_path / "A1", "--json").stdout)
    assert (row["events"], row["f1"]) == (1, 1)


def test_the_real_annotations_are_read_whole_and_scored_by_the_one_second_rule(data, caplog):
    rows = read_annotations(data / "aicity")
    assert (len(rows), caplog.text) == (3 * 2 * 3 * 18, "")
    assert (rows[0].video, rows[0].start, rows[0].end) == (
        video_key("Dashboard_user_id_24026_NoAudio_3.MP4"),
        8,
        31,
    )
    ids = video_ids(data / "aicity", rows)

    def f1(late_s, copies=1):
        events = {
            Event(ids[r.video], ai_city_id(r.label), r.start - 1, r.end + late_s) for r in rows
        }
        return score([*events] * copies, rows, ids)["f1"]

    assert (f1(1), f1(1.5), f1(0, copies=2)) == (1, 0, pytest.approx(2 / 3))
