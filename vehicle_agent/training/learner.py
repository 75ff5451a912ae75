"""Runs one job at a time, for whichever task has work, from a side thread."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from math import inf

from foreglance.errors import describe
from vehicle_agent.link.session import FleetLink, FleetView
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.load import Shed
from vehicle_agent.serving.profile import Learned
from vehicle_agent.serving.slot import ModelSlot
from vehicle_agent.training.lineage import kept_alone, kept_in_fleet
from vehicle_agent.training.process import TrainingProcess
from vehicle_agent.training.schedule import Schedule

RETRY_S = 300.0


class Learner:
    def __init__(self, agent: Agent, slots: Sequence[ModelSlot], link: FleetLink | None) -> None:
        self._agent, self._slots, self._link = agent, slots, link
        settings, now = agent.config.learning, time.monotonic()
        self._schedules = {slot: Schedule(slot.profile, settings, now) for slot in slots}
        self._retry_at = dict.fromkeys(slots, -inf)
        self._unchecked = set(slots)  # for damage, as at the start and after a failure
        self._configured_ids = {slot: _configured_id(slot) for slot in slots}
        self._training: tuple[ModelSlot, TrainingProcess] | None = None
        with suppress(OSError):  # the first step meets it again, and reports it
            self._count_samples()  # for the first heartbeat

    def run(self, stopping: threading.Event) -> None:
        try:
            while not stopping.wait(0.25):
                for slot in self._slots:
                    self._try_step(slot)
        finally:
            self._end_training()

    def _try_step(self, slot: ModelSlot) -> None:
        try:
            self._step(slot)
        except Exception as error:  # of the trainer, the disk or the fleet's plan
            self._end_training(slot)
            self._unchecked.add(slot)
            if time.monotonic() > self._retry_at[slot]:
                self._retry_at[slot] = time.monotonic() + RETRY_S
            self._agent.health.fail(_part(slot), describe(error))

    def _step(self, slot: ModelSlot) -> None:
        profile, schedule, link = slot.profile, self._schedules[slot], self._link
        may_retry = time.monotonic() > self._retry_at[slot]
        if may_retry and slot in self._unchecked:
            profile.repair()
            self._unchecked.remove(slot)
        fleet = link.views.get(profile.task.name) if link else None
        learned = self._in_lineage(slot, fleet)
        if link:
            self._tell_fleet(link, slot, learned)
        pause = self._agent.load.shed >= Shed.TRAINING
        if self._training:
            if self._training[0] is slot and self._training[1].finished(pause):
                self._end_training()
                self._agent.health.recover(_part(slot))
        elif may_retry and not pause:
            if job := schedule.next_job(learned, fleet, slot.policy(), time.monotonic()):
                budget_s = self._agent.config.learning.budget_s
                self._training = slot, TrainingProcess(profile, job, budget_s)
            else:
                self._agent.health.recover(_part(slot))

    def _in_lineage(self, slot: ModelSlot, fleet: FleetView | None) -> Learned:
        learned, schedule = slot.profile.read(), self._schedules[slot]
        schedule.count(time.monotonic())
        if fleet:
            kept = kept_in_fleet(learned, fleet.lineage)
        elif learned != Learned() or schedule.trains:
            kept = kept_alone(learned, self._configured_ids[slot], slot.policy())
        else:
            return learned
        if kept != learned:
            self._end_training(slot)
            slot.profile.write(kept)
        return kept

    def _count_samples(self) -> None:
        if self._link:
            for schedule in self._schedules.values():
                schedule.count(time.monotonic())
            self._link.newest_sample = {
                slot.profile.task.name: schedule.census.newest
                for slot, schedule in self._schedules.items()
                if schedule.trains
            }

    def _tell_fleet(self, link: FleetLink, slot: ModelSlot, learned: Learned) -> None:
        self._count_samples()
        name, update = slot.profile.task.name, learned.update
        if update is None:
            link.updates.pop(name, None)
        elif update != link.updates.get(name, (None,))[0]:
            link.updates[name] = update, slot.profile.get(update.weights)

    def _end_training(self, only: ModelSlot | None = None) -> None:
        if self._training and only in (None, self._training[0]):
            self._training[1].end()
            self._training = None


def _configured_id(slot: ModelSlot) -> str:
    bundle = slot.profile.load(slot.policy().configured)
    return bundle.id if bundle else ""


def _part(slot: ModelSlot) -> str:
    """As a fault names it."""
    name = slot.profile.task.name
    return "training" if name == "intention" else f"{name}_training"
