"""The two kinds of thread at the pipeline's edges. Neither can block it or take it down."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from foreglance.errors import describe
from vehicle_agent.live.health import Health

Item = TypeVar("Item")
RETRY_S = 0.5
_STOPS_WITHIN_S = 0.3  # what a healthy thread needs, even after a stuck one used up the time


class Supervisor:
    def __init__(self, health: Health) -> None:
        self.health = health
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, target: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=target, name=name, daemon=True))
        self._threads[-1].start()

    def keep_running(
        self, part: str, session: Callable[[], None], retry_s: float = RETRY_S
    ) -> None:
        """Starts `session` again whenever it ends. An error in it is that part's fault."""

        def run() -> None:
            while not self.stopping.is_set():
                try:
                    session()
                except Exception as error:
                    self.health.fail(part, describe(error))
                    self.stopping.wait(retry_s)

        self.start(part, run)

    def stop(self, within_s: float = 3.0) -> bool:
        """A thread stuck on a dead device is left behind, and then this is False."""
        self.stopping.set()
        deadline = time.monotonic() + within_s
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), _STOPS_WITHIN_S))
        return not any(thread.is_alive() for thread in self._threads)


class Mailbox(Generic[Item]):
    """Hands items to a consumer in batches, and drops the oldest if that falls behind."""

    def __init__(
        self,
        supervisor: Supervisor,
        part: str,
        consume: Callable[[list[Item]], None],
        capacity: int,
        every_s: float | None = None,
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        """Without `every_s`, each item wakes the consumer at once."""
        self._supervisor = supervisor
        self._part = part
        self._consume = consume
        self._every_s = every_s
        self._finish = finish
        self._items: deque[Item] = deque(maxlen=capacity)
        self._arrived = threading.Event()
        supervisor.start(part, self._run)

    def put(self, item: Item) -> None:
        if len(self._items) == self._items.maxlen:
            self._supervisor.health.fail(self._part, "cannot keep up")
        self._items.append(item)
        if self._every_s is None:
            self._arrived.set()

    def _run(self) -> None:
        stopping, health = self._supervisor.stopping, self._supervisor.health
        while True:
            last = stopping.wait(self._every_s or 0)
            if not last and self._every_s is None:
                self._arrived.wait(0.25)
                self._arrived.clear()
            if batch := [self._items.popleft() for _ in range(len(self._items))]:
                try:
                    self._consume(batch)
                    health.recover(self._part)
                except Exception as error:
                    health.fail(self._part, describe(error))
            if last:
                with suppress(OSError):
                    self._finish()
                return
