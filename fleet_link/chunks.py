"""Blobs as chunks, which may arrive in any order, twice, or on a later trip."""

import sqlite3
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleet_link.messages import CHUNKS_PER_REQUEST, Blob, Want
from fleet_link.signing import Refused

CHUNK_BYTES = 96 * 1024
_HEADER = struct.Struct(">B32sI")  # format, the blob's SHA-256, index


class Chunk(NamedTuple):
    sha256: str
    number: int
    data: bytes

    @classmethod
    def decode(cls, payload: bytes) -> "Chunk":
        if len(payload) <= _HEADER.size or payload[0] != 1:
            raise Refused("a malformed chunk")
        _, digest, number = _HEADER.unpack_from(payload)
        return cls(digest.hex(), number, payload[_HEADER.size :])


def chunk_count(blob: Blob) -> int:
    return -(-blob.size // CHUNK_BYTES)


def encode_chunks(blob: Blob, content: bytes, numbers: Iterable[int]) -> Iterator[bytes]:
    for number in numbers:
        if data := content[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]:
            yield _HEADER.pack(1, bytes.fromhex(blob.sha256), number) + data


class Spool:
    """Unfinished blobs, in the caller's database and under the caller's transactions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        database.execute(
            "CREATE TABLE IF NOT EXISTS chunks"
            " (sender TEXT, sha256 TEXT, number INT, data BLOB, UNIQUE (sender, sha256, number))"
        )

    def add(self, sender: str, blob: Blob, chunk: Chunk) -> bytes | None:
        """The whole blob, once this chunk completes it. One that fails its hash starts again."""
        if len(chunk.data) != min(CHUNK_BYTES, blob.size - chunk.number * CHUNK_BYTES):
            raise Refused("a chunk of the wrong size")
        content = chunk.data if chunk_count(blob) == 1 else self._gather(sender, blob, chunk)
        if content is None:
            return None
        if Blob.of(content) != blob:
            raise Refused("weights that do not match their hash")
        return content

    def _gather(self, sender: str, blob: Blob, chunk: Chunk) -> bytes | None:
        key = sender, blob.sha256
        self._db.execute(
            "REPLACE INTO chunks VALUES (?, ?, ?, ?)", (*key, chunk.number, chunk.data)
        )
        if self.want(sender, blob).chunks:
            return None
        query = "SELECT data FROM chunks WHERE sender = ? AND sha256 = ? ORDER BY number"
        content = b"".join(data for (data,) in self._db.execute(query, key))
        self._db.execute("DELETE FROM chunks WHERE sender = ? AND sha256 = ?", key)
        return content

    def want(self, sender: str, blob: Blob) -> Want:
        query = "SELECT number FROM chunks WHERE sender = ? AND sha256 = ?"
        held = {number for (number,) in self._db.execute(query, (sender, blob.sha256))}
        missing = [number for number in range(chunk_count(blob)) if number not in held]
        return Want(blob=blob, chunks=tuple(missing[:CHUNKS_PER_REQUEST]))

    def keep_only(self, sender: str, blobs: Iterable[Blob]) -> None:
        hashes = " ".join(blob.sha256 for blob in blobs)
        self._db.execute(
            "DELETE FROM chunks WHERE sender = ? AND NOT instr(?, sha256)", (sender, hashes)
        )


def ends_request(chunk: Chunk) -> bool:
    """With nothing lost, this is the last chunk of those asked for."""
    return (chunk.number + 1) % CHUNKS_PER_REQUEST == 0
