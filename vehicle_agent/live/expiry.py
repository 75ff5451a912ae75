"""Applies `recording.keep_days` to drives and unsent events, at the start and each hour."""

import logging
import time

from vehicle_agent.drives.expiry import DAY_S, expire_drives
from vehicle_agent.events.outbox import Outbox
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.state_folder import drives_folder

log = logging.getLogger(__name__)

PART = "expiry"
_FIRST_S, _EVERY_S = 5.0, 3600.0


def keep_expiring(agent: Agent) -> None:
    supervisor, config = agent.supervisor, agent.config
    days = config.recording.keep_days
    chosen = "keep_days" in config.recording.model_fields_set  # then 0.1's drives expire too

    def expire() -> None:
        if supervisor.stopping.wait(_FIRST_S):
            return
        folder, in_use = drives_folder(config.state_dir), agent.shift.recorder.drive
        if minutes := expire_drives(folder, days * DAY_S, time.time(), chosen, in_use):
            log.info("Deleted %d minutes of drives older than %g days.", minutes, days)
        Outbox(config.state_dir).expire(days * DAY_S)
        supervisor.health.recover(PART)
        supervisor.stopping.wait(_EVERY_S)

    if days:
        supervisor.keep_running(PART, expire, retry_s=60)
