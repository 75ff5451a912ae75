"""Keeps the unit in its fleet, from a side thread. Other threads use only its public fields."""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from driver_models.tasks import task_named
from fleet_link.client import FleetClient
from fleet_link.messages import Blob, Heartbeat, RoundAnnouncement, SelfScore, Update
from fleet_link.settings import LinkSettings, read_link
from fleet_link.starts import count_start
from fleet_link.topics import FIRST_TASK, Packet
from foreglance import __version__
from foreglance.errors import InputError, describe
from vehicle_agent.events.clock import uptime_s
from vehicle_agent.events.journal import Journal
from vehicle_agent.events.sender import EventSender
from vehicle_agent.forecast import NO_MODEL_ID
from vehicle_agent.link.member import FleetMember
from vehicle_agent.link.orders import FleetOrders
from vehicle_agent.live.agent import Agent
from vehicle_agent.live.threads import Mailbox
from vehicle_agent.serving.names import model_name
from vehicle_agent.serving.policies import began_from_scratch, note_origin

PART = "fleet_link"  # as a fault names it
_RETRY_S, _LONGEST_START_S = 10.0, 1.0
_MOST_FAULTS = 32
_QUEUED_TICKS = 1500


@dataclass(frozen=True)
class FleetView:
    """What the fleet last said of one task."""

    vehicle: str
    lineage: str  # changes with the fleet, and with each rollback
    announcement: RoundAnnouncement
    weights: dict[Blob, bytes] | None  # None while they download


def view_of(client: FleetClient, fleet_key: str) -> FleetView | None:
    if (announcement := client.announcement) is None:
        return None
    blobs = (model.weights for model in (announcement.candidate, announcement.approved) if model)
    held = {blob: content for blob in blobs if (content := client.weights(blob))}
    lineage = f"{fleet_key} {announcement.epoch}"
    return FleetView(client.name, lineage, announcement, None if client.missing else held)


class FleetLink:
    def __init__(self, agent: Agent, link_file: Path, tasks: Sequence[str]) -> None:
        self._agent, self._link_file, self._tasks = agent, link_file, tasks
        self._folder = agent.config.state_dir / "fleet"
        self.from_scratch = began_from_scratch(agent.config)
        self.views: dict[str, FleetView] = {}
        self.updates: dict[str, tuple[Update, bytes]] = {}  # to send, if the round still wants them
        self.newest_sample: dict[str, int] = {}  # of each task that the unit trains
        self._start = count_start(self._folder)
        self.events = Journal(agent.config.state_dir)
        self.orders = FleetOrders(agent)
        self._opened = threading.Event()

    def start(self) -> None:
        """Returns once the stored announcements are read, as they say which model may serve."""
        supervisor, events = self._agent.supervisor, self.events
        outcomes = Mailbox(
            supervisor, "event_outbox", events.write, _QUEUED_TICKS, None, events.close
        )
        self._agent.listeners.append(lambda outcome: outcomes.put((uptime_s(), outcome)))
        self._agent.supervisor.keep_running(PART, self._session, _RETRY_S)
        self._opened.wait(_LONGEST_START_S)

    def _session(self) -> None:
        try:
            settings = read_link(self._link_file)
            with closing(
                FleetMember(settings, self._folder, self._heartbeat, self._tasks)
            ) as member:
                sender = EventSender(self.events, settings.name)
                while not self._agent.supervisor.stopping.is_set():
                    for client in member.clients.values():
                        self._follow(client, settings)
                        update, content = self.updates.get(client.task, (None, b""))
                        if update is None:  # erased, say, while it waited for the network
                            client.withdraw()
                        elif client.awaits(update):
                            member.connection.send(client.offer(update, content))
                    self._opened.set()
                    self._agent.health.recover(PART)
                    self._agent.link_state = member.connection.state
                    packets = member.exchange(timeout_s=0.25)
                    self._send_events(member, sender, packets)
                    member.connection.send(self.orders.step(settings, packets, uptime_s()))
                member.say_goodbye()
        finally:
            self._opened.set()

    def _follow(self, client: FleetClient, settings: LinkSettings) -> None:
        known = self.views.get(client.task)
        if known and known.announcement == client.announcement and known.weights is not None:
            return
        if (view := view_of(client, settings.fleet_key)) is None:
            return
        if known and known.lineage != view.lineage:
            self.updates.pop(client.task, None)
        if client.task == FIRST_TASK:
            # The learner reports a plan that it cannot read, and the recorder a full disk.
            with suppress(InputError, ValueError, OSError):
                plan = task_named(FIRST_TASK).read_plan(view.announcement.plan)
                self.from_scratch = settings.from_scratch or plan.from_scratch
                note_origin(self._agent.config, self.from_scratch)
        self.views[client.task] = view

    def _send_events(self, member: FleetMember, sender: EventSender, packets: list[Packet]) -> None:
        latest = member.clients[FIRST_TASK].announcement
        try:
            collected = latest.collect_alerts if latest else None
            member.connection.send(sender.step(packets, collected, uptime_s()))
        except (OSError, sqlite3.Error) as error:  # rounds and heartbeats go on
            self._agent.health.fail("event_sending", describe(error))
        else:
            self._agent.health.recover("event_sending")

    def _name_of(self, model_id: str) -> str:
        config = self._agent.config
        return model_name(config.state_dir, self._agent.driver, model_id, config.model is None)

    def _heartbeat(self) -> Heartbeat:
        agent, predictor = self._agent, self._agent.advisor.predictor
        score = agent.self_score.published
        model = predictor.bundle.id if predictor else NO_MODEL_ID
        return Heartbeat(
            version=__version__,
            model=model,
            model_name=self._name_of(model) if predictor else None,
            backend=" ".join(sorted(set(agent.runtime.serving.values()))),
            faults=tuple(sorted(agent.faults)[:_MOST_FAULTS]),
            start=self._start,
            newest_sample=self.newest_sample,
            self_score=SelfScore(**score.model_dump()) if score.seconds else None,
        )
