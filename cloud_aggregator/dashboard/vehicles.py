"""What each vehicle last said, in words."""

from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events.listing import Row, is_collecting, iso
from cloud_aggregator.fleet.orders.settings import settings_table
from cloud_aggregator.fleet.presence import STATES, count_states, state_of_vehicles
from cloud_aggregator.fleet.schema import models, vehicles
from driver_models.road_score import RoadScore
from fleet_link.messages import Heartbeat
from fleet_link.topics import FIRST_TASK
from foreglance.errors import InputError
from foreglance.faults import part_of

_FAULTY = vehicles.c.faulty.is_(True) & vehicles.c.revoked_at.is_(None)


def list_vehicles(db: Database, now: float, most: int, skip: int, search: str, state: str) -> Row:
    if state not in ("", "faulty", *STATES):
        raise InputError(f"state: choose one of faulty, {', '.join(STATES)}")
    with db.transaction(read_only=True):
        its_state = state_of_vehicles(db, now)
        query = sa.select(vehicles, its_state.label("state")).order_by(vehicles.c.name)
        if search := search.strip():
            query = query.where(vehicles.c.name.icontains(search, autoescape=True))
        if state:
            query = query.where(_FAULTY if state == "faulty" else its_state == state)
        rows = db.rows(query.limit(most + 1).offset(skip))
        faulty = db.value(sa.select(sa.func.count()).where(_FAULTY))
        return {
            "counts": count_states(db, now) | {"faulty": faulty},
            "vehicles": _described(db, rows[:most], now),
            "next": skip + most if len(rows) > most else None,
        }


def one_vehicle(db: Database, now: float, name: str) -> Row | None:
    query = sa.select(vehicles, state_of_vehicles(db, now).label("state"))
    return next(iter(_described(db, db.rows(query.where(vehicles.c.name == name)), now)), None)


def _described(db: Database, rows: Any, now: float) -> list[Row]:
    collecting = is_collecting(db)
    registry = db.rows(
        sa.select(models.c.version, models.c.sha256, models.c.withdrawn).filter_by(task=FIRST_TASK)
    )
    by_id = {each.sha256[:8]: f"version {each.version}" for each in registry}
    withdrawn = {f"version {each.version}" for each in registry if each.withdrawn}
    names = [row.name for row in rows]
    settings = {each.pop("vehicle"): each for each in settings_table(db, names)} if names else {}
    described = []
    for row in rows:
        said = Heartbeat.model_validate_json(row.heartbeat) if row.heartbeat else None
        score = said.self_score if said else None
        described.append(
            {
                "vehicle": row.name,
                "state": row.state,
                "last_seen": iso(row.seen),
                "last_seen_ago": _ago(now - row.seen) if row.seen else None,
                "faults": [part_of(key)._asdict() for key in said.faults] if said else None,
                "model": _model_name(said, by_id, withdrawn) if said else None,
                "version": said.version if said else None,
                "backend": said.backend if said else None,
                "settings": settings.get(row.name),
                "warnings": row.alerts if collecting else None,
                "on_the_road": RoadScore(**score.model_dump()).figures() if score else None,
            }
        )
    return described


def _model_name(said: Heartbeat, by_id: dict[str, str], withdrawn: set[str]) -> str:
    """A unit of version 0.1 gives only the start of a hash."""
    if said.model == "none":
        return "none"
    name = said.model_name or by_id.get(said.model) or "unnamed, as the unit is too old to say"
    return f"{name} (withdrawn)" if name.rpartition("from ")[2] in withdrawn else name


def _ago(seconds: float) -> str:
    for unit, length_s in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds // length_s:.0f} {unit} ago"
    return "just now"
