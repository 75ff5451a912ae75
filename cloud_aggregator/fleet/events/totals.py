"""Keeps the weekly sums in step with events and driving, so that no page has to count them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.engines import upsert
from cloud_aggregator.fleet.events.tables import totals

DAY_S = 86400
ALL = ""  # as a kind, and as the fleet's name
_KEY = [column.name for column in totals.primary_key]
_DROP_EMPTY = totals.delete().where(
    *(totals.c[name] == sa.bindparam(name) for name in _KEY),
    totals.c.warnings <= 0,
    totals.c.seconds < 0.001,
)


def day_of(time: float) -> int:
    return int(time // DAY_S)


def week_of(day: int) -> int:
    return (day + 3) // 7  # 1970 began on a Thursday


def start_of(week: int) -> int:
    """Its Monday, in Unix seconds."""
    return (7 * week - 3) * DAY_S


class Changes:
    """Gathers what a transaction adds or takes away, and writes each row once."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, int, str], list[float]] = defaultdict(lambda: [0.0, 0, 0])

    def add(
        self,
        day: int,
        vehicle: str,
        driver: str,
        kind: str = ALL,
        seconds: float = 0,
        warnings: int = 0,
        marked_false: int = 0,
    ) -> None:
        week = week_of(day)
        for scope, name in (("fleet", ALL), ("vehicle", vehicle), ("driver", driver)):
            for each in {ALL, kind}:
                row = self._rows[scope, each, week, name]
                row[0] += seconds
                row[1] += warnings
                row[2] += marked_false

    def write(self, db: Database) -> None:
        rows = [(*key, *sums) for key, sums in sorted(self._rows.items())]
        insert_rows(db, totals, rows, on_conflict="add")
        shrunk = [key for key, sums in self._rows.items() if sums[0] < 0 or sums[1] < 0]
        if shrunk:  # or the name of an erased driver would stay
            with db.transaction() as connection:
                connection.execute(_DROP_EMPTY, [dict(zip(_KEY, k, strict=True)) for k in shrunk])


def insert_rows(
    db: Database, table: sa.Table, rows: Sequence[tuple[Any, ...]], on_conflict: str | None = None
) -> None:
    """Rows are in the table's order. On a key that is there, "add" or "replace" the rest.

    They go straight to the driver: SQLAlchemy's work on each would cost more than the database's.
    """
    if rows:
        with db.transaction() as connection:
            statement = _insert(connection.dialect.name, table, on_conflict)
            connection.exec_driver_sql(statement, list(rows))


@cache
def _insert(database: str, table: sa.Table, on_conflict: str | None) -> str:
    insert = table.insert()
    if on_conflict:
        insert = upsert(database, table, tuple(table.c.keys()), adding=on_conflict == "add")
    module: Any = sqlite if database == "sqlite" else postgresql
    style = "qmark" if database == "sqlite" else "format"
    return str(insert.compile(dialect=module.dialect(paramstyle=style)))
