"""Who is in the fleet, who is shut out, and what each vehicle last said."""

from collections.abc import Collection

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.schema import certificates, chunks, refusals, updates, vehicles
from driver_models.road_score import RoadScore
from fleet_link.messages import MOST_REVOCATIONS, Heartbeat, Revocations

MALFORMED = "a malformed message"
MOST_REFUSALS = 1000  # rows, past which strangers are no longer told apart
_ACTIVE = sa.select(vehicles.c.name).where(vehicles.c.revoked_at.is_(None))
_REVOKED_AT = sa.select(vehicles.c.name, vehicles.c.revoked_at).where(
    vehicles.c.name.in_(sa.bindparam("names", expanding=True))
)
_HEARTBEAT = sa.select(vehicles.c.heartbeat).filter_by(name=sa.bindparam("vehicle"))
_HEARTBEATS = sa.select(vehicles.c.name, vehicles.c.heartbeat).where(
    vehicles.c.heartbeat.is_not(None)
)
_CHANGE = vehicles.update().filter_by(name=sa.bindparam("vehicle"))


def active_vehicles(db: Database) -> list[str]:
    return db.column(_ACTIVE)


def shut_out(db: Database, names: set[str]) -> dict[str, str]:
    """Those of `names` that must be ignored, each with the reason."""
    known = dict(db.rows(_REVOKED_AT, names=list(names)))
    revoked = {name: "revoked" for name, since in known.items() if since is not None}
    return revoked | dict.fromkeys(names - known.keys(), "not enrolled")


def count_refusal(db: Database, vehicle: str, reason: str) -> None:
    again = refusals.update().filter_by(vehicle=vehicle, reason=reason)
    if db.run(again.values(count=refusals.c.count + 1)):
        return
    rows = sa.select(sa.func.count()).select_from(refusals).filter_by(reason=reason)
    if vehicle != "?" and reason == "not enrolled" and db.value(rows) >= MOST_REFUSALS:
        count_refusal(db, "?", reason)
    else:
        db.run(refusals.insert(), vehicle=vehicle, reason=reason, count=1)


def count_alert(db: Database, vehicle: str) -> None:
    db.run(_CHANGE.values(alerts=vehicles.c.alerts + 1), vehicle=vehicle)


def note_heartbeat(db: Database, vehicle: str, heartbeat: Heartbeat, now: float) -> None:
    last = db.value(_HEARTBEAT, vehicle=vehicle)
    state = {"stopped": heartbeat.stopping, "faulty": bool(heartbeat.faults)}
    db.run(_CHANGE, vehicle=vehicle, seen=now, heartbeat=heartbeat.model_dump_json(), **state)
    if last and _is_another_unit(heartbeat, Heartbeat.model_validate_json(last)):
        db.run(_CHANGE, vehicle=vehicle, duplicate_at=now)


def _is_another_unit(now: Heartbeat, before: Heartbeat) -> bool:
    """On one unit, neither the count of starts nor the certificate ever goes back."""
    ours, theirs = now.start, before.start
    if ours and theirs and ours.id != theirs.id and ours.number <= theirs.number:
        return True
    return 0 < (now.certificate_expires or 0) < (before.certificate_expires or 0)


def road_scores(db: Database, names: Collection[str]) -> list[RoadScore]:
    """From the latest heartbeats of those that gave one."""
    rows = db.rows(_HEARTBEATS)
    said = (Heartbeat.model_validate_json(text) for name, text in rows if name in names)
    return [RoadScore(**each.self_score.model_dump()) for each in said if each.self_score]


def revocations(db: Database, most: int | None = MOST_REVOCATIONS) -> Revocations:
    def latest(key: sa.Column[str]) -> tuple[str, ...]:
        since = key.table.c.revoked_at
        query = sa.select(key).where(since.is_not(None)).order_by(since.desc(), key)
        return tuple(db.column(query.limit(most)))

    return Revocations(vehicles=latest(vehicles.c.name), certificates=latest(certificates.c.serial))


def add_revocations(db: Database, listed: Revocations, now: float) -> bool:
    """Whether any was new. One that this database never enrolled is kept too."""
    known = revocations(db, most=None)
    names = set(listed.vehicles) - set(known.vehicles)
    serials = set(listed.certificates) - set(known.certificates)
    for name in names:
        db.put(vehicles, name=name, revoked_at=now)
        db.run(updates.delete().filter_by(vehicle=name))
        db.run(chunks.delete().filter_by(vehicle=name))
        revoke_certificates(db, name, now)
    for serial in serials:
        db.put(certificates, serial=serial, revoked_at=now)
    return bool(names or serials)


def revoke_certificates(db: Database, name: str, now: float) -> None:
    db.run(certificates.update().filter_by(name=name, revoked_at=None), revoked_at=now)
