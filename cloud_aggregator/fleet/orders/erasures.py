"""Erasure across the fleet: here at once, and on each unit when it next connects."""

import secrets
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events import removal
from cloud_aggregator.fleet.events.listing import iso, vehicles_of
from cloud_aggregator.fleet.replaced import delete_replaced
from cloud_aggregator.fleet.roster import active_vehicles
from cloud_aggregator.fleet.schema import erasures, vehicles
from fleet_link.orders import ErasureReport

CONFIRMED = "confirmed"
_WITH_VEHICLE = sa.select(erasures, vehicles.c.seen, vehicles.c.revoked_at).join(
    vehicles, vehicles.c.name == erasures.c.vehicle
)
_UNCONFIRMED = _WITH_VEHICLE.where(
    erasures.c.confirmed.is_(None),
    vehicles.c.revoked_at.is_(None),
    vehicles.c.seen > sa.bindparam("since"),
)


def order_erasure(db: Database, driver: str | None, names: Sequence[str], now: float) -> int:
    """Of a driver, or with None of whole units. Returns how many events were deleted here.

    Without names, every unit is told: the server does not know all that a driver has driven.
    """
    if driver is None and not names:
        raise ValueError("name a driver or a vehicle")
    with db.transaction() as connection:
        told = set(names) or {*active_vehicles(db), *vehicles_of(db, driver or "")}
        # One that still waits is replaced: its unit may have erased, and recorded more since.
        waiting = erasures.delete().filter_by(driver=driver, confirmed=None)
        row = {"id": secrets.token_hex(8), "driver": driver, "ordered": now}
        if told:
            connection.execute(
                waiting.filter_by(vehicle=sa.bindparam("name")), [{"name": name} for name in told]
            )
            connection.execute(erasures.insert(), [row | {"vehicle": name} for name in told])
    scopes: Sequence[str | None] = names or [None]
    deleted = sum(removal.erase(db, driver, name) for name in scopes)
    db.drop_remnants()
    delete_replaced(db.folder)
    return deleted


def unconfirmed_erasures(db: Database, seen_since: float) -> Sequence[Any]:
    return db.rows(_UNCONFIRMED, since=seen_since)


def note_report(db: Database, vehicle: str, report: ErasureReport, now: float) -> None:
    """The unit may have sent a backlog of events before it heard, so those go now."""
    which = {"id": report.erasure, "vehicle": vehicle, "confirmed": None}
    if (order := db.row(erasures.select().filter_by(**which))) is None:
        return
    if report.done and removal.erase(db, order.driver, vehicle):
        db.drop_remnants()
    values = {"confirmed": now if report.done else None, "report": report.text}
    db.run(erasures.update().filter_by(**which).values(values))


def repeat_erasures(replaced: Database, restored: Database) -> None:
    """A backup holds what has been erased since. Orders that still wait are sent again."""
    known = set(restored.rows(sa.select(erasures.c.id, erasures.c.vehicle, erasures.c.confirmed)))
    with restored.transaction():
        for row in replaced.rows(erasures.select()):
            if (row.id, row.vehicle, row.confirmed) not in known:
                removal.erase(restored, row.driver, row.vehicle)
                restored.put(erasures, **row._asdict())


def erasure_table(db: Database) -> list[dict[str, Any]]:
    """Those that still wait first, and then the newest."""
    order = erasures.c.confirmed.is_not(None), erasures.c.ordered.desc(), erasures.c.vehicle
    return [
        {
            "vehicle": row.vehicle,
            "driver": row.driver,
            "ordered": iso(row.ordered),
            "state": _state(row),
            "confirmed": iso(row.confirmed),
            "report": row.report,
        }
        for row in db.rows(_WITH_VEHICLE.order_by(*order))
    ]


def _state(row: Any) -> str:
    if row.confirmed is not None:
        return CONFIRMED
    if row.revoked_at is not None:
        return "revoked; run `vehicle-agent erase` on the unit"
    return "failed, and will be tried again" if row.report else "waiting for the unit"
