"""What the aggregator has said must outlive a power cut, which loses all since the last sync."""

import shutil
import time
from contextlib import closing

import pytest

from cloud_aggregator.fleet import group_commit, uploads
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.group_commit import GroupCommit
from cloud_aggregator.fleet.store import TaskStore
from fleet_link import topics


class Wire:
    """Brings the fleet's packets one at a time, and its vehicles answer at once."""

    def __init__(self, fleet, online):
        self.fleet, self.online, self.sent = fleet, online, []

    def receive(self, _timeout_s):
        return [self.fleet.waiting.pop(0)] if self.fleet.waiting else []

    def send(self, packets):
        for packet in packets:
            self.sent.append(packet)
            for name in self.online if packet.is_retained else [packet.vehicle]:
                self.fleet.waiting += self.fleet.vehicles[name].step([packet], 0)

    def receipts(self):
        return {each.vehicle for each in self.sent if each.kind == "receipt"}


@pytest.fixture
def commits(fleet, monkeypatch):
    monkeypatch.setattr(group_commit, "_LONGEST_BURST_S", 60)
    fleet.store.change_round(1, opened=time.time())  # bursts run on the real clock
    with closing(GroupCommit(fleet.db.folder)) as commits:
        fleet.db.close()
        fleet.db = commits.db
        fleet.restart()
        yield commits


def burst(fleet, commits, wire):
    commits.answer_burst(wire, fleet.coordinator.step, fleet.coordinator.faults)


@pytest.mark.parametrize(("online", "stored", "round_"), [("ab", {"a", "b"}, 1), ("abc", set(), 2)])
def test_a_burst_shares_one_sync_and_nothing_is_promised_before_it(
    fleet, commits, tmp_path, monkeypatch, online, stored, round_
):
    wire, disks = Wire(fleet, online), []

    def sync(_descriptor):
        assert not wire.receipts()
        assert sum(each.topic == topics.announcement() for each in wire.sent) == len(disks)
        disks.append(shutil.copytree(fleet.db.folder, tmp_path / f"disk-{len(disks)}"))

    monkeypatch.setattr(group_commit, "_sync_file", sync)
    while not wire.receipts():
        burst(fleet, commits, wire)
    assert (wire.receipts(), len(disks)) == (set(online), 2)  # the first was the announcement's
    with closing(Database(disks[-1])) as db:
        assert (uploads.answered(TaskStore(db)), TaskStore(db).current().round) == (stored, round_)


def test_while_the_disk_cannot_be_synced_nothing_is_acknowledged(fleet, commits, monkeypatch):
    def failing(_descriptor):
        raise OSError(5, "Input/output error")

    wire = Wire(fleet, "a")
    burst(fleet, commits, wire)
    with monkeypatch.context() as patch:
        patch.setattr(group_commit, "_sync_file", failing)
        while fleet.waiting:
            burst(fleet, commits, wire)
    assert not wire.receipts()
    assert "Input/output error" in fleet.coordinator.faults["Syncing the disk"]
    for now in (100, 200):  # it offers its update again
        fleet.waiting += fleet.vehicles["a"].step([], now)
    burst(fleet, commits, wire)
    assert (wire.receipts(), fleet.coordinator.faults) == ({"a"}, {})
