"""A fleet as one zip file: its keys, its broker's files, and its database as SQLite."""

import shutil
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from cloud_aggregator.fleet.authority import KEY_FILES
from cloud_aggregator.fleet.database import SQLITE_FILE, Database
from cloud_aggregator.fleet.enrolment import LINK
from cloud_aggregator.fleet.events.tables import cursors, driving, events, totals
from cloud_aggregator.fleet.revocation import BROKER
from cloud_aggregator.fleet.schema import metadata
from cloud_aggregator.fleet.store import task_stores
from foreglance.errors import InputError, describe, require_file
from foreglance.files import sync

MOST_FILE_BYTES = 64 * 2**20  # but for the database; the largest is the list of revocations
_OF_THE_BROKER = ("acl", "authority.pem", "certificate.pem", "key.pem", "mosquitto.conf")
NEEDED = (*KEY_FILES, LINK)
FILES = (
    *NEEDED,
    *("certificate.pem", "key.pem"),
    *(f"{BROKER}/{name}" for name in (*_OF_THE_BROKER, "revoked.pem")),
)
_OF_A_FOLDER = [name + part for name in (SQLITE_FILE, "activity.sqlite") for part in ("", "-wal")]
# The first two are personal data, of a round that a restore ends.
_LEFT_OUT = ("updates", "chunks", "sessions", "listening")
_OF_SMALL_ROWS = (cursors, driving, events, totals)


def back_up(db: Database, out: Path) -> None:
    """Of one moment, while `serve` runs. An earlier backup is replaced only by a whole one."""
    if out.is_dir():
        raise InputError(f"{out}: is a folder; name the file to write, such as fleet.zip")
    if out.exists() and not (zipfile.is_zipfile(out) and zipfile.Path(out, SQLITE_FILE).exists()):
        raise InputError(f"{out}: exists, and is not a backup; choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".backup-") as scratch:
        draft = Path(scratch, "draft.zip")
        with closing(Database(Path(scratch), create=True)) as copy:
            copy_tables(db, copy)
            check_models(copy, db.name)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(Path(scratch, SQLITE_FILE), SQLITE_FILE)
            for name in FILES:
                if name in NEEDED or (db.folder / name).exists():
                    archive.write(db.folder / name, name)
        draft.chmod(0o600)
        sync(draft)
        draft.replace(out)
    sync(out.parent)


def unpack(source: Path, into: Path) -> None:
    """`source` is a backup, or a copy of a fleet's folder. Only files of known names are read."""
    if source.is_dir():
        (into / BROKER).mkdir()
        for name in (*FILES, *_OF_A_FOLDER):
            if (source / name).exists():
                shutil.copyfile(source / name, into / name)
    else:
        require_file(source, "backup")
        _unzip(source, into)
    for name in (*NEEDED, SQLITE_FILE):
        if not ((into / name).exists() and (into / name).stat().st_size):
            raise InputError(f"{source}: not a whole backup, as it has no {name}")


def _unzip(source: Path, into: Path) -> None:
    with source.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            known = [each for each in archive.infolist() if each.filename in (*FILES, SQLITE_FILE)]
            _require_room(known, source, into)
            archive.extractall(into, known)
        except InputError:
            raise
        except Exception as error:  # each method of compression fails in its own way
            cause = describe(error)
            raise InputError(f"{source}: cut off, damaged or not a backup ({cause})") from error


def _require_room(files: list[zipfile.ZipInfo], source: Path, into: Path) -> None:
    """zipfile writes no more than the sizes that an archive states."""
    for each in files:
        if each.filename != SQLITE_FILE and each.file_size > MOST_FILE_BYTES:
            raise InputError(f"{source}: its {each.filename} is over {MOST_FILE_BYTES >> 20} MB")
    if (size := sum(each.file_size for each in files)) > shutil.disk_usage(into).free:
        raise InputError(f"{source}: unpacks to {size / 1e9:.1f} GB, more than the disk has free")


def copy_tables(source: Database, target: Database) -> None:
    """In one transaction at each end. What `target` held is replaced."""
    with source.transaction(read_only=True) as reading, target.transaction() as writing:
        for table in metadata.sorted_tables:
            writing.execute(table.delete())
            if table.name not in _LEFT_OUT:
                at_once = 5000 if table in _OF_SMALL_ROWS else 20
                rows = reading.execute(table.select().execution_options(yield_per=at_once))
                for batch in rows.mappings().partitions():
                    writing.execute(table.insert(), [dict(row) for row in batch])


def check_models(db: Database, origin: object) -> None:
    """A backup without the models that vehicles ask for would be no backup."""
    for store in task_stores(db):
        latest = store.current()
        for model in filter(None, (latest.candidate, latest.approved)):
            try:
                store.weights(model.version)
            except InputError as error:
                raise InputError(f"{origin}: version {model.version} is damaged") from error
