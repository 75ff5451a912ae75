"""The aggregator's side of the protocol. It is stepped with packets, and does no networking."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf

from pydantic import ValidationError

from cloud_aggregator.fleet import new_data, roster
from cloud_aggregator.fleet.announcer import Announcer
from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.events.intake import store_batches
from cloud_aggregator.fleet.faults import Faults
from cloud_aggregator.fleet.orders.dispatcher import Dispatcher
from cloud_aggregator.fleet.retention import Expiry
from cloud_aggregator.fleet.round_loop import RoundLoop
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.store import TaskStore
from cloud_aggregator.fleet.transfers import Transfers
from fleet_link import topics
from fleet_link.connection import CONNECTED
from fleet_link.events import BATCH, Batch
from fleet_link.messages import AlertReport, Certificate, Heartbeat, Refused, RoundAnnouncement
from fleet_link.topics import Packet

_LOOK_EVERY_S = 0.1  # at the rounds, when no message can have ended one


def _batch_in(packet: Packet) -> Batch | None:
    """Done outside the transaction, as it is much of the work and writers take turns."""
    try:
        return Batch.model_validate_json(packet.payload)
    except ValidationError:
        return None


class Coordinator:
    def __init__(self, db: Database, rules: Mapping[str, Rules]) -> None:
        """`rules` names the tasks to run, each of which has begun."""
        self.faults = Faults()
        self._db, self._authority = db, Authority(db)
        self._stores = {task: TaskStore(db, task) for task in rules}
        self._transfers = {task: Transfers(store) for task, store in self._stores.items()}
        self._loops = {task: RoundLoop(store, rules[task]) for task, store in self._stores.items()}
        self._orders, self._expiry = Dispatcher(db, self._authority), Expiry(db)
        self._announcer = Announcer(db, self._authority, self._stores)
        self._looked_at = -inf

    def step(self, packets: Sequence[Packet], now: float) -> list[Packet]:
        """Nothing is answered before it is committed. A part that fails becomes one of `faults`
        and is tried again, as vehicles repeat all that goes unanswered."""
        if signed := [each for each in packets if each.is_retained or each.is_correction]:
            with self.faults.caught("Catching up"):
                self._announcer.catch_up(signed, now)
        replies = self.take_in([each for each in packets if each not in signed], now)
        with self.faults.caught("Sending settings and erasures"):
            replies += self._orders.step(packets, now)
        connected, has_update = CONNECTED in packets, any(p.kind == "receipt" for p in replies)
        if signed or connected or has_update or abs(now - self._looked_at) > _LOOK_EVERY_S:
            self._looked_at = now
            replies += self._run_rounds(now, connected)
        return replies

    def take_in(self, packets: Sequence[Packet], now: float) -> list[Packet]:
        """The part of a step that several processes may do side by side."""
        if sent := [each for each in packets if each != CONNECTED]:
            with self.faults.caught("Taking in messages"):
                return self._answer_all(sent, now)
        return []

    def _run_rounds(self, now: float, connected: bool) -> list[Packet]:
        for task, loop in self._loops.items():
            with self.faults.caught(f"Running {task} rounds"):
                loop.step(now)
        with self.faults.caught("Expiring events"):
            self._expiry.step(now)
        with self.faults.caught("Announcing"):
            return self._announcer.due(now, everything=connected)
        return []

    def _answer_all(self, packets: Sequence[Packet], now: float) -> list[Packet]:
        db, replies = self._db, []
        parsed = {each: _batch_in(each) for each in packets if each.kind == BATCH}
        batches: list[tuple[str, Batch]] = []
        with db.transaction():
            latest = {task: store.current() for task, store in self._stores.items()}
            shut_out = roster.shut_out(db, {packet.vehicle for packet in packets})
            collects = any(each.collect_alerts for each in latest.values())
            for packet in packets:
                try:
                    if packet.vehicle in shut_out:
                        raise Refused(shut_out[packet.vehicle])
                    if packet not in parsed:
                        replies += list(self._answer(packet, latest, now))
                    elif (batch := parsed[packet]) is None:
                        raise Refused(roster.MALFORMED)
                    elif collects:
                        batches.append((packet.vehicle, batch))
                except (Refused, ValidationError) as error:
                    reason = str(error) if isinstance(error, Refused) else roster.MALFORMED
                    named = topics.is_vehicle_name(packet.vehicle)
                    roster.count_refusal(db, packet.vehicle if named else "?", reason)
            replies += store_batches(db, batches, now)
        return replies

    def _answer(
        self, packet: Packet, latest: Mapping[str, RoundAnnouncement], now: float
    ) -> Iterator[Packet]:
        vehicle = packet.vehicle
        if packet.kind == "heartbeat":
            yield from self._on_heartbeat(
                vehicle, Heartbeat.model_validate_json(packet.payload), now
            )
        elif packet.kind == "alert" and any(each.collect_alerts for each in latest.values()):
            AlertReport.model_validate_json(packet.payload)
            roster.count_alert(self._db, vehicle)
        elif packet.task in latest:
            yield from self._transfers[packet.task].answer(packet, latest[packet.task])

    def _on_heartbeat(self, vehicle: str, heartbeat: Heartbeat, now: float) -> Iterator[Packet]:
        roster.note_heartbeat(self._db, vehicle, heartbeat, now)
        if heartbeat.newest_sample is not None:
            for task, store in self._stores.items():
                new_data.note_newest(store, vehicle, heartbeat.newest_sample.get(task))
        if pem := self._authority.renewal(vehicle, heartbeat.certificate_expires, now):
            yield Packet(topics.down(vehicle, "certificate"), Certificate(pem=pem).encode())
