"""What differs between SQLite and PostgreSQL."""

from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError

from foreglance.errors import InputError, needs_extra

BEGIN = {  # to write, and to read
    "sqlite": ("BEGIN IMMEDIATE", "BEGIN"),
    "postgresql": (
        "SELECT pg_advisory_xact_lock(8471)",
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    ),
}


def sqlite_engine(path: Path, syncs_commits: bool) -> sa.Engine:
    # The driver would begin transactions late, and never around a change of tables.
    options = {"timeout": 60, "isolation_level": None}
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), connect_args=options)
    pragmas = {
        "journal_mode": "WAL",
        "synchronous": "FULL" if syncs_commits else "NORMAL",
        "secure_delete": "ON",
        # A batch of events changes thousands of pages, many of them again in the next batch.
        "cache_size": -32000,
        "wal_autocheckpoint": 16000,
    }
    setup = "".join(f"PRAGMA {name} = {value};" for name, value in pragmas.items())
    sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(setup))
    return engine


def server_engine(url: str) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError("a database URL looks like postgresql://USER:PASSWORD@HOST/NAME")
    with needs_extra("postgresql", "A fleet on PostgreSQL"):
        return sa.create_engine(parsed.set(drivername="postgresql+psycopg"), pool_pre_ping=True)


@cache
def upsert(database: str, table: sa.Table, columns: tuple[str, ...], adding: bool = False) -> Any:
    """An insert that, where the key is there already, sets these columns or adds to them."""
    insert = (sqlite if database == "sqlite" else postgresql).insert(table)
    new = {table.c[name]: insert.excluded[name] for name in columns}
    values = {c: c + each if adding else each for c, each in new.items() if not c.primary_key}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)
