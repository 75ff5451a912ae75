"""The warning settings that each vehicle should have, and whether it has them."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events.listing import iso
from cloud_aggregator.fleet.schema import settings, standings, vehicles
from fleet_link.orders import Standing

EVERY_VEHICLE = "*"
IN_FORCE = "in force"

_own, _general = settings.alias("own"), settings.alias("general")
_serial = sa.func.coalesce(_own.c.serial, _general.c.serial, 0)
_held = sa.func.coalesce(standings.c.serial, 0)
_WANTED = (
    sa.select(
        vehicles.c.name,
        vehicles.c.seen,
        _serial.label("serial"),
        sa.func.coalesce(_own.c.warnings, _general.c.warnings).label("warnings"),
        _held.label("held"),
        standings.c.refused,
        standings.c.reason,
    )
    .select_from(vehicles)
    .outerjoin(_own, _own.c.vehicle == vehicles.c.name)
    .outerjoin(_general, _general.c.vehicle == EVERY_VEHICLE)
    .outerjoin(standings, standings.c.vehicle == vehicles.c.name)
    .where(vehicles.c.revoked_at.is_(None))
)
_LACKING = _WANTED.where(
    _serial > _held,
    _serial != sa.func.coalesce(standings.c.refused, 0),
    vehicles.c.seen > sa.bindparam("since"),
)


def order_settings(
    db: Database, warnings: dict[str, Any], names: Sequence[str], now: float
) -> None:
    """Replaces earlier orders. No names is every vehicle, and those enrolled later."""
    with db.transaction() as connection:
        last = db.value(sa.select(sa.func.max(settings.c.serial))) or 0
        row = {"serial": max(last + 1, round(1000 * now)), "warnings": warnings}
        replaced = settings.c.vehicle.in_(names) if names else sa.true()
        db.run(settings.delete().where(replaced))
        rows = [row | {"vehicle": name} for name in set(names) or [EVERY_VEHICLE]]
        connection.execute(settings.insert(), rows)


def lacking_settings(db: Database, seen_since: float) -> Sequence[Any]:
    return db.rows(_LACKING, since=seen_since)


def note_standing(db: Database, vehicle: str, standing: Standing) -> None:
    db.put(standings, vehicle=vehicle, **standing.model_dump(exclude={"format"}))


def settings_table(db: Database, names: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Of these vehicles, or of all. Empty settings are the unit's own."""
    query = _WANTED.where(vehicles.c.name.in_(names)) if names else _WANTED
    return [
        {
            "vehicle": row.name,
            "settings": row.warnings or {},
            "sent": iso(row.serial / 1000) if row.serial else None,
            "state": _state(row),
        }
        for row in db.rows(query.order_by(vehicles.c.name))
    ]


def _state(row: Any) -> str:
    if row.held == row.serial:
        return IN_FORCE
    if row.held > row.serial:
        return "has others, sent since the backup; send or take back again"
    return f"refused: {row.reason}" if row.refused == row.serial else "waiting for the unit"
