"""Sets up a fleet's folder, and lets vehicles in and out."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import firmware_configs
from cloud_aggregator.fleet.authority import SERVER_DAYS, VEHICLE_DAYS, Authority, key_pem, new_key
from cloud_aggregator.fleet.store import FleetStore
from driver_models.federated.plan import Plan
from fleet_link.settings import LinkSettings, read_link
from fleet_link.topics import AGGREGATOR, NAME_RULE, is_vehicle_name
from foreglance.errors import InputError, did_you_mean
from foreglance.files import write_atomically
from foreglance.pages import is_loopback

LINK, BROKER = "link.toml", "broker"
_MOSQUITTO = Path(firmware_configs.__file__).parent / "mosquitto"
_TLS = '\n[tls]\nauthority = "authority.pem"\ncertificate = "certificate.pem"\nkey = "key.pem"\n'


def init_fleet(folder: Path, host: str, port: int, tls: bool = True) -> FleetStore:
    """Run again, it renews the broker's and the aggregator's certificates and keeps all else."""
    if not re.fullmatch(r"[A-Za-z0-9.:-]{1,253}", host):
        raise InputError(f"{host!r} is not a host name or address")
    if not (tls or is_loopback(host)):
        raise InputError(f"the broker {host} is not on this machine, so it needs TLS")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = FleetStore(folder, create=True)
    authority = Authority(store)
    _write_link(folder, authority, AGGREGATOR, host, port, SERVER_DAYS if tls else None)
    if tls:
        broker, key = folder / BROKER, new_key()
        write_atomically(broker / "key.pem", key_pem(key), mode=0o600)
        if os.geteuid() == 0:  # started by root, Mosquitto becomes this user before it reads keys
            with suppress(LookupError):
                shutil.chown(broker / "key.pem", "mosquitto")
        write_atomically(
            broker / "certificate.pem", authority.broker_certificate(host, key.public_key())
        )
        write_atomically(broker / "authority.pem", authority.pem)
        write_atomically(broker / "revoked.pem", authority.revocation_list())
        shutil.copyfile(_MOSQUITTO / "acl", broker / "acl")
        listener = f"listener {port} {host if is_loopback(host) else ''}".strip()
        text = (_MOSQUITTO / "mosquitto.conf").read_text().replace("listener 8883", listener)
        write_atomically(broker / "mosquitto.conf", text.encode())
    return store


def aggregator_link(folder: Path) -> LinkSettings:
    return read_link(folder / LINK)


def enroll(store: FleetStore, name: str, out: Path, days: int = VEHICLE_DAYS) -> None:
    if not is_vehicle_name(name):
        raise InputError(f"{name!r} cannot name a vehicle; use {NAME_RULE}")
    if (out / LINK).exists():
        raise InputError(f"{out}: already holds an enrolment; choose another --out")
    link, notice = aggregator_link(store.folder), store.notice()
    from_scratch = bool(notice and Plan.model_validate(notice.plan).from_scratch)
    with store.transaction():
        if store.value("SELECT revoked FROM vehicles WHERE name = ?", name):
            raise InputError(f"{name} was revoked, and its old key knows that name; choose another")
        store.run("INSERT OR IGNORE INTO vehicles (name) VALUES (?)", name)
        _write_link(
            out,
            Authority(store),
            name,
            link.host,
            link.port,
            days if link.tls else None,
            from_scratch,
        )


def revoke(store: FleetStore, name: str) -> None:
    with store.transaction():
        if not store.run("UPDATE vehicles SET revoked = 1 WHERE name = ?", name).rowcount:
            raise InputError(f"no vehicle {name}{did_you_mean(name, store.active_vehicles())}")
        store.run("DELETE FROM updates WHERE vehicle = ?", name)
    write_atomically(store.folder / BROKER / "revoked.pem", Authority(store).revocation_list())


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
    write_atomically(folder / LINK, (text + _TLS * (days is not None)).encode())
