"""What a self-taught unit's uploads give away: `python -m benchmarks.privacy_self_taught`.

The attacker has the trunk, which is public, and crops of eleven other people, varied to make more.
The picture that this writes shows State Farm's subjects, so it must not be published.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.distraction import state_farm_crops
from benchmarks.privacy import as_maps, face_in, identified, likeness, redraw, train_decoder
from benchmarks.self_taught import TRUTH, Fleet
from driver_models.activity.architecture import STUDENT_CUT_SHAPE
from driver_models.activity.augment import Augmenter
from driver_models.activity.student import CLASSES
from driver_models.activity.upload import Upload
from driver_models.datasets.activities import SAFE
from driver_models.datasets.images import VEHICLE_SIZE, ImageSet, shrunk
from driver_models.federated.rounds import Federation, Round
from foreglance.console import print_table

UNSQUEEZED = 384, 480  # the usual shape of a crop
VARIED, REDRAWN = 8000, 60
OUT = Path("out/privacy-self-taught.png")


def crops():
    """Of the attacker's people, and of the others."""
    pairs = [(row, shrunk(rgb, VEHICLE_SIZE)) for row, rgb in state_farm_crops()]
    labels = np.array([CLASSES.index(TRUTH.get(row["classname"], SAFE)) for row, _ in pairs])
    subjects = np.array([row["subject"] for row, _ in pairs])
    images = ImageSet(np.stack([rgb for _, rgb in pairs]), labels, subjects, subjects, CLASSES)
    known = np.array([row["tuning"] for row, _ in pairs])
    return images[known], images[~known]


def uploaded(fleet, images):
    sent = fleet.strategy.fit(fleet.plan, images, Federation(fleet.first), Round(1, "", False))
    return as_maps(Upload.decode(sent.upload, len(images), len(CLASSES), STUDENT_CUT_SHAPE))


def main():
    random, fleet = np.random.default_rng(0), Fleet()
    known, unseen = crops()
    picks = random.integers(len(known), size=VARIED)
    varied = replace(known[picks], pixels=Augmenter(known, random, 0.7)(picks))
    decoder = train_decoder(uploaded(fleet, varied), varied, random)

    uploads, chosen = uploaded(fleet, unseen), random.permutation(len(unseen))[:REDRAWN]
    true = unseen[chosen]
    boxes = [face_in(rgb, UNSQUEEZED) for rgb in true.pixels]
    means = [known.pixels[known.labels == label].mean(axis=0) for label in true.labels]
    drawings = {
        "the class's mean image": np.array(means, np.uint8),
        "the upload": redraw(decoder, uploads[chosen]),
    }
    print(f"Faces found in {REDRAWN} stored pictures: {sum(map(bool, boxes))}.")
    print_table([likeness(*each, true.pixels, boxes, UNSQUEEZED) for each in drawings.items()])
    print_table([identified(uploads, unseen, random)])
    OUT.parent.mkdir(exist_ok=True)
    sheet = np.vstack([np.hstack(each[:10]) for each in (true.pixels, *drawings.values())])
    Image.fromarray(sheet).resize((1600, 600), Image.Resampling.BICUBIC).save(OUT)


if __name__ == "__main__":
    main()
