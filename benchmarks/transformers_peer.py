"""The general model in Hugging Face's transformers, on one thread. It runs in its own environment.

`python -m benchmarks.transformers_peer MODEL REVISION PICTURE DESCRIPTION...` prints JSON.
"""

import json
import sys
import time

import torch
from PIL import Image
from transformers import pipeline


def milliseconds(call, repeats):
    call()
    started = time.process_time()
    for _ in range(repeats):
        call()
    return 1000 * (time.process_time() - started) / repeats


def main(name, revision, path, *descriptions):
    torch.set_num_threads(1)
    picture = Image.open(path)
    classify = pipeline("zero-shot-image-classification", name, revision=revision, device="cpu")

    @torch.inference_mode()
    def embed():
        inputs = classify.image_processor(picture, return_tensors="pt")
        return classify.model.vision_model(**inputs).pooler_output[0]

    figures = {
        "image tower alone": milliseconds(embed, 10),
        "zero-shot pipeline": milliseconds(lambda: classify(picture, list(descriptions)), 1),
    }
    print(json.dumps({"ms": figures, "embedding": (embed() / embed().norm()).tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
