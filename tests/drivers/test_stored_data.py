"""The choice of driver, erasure, expiry and video, on a unit's files."""

import json
import os
import shutil
import tempfile
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreglance.errors import InputError
from tests.live.test_recording import quiet, tick_at
from tests.support.unit import toml_of
from vehicle_agent.advisor import Advisor, Outcome
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.log import append_alerts, logged_alerts
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.commands import drivers as commands
from vehicle_agent.drivers.choice import current_driver, driver_at_start
from vehicle_agent.drives.expiry import DAY_S, ages_s, expire_drives
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.drives.replay import replay_drive
from vehicle_agent.drives.video import Frame, WarningVideoRecorder
from vehicle_agent.live.config import load_config
from vehicle_agent.sensors.picture import Picture
from vehicle_agent.sensors.video import VideoFile

NOW = 1.8e9


def configured(folder, **settings):
    usual = {"state_dir": "state", "cabin": {"source": "csi:0"}}
    (folder / "agent.toml").write_text(toml_of(usual | settings))
    return folder / "agent.toml"


def test_a_choice_lasts_until_the_configuration_names_another_driver(tmp_path):
    commands.driver(" Ann\r\n", configured(tmp_path))
    assert driver_at_start(load_config(configured(tmp_path))) == "ann"
    assert driver_at_start(load_config(configured(tmp_path, driver="bo"))) == "bo"
    assert driver_at_start(load_config(configured(tmp_path))) == "default"
    for name in ("", "../ann", "Ann Lee", "*"):
        with pytest.raises(InputError, match="cannot name a driver"):
            commands.driver(name, tmp_path / "agent.toml")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_files_belong_to_the_service_and_an_export_to_the_caller():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "state").mkdir(0o700)
        shutil.chown(folder / "state", "nobody")
        commands.driver("ann", configured(folder))
        commands.export(folder / "ann.zip", None, folder / "agent.toml")
        assert (folder / "state/driver.json").owner() == "nobody"
        assert (folder / "ann.zip").owner() == "root"


def test_erasing_one_driver_spares_the_rest_and_a_slip_erases_nothing(tmp_path, capsys):
    config, log = configured(tmp_path, alerts={"jsonl": "log"}), tmp_path / "log"
    alert = Alert.of(1, "eyes_closed", "Eyes closed")
    for driver in ("ann", "bo"):
        append_alerts(log, driver, [alert])
        Recorder(tmp_path / "state/drives", 10**8, driver).write(outcomes(1, 3))
    (tmp_path / "log.1").write_text(json.dumps(vars(alert)) + "\n" + log.read_text())
    commands.driver("ann", config)
    with pytest.raises(InputError, match="nothing of anne; did you mean ann"):
        commands.erase("anne", config=config)
    commands.erase(config=config)
    assert "1 drives, 0 images, 3 logged alerts" in capsys.readouterr().out
    assert [name for name, _ in logged_alerts(log)] == ["bo", "bo"]
    assert current_driver(load_config(config)) == "default"
    commands.erase(everyone=True, config=config)
    assert not list(logged_alerts(log)) and not list(tmp_path.glob("state/*/*"))


@pytest.mark.parametrize(
    ("days_ago", "ages"),
    [
        ([100, 50, 1], [100, 50, 1]),
        ([100, 20000, 1], [100, 1, 1]),  # it booted in 1970
        ([50, 300, 1], [50, 50, 1]),  # it booted with an old time
        ([100, -5000, 50], [100, 50, 50]),  # one drive is dated in the future
        ([7100, 7050, 7001], [0, 0, 0]),  # the clock is now 19 years ahead
        ([-20000, -20050], [0, 0]),  # the clock is now in 1970
        ([100, None, 50], [100, 50, 50]),
    ],
)
def test_a_wrong_clock_makes_no_drive_older(days_ago, ages):
    dates = [None if days is None else NOW - days * DAY_S for days in days_ago]
    assert [round(age / DAY_S) for age in ages_s(dates, NOW)] == ages


@given(
    st.lists(st.integers(0, 1000), min_size=2, max_size=9), st.integers(-30000, 30000), st.data()
)
def test_one_wrong_date_never_ages_a_drive_past_the_one_before_it(days_ago, error, data):
    true = sorted(days_ago, reverse=True)
    wrong = data.draw(st.integers(1, len(true) - 1))
    dates = [NOW - (days + error * (place == wrong)) * DAY_S for place, days in enumerate(true)]
    for place, age in enumerate(ages_s(dates, NOW)):
        assert 0 <= age <= true[place - (place == wrong)] * DAY_S


def test_drives_of_an_earlier_release_expire_only_once_a_limit_is_chosen(tmp_path):
    for number, (drive_format, days) in enumerate([(2, 200), (3, 100), (3, 80)], 1):
        drive = tmp_path / f"drive-{number:06}"
        (drive / "00000001").mkdir(parents=True)
        started = datetime.fromtimestamp(NOW - days * DAY_S, timezone.utc).isoformat()
        manifest = {"format": drive_format, "started_at": started}
        (drive / "manifest.json").write_text(json.dumps(manifest))
    for chosen, left in ((False, "13"), (True, "3")):
        expire_drives(tmp_path, 90 * DAY_S, NOW, older_formats=chosen)
        assert "".join(sorted(each.name[-1] for each in tmp_path.iterdir())) == left


def outcomes(first, last):
    return [Outcome(tick_at(index), None, None, quiet()) for index in range(first, last + 1)]


def test_a_drive_explains_the_warnings_on_both_sides_of_a_change_of_settings(tmp_path):
    advisor, recorder, live = Advisor(None), Recorder(tmp_path, 10**8, "ann"), []
    for index in range(1, 501):
        if index == 330:  # in the middle of the second closure, which goes on counting
            advisor.settings = WarningSettings(microsleep_s=0.8, eyes_closed_s=1.6)
        tick, shut = tick_at(index), 100 <= index < 150 or 310 <= index < 360
        look = replace(tick.look, eye_openness=float(not shut))
        live.append(advisor.step(replace(tick, look=look, faults=())))
    for second in range(20):
        recorder.write(live[25 * second : 25 * second + 25])
    alerts = [alert for each in live for alert in each.alerts]
    assert [(each.kind, each.limit_s, round(each.t * 25)) for each in alerts] == [
        ("microsleep", 1.2, 129),
        ("microsleep", 0.8, 330),
        ("eyes_closed", 1.6, 349),
    ]
    assert [a for each in replay_drive(recorder.drive).outcomes for a in each.alerts] == alerts


def test_only_the_seconds_round_a_warning_reach_the_disk(tmp_path):
    recorder = Recorder(tmp_path, 10**8, "ann")
    recorder.write(outcomes(1, 2))
    video = WarningVideoRecorder(recorder)
    for tick in range(1, 901):
        rgb = np.full((64, 64, 3), (tick // 4, 40, 200), np.uint8)
        picture = Picture(av.VideoFrame.from_ndarray(rgb, format="rgb24"))
        video.write([Frame(tick, picture, warned=tick in (300, 350, 890))])
        assert tick >= 300 or not list(tmp_path.rglob("*.ts"))
    video.close()
    files = sorted(tmp_path.rglob("*.ts"))
    clips = [[picture.scaled(64)[9, 9] for _, picture in VideoFile(path)] for path in files]
    assert [path.name for path in files] == ["cabin-00000150.ts", "cabin-00000740.ts"]
    assert list(map(len, clips)) == [425 - 149, 900 - 739]
    assert clips[0][150].tolist() == pytest.approx([300 // 4, 40, 200], abs=8)
