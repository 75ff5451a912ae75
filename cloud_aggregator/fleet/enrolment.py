"""Sets up a fleet's folder, and lets vehicles in."""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import firmware_configs
from cloud_aggregator.fleet.authority import (
    KEY_FILES,
    SERVER_DAYS,
    VEHICLE_DAYS,
    Authority,
    key_pem,
    new_key,
)
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.revocation import (
    BROKER,
    LIST_FILE,
    learn_from_list,
    write_revocation_list,
)
from cloud_aggregator.fleet.roster import revoke_certificates
from cloud_aggregator.fleet.schema import certificates, vehicles
from cloud_aggregator.fleet.store import TaskStore, task_stores
from driver_models.tasks import task_named
from fleet_link.settings import LinkSettings, read_link
from fleet_link.topics import AGGREGATOR, NAME_RULE, is_vehicle_name
from foreglance.errors import InputError
from foreglance.files import write_atomically
from foreglance.pages import is_loopback

LINK = "link.toml"
_MOSQUITTO = Path(firmware_configs.__file__).parent / "mosquitto"
MOST_INTAKES = 16
INTAKE = f"{AGGREGATOR}:{{}}"  # with its number; no vehicle's name can hold a colon
_INTAKES = "\n# `cloud-aggregator intake`\n" + "".join(
    f"user {INTAKE.format(number)}\ntopic write foreglance/down/+/+\ntopic read foreglance/up/+/+\n"
    for number in range(1, MOST_INTAKES + 1)
)
_TLS = '\n[tls]\nauthority = "authority.pem"\ncertificate = "certificate.pem"\nkey = "key.pem"\n'


def init_fleet(
    folder: Path, host: str, port: int, tls: bool = True, url: str | None = None
) -> Database:
    """Run again, it renews the broker's and the aggregator's certificates and keeps all else."""
    if not re.fullmatch(r"[A-Za-z0-9.:-]{1,253}", host):
        raise InputError(
            f"{host!r} is not a host name or address; give it alone, and any port with --port"
        )
    if not (tls or is_loopback(host)):
        raise InputError(f"the broker {host} is not on this machine, so it needs TLS")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_new = not any((folder / name).exists() for name in (LINK, *KEY_FILES))
    if url and not is_new:
        raise InputError(f"{folder}: to move a fleet, use `backup` and `restore --database`")
    db = Database(folder, create=is_new, url=url)
    in_use = bool(db.row(vehicles.select().limit(1)) or task_stores(db))
    authority = Authority(db, create=not in_use)
    if url:
        db.remember_url()
    _write_link(folder, authority, AGGREGATOR, host, port, SERVER_DAYS if tls else None)
    if tls:
        broker, key = folder / BROKER, new_key()
        write_atomically(broker / "key.pem", key_pem(key), mode=0o600)
        give_key_to_broker(folder)
        write_atomically(
            broker / "certificate.pem", authority.broker_certificate(host, key.public_key())
        )
        write_atomically(broker / "authority.pem", authority.pem)
        write_revocation_list(db)
        write_atomically(broker / "acl", ((_MOSQUITTO / "acl").read_text() + _INTAKES).encode())
        listener = f"listener {port} {host if is_loopback(host) else ''}".strip()
        text = (_MOSQUITTO / "mosquitto.conf").read_text().replace("listener 8883", listener)
        write_atomically(broker / "mosquitto.conf", text.encode())
    return db


def give_key_to_broker(folder: Path) -> None:
    """Started by root, Mosquitto becomes the user `mosquitto` before it reads its key."""
    if os.geteuid() == 0:
        with suppress(LookupError, FileNotFoundError):
            shutil.chown(folder / BROKER / "key.pem", "mosquitto")


def aggregator_link(folder: Path) -> LinkSettings:
    return read_link(folder / LINK)


def enroll(
    db: Database, name: str, out: Path, days: int = VEHICLE_DAYS, replace: bool = False
) -> None:
    """With `replace`, a new unit takes the name, and the old one's certificates are revoked."""
    if not is_vehicle_name(name):
        raise InputError(f"{name!r} cannot name a vehicle; use {NAME_RULE}")
    link, latest = aggregator_link(db.folder), TaskStore(db).announcement()
    if (out / LINK).exists():
        held = read_link(out / LINK)
        if not (replace and held.name == name and held.fleet_key == link.fleet_key):
            raise InputError(f"{out}: already holds an enrolment; choose another --out")
    from_scratch = bool(latest and task_named(latest.task).read_plan(latest.plan).from_scratch)
    with db.transaction():
        learn_from_list(db, db.folder / LIST_FILE)
        if known := db.row(vehicles.select().filter_by(name=name)):
            _take_name_back(db, known, replace)
        else:
            db.run(vehicles.insert(), name=name)
        life = days if link.tls else None
        _write_link(out, Authority(db), name, link.host, link.port, life, from_scratch)
    if known:
        write_revocation_list(db)


def _take_name_back(db: Database, vehicle: Any, replace: bool) -> None:
    name, now = vehicle.name, time.time()
    if vehicle.revoked_at is not None:
        raise InputError(f"{name} was revoked, and its old key knows that name; choose another")
    expires = db.value(sa.select(sa.func.max(certificates.c.expires)).filter_by(name=name))
    if not (replace or (expires and expires < now)):
        raise InputError(
            f"{name} is enrolled already, and two units cannot share a name; choose another, or "
            "give --replace if this one takes the other's place"
        )
    revoke_certificates(db, name, now)
    db.run(vehicles.update().filter_by(name=name), heartbeat=None, duplicate_at=None)


def _write_link(
    folder: Path,
    authority: Authority,
    name: str,
    host: str,
    port: int,
    days: int | None,
    from_scratch: bool = False,
) -> None:
    """`days` is the certificate's life, or None for a link without TLS."""
    if days is not None:
        key = new_key()
        write_atomically(folder / "key.pem", key_pem(key), mode=0o600)
        write_atomically(
            folder / "certificate.pem", authority.client_certificate(name, key.public_key(), days)
        )
        write_atomically(folder / "authority.pem", authority.pem)
    settings = LinkSettings.model_construct(
        name=name, host=host, port=port, fleet_key=authority.fleet_key, from_scratch=from_scratch
    )
    text = "".join(
        f"{key} = {json.dumps(value)}\n"
        for key, value in settings.model_dump(exclude={"tls"}).items()
    )
    write_atomically(folder / LINK, (text if days is None else text + _TLS).encode())
