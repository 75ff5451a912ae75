import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.support.programs import agent, eventually, ffmpeg, json_lines


def fault_times(unit, part):
    return {each["kind"]: each["t"] for each in unit.recorded("alerts") if each["part"] == part}


def assert_no_second_missed(unit):
    seconds = [each["t"] for each in unit.recorded("predictions")]
    assert seconds == list(range(1, len(seconds) + 1))


def test_a_live_warning_reaches_every_sink_and_its_recording_explains_it(make_unit, tmp_path):
    (tmp_path / ".asoundrc").write_text(
        f'pcm.tap {{ type file slave.pcm null file "{tmp_path}/sound" }}'
    )
    unit = make_unit(
        alerts={"jsonl": "alerts.jsonl", "sound_device": "tap"}, recording={"video": True}
    )
    unit.start(HOME=str(tmp_path))
    eventually(
        lambda: "Moving left without signalling" in unit.output and unit.prediction()["t"] >= 10
    )
    assert unit.state()["faults"] == {}
    assert unit.stop() == 0
    assert_no_second_missed(unit)
    assert any((tmp_path / "sound").read_bytes())
    logged = [each | {"driver": "default"} for each in unit.recorded("alerts")]
    assert json_lines(tmp_path / "alerts.jsonl") == logged

    agent("replay", unit.drives()[0], "--out", tmp_path / "again")
    assert json_lines(tmp_path / "again/alerts.jsonl") == unit.recorded("alerts")
    for again, live in zip(
        json_lines(tmp_path / "again/predictions.jsonl"), unit.recorded("predictions"), strict=True
    ):
        assert again["probabilities"] == live["probabilities"]
        assert again["head_yaw_deg"] == pytest.approx(live["head_yaw_deg"], abs=0.11)
    assert "data:image/jpeg" in (tmp_path / "again/report.html").read_text()


def test_a_camera_and_a_bus_that_go_away_are_reported_and_picked_up_again(make_unit, tmp_path):
    unit = make_unit().start()
    eventually(lambda: unit.prediction()["speed_kmh"])
    for name in ("cabin.mp4", "can.log"):
        (tmp_path / name).rename(tmp_path / f"{name}.away")
    unplugged = unit.prediction()["t"] + 1  # at the latest
    eventually(
        lambda: (now := unit.prediction())["status"] == "no_camera" and now["speed_kmh"] is None
    )
    for name in ("cabin.mp4", "can.log"):
        (tmp_path / f"{name}.away").rename(tmp_path / name)
    eventually(lambda: unit.prediction()["status"] == "ok")
    unit.stop()
    for part in ("cabin_camera", "can_bus"):
        assert fault_times(unit, part)["fault"] < min(
            unplugged + 2, fault_times(unit, part)["recovered"]
        )
    assert_no_second_missed(unit)
    assert not list(tmp_path.rglob("*.ts"))  # no video unless asked for


def test_a_frozen_picture_is_a_fault_and_not_a_calm_driver(make_unit, tmp_path):
    freeze = "trim=0:3,tpad=stop_mode=clone:stop_duration=4"
    ffmpeg(
        "-i",
        tmp_path / "cabin.mp4",
        "-vf",
        freeze,
        "-qp",
        0,
        "-preset",
        "ultrafast",
        tmp_path / "frozen.mp4",
    )
    unit = make_unit(cabin={"source": "frozen.mp4"}).start()
    eventually(lambda: unit.prediction()["status"] == "no_camera")
    assert unit.state()["faults"] == {"cabin_camera": "the picture is frozen"}
    eventually(lambda: unit.prediction()["status"] == "ok")


def test_kill_9_loses_at_most_two_seconds_and_a_restart_begins_a_new_drive(make_unit):
    unit = make_unit().start()
    last = eventually(lambda: (t := unit.prediction()["t"]) >= 4 and t)
    unit.stop(signal.SIGKILL)
    assert json_lines(agent("replay", unit.drives()[0]).stdout)[-1]["t"] >= last - 1
    unit.start()
    eventually(lambda: len(unit.drives()) == 2 and unit.recorded("predictions"))


def test_the_wall_clock_may_jump(make_unit, fake_clock):
    clock, environment = fake_clock("+900d")
    unit = make_unit().start(**environment)
    for t, offset in ((2, "-900d\n"), (5, "+3000d\n"), (8, "+0\n")):
        eventually(lambda t=t: unit.prediction()["t"] >= t)
        clock.write_text(offset)
    unit.stop()
    assert_no_second_missed(unit)
    assert len(unit.recorded("predictions")) < 15
    assert {each["status"] for each in unit.recorded("predictions")} == {"ok"}


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "state"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_a_stuck_sink_and_a_taken_port_stop_no_warning(small_disk, make_unit, tmp_path):
    (small_disk / "filler").write_bytes(bytes(2 * 2**20))
    os.mkfifo(tmp_path / "nobody-reads")
    unit = make_unit(alerts={"jsonl": "nobody-reads", "sound_device": "absent"})
    with socket.create_server(("127.0.0.1", unit.port)):
        unit.start()
        eventually(lambda: "Moving left without signalling" in unit.output)
    assert "recording: No space left on device" in unit.output
    (small_disk / "filler").unlink()
    eventually(lambda: "The recording works again" in unit.output and unit.recorded("predictions"))
    eventually(lambda: "speaker" in unit.state().get("faults", ()))
    assert unit.stop() == 0
    assert json_lines(agent("replay", unit.drives()[0]).stdout)


def test_the_watchdog_is_fed_once_for_each_prediction(make_unit, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"foreglance-test-{os.getpid()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(30)
        unit = make_unit().start(NOTIFY_SOCKET=f"@{name}")
        messages = [systemd.recv(99) for _ in range(3)]
        assert unit.stop() == 0
        while messages[-1] != b"STOPPING=1":
            messages.append(systemd.recv(99))
    firsts = [message.partition(b"\n")[0] for message in messages[:-1]]
    assert firsts == [b"READY=1"] + [b"WATCHDOG=1"] * len(unit.recorded("predictions"))


def test_the_live_page_shows_the_drive_and_sheds_its_picture_under_heat(
    make_unit, browser, tmp_path
):
    zone = tmp_path / "zones/thermal_zone7"
    zone.mkdir(parents=True)
    (zone / "type").write_text("gpu-thermal\n")
    (zone / "temp").write_text("50000\n")
    unit = make_unit(heat={"zones": "zones"}).start()
    eventually(unit.state)
    page = browser.new_page(viewport={"width": 360, "height": 740})
    expect.set_options(timeout=30_000)
    page.goto(unit.url)
    page.wait_for_function("document.querySelector('img').naturalWidth == 480")
    expect(page.locator("#calibration")).to_contain_text("learned from")
    expect(page.locator("#notices")).to_contain_text("Expecting a left")
    expect(page.locator("#health")).to_contain_text("onnxruntime")
    expect(page.locator("meter")).to_have_count(5)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(
            urllib.request.Request(unit.url + "frame.jpg", headers={"Host": "other.example"})
        )
    (zone / "temp").write_text("95000\n")
    expect(page.locator("img")).to_be_hidden()
    expect(page.locator("#view")).to_contain_text("paused while the unit is hot")
    expect(page.locator("#health")).to_contain_text("training, pictures")
    assert unit.prediction()["status"] == "ok"
    unit.stop()
    expect(page.locator("h1")).to_have_text("The agent is not answering")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cabin": {"sorce": "x"}}, "unknown key cabin.sorce; did you mean source?"),
        ({"recording": {"quota_mb": "lots"}}, "recording.quota_mb: Input should be a valid number"),
        ({"can": {"vehicle": "obd3"}}, "no vehicle profile obd3"),
        ({"can": {"vehicle": "toyota"}}, "needs the car's DBC"),
        ({"gnss": {"map": "town.osm"}}, "gnss.map needs a position"),
        ({"driver": "../other"}, "driver: use up to 64"),
        ({"backend": "tensorrt"}, "tensorrt back end is not available"),
    ],
)
def test_a_wrong_setting_is_named(make_unit, settings, message):
    assert message in agent("run", "--config", make_unit(**settings).config, succeeds=False).stderr
