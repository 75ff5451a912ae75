"""Drivers come, go and are erased on a real agent."""

import json
import zipfile

from driver_models.features.neutral import Calibration
from tests.learning.test_unit import having_learned, variant
from tests.support.programs import agent, eventually, json_lines
from vehicle_agent.drives.recorded import RecordedDrive
from vehicle_agent.drives.replay import replay_drive
from vehicle_agent.live.saved_calibration import calibration_path, save_calibration
from vehicle_agent.serving.profile import profile_of


def drivers_of(unit):
    manifests = sorted(unit.folder.glob("state/drives/*/manifest.json"))
    return [json.loads(path.read_text())["driver"] for path in manifests]


def files_naming(folder, name):
    return [
        path
        for path in folder.rglob("*")
        if name in path.name or (path.is_file() and name.encode() in path.read_bytes())
    ]


def test_a_van_is_handed_over_and_each_driver_erased_without_missing_a_second(make_unit, tmp_path):
    state, log = tmp_path / "state", tmp_path / "state/alerts.jsonl"
    unit = make_unit(alerts={"sound": False, "jsonl": log}, recording={"video": "warnings"})
    personal = having_learned(profile_of(state, "annika"), variant(1)).read().live
    saved = Calibration(yaw_deg=3, learned_s=60)
    save_calibration(calibration_path(state, "annika"), [saved])
    unit.start()
    eventually(lambda: unit.prediction()["t"] >= 1)

    def run(*arguments):
        return agent(*arguments, "--config", unit.config).stdout

    assert run("driver", "Annika") == "annika is driving.\n"
    assert run("driver", "annika") == "annika is driving.\n"
    eventually(lambda: list(state.glob("drives/drive-000002/*/has-warning")))
    run("driver", "bogdan")
    eventually(lambda: len(drivers_of(unit)) == 3 and unit.recorded("predictions"))
    assert drivers_of(unit) == ["default", "annika", "bogdan"]

    by_drive = [unit.recorded("predictions", drive) for drive in range(3)]
    seconds = [each["t"] for drive in by_drive for each in drive]
    assert seconds == list(range(1, len(seconds) + 1))
    assert [{each["model"] == personal for each in drive} for drive in by_drive] == [
        {False},
        {True},
        {False},
    ]
    first_ticks = [next(RecordedDrive(drive).ticks()) for drive in unit.drives()]
    assert [tick.calibration.trusted for tick in first_ticks] == [False, True, False]
    again = [alert for each in replay_drive(unit.drives()[1]).outcomes for alert in each.alerts]
    assert [(each.t, each.kind) for each in again] == [
        (each["t"], each["kind"]) for each in unit.recorded("alerts", 1)
    ]

    run("export", "--driver", "annika", "--out", tmp_path / "annika.zip")
    with zipfile.ZipFile(tmp_path / "annika.zip") as archive:
        names = archive.namelist()
        assert {each["driver"] for each in json_lines(archive.read("alerts.jsonl"))} == {"annika"}
    assert {name.split("/")[1] for name in names if name.startswith("drives/")} == {"drive-000002"}
    assert "profile/calibration.json" in names and any(name.endswith(".ts") for name in names)

    assert "1 drives" in run("erase", "--driver", "annika")
    assert drivers_of(unit) == ["default", "bogdan"]
    assert "of the driver bogdan" in run("erase")
    eventually(lambda: drivers_of(unit) == ["default", "default"])
    assert unit.state()["faults"] == {}
    assert unit.stop() == 0
    assert files_naming(state, "annika") == files_naming(state, "bogdan") == []
