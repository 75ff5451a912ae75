"""Serves the dashboard from a side thread: in the clear on loopback, and elsewhere only by TLS."""

import logging
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import uvicorn

from cloud_aggregator.dashboard.app import new_app
from cloud_aggregator.dashboard.context import Fleet
from cloud_aggregator.fleet import accounts
from cloud_aggregator.fleet.database import Database, DatabaseFault
from cloud_aggregator.fleet.rounds import Rules
from foreglance.errors import InputError, describe, require_file
from foreglance.pages import is_loopback

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 200


class Address(NamedTuple):
    host: str
    port: int
    certificate: Path | None = None
    key: Path | None = None


@contextmanager
def serving(
    db: Database, rules: Rules, address: Address, faults: Mapping[str, str]
) -> Iterator[None]:
    host, port, certificate, key = address
    _check_tls(certificate, key)
    is_safe = is_loopback(host) or certificate is not None
    config = uvicorn.Config(
        new_app(Fleet(db, rules, faults), is_loopback(host) and not certificate, is_safe),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_config=None,
        access_log=False,  # addresses hold drivers' names
        server_header=False,
        lifespan="off",
        ws="none",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
    )
    server, family = uvicorn.Server(config), socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot serve the dashboard at {host}:{port}: {describe(error)}"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = f"[{host}]" if ":" in host else host
    if host in ("0.0.0.0", "::"):  # no browser opens these
        shown = socket.gethostname()
    url = f"{'https' if certificate else 'http'}://{shown}:{listener.getsockname()[1]}/"
    if is_safe:
        log.info("Dashboard: %s", url)
        _offer_login(db)
    else:
        log.warning("Serving only %smetrics. There, the dashboard needs --page-certificate.", url)
    thread = threading.Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(3)


def _offer_login(db: Database) -> None:
    try:
        accounts.make_first_account(db)
    except (DatabaseFault, OSError) as error:  # `serve` outlives a full disk
        log.error("The dashboard's first account could not be made: %s", describe(error))
    if (path := db.folder / accounts.PASSWORD_FILE).exists():
        log.info("Sign in as %s, with the password in %s.", accounts.FIRST_ACCOUNT, path)


def _check_tls(certificate: Path | None, key: Path | None) -> None:
    """Here, as the server's own thread could only die of it."""
    if certificate is None:
        if key:
            raise InputError("--page-key needs --page-certificate")
        return
    require_file(certificate, "certificate")
    require_file(key or certificate, "key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{certificate}: needs to be a PEM certificate, with its unencrypted key in the same "
            "file or in --page-key"
        ) from None
