"""A model bundle: a folder with weights, an ONNX graph and a manifest with their hashes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

from pydantic import BaseModel

from driver_models.provenance import DataSource
from foreglance.documents import Document, read_json
from foreglance.errors import InputError, require_file
from foreglance.files import staged

MANIFEST, WEIGHTS, GRAPH = "manifest.json", "weights.safetensors", "model.onnx"
MAX_FILE_BYTES = 2**30


class SealedManifest(Document):
    format: Literal[1] = 1
    task: str
    training_data: tuple[DataSource, ...]
    sha256: dict[str, str] = {}


class _Task(BaseModel):
    task: str = "intention"


Kind = TypeVar("Kind", bound="SealedBundle")


def task_of(folder: Path) -> str:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such model bundle; expected a folder with {MANIFEST}")
    return read_json(folder / MANIFEST, _Task, "model manifest").task


@dataclass(frozen=True)
class SealedBundle:
    """What the bundles of every task share."""

    schema: ClassVar[type[SealedManifest]]
    manifest: SealedManifest
    weights: bytes  # safetensors
    graph: bytes

    @classmethod
    def seal(cls: type[Kind], manifest: SealedManifest, weights: bytes, graph: bytes) -> Kind:
        hashes = {WEIGHTS: _sha256(weights), GRAPH: _sha256(graph)}
        return cls(manifest.model_copy(update={"sha256": hashes}), weights, graph)

    @classmethod
    def load(cls: type[Kind], folder: Path | str) -> Kind:
        folder = Path(folder)
        if (found := task_of(folder)) != (wanted := cls.schema.model_fields["task"].default):
            raise InputError(f"{folder}: this is an {found} model, where an {wanted} one is needed")
        manifest = read_json(folder / MANIFEST, cls.schema, "model manifest")
        for name in (WEIGHTS, GRAPH):
            require_file(folder / name, "model file", MAX_FILE_BYTES)
        contents = {name: (folder / name).read_bytes() for name in (WEIGHTS, GRAPH)}
        for name, content in contents.items():
            if _sha256(content) != manifest.sha256.get(name):
                raise InputError(
                    f"{folder / name}: cut off or altered; its hash is not the manifest's"
                )
        return cls(manifest, contents[WEIGHTS], contents[GRAPH])

    def scored(self: Kind, scores: Mapping[str, Document]) -> Kind:
        return replace(self, manifest=self.manifest.model_copy(update={"scores": scores}))

    @property
    def id(self) -> str:
        return self.manifest.sha256[WEIGHTS][:8]

    @property
    def is_heavy(self) -> bool:
        """Whether a unit must be told that it has the power to run this."""
        return False

    @property
    def terms(self) -> str:
        return "; ".join(dict.fromkeys(source.terms for source in self.manifest.training_data))

    def save(self, folder: Path | str, extra_files: Mapping[str, bytes] | None = None) -> None:
        manifest = self.manifest.model_dump_json(indent=2).encode() + b"\n"
        files = {
            MANIFEST: manifest,
            WEIGHTS: self.weights,
            GRAPH: self.graph,
            **(extra_files or {}),
        }
        with staged(Path(folder)) as stage:
            for name, content in files.items():
                (stage / name).write_bytes(content)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
