"""Puts a backup back, so that vehicles follow it and revoked ones stay out."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from cloud_aggregator.fleet.backup import FILES, check_models, copy_tables, unpack
from cloud_aggregator.fleet.database import (
    SQLITE_FILE,
    Database,
    DatabaseFault,
    remembered_url,
    sole_aggregator,
)
from cloud_aggregator.fleet.enrolment import LINK, give_key_to_broker
from cloud_aggregator.fleet.interventions import resume
from cloud_aggregator.fleet.replaced import set_database_aside
from cloud_aggregator.fleet.revocation import LIST_FILE, learn_from_list, write_revocation_list
from cloud_aggregator.fleet.salvage import salvage
from cloud_aggregator.fleet.store import task_stores
from fleet_link.messages import RoundAnnouncement
from fleet_link.settings import read_link
from foreglance.errors import InputError
from foreglance.files import is_blank, sync, write_atomically


def restore_fleet(source: Path, folder: Path, url: str | None = None) -> Path | None:
    """Returns where the state that it replaced is kept, if there was any."""
    if source.resolve() == folder.resolve():
        raise InputError(f"{source}: is the fleet's own folder; give a backup or a copy")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = url or remembered_url(folder)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".restore-") as scratch:
        stage = Path(scratch)
        unpack(source, stage)
        if not is_blank(folder / LINK) and _key_of(folder) != _key_of(stage):
            raise InputError(f"{folder}: holds another fleet than {source}; use a new --state")
        try:
            with closing(Database(stage)) as restored:
                check_models(restored, source)
        except DatabaseFault as error:
            raise InputError(f"{source}: its database is damaged; try an earlier one") from error
        with closing(Database(stage)) as restored:
            lost: dict[str, RoundAnnouncement] = {}
            for each in dict.fromkeys([url, remembered_url(folder)]):  # None is the SQLite file
                lost |= salvage(folder, each, restored)
            learn_from_list(restored, folder / LIST_FILE)
            for store in task_stores(restored):
                resume(store, time.time(), lost.get(store.task))
            write_revocation_list(restored)
        server = Database(folder, create=True, url=url) if url else None
        with sole_aggregator(folder, "; stop it first"):
            return _put_in_place(stage, folder, server)


def _key_of(folder: Path) -> str:
    return read_link(folder / LINK).fleet_key


def _put_in_place(stage: Path, folder: Path, server: Database | None) -> Path | None:
    """Keys and settings that the folder has are as new as the backup's or newer, so they stay."""
    kept = set_database_aside(folder)
    for name in FILES:
        if (stage / name).exists() and (is_blank(folder / name) or Path(name) == LIST_FILE):
            mode = 0o600 if "key" in name else 0o666
            write_atomically(folder / name, (stage / name).read_bytes(), mode)
    give_key_to_broker(folder)
    if server:
        with closing(server), closing(Database(stage)) as restored:
            copy_tables(restored, server)
            server.remember_url()
    else:
        sync(stage / SQLITE_FILE)
        (stage / SQLITE_FILE).replace(folder / SQLITE_FILE)
        sync(folder)
    return kept
