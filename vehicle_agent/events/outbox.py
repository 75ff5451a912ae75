"""What the fleet has yet to receive: STATE_DIR/fleet/outbox.sqlite.

Each call opens the file for one transaction, so any thread or process may use it.
"""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path
from typing import Any

from fleet_link.events import MOST_ENTRIES, Entry, Event
from foreglance.files import set_aside
from vehicle_agent.events.clock import note_boot, read_boots, start_of, uptimes_at_age

log = logging.getLogger(__name__)

MOST_KEPT = 100_000
_BATCH_BYTES = 64_000  # with what wraps each entry, within a message's 100 KB
# EXTRA also syncs the journal's removal, without which a power cut can undo a commit.
_SETUP = """
PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS boots (id TEXT UNIQUE, by_unit REAL, by_server REAL, lasted_s REAL);
CREATE TABLE IF NOT EXISTS entries (run TEXT, number INT, boot TEXT, uptime_s REAL, driver TEXT,
    driven_s REAL, event TEXT, finished INT, asked INT, UNIQUE (run, number));
"""


@dataclass
class Draft:
    """An entry is saved as soon as it begins, and sent once it is finished or its run is over."""

    number: int
    uptime_s: float
    driver: str
    asked: bool  # or else the unit has yet to hear whether its fleet collects warnings
    driven_s: float = 0.0
    event: Event | None = None
    finished: bool = False
    saved: bool = False


class Outbox:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "fleet" / "outbox.sqlite"

    def save(self, run: str, drafts: Sequence[Draft]) -> None:
        with self._opened() as db:
            boot = note_boot(db)
            for draft in drafts:
                event = draft.event.model_dump_json() if draft.event else None
                key, values = (run, draft.number), (draft.driven_s, event, draft.finished)
                if draft.saved:  # and if it was erased meanwhile, it stays so
                    change = "UPDATE entries SET driven_s = ?, event = ?, finished = ?"
                    db.execute(f"{change} WHERE run = ? AND number = ?", (*values, *key))
                else:
                    row = *key, boot, draft.uptime_s, draft.driver, *values, draft.asked
                    db.execute("INSERT OR IGNORE INTO entries VALUES (?,?,?,?,?,?,?,?,?)", row)
            full = "DELETE FROM entries WHERE rowid <= (SELECT max(rowid) FROM entries) - ?"
            if db.execute(full, (MOST_KEPT,)).rowcount:
                log.warning("The outbox of events is full, so its oldest are dropped.")

    def oldest(self, current_run: str) -> tuple[str, list[Entry]]:
        """Of one run, and up to the first that is unfinished: the aggregator takes no earlier."""
        run, entries, size = "", list[Entry](), 0
        with self._opened() as db:
            for row, entry in _entries(db, f"ORDER BY rowid LIMIT {MOST_ENTRIES}"):
                run = run or row["run"]
                size += len(entry.model_dump_json().encode())
                waits = run == current_run and not row["finished"]
                if waits or row["run"] != run or size > _BATCH_BYTES:
                    break
                entries.append(entry)
        return run, entries

    def acknowledge(self, run: str, number: int, booted: float | None) -> None:
        """`booted` is when this boot began by the aggregator's clock, if the receipt showed it."""
        with self._opened() as db:
            db.execute("DELETE FROM entries WHERE run = ? AND number <= ?", (run, number))
            boot = note_boot(db, booted)
            if not db.execute("SELECT 1 FROM entries").fetchone():
                db.execute("DELETE FROM boots WHERE id != ?", (boot,))

    def settle(self, collected: bool) -> None:
        """For what was recorded before the fleet had said whether it collects."""
        change = "UPDATE entries SET asked = 1" if collected else "DELETE FROM entries"
        if self.path.exists():
            with self._opened() as db:
                db.execute(f"{change} WHERE NOT asked")

    def erase(self, driver: str | None = None) -> int:
        """Of one driver, or of all. Returns how many warnings had not been sent."""
        theirs, count = "FROM entries WHERE driver = coalesce(?, driver)", 0
        try:
            if self.path.exists():
                with self._opened() as db:
                    (count,) = db.execute(f"SELECT count(event) {theirs}", (driver,)).fetchone()
                    db.execute(f"DELETE {theirs}", (driver,))
        except sqlite3.DatabaseError:
            if self.path.exists():  # or else it was set aside
                raise
        Path(f"{self.path}.damaged").unlink(missing_ok=True)
        return count

    def expire(self, older_than_s: float) -> int:
        if not self.path.exists():
            return 0
        with self._opened() as db:
            note_boot(db)
            old = "DELETE FROM entries WHERE boot = ? AND uptime_s < ?"
            return db.executemany(old, uptimes_at_age(read_boots(db), older_than_s)).rowcount

    def of_driver(self, driver: str) -> list[dict[str, Any]]:
        """Warnings and stretches of driving, ready for JSON."""
        if not self.path.exists():
            return []
        with self._opened() as db:
            return [
                entry.model_dump(mode="json", exclude={"number"})
                | {"time": datetime.fromtimestamp(entry.time, timezone.utc).isoformat()}
                for _, entry in _entries(db, "WHERE driver = ? ORDER BY rowid", driver)
            ]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=10)) as db, db:
                db.row_factory = sqlite3.Row
                db.text_factory = partial(bytes.decode, errors="replace")  # of a damaged row
                db.executescript(_SETUP)
                yield db
        except sqlite3.OperationalError:  # of the disk or a lock, and not of the content
            raise
        except sqlite3.DatabaseError:
            set_aside(self.path, "it is damaged")
            raise


def _entries(db: sqlite3.Connection, clause: str, *values: str) -> Iterator[tuple[Any, Entry]]:
    """A row that cannot be read is deleted, or it would hold up all behind it."""
    rows = db.execute(f"SELECT rowid, * FROM entries {clause}", values).fetchall()
    start = cache(partial(start_of, boots=read_boots(db)))
    for row in rows:
        try:
            booted, clock = start(row["boot"])
            event = Event.model_validate_json(row["event"]) if row["event"] else None
            said = {name: row[name] for name in ("number", "driver", "driven_s")}
            entry = Entry(time=booted + row["uptime_s"], clock=clock, event=event, **said)
        except (TypeError, ValueError):
            log.warning("Dropped a damaged entry from the outbox of events.")
            db.execute("DELETE FROM entries WHERE rowid = ?", (row["rowid"],))
        else:
            yield row, entry
