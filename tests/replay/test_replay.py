import ast
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from tests.support.programs import agent, ffmpeg, json_lines
from vehicle_agent.drives.replay import Footage, replay_footage
from vehicle_agent.sensors.encoder import VideoWriter
from vehicle_agent.synthetic.footage import write_video
from vehicle_agent.synthetic.script import Event, Script

DEMO_WARNINGS = ["unsignalled_manoeuvre", "microsleep", "eyes_closed", "blind_spot"]


def predictions(video, **options):
    outcomes = replay_footage(Footage(video, **options)).outcomes
    return [vars(each.prediction) for each in outcomes if each.prediction]


def share(prediction, side):
    return sum(p for name, p in prediction["probabilities"].items() if name.startswith(side))


@pytest.fixture(scope="module")
def whole(short_drive):
    return predictions(short_drive / "cabin.mp4")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    agent("demo", "--out", folder)
    return folder


def test_the_demo_raises_the_alerts_of_its_script(demo):
    alerts = json_lines(demo / "alerts.jsonl")
    assert [each["side"] for each in alerts if each["level"] == "notice"] == [
        "left",
        "right",
        "left",
    ]
    warnings = [each["kind"] for each in alerts if each["level"] == "warning"]
    assert warnings == DEMO_WARNINGS
    assert [each["t"] for each in json_lines(demo / "predictions.jsonl")] == list(range(1, 61))


def test_the_manuals_python_examples_run(demo, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/demo").symlink_to(demo)
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    command = [sys.executable, "-c", "".join(re.findall(r"(?s)```python\n(.*?)```", manual))]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    warnings, shape, *scores = map(ast.literal_eval, printed.splitlines())
    assert (warnings, shape) == (DEMO_WARNINGS, (60, 5))
    assert len(scores) == 2 and min(scores) > 0.5


@pytest.fixture
def report(demo, browser):
    """At a phone's width, by touch, and with no network."""
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
    page, problems, requests = browser.new_context(offline=True, **phone).new_page(), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((demo / "report.html").as_uri())
    yield page
    assert (problems, len(requests)) == ([], 1)
    page.context.close()


def test_the_report_says_why_it_warned_and_what_it_did_not_watch(demo, report):
    widths = report.eval_on_selector_all("figure img", "all => all.map(each => each.naturalWidth)")
    assert widths == [320] * len(json_lines(demo / "alerts.jsonl"))
    report.get_by_text("Eyes closed", exact=True).tap()
    assert "Eyes shut for 3.0 s; limit 3 s" in report.inner_text("#chosen")
    assert re.match(r"0:42\.\d .* km/h .* eyes 0% open", report.inner_text("#readout"))
    assert "Phone use was not watched for" in report.inner_text("#gaps")
    assert report.evaluate("document.documentElement.scrollWidth") == 360


def test_the_report_is_worked_by_keyboard_and_printed(report):
    report.select_option("#filter", "eyes_closed")
    assert report.locator("figure:visible").count() == 1
    for key in "n++":
        report.locator("canvas").press(key)
    start, end = (float(each) for each in re.findall(r"0:([\d.]+)", report.inner_text("#span")))
    assert ((start + end) / 2, end - start) == pytest.approx((42, 7.5), abs=0.3)
    report.get_by_text("Zoom out").tap()
    report.get_by_text("Whole drive").tap()
    assert report.inner_text("#span") == "0:00.0 to 1:00.0"
    report.emulate_media(media="print")
    assert not report.locator("#in").is_visible()
    assert report.locator("canvas").is_visible()


def test_a_real_drive_has_its_known_yaw_and_speed(data, tmp_path):
    can = "--can", data / "can/toyota_rav4.log.gz", "--dbc", data / "can/toyota_2024.dbc"
    agent(
        "replay",
        data / "video/face_turns_and_nods.mp4",
        *can,
        "--speed",
        "SPEED.SPEED",
        "--out",
        tmp_path,
    )
    seconds = {each["t"]: each for each in json_lines(tmp_path / "predictions.jsonl")}
    assert list(seconds) == list(range(1, 17))
    # The head is turned 50°, but its nose and one eye are off the picture, and it reads 10° short.
    assert seconds[9]["head_yaw_deg"] == pytest.approx(50 - 10, abs=3)
    assert seconds[11]["head_yaw_deg"] == pytest.approx(-47, abs=8)
    assert seconds[10]["speed_kmh"] == pytest.approx(72.8, abs=0.2)


def test_a_real_still_head_predicts_straight_and_its_closed_eyes_warn_once(data, tmp_path):
    agent("replay", data / "video/face_still_eyes_close.mp4", "--out", tmp_path)
    assert all(share(each, "straight") > 0.5 for each in json_lines(tmp_path / "predictions.jsonl"))
    alerts = json_lines(tmp_path / "alerts.jsonl")
    assert [each["kind"] for each in alerts] == ["microsleep", "eyes_closed"]
    assert alerts[1]["t"] == pytest.approx(7.5, abs=0.3)


@pytest.mark.parametrize(("side", "degrees"), [("left", 35), ("right", -35)])
def test_a_sustained_mirror_check_moves_probability_to_its_side(tmp_path, side, degrees):
    write_video(Script(8, (Event("glance", 4, 3, degrees),)), tmp_path / "cabin.mp4", (320, 240))
    seconds = predictions(tmp_path / "cabin.mp4")
    assert all(share(each, "straight") > 0.5 for each in seconds[:4])
    assert all(share(each, side) > 0.7 for each in seconds[4:])


def test_two_replays_are_identical_and_never_import_torch(short_drive, whole):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "vehicle_agent",
        "replay",
        short_drive / "cabin.mp4",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json_lines(result.stdout) == whole
    assert " torch\n" not in result.stderr


@pytest.mark.parametrize(("frames", "seconds"), [(125, 5), (149, 5), (150, 6)])
def test_cutting_a_drive_short_changes_nothing_before_the_cut(
    short_drive, whole, tmp_path, frames, seconds
):
    ffmpeg("-i", short_drive / "cabin.mp4", "-c", "copy", "-frames:v", frames, tmp_path / "cut.mp4")
    assert predictions(tmp_path / "cut.mp4") == whole[:seconds]


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.ts"])
def test_a_recording_that_lost_power_gives_results_up_to_the_cut(
    short_drive, whole, tmp_path, name
):
    path = tmp_path / name
    ffmpeg("-i", short_drive / "cabin.mp4", "-c", "copy", "-movflags", "faststart", path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    found = predictions(path)
    assert 4 <= len(found) < 12
    assert found == whole[: len(found)]


@pytest.mark.parametrize(
    "conversion",
    [
        ("-r", 10),
        ("-r", 59.94),
        ("-vf", "select='lt(t,3)+not(mod(n,3))+gt(t,11.9)'", "-vsync", "vfr"),
        ("-vf", "scale=1280:960,format=gray", "-c:v", "mjpeg"),
        ("-vf", "scale=240:360", "-aspect", "4:3", "-output_ts_offset", 100),
    ],
)
def test_rate_size_and_colour_do_not_change_the_story(short_drive, whole, tmp_path, conversion):
    ffmpeg(
        "-i", short_drive / "cabin.mp4", "-preset", "ultrafast", *conversion, tmp_path / "other.mkv"
    )
    found = predictions(tmp_path / "other.mkv")
    assert [each["head_yaw_deg"] for each in found[4:11]] == pytest.approx(
        [each["head_yaw_deg"] for each in whole[4:11]], abs=5
    )
    assert share(found[6], "left") > 0.7


@pytest.mark.parametrize(
    ("turn", "rotate"), [("transpose=1", 90), ("transpose=2", 270), ("hflip,vflip", 180)]
)
def test_rotation_metadata_is_honoured(short_drive, whole, tmp_path, turn, rotate):
    ffmpeg("-i", short_drive / "cabin.mp4", "-t", 5, "-vf", turn, tmp_path / "turned.mp4")
    path = tmp_path / "tagged.mp4"
    try:
        ffmpeg("-display_rotation", rotate, "-i", tmp_path / "turned.mp4", "-c", "copy", path)
    except subprocess.CalledProcessError:  # before FFmpeg 6
        ffmpeg(
            "-i", tmp_path / "turned.mp4", "-c", "copy", "-metadata:s:v", f"rotate={rotate}", path
        )
    assert predictions(path)[4]["head_yaw_deg"] == pytest.approx(whole[4]["head_yaw_deg"], abs=4)


def test_a_mirrored_camera_can_be_declared(short_drive, whole):
    mirrored = predictions(short_drive / "cabin.mp4", mirrored=True)
    assert mirrored[4]["head_yaw_deg"] == pytest.approx(-whole[4]["head_yaw_deg"], abs=5)


def test_a_terminal_that_lacks_a_paths_letters_still_gets_the_result(
    short_drive, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = agent("replay", short_drive / "cabin.mp4", "--out", tmp_path / "été")
    assert result.stdout.endswith("\\xe9t\\xe9/report.html\n")


def test_no_face_gives_a_status_and_no_guess(tmp_path):
    with closing(VideoWriter(tmp_path / "dark.mp4", 25)) as video:
        for t in [*np.arange(0, 1, 0.04), *np.arange(2, 3, 0.04)]:
            video.write(t, np.zeros((120, 160, 3), np.uint8))
    found = predictions(tmp_path / "dark.mp4")
    assert [each["status"] for each in found] == ["no_face", "no_camera", "no_face"]
    assert all(
        max(each["probabilities"].values()) == 0.2 and each["head_yaw_deg"] is None
        for each in found
    )


def test_the_offset_moves_the_log_and_speed_is_unknown_past_its_end(short_drive):
    options = "--can", short_drive / "can.log", "--vehicle", "synthetic", "--can-offset", 6
    found = json_lines(agent("replay", short_drive / "cabin.mp4", *options).stdout)
    assert found[0]["speed_kmh"] == pytest.approx(Script(12).vehicle(7).speed_kmh, abs=0.06)
    assert (found[9]["speed_kmh"], found[9]["status"]) == (None, "speed_lost")


def test_an_annotated_video_is_written_and_a_file_name_stays_text(short_drive, tmp_path):
    source = shutil.copy(short_drive / "cabin.mp4", tmp_path / "http:<b>é $(x).mp4")
    agent("replay", source, "--out", tmp_path / "my results", "--video")
    assert "http:&lt;b&gt;é" in (tmp_path / "my results/report.html").read_text()
    with av.open(str(tmp_path / "my results/annotated.mp4")) as video:
        assert sum(1 for _ in video.decode(video=0)) == 300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.mp4", "absent.mp4: no such video"),
        ("empty", "empty: the video is empty"),
        ("headless.mp4", "headless.mp4: not a readable video"),
        ("can.log", "can.log: not a readable video"),
        ("cabin.mp4 --can can.log", "say how to read CAN"),
        ("cabin.mp4 --can can.log --vehicle obd2", "can.log: no frame"),
        ("cabin.mp4 --can can.log --dbc empty --speed A.B", "empty: the DBC is empty"),
        ("cabin.mp4 --can backwards.log --vehicle synthetic", "backwards.log: time runs backwards"),
        ("out", "out: not a recorded drive"),
        ("cabin.mp4 --model absent", "absent: no such model bundle"),
        ("cabin.mp4 --backend tensorrt", "tensorrt back end is not available"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_earlier_results(
    short_drive, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(shutil.copytree(short_drive, tmp_path / "here"))
    here = tmp_path / "here"
    (here / "empty").touch()
    (here / "headless.mp4").write_bytes((here / "cabin.mp4").read_bytes()[:20_000])
    (here / "backwards.log").write_text("".join(f"({300 - k}.0) a 100#0000\n" for k in range(300)))
    (here / "out").mkdir()
    (here / "out/predictions.jsonl").write_text("earlier")
    (line,) = agent(
        "replay", *arguments.split(), "--out", "out", succeeds=False
    ).stderr.splitlines()
    assert message in line
    assert [path.read_text() for path in (here / "out").iterdir()] == ["earlier"]
