"""A restore loses only rounds, as long as the database that it replaces can be read."""

import time
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa

from cloud_aggregator.fleet import accounts
from cloud_aggregator.fleet.backup import back_up
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events.listing import Filter, all_events, mark_false
from cloud_aggregator.fleet.events.tables import cursors, driving, events, totals
from cloud_aggregator.fleet.orders.erasures import order_erasure
from cloud_aggregator.fleet.restore import restore_fleet
from cloud_aggregator.fleet.retention import Expiry
from cloud_aggregator.fleet.schema import accounts as account_rows
from cloud_aggregator.fleet.schema import erasures, vehicles
from tests.support.events import MONDAY, batch, entry
from tests.support.fleet import EVERYONE, NUDGES, InProcessFleet

KEPT = (events, driving, totals, cursors, account_rows, erasures)


def contents(db):
    alerts = db.rows(sa.select(vehicles.c.name, vehicles.c.alerts).order_by(vehicles.c.name))
    return [alerts, *(db.rows(table.select().order_by(*table.primary_key)) for table in KEPT)]


@pytest.fixture
def fleet(tmp_path):
    """After its backup it had more of everything, and some things were taken back."""
    fleet = InProcessFleet(tmp_path / "fleet", replace(EVERYONE, collect_alerts=True), NUDGES)
    db = fleet.db

    def warn(vehicle, *numbers, driver="ann"):
        entries = [entry(number, driver, driven_s=600) for number in numbers]
        fleet.coordinator.take_in([batch(vehicle, *entries)], MONDAY + numbers[0])

    warn("a", 1, 2, 3)
    warn("b", 4, driver="bo")
    first, second, *_ = db.column(sa.select(events.c.id).order_by(events.c.id))
    mark_false(db, first, True, "dana", MONDAY)
    db.run(account_rows.insert(), name="dana", password="0 0")
    back_up(db, tmp_path / "fleet.zip")

    accounts.remove(db, "dana")
    db.run(account_rows.insert(), name="eli", password="0 1")
    mark_false(db, first, False, "eli", MONDAY)
    mark_false(db, second, True, "eli", MONDAY)
    order_erasure(db, "bo", [], MONDAY)
    fleet.join("late", None)
    warn("a", 5)
    warn("b", 6, driver="bo")
    warn("late", 7)
    return fleet


def restore(fleet):
    fleet.db.close()
    return restore_fleet(fleet.db.folder.with_suffix(".zip"), fleet.db.folder)


def test_events_hours_marks_and_accounts_since_the_backup_stand(fleet):
    before = contents(fleet.db)
    restore(fleet)
    with closing(Database(fleet.db.folder)) as db:
        assert contents(db) == before


def test_one_damaged_table_costs_no_other(fleet):
    page = fleet.db.value(sa.text("SELECT rootpage FROM sqlite_master WHERE name = 'vehicles'"))
    fleet.db.close()
    with (fleet.db.folder / "fleet.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    restore(fleet)
    with closing(Database(fleet.db.folder)) as db:
        assert (len(list(all_events(db, Filter()))), accounts.names(db)) == (6, ["eli"])


@pytest.mark.parametrize("by", ["erasure", "age"])
def test_the_replaced_database_does_not_keep_a_drivers_events_for_good(fleet, by):
    kept = restore(fleet)
    with closing(Database(fleet.db.folder)) as db:
        Expiry(db).step(time.time())
        assert kept.exists()
        if by == "erasure":
            order_erasure(db, "ann", [], time.time())
        else:
            Expiry(db).step(time.time() + 31 * 86400)
    assert not kept.exists()
