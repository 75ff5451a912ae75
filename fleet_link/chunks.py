"""Blobs as chunks, which may arrive in any order, twice, or on a later trip."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleet_link.messages import CHUNKS_PER_REQUEST, Blob, ChunkRequest, Refused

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

    @property
    def ends_request(self) -> bool:
        """With nothing lost, this is the last chunk of those asked for."""
        return (self.number + 1) % CHUNKS_PER_REQUEST == 0


def chunk_count(blob: Blob) -> int:
    return -(-blob.size // CHUNK_BYTES)


def encode_chunks(blob: Blob, content: bytes, numbers: Iterable[int]) -> Iterator[bytes]:
    for number in numbers:
        if data := content[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]:
            yield _HEADER.pack(1, bytes.fromhex(blob.sha256), number) + data


class Spool(ABC):
    """One sender's unfinished blobs. Each end keeps them in its own database."""

    def add(self, blob: Blob, chunk: Chunk) -> bytes | None:
        """The whole blob, once this chunk completes it. One that fails its hash starts again."""
        if len(chunk.data) != min(CHUNK_BYTES, blob.size - chunk.number * CHUNK_BYTES):
            raise Refused("a chunk of the wrong size")
        content = chunk.data
        if chunk_count(blob) > 1:
            held = self._numbers(blob)
            if len(held | {chunk.number}) < chunk_count(blob):
                self._put(chunk)
                return None
            # The last to come is never stored, which spares a small blob much of its writing.
            parts = dict(zip(sorted(held), self._take(blob), strict=True)) | {chunk.number: content}
            content = b"".join(parts[number] for number in sorted(parts))
        if not blob.is_of(content):
            raise Refused("weights that do not match their hash")
        return content

    def request(self, blob: Blob) -> ChunkRequest:
        """For the first chunks that are missing."""
        held = self._numbers(blob)
        missing = [number for number in range(chunk_count(blob)) if number not in held]
        return ChunkRequest(blob=blob, chunks=tuple(missing[:CHUNKS_PER_REQUEST]))

    @abstractmethod
    def _put(self, chunk: Chunk) -> None: ...

    @abstractmethod
    def _numbers(self, blob: Blob) -> set[int]: ...

    @abstractmethod
    def _take(self, blob: Blob) -> list[bytes]:
        """Removes the blob's chunks, and returns them in order."""
