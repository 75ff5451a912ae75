"""Runs the agent as a process: signals, logging, and the parts that attach to it."""

import logging
import queue
import signal
import sys
from logging.handlers import QueueHandler, QueueListener

from vehicle_agent.drivers.choice import driver_at_start
from vehicle_agent.drivers.control import ControlServer
from vehicle_agent.drivers.shifts import Shifts
from vehicle_agent.link.session import FleetLink
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.config import Config
from vehicle_agent.live.expiry import keep_expiring
from vehicle_agent.live.memory import keep_trimming_memory
from vehicle_agent.live.page import start_page
from vehicle_agent.serving.policies import policies_of

log = logging.getLogger(__name__)

_GIL_TURN_S = 0.001  # by default, a side thread holds the pipeline up for 5 ms at each library call


def serve(config: Config) -> None:
    control = ControlServer(config.state_dir)
    agent = Agent(config, driver_at_start(config))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: agent.request_stop())
    sys.setswitchinterval(_GIL_TURN_S)
    _log_without_blocking()
    if config.page.enabled:
        start_page(agent)
        log.info("Live page: http://%s:%d/", config.page.host, config.page.port)
    link = FleetLink(agent, config.fleet, list(policies_of(config))) if config.fleet else None
    shifts = Shifts(agent, link)
    if link:
        link.start()
    shifts.start()
    control.start(agent.supervisor, shifts.carry_out)
    if link:
        link.orders.start(shifts.erase)
    keep_expiring(agent)
    keep_trimming_memory(agent.supervisor)
    agent.run()


class _LossyHandler(QueueHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """The queue is full, because nothing reads standard error."""


def _log_without_blocking() -> None:
    records: queue.Queue[logging.LogRecord] = queue.Queue(maxsize=1000)
    root = logging.getLogger()
    QueueListener(records, *root.handlers).start()
    root.handlers = [_LossyHandler(records)]
