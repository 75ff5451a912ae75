"""An MQTT 3.1.1 connection that keeps trying.

The broker holds no session: every step of the protocol is repeated until it is answered, so what
is dropped while offline, or under load, is not lost.
"""

import logging
import queue
import re
import socket
import ssl
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from fleet_link.messages import MAX_MESSAGE_BYTES
from fleet_link.settings import LinkSettings, Tls
from fleet_link.topics import Packet
from foreglance.errors import InputError, describe

log = logging.getLogger(__name__)

CONNECTED = Packet("local/connected", b"")  # received after each new connection
_MOST_WAITING = 128


def _send_at_once(_client: Client, _data: Any, link: Any) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _tls_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.authority)
        context.load_cert_chain(tls.certificate, tls.key)
    except OSError as error:  # ssl does not say which file
        raise InputError(
            f"{tls.key.parent}: the link's key or a certificate is missing, damaged or not "
            f"readable by this user ({describe(error)})"
        ) from error
    return context


class Connection:
    def __init__(self, settings: LinkSettings, subscriptions: Sequence[str]) -> None:
        self.problem = "no answer"  # why the link is down, while it is
        self._subscriptions = subscriptions
        self._inbox: queue.Queue[Packet] = queue.Queue(_MOST_WAITING)
        self._client = client = Client(CallbackAPIVersion.VERSION2, settings.name)
        if settings.tls:
            client.tls_set_context(_tls_context(settings.tls))
        # It also retries while a wrong clock makes certificates look invalid.
        client.reconnect_delay_set(1, 15)
        # paho passes no cause on. It calls the first of these in an except block, and only logs
        # a broker's refusal of our certificate.
        client.on_connect_fail = lambda *_: self._note(describe(sys.exc_info()[1] or OSError()))
        errors = logging.Logger("mqtt", logging.ERROR)
        errors.addFilter(self._note_record)
        client.enable_logger(errors)
        client.max_queued_messages_set(4096)
        client.on_socket_open = _send_at_once
        client.on_connect = self._subscribe
        client.on_subscribe = lambda *_: self._deliver(CONNECTED)
        client.on_message = lambda _, __, message: self._deliver(
            Packet(message.topic, bytes(message.payload))
        )
        client.connect_async(settings.host, settings.port, keepalive=60)
        client.loop_start()

    @property
    def is_up(self) -> bool:
        return self._client.is_connected()

    def receive(self, timeout_s: float) -> list[Packet]:
        """Whatever has arrived. Work happens in the caller's thread, never in the network's."""
        try:
            first = self._inbox.get(timeout=timeout_s)
        except queue.Empty:
            return []
        return [first, *(self._inbox.get() for _ in range(self._inbox.qsize()))]

    def send(self, packets: Iterable[Packet]) -> None:
        for packet in packets:
            if self.is_up:
                self._client.publish(*packet, qos=1, retain=packet.kind == "notice")

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _subscribe(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self._note(f"the broker says: {reason}")
        else:
            self.problem = "the connection closed"
            log.info("Connected to the broker.")
            client.subscribe([(topic, 1) for topic in self._subscriptions])

    def _note_record(self, record: logging.LogRecord) -> bool:
        for error in (each for each in record.args or () if isinstance(each, OSError)):
            self._note(describe(error))
        return False

    def _note(self, problem: str) -> None:
        problem = re.sub(r".*\[SSL.*?\] | \(_ssl\.c.*", "", problem).rstrip(".")
        if problem != self.problem:
            self.problem = problem
            log.info("Cannot connect to the broker, and retrying: %s.", problem)

    def _deliver(self, packet: Packet) -> None:
        # A short wait slows the broker down instead of filling memory, and keeps the keepalive.
        if len(packet.payload) <= MAX_MESSAGE_BYTES:
            with suppress(queue.Full):
                self._inbox.put(packet, timeout=1)
