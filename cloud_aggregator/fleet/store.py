"""One task's part of the database: its announcement, its registry of models and its rounds."""

import hashlib
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database, DatabaseFault
from cloud_aggregator.fleet.schema import announcements, models, rounds
from fleet_link.messages import Blob, GlobalModel, RoundAnnouncement
from fleet_link.topics import FIRST_TASK
from foreglance.errors import InputError

# Built once: building a statement takes longer than running it.
_TASK: sa.BindParameter[str] = sa.bindparam("of_task")
_NUMBER: sa.BindParameter[int] = sa.bindparam("number")
_ANNOUNCEMENT = sa.select(announcements.c.json).filter_by(task=_TASK)
_ROUNDS = rounds.select().filter_by(task=_TASK)
_ROUND = _ROUNDS.filter_by(round=_NUMBER)
_ROUND_BEFORE = _ROUNDS.where(rounds.c.round < _NUMBER).order_by(rounds.c.round.desc()).limit(1)
_ADD_ROUND, _CHANGE_ROUND = rounds.insert(), rounds.update().filter_by(task=_TASK, round=_NUMBER)
_MODEL = sa.select(models.c.sha256, models.c.weights).filter_by(task=_TASK, version=_NUMBER)
_ADD_MODEL, _CHANGE_MODEL = models.insert(), models.update().filter_by(task=_TASK, version=_NUMBER)
_NEWEST = sa.select(sa.func.max(models.c.version)).filter_by(task=_TASK)
_VERSIONS = sa.select(models.c.version).filter_by(task=_TASK).order_by(models.c.version.desc())
_HELD = _VERSIONS.where(models.c.weights.is_not(None))
_APPROVED = _HELD.filter_by(approved=True, withdrawn=False)
_parse_announcement = lru_cache(maxsize=8)(RoundAnnouncement.model_validate_json)


class TaskStore:
    def __init__(self, db: Database, task: str = FIRST_TASK) -> None:
        self.db, self.task = db, task

    def announcement(self) -> RoundAnnouncement | None:
        """None until the task's first round."""
        text = self.db.value(_ANNOUNCEMENT, of_task=self.task)
        return _parse_announcement(text) if text else None

    def current(self) -> RoundAnnouncement:
        if (announcement := self.announcement()) is None:
            raise InputError(f"{self.db.folder}: no {self.task} round yet; `serve` begins them")
        return announcement

    def announce(self, last: RoundAnnouncement, **changes: object) -> RoundAnnouncement:
        latest = last.model_copy(update={**changes, "serial": last.serial + 1})
        self.db.put(announcements, task=self.task, json=latest.model_dump_json())
        return latest

    def round(self, number: int) -> Any:
        return self.db.row(_ROUND, of_task=self.task, number=number)

    def round_before(self, number: int) -> Any:
        """A restore may have skipped some numbers."""
        return self.db.row(_ROUND_BEFORE, of_task=self.task, number=number)

    def add_round(self, number: int, **values: object) -> None:
        self.db.run(_ADD_ROUND, task=self.task, round=number, **values)

    def change_round(self, number: int, **values: object) -> None:
        self.db.run(_CHANGE_ROUND, of_task=self.task, number=number, **values)

    def add_model(self, weights: bytes, approved: bool = False) -> GlobalModel:
        blob = Blob.of(weights)
        newest = self.db.value(_NEWEST, of_task=self.task)
        model = GlobalModel(version=(newest or 0) + 1, weights=blob)
        row = {"version": model.version, "sha256": blob.sha256, "weights": weights}
        self.db.run(_ADD_MODEL, task=self.task, approved=approved, **row)
        return model

    def approve(self, version: int) -> None:
        self.db.run(_CHANGE_MODEL, of_task=self.task, number=version, approved=True)

    def withdraw_after(self, version: int) -> None:
        later = models.update().filter_by(task=self.task).where(models.c.version > version)
        self.db.run(later, withdrawn=True)

    def weights(self, version: int) -> bytes:
        row = self.db.row(_MODEL, of_task=self.task, number=version)
        if row is None:
            raise InputError(f"{self.db.folder}: the registry has no version {version}")
        if row.weights is None:
            raise InputError(f"{self.db.folder}: version {version} was pruned from the registry")
        if hashlib.sha256(row.weights).hexdigest() != row.sha256:  # SQLite does not check contents
            raise DatabaseFault(
                f"{self.db.name}: version {version} of the {self.task} model is damaged; "
                "run `cloud-aggregator rollback`, or `restore` with a backup"
            )
        return bytes(row.weights)

    def approved_versions(self) -> list[int]:
        """Those that a rollback can return to, the newest first."""
        return self.db.column(_APPROVED, of_task=self.task)

    def prune(self, most: int) -> None:
        """Keeps the weights of the first model, and of the newest and the newest approved ones."""
        held = self.db.column(_HELD, of_task=self.task)
        if len(held) > most:
            for version in set(held) - {1, *held[:most], *self.approved_versions()[:most]}:
                self.db.run(_CHANGE_MODEL, of_task=self.task, number=version, weights=None)


def task_stores(db: Database) -> list[TaskStore]:
    """Of every task that has had a round."""
    names = db.column(sa.select(announcements.c.task))
    return [TaskStore(db, name) for name in sorted(names, key=lambda n: (n != FIRST_TASK, n))]
