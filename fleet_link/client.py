"""The vehicle's side of the protocol, stepped with packets and the time. It does no networking."""

import sqlite3
from collections.abc import Iterator
from math import inf

from pydantic import ValidationError

from fleet_link import topics
from fleet_link.chunks import Chunk, Spool, encode_chunks, ends_request
from fleet_link.connection import CONNECTED
from fleet_link.messages import CHUNKS_PER_REQUEST, Blob, Notice, Receipt, Update, Want
from fleet_link.signing import Refused, verify
from fleet_link.topics import AGGREGATOR, Packet, TaskName

RETRY_S, LONGEST_RETRY_S = 2.0, 60.0


class FleetClient:
    def __init__(
        self, name: str, fleet_key: str, database: sqlite3.Connection, task: TaskName = "intention"
    ) -> None:
        self.task = task
        self.name, self._fleet_key, self._db = name, fleet_key, database
        self._spool = Spool(database)
        database.execute("CREATE TABLE IF NOT EXISTS held (name TEXT PRIMARY KEY, content BLOB)")
        signed = self._held(fleet_key)
        self.notice: Notice | None = verify(signed, fleet_key) if signed else None
        self._upload: tuple[Update, bytes] | None = None
        self._offered: Update | None = None
        self._retry_at, self._retry_s = -inf, RETRY_S

    @property
    def subscriptions(self) -> list[str]:
        return [topics.notice(self.task), topics.down(self.name, "+")]

    def weights(self, blob: Blob) -> bytes | None:
        return self._held(blob.sha256)

    @property
    def missing(self) -> list[Blob]:
        """The candidate is fetched only for a round that this vehicle is invited to."""
        query = "SELECT 1 FROM held WHERE name = ?"
        return [
            blob
            for blob in self._needed()
            if not self._db.execute(query, (blob.sha256,)).fetchone()
        ]

    def awaits(self, update: Update) -> bool:
        """Whether the fleet wants this update, and it has yet to be offered."""
        notice = self.notice
        wanted = notice is not None and notice.round == update.round and notice.invites(self.name)
        return wanted and update != self._offered

    def offer(self, update: Update, weights: bytes) -> list[Packet]:
        """Sends an update, and keeps offering it until it has a receipt or its round is over."""
        self._offered, self._upload, self._retry_s = update, (update, weights), RETRY_S
        self._retry_at = inf  # the next step sets it
        first = Want(blob=update.weights, chunks=tuple(range(CHUNKS_PER_REQUEST)))
        return [self._up("update", update.encode()), *self._chunks(first)]

    def step(self, packets: list[Packet], now: float) -> tuple[list[Packet], list[str]]:
        """What to send, and why any packet was refused."""
        replies: list[Packet] = []
        refusals = []
        with self._db:
            for packet in packets:
                try:
                    replies += self._handle(packet)
                except (Refused, ValidationError) as error:
                    refusals.append(str(error).partition("\n")[0])
        if self._retry_at == inf:
            self._retry_at = now + self._retry_s
        elif now >= self._retry_at:
            replies += (
                self._up("want", self._spool.want(AGGREGATOR, blob).encode())
                for blob in self.missing
            )
            if self._upload:
                replies.append(self._up("update", self._upload[0].encode()))
            self._retry_at = now + self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
        return replies, refusals

    def _handle(self, packet: Packet) -> Iterator[Packet]:
        if packet == CONNECTED:
            self._retry_at, self._retry_s = -inf, RETRY_S
        elif packet.task != self.task:
            return
        elif packet.kind == "notice":
            self._accept(packet.payload)
        elif packet.kind == "chunk":
            chunk, self._retry_s = Chunk.decode(packet.payload), RETRY_S
            for blob in (each for each in self.missing if each.sha256 == chunk.sha256):
                if content := self._spool.add(AGGREGATOR, blob, chunk):
                    self._db.execute("REPLACE INTO held VALUES (?, ?)", (blob.sha256, content))
                elif ends_request(chunk):
                    self._retry_at = -inf
        elif packet.kind == "want":
            self._retry_s = RETRY_S
            yield from self._chunks(Want.model_validate_json(packet.payload))
        elif packet.kind == "receipt":
            receipt = Receipt.model_validate_json(packet.payload)
            if self._upload and receipt.round == self._upload[0].round:
                self._upload = None

    def _accept(self, signed: bytes) -> None:
        notice = verify(signed, self._fleet_key, self.notice)
        if notice.task != self.task:
            raise Refused("a notice for another task")
        if notice == self.notice:
            return
        self.notice, self._retry_at, self._retry_s = notice, -inf, RETRY_S
        if self._offered and not (
            self._offered.round == notice.round and notice.invites(self.name)
        ):
            self._offered = self._upload = None  # a paused round may go on, and want it again
        needed = self._needed()
        self._spool.keep_only(AGGREGATOR, needed)
        self._db.execute(
            "DELETE FROM held WHERE NOT instr(?, name)", (" ".join(b.sha256 for b in needed),)
        )
        self._db.execute("REPLACE INTO held VALUES (?, ?)", (self._fleet_key, signed))

    def _needed(self) -> list[Blob]:
        if (notice := self.notice) is None:
            return []
        models = notice.approved, notice.candidate if notice.invites(self.name) else None
        return list(dict.fromkeys(model.weights for model in models if model))

    def _held(self, name: str) -> bytes | None:
        row = self._db.execute("SELECT content FROM held WHERE name = ?", (name,)).fetchone()
        return bytes(row[0]) if row else None

    def _chunks(self, want: Want) -> Iterator[Packet]:
        if self._upload and want.blob == self._upload[0].weights:
            yield from (
                self._up("chunk", each)
                for each in encode_chunks(want.blob, self._upload[1], want.chunks)
            )

    def _up(self, kind: str, payload: bytes) -> Packet:
        return Packet(topics.up(self.name, kind, self.task), payload)
