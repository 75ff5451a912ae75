"""Whether vehicles have data that no round has used. Without it, rounds only move models about.

Heartbeats number each unit's newest sample. A unit of version 0.1 does not say, so for it the
count in its updates stands in.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from cloud_aggregator.fleet.schema import samples, vehicles
from cloud_aggregator.fleet.store import TaskStore
from cloud_aggregator.fleet.uploads import Received

NEW_SAMPLES = 10  # that make a vehicle's data new
_FEW_AFTER_S, _UNKNOWN_AFTER_S = 3600, 86400
_GAINED = sa.func.abs(samples.c.newest - samples.c.used)  # another driver's numbers may be lower
_USE_UP = samples.update().filter_by(task=sa.bindparam("of_task")).values(used=samples.c.newest)
_ACTIVE = sa.select(sa.func.count()).where(
    samples.c.task == sa.bindparam("task"),
    samples.c.vehicle == vehicles.c.name,
    vehicles.c.revoked_at.is_(None),
)
_WITH_NEW, _WITH_ANY = _ACTIVE.where(_GAINED >= NEW_SAMPLES), _ACTIVE.where(_GAINED > 0)
_CANNOT_SAY = _ACTIVE.where(~samples.c.in_heartbeats)
_ALL = samples.select().filter_by(task=sa.bindparam("task"))
_TRAINERS = sa.select(vehicles.c.name).where(
    vehicles.c.revoked_at.is_(None),
    ~sa.exists().where(
        samples.c.task == sa.bindparam("task"),
        samples.c.vehicle == vehicles.c.name,
        ~samples.c.trains,
    ),
)


def note_newest(
    store: TaskStore, vehicle: str, newest: int | None, in_heartbeats: bool = True
) -> None:
    """None is from a unit that cannot train this task."""
    values: dict[str, object] = {"trains": newest is not None, "in_heartbeats": in_heartbeats}
    if newest is not None:
        values["newest"] = newest
    store.db.put(samples, task=store.task, vehicle=vehicle, **values)


def trainers(store: TaskStore) -> list[str]:
    """Every vehicle but those that say they cannot train. No round waits for those."""
    return store.db.column(_TRAINERS, task=store.task)


def use_up(store: TaskStore, received: Sequence[Received]) -> int:
    """At a round's end, marks all data as used, and returns how many vehicles had new data."""
    known = {row.vehicle: row for row in store.db.rows(_ALL, task=store.task)}
    for vehicle, update, _ in received:
        row = known.get(vehicle)
        if row is None or not (row.in_heartbeats or row.newest == update.samples):
            note_newest(store, vehicle, update.samples, in_heartbeats=False)
    with_new = _count(store, _WITH_NEW)
    store.db.run(_USE_UP, of_task=store.task)
    return with_new


def is_worth_a_round(store: TaskStore, quorum: int, waited_s: float) -> bool:
    """At once for a quorum with new data, after an hour for any, and daily if some cannot say."""
    return (
        _count(store, _WITH_NEW) >= quorum
        or (waited_s > _FEW_AFTER_S and _count(store, _WITH_ANY) > 0)
        or (waited_s > _UNKNOWN_AFTER_S and _count(store, _CANNOT_SAY) > 0)
    )


def _count(store: TaskStore, query: sa.Executable) -> int:
    return int(store.db.value(query, task=store.task))
