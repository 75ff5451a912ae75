"""Drives and backups with damage of any kind: each opens, or is refused with a message."""

import io
import shutil
import zipfile
from dataclasses import replace

import pytest

from cloud_aggregator.fleet.backup import back_up
from cloud_aggregator.fleet.restore import restore_fleet
from fleet_link.warning_settings import WarningSettings
from tests.support.events import outcomes
from tests.support.fleet import EVERYONE, InProcessFleet
from tests.support.fuzzing import (
    TRIES,
    assert_each_is_read_or_refused,
    chance,
    damaged_binary,
    damaged_copies,
    damaged_text,
)
from vehicle_agent.drives.recorder import Recorder
from vehicle_agent.drives.replay import replay_drive
from vehicle_agent.drives.results import write_results


@pytest.mark.parametrize("name", ["manifest.json", "00000001/ticks.csv"])
def test_a_damaged_drive_is_replayed_with_its_report_or_named(tmp_path, name):
    recorder, (*earlier, last) = Recorder(tmp_path, 10**8, "ann"), outcomes(seconds=1)
    recorder.write([*earlier, replace(last, settings=WarningSettings(volume=1))])
    path = recorder.drive / name

    def replay(content):
        path.write_bytes(content)
        write_results(replay_drive(recorder.drive), tmp_path / "results")

    replay(good := path.read_bytes())
    assert_each_is_read_or_refused(replay, damaged_copies(good, tries=TRIES // 3))


def test_a_damaged_backup_is_restored_or_named(tmp_path):
    fleet = InProcessFleet(tmp_path / "fleet", EVERYONE, {"a": 0}, tls=True)
    back_up(fleet.db, tmp_path / "good.zip")
    fleet.db.close()
    good, random = (tmp_path / "good.zip").read_bytes(), chance()
    with zipfile.ZipFile(tmp_path / "good.zip") as archive:
        files, directory = (
            {each: archive.read(each) for each in archive.namelist()},
            archive.start_dir,
        )

    def in_the_directory():
        return good[:directory] + damaged_binary(good[directory:], random)

    def in_a_file():
        name, packed = random.choice([*files, *["fleet.sqlite"] * 5]), io.BytesIO()
        damage = damaged_binary if name == "fleet.sqlite" else damaged_text
        with zipfile.ZipFile(packed, "w") as archive:
            for each, content in files.items():
                archive.writestr(each, damage(content, random) if each == name else content)
        return packed.getvalue()

    def restore(content):
        (tmp_path / "backup.zip").write_bytes(content)
        shutil.rmtree(tmp_path / "new", ignore_errors=True)
        restore_fleet(tmp_path / "backup.zip", tmp_path / "new")

    restore(good)
    copies = (damage() for _ in range(TRIES // 6) for damage in (in_the_directory, in_a_file))
    assert_each_is_read_or_refused(restore, copies)
