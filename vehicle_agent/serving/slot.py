"""Keeps the right model of one task in the pipeline, whether or not anything is learning."""

import logging
import time
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from foreglance.errors import InputError, describe
from vehicle_agent.live.health import Health
from vehicle_agent.live.threads import Supervisor
from vehicle_agent.serving.go_live import Policy
from vehicle_agent.serving.profile import DriverProfile, Learned

log = logging.getLogger(__name__)

RETRY_S = 60.0


class ModelSlot:
    def __init__(
        self,
        profile: DriverProfile,
        policy: Callable[[], Policy],
        install: Callable[[Any], None],
        health: Health,
    ) -> None:
        """`install` takes one of the task's bundles, or None, and swaps it in between two ticks."""
        self.profile, self.policy = profile, policy
        self._install, self._health = install, health
        self._followed: tuple[str | None, Policy] | None = None
        self._retry_at = inf

    def refresh(self) -> None:
        """Follows the profile, which the trainer and `models rollback` change."""
        try:
            learned = self.profile.read()
        except (InputError, OSError):  # the learner meets this too, and reports it
            if self._followed:
                return
            learned = Learned()
        policy, task = self.policy(), self.profile.task
        if self._followed == (learned.live, policy) and time.monotonic() < self._retry_at:
            return
        self._followed, self._retry_at = (learned.live, policy), inf
        try:
            folder = policy.serving(self.profile, learned)
            if learned.live and folder != self.profile.model(learned.live):
                log.warning("Passing over model %s: damaged, or not for this unit.", learned.live)
            bundle = task.bundle_type.load(folder) if folder else None
            self._install(bundle)
        except Exception as error:  # each back end has its own; the other warnings go on
            self._health.fail(f"{task.name}_model", describe(error))
            self._retry_at = time.monotonic() + RETRY_S
            return
        self._health.recover(f"{task.name}_model")
        if bundle:
            log.info("The %s model %s is live.", task.name, bundle.id)


def keep_serving(supervisor: Supervisor, slots: Sequence[ModelSlot]) -> None:
    """The first models are in place when this returns, and so before the first tick."""

    def refresh() -> None:
        for slot in slots:
            slot.refresh()

    def follow() -> None:
        while not supervisor.stopping.wait(0.5):
            refresh()

    refresh()
    supervisor.keep_running("serving", follow)
