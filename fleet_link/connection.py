"""An MQTT 3.1.1 connection that keeps trying.

The broker holds no session: every step of the protocol is repeated until it is answered, so what
is dropped while offline, or under load, is not lost.

A thread connects, as that can block for long. All else happens inside `receive` and `send`, so the
owner must call `receive` at least once a minute. While it is busy, the broker holds what comes.
"""

import logging
import queue
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client

from fleet_link.messages import MAX_MESSAGE_BYTES
from fleet_link.mqtt import cause_of, connect, read_and_write, tls_context
from fleet_link.settings import LinkSettings
from fleet_link.topics import Packet

log = logging.getLogger(__name__)

CONNECTED = Packet("local/connected", b"")  # received after each new connection
_MOST_AT_ONCE = 512
_FIRST_WAIT_S, _LONGEST_WAIT_S = 1.0, 15.0  # between tries
_CLOSING_S = 2.0
_STEADY_S = 30.0  # a connection that ends sooner was probably taken over
_TAKEN_OVER = "the broker keeps closing the connection; another unit may be using this name"


class Connection:
    def __init__(self, settings: LinkSettings, subscriptions: Sequence[str]) -> None:
        self.problem = "no answer"  # why the link is down, while it is
        self._settings, self._subscriptions = settings, subscriptions
        self._tls = tls_context(settings.tls) if settings.tls else None
        self._inbox: list[Packet] = []
        self._client: Client | None = None
        self._accepted: queue.SimpleQueue[Client] = queue.SimpleQueue()  # from the thread
        self._dropped, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._keep_connected, name="mqtt", daemon=True).start()

    @property
    def state(self) -> str:
        return "connected" if self._client else f"offline: {self.problem}"

    @property
    def is_up(self) -> bool:
        return self._client is not None

    def receive(self, timeout_s: float) -> list[Packet]:
        """Waits for a first packet, and returns it with all that have arrived."""
        deadline = time.monotonic() + timeout_s
        for _ in range(_MOST_AT_ONCE):
            wait_s = 0 if self._inbox else max(deadline - time.monotonic(), 0)
            if not self._advance(wait_s) or len(self._inbox) >= _MOST_AT_ONCE:
                break
        packets, self._inbox = self._inbox, []
        return packets

    def send(self, packets: Iterable[Packet]) -> None:
        if client := self._client:
            for packet in packets:
                client.publish(*packet, qos=1, retain=packet.is_retained)

    def close(self) -> None:
        """What has been sent is written first, if that is quick."""
        self._closed.set()
        self._dropped.set()
        deadline = time.monotonic() + _CLOSING_S
        self.receive(0)  # a socket that is closed with unread data drops what it has yet to send
        if client := self._client:
            client.disconnect()
            while (wait_s := deadline - time.monotonic()) > 0 and read_and_write(client, wait_s):
                pass
        self._client = None

    def _advance(self, wait_s: float) -> bool:
        """Whether anything happened in that time."""
        if self._client is None:
            with suppress(queue.Empty):
                self._client = self._accepted.get(timeout=wait_s)
                self._client.subscribe([(topic, 1) for topic in self._subscriptions])
            return self._client is not None
        busy = False
        try:
            busy = read_and_write(self._client, wait_s)
            alive = self._client.socket() is not None
        except Exception:  # paho passes on whatever a malformed packet causes
            alive = False
        if not alive:
            self._client = None
            self._dropped.set()
        return busy

    def _keep_connected(self) -> None:
        """It also retries while a wrong clock makes certificates look invalid."""
        wait_s, brief = _FIRST_WAIT_S, 0
        while not self._closed.is_set():
            started = time.monotonic()
            try:
                self._connect_until_dropped()
            except Exception as error:  # whatever it was, this thread must go on
                problem, brief = cause_of(error), 0
            else:
                steady = time.monotonic() > started + _STEADY_S
                wait_s, brief = (_FIRST_WAIT_S, 0) if steady else (wait_s, brief + 1)
                problem = _TAKEN_OVER if brief >= 3 else "the connection closed"
            if problem != self.problem and not self._closed.is_set():
                self.problem = problem
                log.info("Cannot connect to the broker, and retrying: %s.", problem)
            self._closed.wait(wait_s)
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)

    def _connect_until_dropped(self) -> None:
        client = connect(self._settings, self._tls)
        client.on_subscribe = lambda *_: self._inbox.append(CONNECTED)
        client.on_message = self._on_message
        self._dropped.clear()
        if self._closed.is_set():
            client.disconnect()
            return
        log.info("Connected to the broker.")
        self._accepted.put(client)
        self._dropped.wait()

    def _on_message(self, _client: Client, _data: Any, message: Any) -> None:
        if len(message.payload) <= MAX_MESSAGE_BYTES:
            self._inbox.append(Packet(message.topic, bytes(message.payload)))
