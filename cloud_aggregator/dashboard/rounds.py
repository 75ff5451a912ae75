"""Each task's rounds and models, and what its open round waits for."""

from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet import new_data, uploads
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events.listing import Row, iso
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.schema import models, refusals, rounds
from cloud_aggregator.fleet.status import problem_of, verdict_of
from cloud_aggregator.fleet.store import TaskStore, task_stores

MOST_NAMED, MOST_REFUSALS = 10, 50


def rounds_of_tasks(db: Database, rules: Rules, now: float, most: int, skip: int) -> Row:
    with db.transaction(read_only=True):
        tasks = [_of_task(store, rules, now, most + 1, skip) for store in task_stores(db)]
        refused = db.rows(refusals.select().order_by(refusals.c.count.desc()).limit(MOST_REFUSALS))
    return {
        "tasks": [task | {"rounds": task["rounds"][:most]} for task in tasks],
        "next": skip + most if any(len(task["rounds"]) > most for task in tasks) else None,
        "refusals": [row._asdict() for row in refused],
    }


def _of_task(store: TaskStore, rules: Rules, now: float, most: int, skip: int) -> Row:
    db, latest = store.db, store.current()
    query = rounds.select().filter_by(task=store.task).order_by(rounds.c.round.desc())
    withdrawn = db.column(sa.select(models.c.version).filter_by(task=store.task, withdrawn=True))
    return {
        "task": store.task,
        "round": latest.round,
        "approved_version": latest.approved.version if latest.approved else None,
        "waits_for": _waits_for(store, rules, now),
        "withdrawn_versions": sorted(withdrawn),
        "rounds": [_described(row, withdrawn) for row in db.rows(query.limit(most).offset(skip))],
    }


def _described(row: Any, withdrawn: list[int]) -> Row:
    described = {name: value for name, value in row._asdict().items() if name != "task"}
    return described | {
        **{name: iso(described[name]) for name in ("created", "opened", "closed")},
        "verdict": verdict_of(row),
        "withdrawn": row.version in withdrawn,
        "outliers": row.outliers or [],
        "problem": problem_of(row),
    }


def _waits_for(store: TaskStore, rules: Rules, now: float) -> str:
    """It follows `rounds.is_due`."""
    latest = store.current()
    opened = store.round(latest.round).opened
    if opened is None:
        return (
            f"new data: {new_data.NEW_SAMPLES} new samples on each of {rules.quorum} vehicles, "
            "or any after an hour"
        )
    if latest.cutoff == 0:
        return "`serve` to be started with this task"
    answered, accepted = uploads.answered(store), uploads.count_accepted(store)
    awaited = sorted(filter(latest.invites, set(new_data.trainers(store)) - answered))
    more = f" and {len(awaited) - MOST_NAMED:,} more" if len(awaited) > MOST_NAMED else ""
    names, deadline = ", ".join(awaited[:MOST_NAMED]) + more, opened + rules.deadline_s
    if accepted < rules.quorum:
        whom = f"Yet to answer: {names}" if awaited else "No invited vehicle is left to answer"
        return f"a quorum: it has {accepted} of {rules.quorum} updates. {whom}"
    if awaited and now <= deadline:
        until = str(iso(deadline))[:16].replace("T", " ")
        return f"{names}, until {until} UTC. It has {accepted:,} updates"
    return f"its {accepted:,} updates to be aggregated"
