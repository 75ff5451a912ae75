"""Carries into a restored database what has happened since its backup, rounds aside.

The database that it replaces may be damaged, so each part is taken as far as it can be read.
"""

import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from cloud_aggregator.fleet import roster
from cloud_aggregator.fleet.database import Database, DatabaseFault, NoFleet
from cloud_aggregator.fleet.events.intake import count_warnings
from cloud_aggregator.fleet.events.listing import mark_false
from cloud_aggregator.fleet.events.tables import cursors, driving, events
from cloud_aggregator.fleet.events.totals import Changes, day_of, insert_rows
from cloud_aggregator.fleet.orders.erasures import repeat_erasures
from cloud_aggregator.fleet.schema import accounts, certificates, retention, settings, vehicles
from cloud_aggregator.fleet.store import task_stores
from fleet_link.messages import RoundAnnouncement
from foreglance.errors import InputError

_UNREADABLE = (DatabaseFault, NoFleet, ValueError)
_EVENTS_AT_ONCE = 2000


def salvage(folder: Path, url: str | None, restored: Database) -> dict[str, RoundAnnouncement]:
    """Returns what was last announced for each task."""
    with suppress(*_UNREADABLE), closing(Database(folder, url=url)) as old:
        if url:
            _require_same_fleet(old, restored)
        # Erasures come before events, or they would take what their drivers have driven since.
        parts = _enrolments, _revocations, repeat_erasures, _choices, _events, _marks, _hours
        for part in parts:
            with suppress(*_UNREADABLE):
                part(old, restored)
        return {store.task: store.current() for store in task_stores(old)}
    return {}


def _require_same_fleet(old: Database, restored: Database) -> None:
    ours, theirs = (set(db.column(sa.select(certificates.c.serial))) for db in (restored, old))
    if theirs and not ours & theirs:
        raise InputError(f"{old.name}: holds another fleet; give an empty database")


def _enrolments(old: Database, restored: Database) -> None:
    for table, key, reset in ((vehicles, "name", {"alerts": 0}), (certificates, "serial", {})):
        known = set(restored.column(sa.select(table.c[key])))
        with restored.transaction():
            for row in old.rows(table.select()):
                if getattr(row, key) not in known:
                    restored.run(table.insert(), **row._asdict() | reset)


def _revocations(old: Database, restored: Database) -> None:
    with restored.transaction():
        roster.add_revocations(restored, roster.revocations(old, most=None), time.time())


def _choices(old: Database, restored: Database) -> None:
    """A removed account or a changed password must not come back, nor withdrawn settings."""
    for table in (accounts, settings, retention):
        with suppress(*_UNREADABLE), restored.transaction():
            rows = old.rows(table.select())
            if rows or (table is accounts and task_stores(old)):  # or else it is a new database
                restored.run(table.delete())
            for row in rows:
                restored.run(table.insert(), **row._asdict())


def _events(old: Database, restored: Database) -> None:
    """Units have deleted theirs. Ids only grow, so the backup lacks those past its highest."""
    last = restored.value(sa.select(sa.func.max(events.c.id))) or 0
    later = events.select().where(events.c.id > sa.bindparam("last")).order_by(events.c.id)
    while rows := old.rows(later.limit(_EVENTS_AT_ONCE), last=last):
        changes, last = Changes(), rows[-1].id
        for row in rows:
            key = day_of(row.time), row.vehicle, row.driver, row.kind
            changes.add(*key, warnings=1, marked_false=int(row.false_at is not None))
        with restored.transaction():
            insert_rows(restored, events, [tuple(row) for row in rows])
            changes.write(restored)
            count_warnings(restored, Counter(row.vehicle for row in rows))
    stored = {(row.run, row.vehicle): row.number for row in restored.rows(cursors.select())}
    moved = [r for r in old.rows(cursors.select()) if r.number > stored.get((r.run, r.vehicle), -1)]
    insert_rows(restored, cursors, [tuple(row) for row in moved], on_conflict="replace")


def _marks(old: Database, restored: Database) -> None:
    c = events.c
    marked = sa.select(c.id, c.false_by, c.false_at).where(c.false_at.is_not(None))
    ours, theirs = ({tuple(row) for row in db.rows(marked)} for db in (restored, old))
    with restored.transaction():
        for number, by, at in ours - theirs:
            if old.row(sa.select(c.id).filter_by(id=number)):
                mark_false(restored, number, False, by, at)
        for number, by, at in theirs - ours:
            mark_false(restored, number, True, by, at)


def _hours(old: Database, restored: Database) -> None:
    for day in old.column(sa.select(driving.c.day).distinct()):
        of_day = driving.select().filter_by(day=day)
        known = {(row.vehicle, row.driver): row.seconds for row in restored.rows(of_day)}
        changes, gains = Changes(), []
        for _, vehicle, driver, seconds in old.rows(of_day):
            if (gain := seconds - known.get((vehicle, driver), 0)) > 0:
                gains.append((day, vehicle, driver, gain))
                changes.add(day, vehicle, driver, seconds=gain)
        with restored.transaction():
            insert_rows(restored, driving, gains, on_conflict="add")
            changes.write(restored)
