import json
import time
from unittest.mock import create_autospec

import gpiod
import pytest
from gpiod.line import Value

from tests.support.programs import agent
from vehicle_agent.alerts import sinks
from vehicle_agent.live.health import Health
from vehicle_agent.live.load import LoadMonitor, Shed, hottest_c
from vehicle_agent.live.threads import Supervisor


def findings(unit, *options, succeeds=True):
    rows = json.loads(
        agent("doctor", "--config", unit.config, "--json", *options, succeeds=succeeds).stdout
    )
    assert all(row["remedy"] for row in rows if row["result"] == "fail")
    return {row["check"]: row for row in rows}


def test_doctor_passes_a_working_unit_and_lists_what_the_car_supports(make_unit):
    found = findings(make_unit(), "--bench")
    checks = (
        "cabin camera",
        "face",
        "CAN",
        "model",
        "disk",
        "blind spot warning",
        "face_mesh on onnxruntime",
    )
    assert [found[check]["result"] for check in checks] == ["ok"] * len(checks)


def test_doctor_names_every_fault_with_its_remedy(make_unit):
    bus = {"vehicle": "obd2", "interface": "virtual"}
    unit = make_unit(cabin={"source": "/dev/video987"}, can=bus, model="absent", backend="tensorrt")
    found = findings(unit, succeeds=False)
    assert {check for check, row in found.items() if row["result"] == "fail"} == {
        "cabin camera",
        "CAN",
        "model",
        "back end",
    }
    assert "poll_obd2" in found["CAN"]["remedy"]
    assert found["blind spot warning"]["detail"] == "not supported"


def test_unreadable_and_irrelevant_thermal_zones_are_passed_over(tmp_path):
    for number, (kind, reading) in enumerate(
        [("cpu-thermal", "61500"), ("gpu-thermal", ""), ("PMIC-Die", "100000")]
    ):
        (tmp_path / f"thermal_zone{number}").mkdir()
        (tmp_path / f"thermal_zone{number}/type").write_text(kind)
        (tmp_path / f"thermal_zone{number}/temp").write_text(reading)
    assert hottest_c(tmp_path) == 61.5


def test_overload_sheds_work_in_order_and_calm_restores_it():
    monitor, history = LoadMonitor(85), []
    for second in range(100):
        for _ in range(25):
            monitor.record_latency(0.06 if second < 10 else 0.005)
        monitor.step(50)
        history += [monitor.shed] if history[-1:] != [monitor.shed] else []
    assert history == [
        Shed.TRAINING,
        Shed.PICTURES,
        Shed.ROAD_CAMERA,
        Shed.PICTURES,
        Shed.TRAINING,
        Shed.NOTHING,
    ]


def test_work_comes_back_when_the_camera_stops_after_slow_frames():
    monitor = LoadMonitor(85)
    monitor.record_latency(0.06)
    monitor.step(50)
    assert monitor.shed == Shed.TRAINING
    for _ in range(30):
        monitor.step(50)
    assert monitor.shed == Shed.NOTHING


@pytest.mark.parametrize(
    ("frames_each_second", "too_few"),
    [
        ([25] * 5 + [3] * 5, True),
        ([3] * 5 + [7] * 9, True),
        ([3] * 5 + [25] * 2, False),
        ([7] * 9, False),
        ([0] * 5 + [2], False),
        ([25] * 5 + [0] * 4, False),
    ],
)
def test_a_slow_camera_is_a_fault_and_a_stopped_one_is_another(frames_each_second, too_few):
    monitor = LoadMonitor(85)
    for frames in frames_each_second:
        for _ in range(frames):
            monitor.record_latency(0.005)
        monitor.step(50)
    assert monitor.too_few_frames == too_few


def test_one_slow_writer_gets_all_of_the_time_to_stop():
    supervisor = Supervisor(Health())
    supervisor.start("writer", lambda: time.sleep(0.8))
    for number in range(100):
        supervisor.start(str(number), supervisor.stopping.wait)
    assert supervisor.stop(within_s=10)


def test_a_gpio_pulse_ends_low(monkeypatch):
    request = create_autospec(gpiod.LineRequest, instance=True)
    request.__enter__.return_value = request
    monkeypatch.setattr(
        gpiod, "request_lines", create_autospec(gpiod.request_lines, return_value=request)
    )
    monkeypatch.setattr(sinks, "GPIO_PULSE_S", 0)
    sinks.GpioSink("/dev/gpiochip0", 7).pulse()
    assert [call.args for call in request.set_value.call_args_list] == [
        (7, Value.ACTIVE),
        (7, Value.INACTIVE),
    ]
