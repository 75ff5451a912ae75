"""The vehicle's side of the protocol, stepped with packets and the time. It does no networking."""

import sqlite3
from collections.abc import Iterator
from math import inf

from pydantic import ValidationError

from fleet_link import topics
from fleet_link.chunks import Chunk, encode_chunks
from fleet_link.connection import CONNECTED
from fleet_link.downloads import Downloads
from fleet_link.messages import (
    CHUNKS_PER_REQUEST,
    Blob,
    ChunkRequest,
    Receipt,
    Refused,
    Revocations,
    RoundAnnouncement,
    Update,
)
from fleet_link.signing import verify
from fleet_link.topics import FIRST_TASK, Packet

RETRY_S, LONGEST_RETRY_S = 2.0, 60.0


class FleetClient:
    def __init__(
        self, name: str, fleet_key: str, database: sqlite3.Connection, task: str = FIRST_TASK
    ) -> None:
        self.name, self.task = name, task
        self._fleet_key, self._db, self._held = fleet_key, database, Downloads(database)
        # Both names hold the key, so that what another fleet signed is never read.
        self._announcement_name, self._revocations_name = fleet_key, f"{fleet_key} revocations"
        signed = self._held.read(self._announcement_name)
        self.announcement = verify(signed, fleet_key, RoundAnnouncement) if signed else None
        self.missing = [blob for blob in self._needed() if not self._held.has(blob.sha256)]
        self._upload: tuple[Update, bytes] | None = None
        self._offered: Update | None = None
        self._retry_at, self._retry_s = -inf, RETRY_S

    @property
    def subscriptions(self) -> list[str]:
        return [topics.announcement(self.task), topics.REVOCATIONS, topics.down(self.name, "+")]

    def weights(self, blob: Blob) -> bytes | None:
        return self._held.read(blob.sha256)

    def awaits(self, update: Update) -> bool:
        """Whether the fleet wants this update, and it has yet to be offered."""
        return self._is_wanted(update) and update != self._offered

    def offer(self, update: Update, weights: bytes) -> list[Packet]:
        """Sends an update, and keeps offering it until it has a receipt or its round is over."""
        self._offered, self._upload, self._retry_s = update, (update, weights), RETRY_S
        self._retry_at = inf  # the next step sets it
        first = ChunkRequest(blob=update.weights, chunks=tuple(range(CHUNKS_PER_REQUEST)))
        return [self._up("update", update.encode()), *self._chunks(first)]

    def withdraw(self) -> None:
        """Nothing more of the update is sent."""
        self._offered = self._upload = None

    def step(self, packets: list[Packet], now: float) -> tuple[list[Packet], list[str]]:
        """What to send, and why any packet was refused."""
        replies: list[Packet] = []
        refusals = []
        with self._db:
            for packet in packets:
                try:
                    for reply in self._handle(packet):  # a refusal may follow a reply
                        replies.append(reply)
                except (Refused, ValidationError) as error:
                    refusals.append(str(error).partition("\n")[0])
        if self._retry_at == inf:
            self._retry_at = now + self._retry_s
        elif now >= self._retry_at:
            replies += (self._up("want", self._held.request(b).encode()) for b in self.missing)
            if self._upload:
                replies.append(self._up("update", self._upload[0].encode()))
            self._retry_at = now + self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
        return replies, refusals

    def _handle(self, packet: Packet) -> Iterator[Packet]:
        if packet == CONNECTED:
            self._retry_at, self._retry_s = -inf, RETRY_S
        elif packet.topic == topics.REVOCATIONS:
            yield from self._on_revocations(packet.payload)
        elif packet.task != self.task:
            return
        elif packet.kind == "notice":
            yield from self._on_announcement(packet.payload)
        elif packet.kind == "chunk":
            self._on_chunk(Chunk.decode(packet.payload))
        elif packet.kind == "want":
            self._retry_s = RETRY_S
            yield from self._chunks(ChunkRequest.model_validate_json(packet.payload))
        elif packet.kind == "receipt":
            receipt = Receipt.model_validate_json(packet.payload)
            if self._upload and receipt.round == self._upload[0].round:
                self._upload = None

    def _on_announcement(self, signed: bytes) -> Iterator[Packet]:
        announcement = verify(signed, self._fleet_key, RoundAnnouncement)
        if announcement.task != self.task:
            raise Refused("an announcement for another task")
        if self.announcement and announcement.is_older_than(self.announcement):
            # If the aggregator was restored from a backup, this is how it finds out.
            yield self._up("newer-notice", self._held.read(self._announcement_name) or b"")
            raise Refused("an announcement older than this vehicle's")
        if announcement == self.announcement:
            return
        same_epoch = self.announcement is not None and self.announcement.epoch == announcement.epoch
        self.announcement, self._retry_at, self._retry_s = announcement, -inf, RETRY_S
        if self._offered and not (same_epoch and self._is_wanted(self._offered)):
            self.withdraw()  # a paused round may go on, and want it again
        needed = self._needed()
        self._held.keep_only([self._revocations_name, *(blob.sha256 for blob in needed)])
        self._held.write(self._announcement_name, signed)
        self.missing = [blob for blob in needed if not self._held.has(blob.sha256)]

    def _on_revocations(self, signed: bytes) -> Iterator[Packet]:
        listed = verify(signed, self._fleet_key, Revocations)
        earlier = self._held.read(self._revocations_name)
        if earlier and listed.forgets(verify(earlier, self._fleet_key, Revocations)):
            yield self._up("newer-revocations", earlier)
        elif signed != earlier:
            self._held.write(self._revocations_name, signed)

    def _on_chunk(self, chunk: Chunk) -> None:
        self._retry_s = RETRY_S
        for blob in [each for each in self.missing if each.sha256 == chunk.sha256]:
            if content := self._held.add(blob, chunk):
                self._held.write(blob.sha256, content)
                self.missing.remove(blob)
            elif chunk.ends_request:
                self._retry_at = -inf

    def _is_wanted(self, update: Update) -> bool:
        latest = self.announcement
        return latest is not None and latest.round == update.round and latest.invites(self.name)

    def _needed(self) -> list[Blob]:
        """The candidate is fetched only for a round that this vehicle is invited to."""
        if (latest := self.announcement) is None:
            return []
        models = latest.approved, latest.candidate if latest.invites(self.name) else None
        return list(dict.fromkeys(model.weights for model in models if model))

    def _chunks(self, request: ChunkRequest) -> Iterator[Packet]:
        if self._upload and request.blob == self._upload[0].weights:
            for chunk in encode_chunks(request.blob, self._upload[1], request.chunks):
                yield self._up("chunk", chunk)

    def _up(self, kind: str, payload: bytes) -> Packet:
        return Packet(topics.up(self.name, kind, self.task), payload)
