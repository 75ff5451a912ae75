"""The fleet's state as tables, for `status`, the page and the metrics."""

import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet import uploads
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.presence import (
    DUPLICATE_SHOWN_S,
    ONLINE_WITHIN_S,
    state_of_vehicles,
    why_not_listening,
)
from cloud_aggregator.fleet.schema import refusals, rounds, vehicles
from cloud_aggregator.fleet.store import TaskStore, task_stores
from driver_models.road_score import RoadScore
from fleet_link.messages import Heartbeat, printable
from fleet_link.topics import prefix
from foreglance.errors import describe

MOST_ROWS, MOST_ROUNDS = 1000, 20
_OF_A_ROUND = (
    "round",
    "version",
    "updates",
    "clips",
    "f1",
    "approved_f1",
    "false_alarms",
    "approved_false_alarms",
)

Row = dict[str, Any]
Tables = dict[str, list[Row]]


def fleet_status(db: Database, now: float | None = None, most_vehicles: int = MOST_ROWS) -> Tables:
    now = time.time() if now is None else now
    with db.transaction(read_only=True):
        most_refused = refusals.select().order_by(refusals.c.count.desc()).limit(MOST_ROWS)
        query = sa.select(vehicles, state_of_vehicles(db, now).label("state"))
        listed = db.rows(query.order_by(vehicles.c.name).limit(most_vehicles))
        return {
            "fleet": [_summary(TaskStore(db), now)],
            "problems": problems(db, now),
            "vehicles": [_vehicle_row(vehicle) for vehicle in listed],
            "rounds": [],
            **{
                f"{prefix(store.task)}rounds".replace(".", "_"): _rounds(store)
                for store in task_stores(db)
            },
            "refusals": [dict(row._mapping) for row in db.rows(most_refused)],
        }


def status_with_faults(db: Database, faults: Mapping[str, str]) -> Tables:
    """For a running `serve`, and without the vehicles. It answers while the database fails."""
    try:
        status = fleet_status(db, most_vehicles=0)
    except Exception as error:  # a damaged row can raise anything
        status = {"problems": [{"of": "Reading the state", "problem": describe(error)}]}
    status["problems"] += ({"of": part, "problem": why} for part, why in dict(faults).items())
    return status


def _summary(store: TaskStore, now: float) -> Row:
    latest = store.announcement()
    active = sa.select(sa.func.count()).where(vehicles.c.revoked_at.is_(None))
    heard = active.where(vehicles.c.seen > now - ONLINE_WITHIN_S, vehicles.c.stopped.is_not(True))
    return {
        "round": latest.round if latest else None,
        "candidate_version": latest.candidate.version if latest else None,
        "approved_version": latest.approved.version if latest and latest.approved else None,
        "updates_in_round": uploads.count_accepted(store),
        "vehicles": store.db.value(active),
        "online": 0 if why_not_listening(store.db, now) else store.db.value(heard),
    }


def problems(db: Database, now: float) -> list[Row]:
    query = sa.select(vehicles.c.name).filter_by(revoked_at=None).order_by(vehicles.c.name)
    query = query.where(vehicles.c.duplicate_at > now - DUPLICATE_SHOWN_S).limit(MOST_ROWS)
    problem = "two units use this name, or its card was cloned or restored; enroll each afresh"
    found = [{"of": name, "problem": problem} for name in db.column(query)]
    if cause := why_not_listening(db, now):
        found.insert(0, {"of": "Hearing vehicles", "problem": cause})
    return found


def _vehicle_row(vehicle: Any) -> Row:
    # Read as a message again, since version 0.1 stored heartbeats with their escape codes.
    said = Heartbeat.model_validate_json(vehicle.heartbeat) if vehicle.heartbeat else None
    score = said.self_score if said else None
    figures = RoadScore(**score.model_dump()).figures() if score else {}
    return {
        "vehicle": vehicle.name,
        "state": "offline" if vehicle.state == "never seen" else vehicle.state,
        **{key: getattr(said, key, None) for key in ("version", "model", "backend", "model_name")},
        "faults": ", ".join(said.faults if said else ()),
        "alerts": vehicle.alerts,
        **{key: figures.get(key) for key in ("foreseen", "lead_s", "false_notices_per_hour")},
    }


def verdict_of(round_: Any) -> str:
    return round_.verdict or ("waiting for new data" if round_.opened is None else "open")


def problem_of(round_: Any) -> str | None:
    return f"not aggregated: {printable(round_.problem)}" if round_.problem else None


def _rounds(store: TaskStore) -> list[Row]:
    query = rounds.select().filter_by(task=store.task).order_by(rounds.c.round.desc())
    return [
        {
            **{name: getattr(each, name) for name in _OF_A_ROUND},
            "verdict": verdict_of(each),
            "outliers": ", ".join(each.outliers or ()),
            "problem": problem_of(each),
        }
        for each in store.db.rows(query.limit(MOST_ROUNDS))
    ]
