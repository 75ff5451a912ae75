"""Pretrained models from Hugging Face, each at a pinned revision and checked against its hash."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from driver_models.provenance import DataSource
from foreglance.errors import InputError

WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str
    sha256: dict[str, str]  # by file
    layers: int
    credit: str
    terms: str = "Apache-2.0"

    @property
    def source(self) -> DataSource:
        return DataSource(name=self.name, credit=self.credit, terms=self.terms, commercial_use=True)

    def fetch(self, file: str, remedy: str) -> Path:
        """Through Hugging Face's own cache, which honours its HF_* variables."""
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(self.name, file, revision=self.revision))
        except Exception as error:  # the hub, its HTTP client and the disk each have their own
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot download {self.name} ({cause}). {remedy}") from error
        if sha256_of(path) != self.sha256[file]:
            raise InputError(
                f"{path.resolve()}: not the {file} of {self.name}, by its SHA-256; "
                "delete it, and try again"
            )
        return path


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


SIGLIP = Pretrained(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {
        WEIGHTS: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        "tokenizer.model": "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
    },
    layers=12,
    credit="pretrained by Google",
)
DINOV2 = Pretrained(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    layers=12,
    credit="pretrained by Meta",
)
MOBILENET = Pretrained(
    "timm/mobilenetv3_small_100.lamb_in1k",
    "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    {WEIGHTS: "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697"},
    layers=11,
    credit="pretrained on ImageNet in timm",
)
DEFAULT_BACKBONE = "dinov2+siglip2"
FROZEN_BACKBONES = {DEFAULT_BACKBONE: (DINOV2, SIGLIP), "dinov2": (DINOV2,)}
