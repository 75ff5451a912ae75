"""`cloud-aggregator serve`: the coordinator on a real connection and the wall clock."""

import gc
import logging
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cloud_aggregator.fleet import first_round
from cloud_aggregator.fleet.coordinator import Coordinator
from cloud_aggregator.fleet.database import Database, DatabaseFault, sole_aggregator
from cloud_aggregator.fleet.enrolment import aggregator_link
from cloud_aggregator.fleet.group_commit import GroupCommit
from cloud_aggregator.fleet.interventions import change_method
from cloud_aggregator.fleet.presence import Listener
from cloud_aggregator.fleet.revocation import LIST_FILE, learn_from_list
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.sharing import intake_link, shared_subscriptions, subscriptions
from cloud_aggregator.fleet.store import TaskStore, task_stores
from fleet_link.connection import Connection

log = logging.getLogger(__name__)

Pages = Callable[[Mapping[str, str]], AbstractContextManager[None]]  # served, given the faults


class Choice(NamedTuple):
    """What the operator asked of one task. What is left out stays as the fleet has it."""

    model: Path | None = None
    from_scratch: bool = False
    method: str | None = None
    default_model: Path | None = None  # for a first start with neither of the first two


def prepare(db: Database, rules: Rules, choices: Mapping[str, Choice], now: float) -> Coordinator:
    """A task that has had rounds and is not chosen is paused, or vehicles would go on uploading."""
    with db.transaction():
        learn_from_list(db, db.folder / LIST_FILE)
    for task, (model, from_scratch, method, default_model) in choices.items():
        if (store := TaskStore(db, task)).announcement():
            first_round.require_same_start(store, model, from_scratch)
            if method:
                change_method(store, method, now)
        else:
            first = None if from_scratch else model or default_model
            first_round.begin(store, rules, first, method, now)
    tasks = [store.task for store in task_stores(db)]
    return Coordinator(db, {task: replace(rules, paused=task not in choices) for task in tasks})


def serve(db: Database, rules: Rules, choices: Mapping[str, Choice], pages: Pages) -> None:
    link, stopping = aggregator_link(db.folder), _stopped_by_signals()
    with sole_aggregator(db.folder), closing(GroupCommit(db.folder)) as commits:
        coordinator = prepare(commits.db, rules, choices, time.time())
        faults, listener = coordinator.faults, Listener(commits.db)
        log.info("Broker: %s:%d", link.host, link.port)
        with pages(faults), closing(Connection(link, subscriptions(db))) as connection:
            gc.freeze()  # or events keep the collector walking through every module
            while not stopping:
                commits.answer_burst(connection, coordinator.step, faults)
                with faults.caught("Noting the broker's state"):
                    lost = f"no broker: {connection.problem}"
                    listener.note(None if connection.is_up else lost, time.time())
        with suppress(DatabaseFault):
            listener.note("`serve` is not running", time.time())


def take_in(db: Database, number: int) -> None:
    """A further process for events and heartbeats, beside the one that serves."""
    stopping = _stopped_by_signals()
    TaskStore(db).current()  # says so if `serve` has never run
    with intake_link(db, number) as link:
        coordinator = Coordinator(db, {store.task: Rules() for store in task_stores(db)})
        with closing(Connection(link, shared_subscriptions(db))) as connection:
            gc.freeze()
            while not stopping:
                connection.send(coordinator.take_in(connection.receive(0.25), time.time()))


def _stopped_by_signals() -> list[int]:
    received: list[int] = []  # not an Event, whose lock a handler must not take
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: received.append(number))
    return received
