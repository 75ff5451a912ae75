"""Lets a burst of messages share one sync of the disk, instead of each waiting for its own.

SQLite commits to its log at once, which a kill cannot undo. A power cut can, until the log is
synced, so every reply that tells of stored state waits for that. PostgreSQL syncs each commit.
"""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import sqlalchemy as sa

from cloud_aggregator.fleet.database import SQLITE_FILE, Database
from cloud_aggregator.fleet.faults import Faults
from fleet_link.connection import Connection
from fleet_link.topics import Packet

Step = Callable[[Sequence[Packet], float], list[Packet]]

_IDLE_S, _PAUSE_S, _LONGEST_BURST_S = 0.25, 0.005, 0.05
_PROMISE_NOTHING = ("chunk", "want")
_sync_file = getattr(os, "fdatasync", os.fsync)


class GroupCommit:
    def __init__(self, folder: Path) -> None:
        self.db = Database(folder, syncs_commits=False)  # for the steps
        self._log, self._failed = Path(f"{(folder / SQLITE_FILE).resolve()}-wal"), False

    def close(self) -> None:
        self.db.close()

    def answer_burst(self, connection: Connection, step: Step, faults: Faults) -> None:
        """A burst ends at a pause, or with an announcement, which the whole fleet waits for."""
        held: list[Packet] = []
        packets = connection.receive(_IDLE_S)
        deadline = time.monotonic() + _LONGEST_BURST_S
        while True:
            replies = step(packets, time.time())
            connection.send(each for each in replies if each.kind in _PROMISE_NOTHING)
            held += (each for each in replies if each.kind not in _PROMISE_NOTHING)
            ends = not held or time.monotonic() > deadline or any(p.is_retained for p in replies)
            if ends or not (packets := connection.receive(_PAUSE_S)):
                break
        if held:
            with faults.caught("Syncing the disk"):
                self._sync()
                connection.send(sorted(held, key=lambda each: not each.is_retained))

    def _sync(self) -> None:
        if self.db.engine.name != "sqlite":
            return
        # Linux forgets the pages that a failed sync did not write, so SQLite must write them again.
        if self._failed and self.db.value(sa.text("PRAGMA wal_checkpoint(TRUNCATE)")):
            raise OSError("a reader keeps the database's log from being written again")
        self._failed = True
        with self._log.open("rb", buffering=0) as log:
            _sync_file(log.fileno())
        self._failed = False
