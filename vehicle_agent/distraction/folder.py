"""The general model's folder: made once from SigLIP 2, without torch, and checked when read."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from driver_models.activity.bundle import ActivityBundle
from driver_models.activity.student import untrained_student
from driver_models.pretrained import SIGLIP, WEIGHTS, Pretrained, sha256_of
from foreglance.documents import Document, read_json
from foreglance.errors import InputError
from foreglance.files import staged
from foreglance_export.runner import Floats, GraphPair
from vehicle_agent.distraction.settings import BUILT_IN, HAND_LOW
from vehicle_agent.distraction.text import embed_apart, embed_texts, keep_text_tower

log = logging.getLogger(__name__)

HOW_TO_GET = "run `vehicle-agent models --distraction`"
_OFFLINE = (
    "For an offline unit, run `vehicle-agent models --distraction --out DIR` elsewhere, "
    "copy DIR and set FOREGLANCE_MODELS to it"
)
_CPU, _GPU = "image-int8.onnx", "image-fp16.onnx"
_TEXT, _TOKENIZER, _PROMPTS = "text.safetensors", "tokenizer.model", "prompts.safetensors"
_MANIFEST = "manifest.json"
_TOLERANCE = 0.04  # in an element of a unit vector: what eight bits lose, with room to spare


class _Manifest(Document):
    format: Literal[1]
    model: str
    revision: str
    terms: str
    layers: int
    sha256: dict[str, str]


class GeneralFolder:
    def __init__(self, models: Path) -> None:
        """It lies beside the face networks in `models`, and travels with them."""
        self.path = models / "distraction"
        self.student = self.path / "student"  # the untrained small network's bundle

    @property
    def exists(self) -> bool:
        return self.path.exists() and any(not e.name.startswith(".") for e in self.path.iterdir())

    @property
    def manifest(self) -> _Manifest:
        try:
            return read_json(self.path / _MANIFEST, _Manifest, "general model's manifest")
        except InputError as error:
            raise InputError(f"{error}; {HOW_TO_GET}") from error

    def graphs(self) -> GraphPair:
        """The GPU's graph is not hashed at each start: its engine must agree with the CPU's."""
        return GraphPair(self._checked(_CPU), self.path / _GPU, _TOLERANCE)

    def embed(self, descriptions: Sequence[str]) -> dict[str, Floats]:
        """The built-in ones were embedded when the folder was made."""
        known = load_file(self._checked(_PROMPTS))
        if new := sorted(set(descriptions) - set(known)):
            tower = self._checked(_TEXT), self._checked(_TOKENIZER), self.manifest.layers
            known |= embed_apart(new, *tower)
        return known

    def prepare(self, model: Pretrained = SIGLIP) -> None:
        """Downloads nothing if the folder is whole and of this revision."""
        if not self._holds(model):
            self._convert(model)
        try:
            ActivityBundle.load(self.student)
        except InputError:
            untrained_student(_OFFLINE).save(self.student)

    def _convert(self, model: Pretrained) -> None:
        from foreglance_export.siglip import image_graph

        log.info("Preparing the general model in %s from %s (1.5 GB, once).", self.path, model.name)
        tokenizer, source = (model.fetch(name, _OFFLINE) for name in (_TOKENIZER, WEIGHTS))
        with staged(self.path) as stage:
            (stage / _TOKENIZER).write_bytes(tokenizer.read_bytes())
            with safe_open(source, "numpy") as file:
                (stage / _CPU).write_bytes(image_graph(file.get_tensor, model.layers, "int8"))
                (stage / _GPU).write_bytes(image_graph(file.get_tensor, model.layers, "fp16"))
            keep_text_tower(source, stage / _TEXT)
            classes = (*BUILT_IN.values(), HAND_LOW)
            texts = sorted({text for each in classes for text in each.looks_like + each.unlike})
            prompts = embed_texts(texts, stage / _TEXT, stage / _TOKENIZER, model.layers)
            save_file(prompts, stage / _PROMPTS)
            for path in stage.iterdir():
                path.chmod(0o644)  # safetensors leaves its files to their owner alone
            manifest = _Manifest(
                format=1,
                model=model.name,
                revision=model.revision,
                terms=model.terms,
                layers=model.layers,
                sha256={path.name: sha256_of(path) for path in sorted(stage.iterdir())},
            )
            (stage / _MANIFEST).write_text(manifest.model_dump_json(indent=2))

    def _holds(self, model: Pretrained) -> bool:
        try:
            for name in (_CPU, _GPU, _TEXT, _TOKENIZER, _PROMPTS):
                self._checked(name)
        except InputError:
            return False
        return self.manifest.revision == model.revision

    def _checked(self, name: str) -> Path:
        path, expected = self.path / name, self.manifest.sha256.get(name)
        if not path.is_file() or sha256_of(path) != expected:
            raise InputError(f"{path}: the general model is damaged; {HOW_TO_GET}")
        return path
