"""The demo's broker, and the product's own commands as processes."""

import asyncio
import logging
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

from amqtt.broker import Broker

AGENT = [sys.executable, "-m", "vehicle_agent"]
AGGREGATOR = [sys.executable, "-m", "cloud_aggregator"]


class Processes(ExitStack):
    """Ends them all when its block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._by_folder: dict[Path, subprocess.Popen[bytes]] = {}

    def start(self, command: list[str], folder: Path) -> None:
        """Its output goes to log.txt in that folder."""
        log = self.enter_context((folder / "log.txt").open("w"))
        process = self.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.callback(process.terminate)
        self._by_folder[folder] = process

    def folder_of_failed(self) -> Path | None:
        ended = (folder for folder, each in self._by_folder.items() if each.poll() is not None)
        return next(ended, None)


def agent_output(*arguments: str) -> bytes:
    done = subprocess.run([*AGENT, *arguments], stdout=subprocess.PIPE, check=False)
    if done.returncode:  # it has said why
        sys.exit(done.returncode)
    return done.stdout


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def start_broker(port: int) -> None:
    """It trusts any client, so it listens on loopback only."""
    for name in ("amqtt", "transitions", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}

    async def serve() -> None:
        broker = Broker({"listeners": listeners, "plugins": plugins})
        await broker.start()
        await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
