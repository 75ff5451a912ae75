"""Works ahead of a replay on other cores."""

import gc
import logging
import multiprocessing
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Item], Result], items: Sequence[Item], processes: int
) -> Generator[Result, None, None]:
    """As `map`, in forked processes that log nothing. Closing it ends them.

    A pool would receive results in a thread, which waits for the GIL at every 64 kB of them.
    """
    if not processes:
        yield from map(function, items)
        return
    gc.freeze()  # or each collection would walk the loaded modules, and copy their pages
    context, pipes = multiprocessing.get_context("fork"), []
    with ExitStack() as running:
        running.callback(gc.unfreeze)
        for first in range(processes):
            ours, theirs = context.Pipe()
            pipes.append(running.enter_context(ours))
            work = function, items[first::processes], theirs, pipes
            worker = context.Process(target=_work, args=work, daemon=True)
            worker.start()
            running.callback(worker.join)
            running.callback(worker.kill)
            theirs.close()
        for place in range(len(items)):
            yield _receive(pipes[place % processes])


def _work(
    function: Callable[[Item], object],
    items: Sequence[Item],
    pipe: Connection,
    inherited: list[Connection],
) -> None:
    """A full pipe holds it back, and a closed one ends it."""
    for each in inherited:
        each.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()
    with suppress(ConnectionError):
        for item in items:
            try:
                result = function(item)
            except Exception as error:
                result = error
            pipe.send(result)


def _receive(pipe: Connection) -> Any:
    try:
        result = pipe.recv()
    except EOFError:
        raise ChildProcessError("a process of the replay was killed") from None
    if isinstance(result, Exception):
        raise result
    return result
