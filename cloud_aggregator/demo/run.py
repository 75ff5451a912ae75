"""Starts the demo's fleet, and waits for its rounds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cloud_aggregator.demo.processes import (
    AGENT,
    AGGREGATOR,
    Processes,
    agent_output,
    free_ports,
    start_broker,
)
from cloud_aggregator.demo.units import (
    ACTIVITY_MODEL,
    CONFIG,
    DRIVERS,
    DRIVING,
    scores_of,
    set_up_units,
)
from cloud_aggregator.fleet.enrolment import init_fleet
from cloud_aggregator.fleet.events.synthetic import add_history
from cloud_aggregator.fleet.store import TaskStore
from foreglance.console import progress_bar
from foreglance.errors import InputError

_ACTIVITY_ROUNDS = 2
_LONGEST_ROUND_S = 900


@contextmanager
def running_demo(out: Path, rounds: int) -> Iterator[tuple[list[dict[str, object]], str]]:
    """Yields the scores and the dashboard's address once the rounds are done, with all running."""
    port, page_port = free_ports(2)
    state = out / "aggregator"
    if state.exists():
        raise InputError(f"{out}: holds an earlier demo; remove it, or choose another --out")
    agent_output("models")  # fetches the face networks once for all the agents
    db = init_fleet(state, "127.0.0.1", port, tls=False)
    set_up_units(db, out)
    add_history(db, [*DRIVERS, DRIVING], time.time())
    options = [
        f"--state={state}",
        f"--activity={out / ACTIVITY_MODEL}",
        f"--repeat-rounds={max(rounds, _ACTIVITY_ROUNDS) - 1}",  # these drivers get no new clips
        "--join-ratio=1",
        "--collect-alerts",
        f"--page-port={page_port}",
    ]
    start_broker(port)
    with Processes() as processes:
        processes.start([*AGGREGATOR, "serve", *options], state)
        for name in (*DRIVERS, DRIVING):
            processes.start([*AGENT, "run", f"--config={out / name / CONFIG}"], out / name)
        _await({TaskStore(db): rounds, TaskStore(db, "activity"): _ACTIVITY_ROUNDS}, processes, out)
        yield [scores_of(name, out) for name in DRIVERS], f"http://127.0.0.1:{page_port}/"


def _await(wanted: dict[TaskStore, int], processes: Processes, out: Path) -> None:
    deadlines: dict[int, float] = {}  # by the count of closed rounds
    with progress_bar("Rounds", sum(wanted.values())) as advance:
        while (closed := _closed(wanted)) < sum(wanted.values()):
            if failed := processes.folder_of_failed():
                raise InputError(f"a part of the demo has stopped; see {failed / 'log.txt'}")
            if time.monotonic() > deadlines.setdefault(closed, time.monotonic() + _LONGEST_ROUND_S):
                raise InputError(
                    f"the demo stalled; units train only on idle processors; see {out}/*/log.txt"
                )
            advance(closed)
            time.sleep(0.25)


def _closed(wanted: dict[TaskStore, int]) -> int:
    latest = ((store.announcement(), most) for store, most in wanted.items())
    return sum(min(each.round - 1, most) for each, most in latest if each)
