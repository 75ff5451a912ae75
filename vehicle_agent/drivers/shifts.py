"""Changes or erases the driver of a running agent. Each shift has its own models and learner."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from driver_models.intention.bundle import Bundle
from driver_models.intention.predictor import Predictor
from driver_models.tasks.activity.task import TASK as ACTIVITY
from driver_models.tasks.intention.task import TASK as INTENTION
from foreglance.errors import InputError, describe
from vehicle_agent.drivers.choice import current_driver, remember_driver
from vehicle_agent.drivers.control import Request
from vehicle_agent.drivers.erasure import Erased, erase_records
from vehicle_agent.events.outbox import Outbox
from vehicle_agent.link.session import FleetLink
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.shift import Shift
from vehicle_agent.serving.go_live import Policy
from vehicle_agent.serving.policies import policies_of
from vehicle_agent.serving.profile import profile_of
from vehicle_agent.serving.slot import ModelSlot, keep_serving
from vehicle_agent.training.collecting import collect_clips
from vehicle_agent.training.learner import Learner
from vehicle_agent.training.pictures import collect_pictures

_WRITERS_STOP_S, _DANGER_PASSES_S = 60.0, 30.0


class Shifts:
    def __init__(self, agent: Agent, link: FleetLink | None) -> None:
        self._agent, self._config, self._link = agent, agent.config, link
        self._lock = threading.Lock()  # a command and the fleet may ask at once
        self._ending: list[Shift] = []  # whose threads have yet to stop
        self._slots = self._slots_of(agent.shift)
        self._learner = Learner(agent, self._slots, link)

    def start(self) -> None:
        """Call it after the link has started, which says what model may serve."""
        shift = self._agent.shift
        self._equip(shift, self._slots)
        self._learn(shift, self._learner)

    def carry_out(self, request: Request) -> str:
        """Returns once it is done. Call it from any thread but the pipeline's."""
        if request.action == "erase":
            return self.erase(request.driver)
        with self._lock:
            return self._change_driver(request.driver or self._config.driver)

    def erase(self, driver: str | None) -> str:
        with self._lock:
            erased = self._erase_records(driver)
            # Last, as the ticks until the hand-over were still that driver's.
            if self._link:
                latest = self._agent.latest
                erased.events = self._link.events.erase(driver, latest.tick.index if latest else 0)
            else:
                erased.events = Outbox(self._config.state_dir).erase(driver)
        return str(erased)

    def _change_driver(self, driver: str) -> str:
        if driver != self._agent.driver:  # a badge that is read twice must reset nothing
            self._hand_over(driver)
        try:
            remember_driver(self._config, driver)
        except OSError as error:
            cause = describe(error)
            raise InputError(f"{driver} is driving, but only until a restart: {cause}") from error
        return f"{driver} is driving."

    def _erase_records(self, driver: str | None) -> Erased:
        agent, config = self._agent, self._config
        at_the_wheel = driver in (None, agent.driver)
        if at_the_wheel:
            self._wait(
                lambda: not (agent.latest and agent.latest.assessment.danger), _DANGER_PASSES_S
            )
            self._ending.append(agent.shift)  # its warnings go on, unrecorded
        try:
            self._ending = [each for each in self._ending if not each.end(_WRITERS_STOP_S)]
            if any(driver in (None, each.driver) for each in self._ending):
                raise InputError(
                    "the agent is stuck writing to the disk; restart it, and try again"
                )
            return erase_records(config, driver)
        finally:
            if at_the_wheel:
                self._hand_over(current_driver(config))

    def _hand_over(self, driver: str) -> None:
        """The new driver's model is loaded first, so that no drive holds another driver's."""
        agent, old = self._agent, self._agent.shift
        shift = Shift(self._config, driver, agent.health)
        slots = self._slots_of(shift)
        self._equip(shift, slots)
        agent.next_shift = shift
        self._wait(lambda: agent.shift is shift)
        if not old.end():
            self._ending.append(old)
        self._learn(shift, Learner(agent, slots, self._link))

    def _wait(self, condition: Callable[[], bool], at_most_s: float = float("inf")) -> None:
        deadline = time.monotonic() + at_most_s
        while not condition() and time.monotonic() < deadline:
            if self._agent.supervisor.stopping.wait(0.02):
                raise InputError("the agent is stopping; try again")

    def _equip(self, shift: Shift, slots: list[ModelSlot]) -> None:
        shift.keep_records(self._agent.perceiver, self._agent.load)
        keep_serving(shift.supervisor, slots)
        config, reader = self._config, self._agent.perceiver.activity
        if config.learning.enabled:
            collect_clips(shift, INTENTION.store(profile_of(config.state_dir, shift.driver).folder))
        if config.distraction.keep_images:
            store = ACTIVITY.store(profile_of(config.state_dir, shift.driver, ACTIVITY.name).folder)
            collect_pictures(shift.supervisor, reader, store, config.distraction.most_images)

    @staticmethod
    def _learn(shift: Shift, learner: Learner) -> None:
        shift.supervisor.keep_running("learning", partial(learner.run, shift.supervisor.stopping))

    def _slots_of(self, shift: Shift) -> list[ModelSlot]:
        agent, config, link = self._agent, self._config, self._link

        def install_intention(bundle: Bundle | None) -> None:
            shift.advisor.predictor = Predictor(bundle, agent.runtime.load) if bundle else None

        def policy(task: str) -> Policy:
            return policies_of(config, link is not None and link.from_scratch)[task]

        install: dict[str, Callable[[Any], None]] = {
            "intention": install_intention,
            "activity": partial(agent.perceiver.activity.install, load=agent.runtime.load),
        }
        return [
            ModelSlot(
                profile_of(config.state_dir, shift.driver, task),
                partial(policy, task),
                install[task],
                agent.health,
            )
            for task in policies_of(config)
        ]
