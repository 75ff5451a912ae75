from pathlib import Path

import numpy as np
import pytest

import firmware_configs
from driver_models.features.names import FEATURES
from vehicle_agent.advisor import Advisor
from vehicle_agent.doctor import bug_report
from vehicle_agent.doctor.examination import check_alert_log
from vehicle_agent.doctor.finding import Findings
from vehicle_agent.doctor.models import check_models
from vehicle_agent.doctor.sandbox import SERVICE, sandbox_settings
from vehicle_agent.doctor.yaw_sign import check_yaw_sign
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.live.config import Config
from vehicle_agent.sensors.vehicle import VehicleState
from vehicle_agent.tick import Tick


def config_of(**settings):
    return Config(cabin={"source": "csi:0"}, can={"vehicle": "synthetic"}, **settings)


def test_a_unit_with_no_model_passes():
    findings = Findings()
    assert check_models(findings, config_of(model="none")) == {}
    assert [(each.check, each.result) for each in findings] == [("model", "ok")]


def test_an_alert_log_that_cannot_be_written_is_named(tmp_path):
    assert check_alert_log(tmp_path / "alerts.jsonl", tmp_path).result == "ok"
    assert check_alert_log(Path("/sys/alerts.jsonl"), tmp_path).result == "warn"


def test_the_sandbox_is_the_new_releases_with_the_fitters_overrides_and_no_watchdog(tmp_path):
    service = Path(firmware_configs.__file__).with_name("systemd") / SERVICE
    override = tmp_path / "override.conf"
    override.write_text("[Unit]\nAfter=x\n[Service]\n#Nice=1\nReadWritePaths = /a\\\n/b\n")
    settings = list(sandbox_settings([service, override], "/opt/new"))
    assert {"User=foreglance", "Environment=FOREGLANCE_MODELS=/opt/new/face"} < set(settings)
    assert settings[-2:] == ["SystemCallErrorNumber=EPERM", "ReadWritePaths=/a /b"]
    assert not [each for each in settings if each.startswith(("Watchdog", "Restart", "After"))]


@pytest.mark.parametrize(("yaw_rate", "result"), [(15, "ok"), (-15, "warn")])
def test_the_yaw_rates_sign_is_judged_on_the_last_drive_that_moved(tmp_path, yaw_rate, result):
    left_turn = VehicleState(speed_kmh=30, yaw_rate_deg_s=yaw_rate, steering_deg=90)
    for state in (left_turn, VehicleState(speed_kmh=0)):
        advisor, features = Advisor(None), np.zeros(len(FEATURES), np.float32)
        outcomes = [advisor.step(Tick(index, features, vehicle=state)) for index in range(1, 150)]
        Recorder(tmp_path / "drives", 10**8, "default").write(outcomes)
    (finding,) = check_yaw_sign(config_of(state_dir=tmp_path))
    assert finding.result == result and "drive-000001" in finding.detail


def test_a_bug_report_holds_no_password_and_no_drivers_name(tmp_path, monkeypatch):
    config = tmp_path / "my unit.toml"
    config.write_text(
        'driver = "SECRET"\ndriver_side = "left"\n'
        '[cabin]\nsource = "rtsp://SECRET:p@SECRET@10.0.0.2/main?token=SECRET&a=SECRET"\n'
        '[road]\nsource = "gst:rtspsrc location=rtsp://10.0.0.3 user-pw=SECRET"\n'
    )
    monkeypatch.setattr(bug_report, "_COMMANDS", {"Absent": "no-such-tool"})
    monkeypatch.setattr(bug_report, "examine_unit", lambda *_, **__: [])
    report = "\n".join(bug_report.sections(config))
    assert "SECRET" not in report
    for kept in ("10.0.0.2/main", "10.0.0.3", 'driver_side = "left"', "not found", "numpy=="):
        assert kept in report
