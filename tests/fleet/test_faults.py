"""Nothing that goes wrong inside the aggregator ends it, and each fault is shown."""

import threading

import pytest
import sqlalchemy as sa

from cloud_aggregator.fleet.backup import back_up
from cloud_aggregator.fleet.interventions import roll_back
from cloud_aggregator.fleet.metrics import metrics_of
from cloud_aggregator.fleet.revocation import revoke
from cloud_aggregator.fleet.schema import models
from cloud_aggregator.fleet.status import status_with_faults
from driver_models.federated.rounds import Strategy
from foreglance.errors import InputError


def shown(fleet):
    return str(status_with_faults(fleet.db, fleet.coordinator.faults))


def metrics(fleet):
    return metrics_of(fleet.db, fleet.coordinator.faults).decode()


@pytest.mark.parametrize(("failures", "candidate"), [(2, 2), (3, 1)])
def test_an_error_in_the_servers_training_is_retried_and_at_worst_costs_a_round(
    fleet, monkeypatch, failures, candidate
):
    aggregate, errors = Strategy.aggregate, [RuntimeError("out of memory")] * failures

    def failing(*arguments):
        if errors:
            raise errors.pop()
        return aggregate(*arguments)

    monkeypatch.setattr(Strategy, "aggregate", failing)
    fleet.play(6)
    assert "not aggregated: out of memory" in shown(fleet)
    fleet.until_round(2)
    assert fleet.store.current().candidate.version == candidate
    fleet.until_round(3)
    assert fleet.moved(candidate + 1) == pytest.approx(0.011 * candidate, abs=1e-6)


def test_slow_training_holds_nothing_up_and_drops_a_vehicle_revoked_meanwhile(fleet, monkeypatch):
    aggregate, aggregated, go = Strategy.aggregate, threading.Event(), threading.Event()

    def slow(*arguments):
        merged = aggregate(*arguments)
        aggregated.set()
        go.wait(30)
        return merged

    with monkeypatch.context() as patch:
        patch.setattr(Strategy, "aggregate", slow)
        patch.setattr(Strategy, "slow", True)
        fleet.restart()
        fleet.play(8)
        assert aggregated.wait(30)
    assert fleet.store.current().round == 1
    revoke(fleet.db, "c")
    go.set()
    fleet.until_round(2)
    assert fleet.moved(2) == pytest.approx(0.009, abs=1e-6)


@pytest.mark.parametrize("steps", [0, 3])
def test_on_a_full_disk_nothing_is_acknowledged_and_all_goes_on_once_there_is_room(fleet, steps):
    """SQLite's own limit on pages gives the error that a full disk gives."""
    fleet.play(steps, online="ab")
    fleet.db.run(sa.text("PRAGMA max_page_count = 1"))
    heard = []
    fleet.play(12, faulty=True, network=lambda packets: heard.extend(packets) or packets)
    assert not any(each.topic.endswith("/c/receipt") for each in heard)
    fleet.coordinator.step([each for each in heard if "/up/c/" in each.topic], fleet.now)
    assert "database or disk is full" in shown(fleet)
    assert "foreglance_problems 1.0" in metrics(fleet)
    fleet.db.run(sa.text("PRAGMA max_page_count = 100000"))
    fleet.until_round(2, faulty=True)
    assert (fleet.moved(2), fleet.coordinator.faults) == (pytest.approx(0.011, abs=1e-6), {})


@pytest.mark.parametrize("table", ["vehicles", "updates", "rounds", "announcements", "models"])
def test_a_damaged_page_is_reported_with_its_remedy(fleet, table):
    fleet.until_round(2)
    page = fleet.db.value(sa.text("SELECT rootpage FROM sqlite_master WHERE name = :n"), n=table)
    fleet.db.close()
    with (fleet.db.folder / "fleet.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    fleet.play(8, faulty=True)
    assert "malformed; run `cloud-aggregator restore`" in shown(fleet)
    assert "foreglance_problems 0.0" not in metrics(fleet)


def test_damaged_weights_are_neither_served_nor_backed_up_and_a_rollback_mends_it(fleet, tmp_path):
    fleet.until_round(2)
    fleet.db.run(models.update().filter_by(version=2), weights=fleet.store.weights(1))
    fleet.play(3, faulty=True)
    assert "version 2 of the intention model is damaged" in shown(fleet)
    with pytest.raises(InputError, match="version 2 is damaged"):
        back_up(fleet.db, tmp_path / "fleet.zip")
    roll_back(fleet.store, 1, fleet.now)
    fleet.until_round(4, faulty=True)
    assert fleet.moved(3) == pytest.approx(0.011, abs=1e-6)
