"""One task's rounds: wait for updates, aggregate them, judge the candidate, and announce."""

import logging
from math import inf

from cloud_aggregator.fleet import uploads
from cloud_aggregator.fleet.aggregation import Aggregation
from cloud_aggregator.fleet.rounds import Rules, close_round, is_due
from cloud_aggregator.fleet.store import TaskStore
from driver_models.tasks import task_named

log = logging.getLogger(__name__)

TRIES, RETRY_S = 3, 60.0  # of an aggregation that fails; then its round ends without it
_MOST_AT_ONCE = 1000  # updates that are averaged without a thread, in a fraction of a second


class RoundLoop:
    def __init__(self, store: TaskStore, rules: Rules) -> None:
        self._store, self._rules = store, rules
        task = task_named(store.task)
        self._slow = task.strategy(task.read_plan(store.current().plan)).slow
        self._running: Aggregation | None = None
        self._failures, self._retry_at = 0, -inf

    def step(self, now: float) -> None:
        store = self._store
        if self._running is None and now >= self._retry_at:
            with store.db.transaction():
                if not is_due(store, self._rules, now):
                    self._failures = 0
                    return
                aggregation = Aggregation(store, store.current(), uploads.accepted(store))
            self._running = aggregation
            if self._slow or len(aggregation.received) > _MOST_AT_ONCE:
                aggregation.start()
            else:
                aggregation.run()
        if self._running and not self._running.is_alive():
            with store.db.transaction():
                self._finish(self._running, now)
            self._running = None  # not before: if the disk is full, the result is kept

    def _finish(self, done: Aggregation, now: float) -> None:
        store, number = self._store, done.announcement.round
        latest, still_in = store.current(), uploads.answered(store)
        if latest.round != number or {each.vehicle for each in done.received} - still_in:
            return  # a command ended the round, or revoked one of its vehicles
        store.change_round(number, problem=done.problem or None)
        if done.problem:
            log.error(
                "Round %d of %s could not be aggregated: %s", number, store.task, done.problem
            )
            self._failures += 1
            if self._failures < TRIES:
                self._retry_at = now + RETRY_S
                return
        close_round(store, latest, done.received, done.weights, self._rules, now)
        self._failures = 0
