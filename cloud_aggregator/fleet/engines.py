"""How SQLAlchemy reaches each kind of database."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from foreglance.errors import InputError, needs_extra

BEGIN = {  # to write, and to read
    "sqlite": ("BEGIN IMMEDIATE", "BEGIN"),
    "postgresql": (
        "SELECT pg_advisory_xact_lock(8471)",
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    ),
}


def sqlite_engine(path: Path, syncs_commits: bool = True) -> sa.Engine:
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
