"""The fleet's database: fleet.sqlite in its folder, unless database.url there names another."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from cloud_aggregator.fleet.engines import BEGIN, server_engine, sqlite_engine, upsert
from foreglance.errors import InputError
from foreglance.files import write_atomically

REVISION = "0004"
SQLITE_FILE, URL_FILE = "fleet.sqlite", "database.url"
RESTORE = "run `cloud-aggregator restore` with a backup"


class DatabaseFault(InputError):
    """The database is full, damaged or out of reach."""


class NoFleet(InputError):
    """The folder has never held one."""


class Database:
    """For one thread. Outside a transaction, each statement is one of its own."""

    def __init__(
        self, folder: Path, create: bool = False, url: str | None = None, syncs_commits: bool = True
    ) -> None:
        """Without `syncs_commits`, SQLite leaves that to the caller: see group_commit.py."""
        self.folder = folder
        self._connection: sa.Connection | None = None
        url = url or remembered_url(folder)
        path = folder / SQLITE_FILE
        if not (create or url or path.exists() or (folder / "signing.key").exists()):
            raise NoFleet(f"{folder}: no fleet here; run `cloud-aggregator init` or give --state")
        self.engine = server_engine(url) if url else sqlite_engine(path, syncs_commits)
        self.name = self.engine.url.render_as_string() if url else str(path)
        if not (create or url or (path.exists() and path.stat().st_size)):
            raise self._emptied()
        if self._revision() != REVISION:
            self._migrate(create)

    def for_thread(self) -> "Database":
        other = copy(self)
        other._connection = None
        return other

    def remember_url(self) -> None:
        """For later commands. It may hold a password, so only this user can read it."""
        url = self.engine.url.render_as_string(hide_password=False)
        write_atomically(self.folder / URL_FILE, f"{url}\n".encode(), mode=0o600)

    def drop_remnants(self) -> None:
        """SQLite's log holds deleted rows until it is emptied. A long reader puts that off."""
        if self.engine.dialect.name == "sqlite":
            with self._connected() as connection:
                patience_ms = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
                connection.exec_driver_sql("PRAGMA busy_timeout = 1000")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience_ms}")

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self, read_only: bool = False) -> Iterator[sa.Connection]:
        """On the disk when the block ends, or not there at all. Writers take turns, and a reader
        sees one moment. One inside another is part of it."""
        with self._connected() as connection:
            outer, self._connection = self._connection, connection
            try:
                if outer is None:
                    connection.exec_driver_sql(BEGIN[connection.dialect.name][read_only])
                yield connection
            finally:
                self._connection = outer

    def run(self, statement: sa.Executable, **values: object) -> int:
        """Returns how many rows it changed."""
        with self._connected() as connection:
            return connection.execute(statement, values).rowcount

    def put(self, table: sa.Table, **values: object) -> None:
        """Inserts a row, or sets these columns of the row that has its key."""
        self.run(upsert(self.engine.name, table, tuple(values)), **values)

    def rows(self, query: sa.Executable, **values: object) -> Sequence[Any]:
        with self._connected() as connection:
            return connection.execute(query, values).all()

    def row(self, query: sa.Executable, **values: object) -> Any:
        return next(iter(self.rows(query, **values)), None)

    def value(self, query: sa.Executable, **values: object) -> Any:
        return (self.row(query, **values) or [None])[0]

    def column(self, query: sa.Executable, **values: object) -> list[Any]:
        return [row[0] for row in self.rows(query, **values)]

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        if self._connection:
            yield self._connection
            return
        try:
            with self.engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            damaged = "malformed" in cause or "not a database" in cause
            remedy = f"; {RESTORE}" if damaged else ""
            raise DatabaseFault(f"{self.name}: {cause}{remedy}") from error

    def _emptied(self) -> DatabaseFault:
        return DatabaseFault(f"{self.name}: the fleet's database is missing or empty; {RESTORE}")

    def _revision(self) -> str | None:
        with self._connected() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            found: str | None = connection.scalar(sa.text("SELECT * FROM alembic_version"))
        return found

    def _migrate(self, create: bool) -> None:
        from alembic import command, config  # slow to load, and rarely needed

        absorbed: list[Path] = []
        with self.transaction() as connection:
            if (found := self._revision() or "") == REVISION:  # another command got here first
                return
            if found > REVISION:
                raise InputError(f"{self.name}: written by a newer Foreglance")
            if not (create or found or sa.inspect(connection).has_table("notice")):
                raise self._emptied()
            attributes = {"connection": connection, "folder": self.folder, "absorbed": absorbed}
            settings = config.Config(attributes=attributes)
            settings.set_main_option("script_location", f"{__package__}:migrations")
            with sole_aggregator(self.folder, "; stop it, so that its state can be upgraded"):
                command.upgrade(settings, "head")
        for path in absorbed:
            path.unlink()


def remembered_url(folder: Path) -> str | None:
    return (folder / URL_FILE).read_text().strip() if (folder / URL_FILE).exists() else None


@contextmanager
def sole_aggregator(folder: Path, remedy: str = "") -> Iterator[None]:
    with (folder / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: an aggregator is serving this fleet{remedy}") from None
        yield
