"""One connection of paho's, driven by its caller instead of by a thread of paho's."""

import re
import select
import socket
import ssl

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fleet_link.settings import LinkSettings, Tls
from foreglance.errors import InputError, describe

_MOST_UNACKNOWLEDGED = 100  # AWS IoT Core's limit
_MOST_QUEUED = 4096
_NOT_ACCEPTED = "the broker refused this link; its certificate may be revoked or expired"


def tls_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.authority)
        context.load_cert_chain(tls.certificate, tls.key)
    except OSError as error:  # ssl does not say which file
        raise InputError(
            f"{tls.key.parent}: the link's key or a certificate is missing, damaged or not "
            f"readable by this user ({describe(error)})"
        ) from error
    return context


def connect(settings: LinkSettings, tls: ssl.SSLContext | None) -> Client:
    """Blocks until the broker has accepted the connection, or raises OSError."""
    client = Client(CallbackAPIVersion.VERSION2, settings.name, reconnect_on_failure=False)
    if tls:
        client.tls_set_context(tls)
    client.max_inflight_messages_set(_MOST_UNACKNOWLEDGED)
    client.max_queued_messages_set(_MOST_QUEUED)
    answers: list[ReasonCode] = []
    client.on_socket_open = _send_at_once
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    client.connect(settings.host, settings.port, keepalive=60)
    while client.socket() and not answers:  # paho gives up after the keepalive
        read_and_write(client, 1)
    if not answers:
        raise ConnectionError(_NOT_ACCEPTED)
    if answers[0].is_failure:
        raise ConnectionError(f"the broker says: {answers[0]}")
    return client


def read_and_write(client: Client, wait_s: float) -> bool:
    """Whether the socket was ready in that time. If the link fails, paho closes the socket."""
    if (link := client.socket()) is None:
        return False
    decrypted = isinstance(link, ssl.SSLSocket) and link.pending() > 0  # `select` cannot see it
    writers = [link] if client.want_write() else []
    readable, writable, _ = select.select([link], writers, [], 0 if decrypted else wait_s)
    if readable or decrypted:
        client.loop_read()
    if writable:
        client.loop_write()
    client.loop_misc()
    return bool(readable or writable or decrypted)


def cause_of(error: Exception) -> str:
    """Without OpenSSL's codes and line numbers."""
    return re.sub(r".*\[SSL.*?\] | \(_ssl\.c.*", "", describe(error)).rstrip(".")


def _send_at_once(_client: Client, _data: object, link: object) -> None:
    assert isinstance(link, socket.socket)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
