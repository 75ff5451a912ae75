"""Runs a reader that trusts its file in a process of its own, with a cap on time and memory.

asammdf follows the links and believes the sizes in an MDF file, so a few damaged bytes can make it
loop for ever or ask for gigabytes.
"""

import io
import multiprocessing
import resource
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from foreglance.errors import InputError, describe

Item = TypeVar("Item")

STALL_S, STALL_S_PER_MB = 5.0, 2.0  # of processor time without an item
SPARE_BYTES, BYTES_PER_BYTE = 2**30, 100  # its blocks may be compressed
_AT_ONCE = 1000


def contained(read: Callable[[], Iterable[Item]], file_bytes: int) -> Iterator[Item]:
    """What `read` yields. Its InputError is raised here, and any other failure as ValueError."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_read, args=(read, file_bytes, ours, theirs), daemon=True)
    child.start()
    theirs.close()
    try:
        while isinstance(message := ours.recv(), list):
            yield from message
    except EOFError:
        message = ValueError("its reader loops or crashes")
    finally:
        ours.close()
        child.kill()
        child.join()
    if message:
        raise message


def _read(
    read: Callable[[], Iterable[Item]], file_bytes: int, parents: Connection, pipe: Connection
) -> None:
    parents.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in signal.SIGPROF, signal.SIGTERM:  # the agent's own handler would keep it alive
        signal.signal(number, signal.SIG_DFL)
    # When it fails, asammdf prints its state, and its finaliser a traceback.
    sys.stdout, sys.unraisablehook = io.StringIO(), lambda _: None
    with suppress(OSError, ValueError):  # without /proc, or under a lower limit
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        most = held + SPARE_BYTES + BYTES_PER_BYTE * file_bytes
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    stall_s, items, failure = STALL_S + STALL_S_PER_MB * file_bytes / 1e6, list[Item](), None
    signal.setitimer(signal.ITIMER_PROF, stall_s)
    with suppress(ConnectionError):  # the parent has read enough
        try:
            for item in read():
                items.append(item)
                if len(items) == _AT_ONCE:
                    pipe.send(items)
                    items.clear()
                    signal.setitimer(signal.ITIMER_PROF, stall_s)
        except Exception as error:
            failure = error if isinstance(error, InputError) else ValueError(describe(error))
        pipe.send(items)
        pipe.send(failure)
