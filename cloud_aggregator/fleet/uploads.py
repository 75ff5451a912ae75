"""The open round's updates, from their first chunks until they are aggregated."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from cloud_aggregator.fleet.schema import chunks, updates
from cloud_aggregator.fleet.store import TaskStore
from fleet_link.chunks import Chunk, Spool
from fleet_link.messages import Blob, Update

_READ_AT_ONCE = 16

# Built once: building a statement takes longer than running it.
_ONE: dict[str, Any] = {"task": sa.bindparam("of_task"), "vehicle": sa.bindparam("of_vehicle")}
_STATE = sa.select(updates.c.json, updates.c.refused, updates.c.length).filter_by(**_ONE)
_ADD, _CHANGE = updates.insert(), updates.update().filter_by(**_ONE)
_CHUNK_NUMBERS = sa.select(chunks.c.number).filter_by(**_ONE)
_CHUNK_DATA = sa.select(chunks.c.data).filter_by(**_ONE).order_by(chunks.c.number)
_DROP_CHUNKS = chunks.delete().filter_by(**_ONE)
_ACCEPTED = sa.and_(updates.c.task == sa.bindparam("task"), updates.c.length.is_not(None))
_COUNT = sa.select(sa.func.count()).where(_ACCEPTED)
_RECEIVED = sa.select(updates.c.vehicle, updates.c.json, updates.c.length).where(_ACCEPTED)
_WEIGHTS = sa.select(updates.c.vehicle, updates.c.weights).where(
    _ACCEPTED, updates.c.vehicle.in_(sa.bindparam("names", expanding=True))
)
_DROP_ALL = [table.delete().filter_by(task=sa.bindparam("task")) for table in (updates, chunks)]
_ANSWERED = sa.select(updates.c.vehicle).where(
    updates.c.task == sa.bindparam("task"),
    updates.c.length.is_not(None) | updates.c.refused.is_not(None),
)


class Received(NamedTuple):
    vehicle: str
    update: Update
    length: float


class Upload(Spool):
    """One vehicle's."""

    def __init__(self, store: TaskStore, vehicle: str) -> None:
        self._db, self._key = store.db, {"task": store.task, "vehicle": vehicle}
        self._one = {"of_task": store.task, "of_vehicle": vehicle}

    def state(self) -> Any:
        """Its `json`, and `refused` or `length` once it is answered. None before it begins."""
        return self._db.row(_STATE, **self._one)

    def begin(self, update: Update) -> None:
        self._db.run(_ADD, json=update.model_dump_json(), **self._key)

    def accept(self, weights: bytes, length: float) -> None:
        self._db.run(_CHANGE, weights=weights, length=length, **self._one)

    def refuse(self, reason: str) -> None:
        self._db.run(_CHANGE, refused=reason, **self._one)

    def drop(self) -> None:
        for table in (updates, chunks):
            self._db.run(table.delete().filter_by(**self._key))

    def _put(self, chunk: Chunk) -> None:
        self._db.put(chunks, number=chunk.number, data=chunk.data, **self._key)

    def _numbers(self, blob: Blob) -> set[int]:
        return set(self._db.column(_CHUNK_NUMBERS, **self._one))

    def _take(self, blob: Blob) -> list[bytes]:
        parts = self._db.column(_CHUNK_DATA, **self._one)
        self._db.run(_DROP_CHUNKS, **self._one)
        return parts


def count_accepted(store: TaskStore) -> int:
    return int(store.db.value(_COUNT, task=store.task))


def accepted(store: TaskStore) -> list[Received]:
    """In the order of their names, so that the order of arrival cannot change a bit of the sum."""
    rows = sorted(store.db.rows(_RECEIVED, task=store.task), key=lambda row: row.vehicle)
    return [Received(name, Update.model_validate_json(text), length) for name, text, length in rows]


def contents(store: TaskStore, received: Sequence[Received]) -> Iterator[bytes]:
    """A few at a time, as a large fleet's would not fit in memory."""
    for start in range(0, len(received), _READ_AT_ONCE):
        few = received[start : start + _READ_AT_ONCE]
        stored = dict(store.db.rows(_WEIGHTS, task=store.task, names=[r.vehicle for r in few]))
        for vehicle, update, _ in few:
            if not update.weights.is_of(stored.get(vehicle, b"")):
                raise ValueError(f"the stored update of {vehicle} is damaged")
            yield stored[vehicle]


def answered(store: TaskStore) -> set[str]:
    return set(store.db.column(_ANSWERED, task=store.task))


def drop_all(store: TaskStore) -> None:
    for statement in _DROP_ALL:
        store.db.run(statement, task=store.task)
