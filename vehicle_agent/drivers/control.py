"""How a command reaches the running agent: a socket in the state folder, for its owner alone.

Whoever changes drivers' data holds a lock on that folder: the agent while it runs, or else the
command. Neither needs room on the disk, so a full one can still be erased.
"""

import fcntl
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from foreglance.documents import Document
from foreglance.errors import InputError, describe
from vehicle_agent.drivers.choice import DriverName

if TYPE_CHECKING:
    from vehicle_agent.live.threads import Supervisor

PART = "control"  # as a fault names it
_SOCKET, _LONGEST_ADDRESS = "control.sock", 100
_MOST_BYTES = 4096
_START_WAIT_S, _CONNECT_WAIT_S, _ANSWER_WAIT_S = 3.0, 60.0, 600.0


class Request(Document):
    action: Literal["drive", "erase"]
    driver: DriverName | None  # None erases the whole unit


class _Answer(Document):
    done: bool
    text: str


class _StateFolder:
    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._descriptor = os.open(path, os.O_RDONLY)
        self.address = str(path / _SOCKET)
        if len(os.fsencode(self.address)) > _LONGEST_ADDRESS:
            self.address = f"/proc/self/fd/{self._descriptor}/{_SOCKET}"

    def lock(self, within_s: float = 0) -> bool:
        deadline = time.monotonic() + within_s
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)

    def close(self) -> None:
        os.close(self._descriptor)


class ControlServer:
    """The agent's end. Make it before reading any driver's data."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._folder = state_dir, None
        with suppress(OSError):  # a failed disk or a slow command must not hold up warnings
            self._folder = _StateFolder(state_dir)
            self._folder.lock(_START_WAIT_S)

    def start(self, supervisor: "Supervisor", carry_out: Callable[[Request], str]) -> None:
        def serve() -> None:
            folder = self._folder = self._folder or _StateFolder(self._state_dir)
            if not folder.lock():
                raise InputError(f"another agent, or a command, is using {self._state_dir}")
            Path(folder.address).unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as server:
                server.bind(folder.address)
                Path(folder.address).chmod(0o600)
                server.listen()
                server.settimeout(0.25)
                supervisor.health.recover(PART)
                while not supervisor.stopping.is_set():
                    with suppress(TimeoutError, ConnectionError), server.accept()[0] as caller:
                        _answer(caller, carry_out)
            Path(folder.address).unlink(missing_ok=True)

        supervisor.keep_running(PART, serve, retry_s=2)


def _answer(caller: socket.socket, carry_out: Callable[[Request], str]) -> None:
    caller.settimeout(2)
    with caller.makefile("rb") as lines:
        line = lines.readline(_MOST_BYTES)
    try:
        answer = _Answer(done=True, text=carry_out(Request.model_validate_json(line)))
    except Exception as error:
        answer = _Answer(done=False, text=describe(error))
    caller.sendall(answer.model_dump_json().encode())


def submit(state_dir: Path, request: Request, without_agent: Callable[[], str]) -> str:
    """Returns what was done: by the agent if one runs, and else here."""
    folder, deadline = _StateFolder(state_dir), time.monotonic() + _CONNECT_WAIT_S
    try:
        while not folder.lock():
            with suppress(FileNotFoundError, ConnectionError):  # it is starting, or stopping
                return _ask(folder.address, request)
            if time.monotonic() > deadline:
                raise InputError(f"{state_dir}: an agent is running, but takes no requests")
            time.sleep(0.1)
        return without_agent()
    finally:
        folder.close()


def _ask(address: str, request: Request) -> str:
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as reply:
        link.settimeout(_ANSWER_WAIT_S if request.action == "erase" else _CONNECT_WAIT_S)
        link.connect(address)
        link.sendall(request.model_dump_json().encode() + b"\n")
        try:
            content = reply.read()
        except TimeoutError:
            raise InputError("the agent does not answer; restart it, and try again") from None
    if not content:
        raise ConnectionResetError  # the agent stopped; `submit` safely repeats the request
    answer = _Answer.model_validate_json(content)
    if not answer.done:
        raise InputError(answer.text)
    return answer.text


@contextmanager
def as_owner_of(state_dir: Path) -> Iterator[None]:
    """Under sudo, acts as the service's user, who must be able to change whatever is written."""
    try:
        owner = state_dir.stat()
    except FileNotFoundError:
        owner = None
    user, group = os.geteuid(), os.getegid()
    if owner is None or user != 0:
        if owner and not os.access(state_dir, os.R_OK | os.X_OK):
            raise InputError(f"{state_dir}: belongs to another user; run this with sudo")
        yield
        return
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(user)
        os.setegid(group)
