"""Whether each vehicle is there. Silence means nothing while the aggregator cannot listen."""

from math import inf
from typing import Any

import sqlalchemy as sa

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.schema import listening, vehicles

ONLINE_WITHIN_S = 180
DUPLICATE_SHOWN_S = 7 * 86400
STATES = ("online", "stopped", "offline", "unknown", "never seen", "duplicate", "revoked")
_NOTE_EVERY_S, _GONE_AFTER_S = 10.0, 45.0


class Listener:
    """Notes in the database whether `serve` has its broker."""

    def __init__(self, db: Database) -> None:
        self._db, self._noted_at = db, -inf
        self._problem: str | None = "starting"
        self._since = 0.0

    def note(self, problem: str | None, now: float) -> None:
        if problem == self._problem and abs(now - self._noted_at) < _NOTE_EVERY_S:
            return
        if self._problem and not problem:
            self._since = now
        with self._db.transaction():
            self._db.run(listening.delete())
            self._db.run(listening.insert(), since=self._since, until=now, problem=problem)
        self._problem, self._noted_at = problem, now


def why_not_listening(db: Database, now: float) -> str | None:
    """Why no vehicle can be heard, if so."""
    row = db.row(listening.select())
    if row and now > row.until + _GONE_AFTER_S:
        return "`serve` is not running"
    return row.problem if row else None


def state_of_vehicles(db: Database, now: float) -> sa.Case[Any]:
    """An expression, so that ten thousand can be counted and searched without reading each."""
    c, unheard = vehicles.c, why_not_listening(db, now) is not None
    just_back = (db.value(sa.select(listening.c.since)) or -inf) > now - ONLINE_WITHIN_S
    recent = c.seen > now - ONLINE_WITHIN_S
    return sa.case(
        (c.revoked_at.is_not(None), "revoked"),
        (c.duplicate_at > now - DUPLICATE_SHOWN_S, "duplicate"),
        (c.seen.is_(None), "never seen"),
        (c.stopped.is_(True), "stopped"),
        (recent, "unknown" if unheard else "online"),
        else_="unknown" if unheard or just_back else "offline",
    )


def count_states(db: Database, now: float) -> dict[str, int]:
    states = sa.select(state_of_vehicles(db, now).label("state")).subquery()
    found = dict(db.rows(sa.select(states.c.state, sa.func.count()).group_by(states.c.state)))
    return {state: found.get(state, 0) for state in STATES}
