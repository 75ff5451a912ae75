"""The general model on one picture, beside the same weights in transformers."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import inputs
from benchmarks.common import peer_python, show_comparison
from benchmarks.distraction import state_farm_crops
from benchmarks.self_taught import milliseconds
from driver_models.pretrained import SIGLIP
from vehicle_agent.distraction.general import load_general_model
from vehicle_agent.distraction.settings import BUILT_IN

PEER = peer_python("transformers"), "-m", "benchmarks.transformers_peer"


def main(scratch):
    """The pipeline embeds the descriptions for each picture, so the tower is the harder peer."""
    model, (_, rgb) = load_general_model(inputs.general_model()), next(state_farm_crops())
    Image.fromarray(rgb).save(scratch / "crop.png")
    texts = {text for each in BUILT_IN.values() for text in each.looks_like + each.unlike}
    command = [*PEER, SIGLIP.name, SIGLIP.revision, scratch / "crop.png", *texts]
    peer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    ours = milliseconds(lambda crop: model.judge(model.embed(crop)), rgb, 20)
    cosine = float(np.dot(model.embed(rgb), peer["embedding"]))
    rows = [
        {"peer": way, "ours_ms": ours, "peer_ms": ms, "ratio": ms / ours, "cosine": cosine}
        for way, ms in peer["ms"].items()
    ]
    show_comparison("The general model on a picture", "transformers", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
