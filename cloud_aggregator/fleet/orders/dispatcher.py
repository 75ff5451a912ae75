"""Sends a vehicle the orders that it lacks, and again after each heartbeat until it answers."""

from collections.abc import Iterator, Sequence
from math import inf

from pydantic import ValidationError

from cloud_aggregator.fleet import roster
from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.database import Database
from cloud_aggregator.fleet.orders.erasures import note_report, unconfirmed_erasures
from cloud_aggregator.fleet.orders.settings import lacking_settings, note_standing
from fleet_link import topics
from fleet_link.messages import Message
from fleet_link.orders import (
    ERASE,
    ERASED,
    SETTINGS,
    STANDING,
    ErasureOrder,
    ErasureReport,
    SettingsOrder,
    Standing,
)
from fleet_link.signing import sign
from fleet_link.topics import Packet

_LOOK_EVERY_S = 1.0
_ONLINE_S = 150.0  # since a heartbeat
_MOST_AT_ONCE = 500


class Dispatcher:
    def __init__(self, db: Database, authority: Authority) -> None:
        self._db, self._key = db, authority.signing_key
        self._looked_at = -inf
        self._sent: dict[tuple[str, object], float] = {}  # the heartbeat that each last followed

    def step(self, packets: Sequence[Packet], now: float) -> list[Packet]:
        if answers := [each for each in packets if each.kind in (STANDING, ERASED)]:
            self._take_in(answers, now)
        if abs(now - self._looked_at) < _LOOK_EVERY_S:
            return []
        self._looked_at, sent, orders = now, {}, list[Packet]()
        for seen, key, kind, order in self._outstanding(now - _ONLINE_S):
            if self._sent.get(key) != seen:
                if len(orders) == _MOST_AT_ONCE:
                    continue
                orders.append(Packet(topics.down(key[0], kind), sign(order, self._key)))
            sent[key] = seen
        self._sent = sent
        return orders

    def _outstanding(
        self, since: float
    ) -> Iterator[tuple[float, tuple[str, object], str, Message]]:
        for row in lacking_settings(self._db, since):
            order = SettingsOrder(vehicle=row.name, serial=row.serial, warnings=row.warnings)
            yield row.seen, (row.name, row.serial), SETTINGS, order
        for row in unconfirmed_erasures(self._db, since):
            erasure = ErasureOrder(vehicle=row.vehicle, erasure=row.id, driver=row.driver)
            yield row.seen, (row.vehicle, row.id), ERASE, erasure

    def _take_in(self, answers: Sequence[Packet], now: float) -> None:
        db, reports = self._db, []
        with db.transaction():
            shut_out = roster.shut_out(db, {each.vehicle for each in answers})
            for packet in (each for each in answers if each.vehicle not in shut_out):
                try:
                    if packet.kind == STANDING:
                        standing = Standing.model_validate_json(packet.payload)
                        note_standing(db, packet.vehicle, standing)
                    else:
                        report = ErasureReport.model_validate_json(packet.payload)
                        reports.append((packet.vehicle, report))
                except ValidationError:
                    roster.count_refusal(db, packet.vehicle, roster.MALFORMED)
        for vehicle, report in reports:  # in transactions of their own, as some delete much
            note_report(db, vehicle, report, now)
