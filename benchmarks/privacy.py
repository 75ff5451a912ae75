"""What FedGKT's uploads give away: `python -m benchmarks.privacy MODEL`.

MODEL is from `cloud-aggregator train statefarm_80x60.zip --hold-out 0.2`. The attacker has the
vehicle's own extractor and labelled pictures of other people. The pictures that this writes show
State Farm's subjects, so they must not be published.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from benchmarks.common import data_folder
from driver_models.activity.bundle import ActivityBundle
from driver_models.activity.training import (
    Schedule,
    as_input,
    fit,
    fit_images,
    logits_for,
    new_network,
    outputs,
)
from driver_models.activity.upload import Upload
from driver_models.datasets.image_folders import read_images
from driver_models.datasets.images import VEHICLE_SIZE, hold_out
from driver_models.networks import load_into
from driver_models.tasks.activity.fedgkt import upload_of
from driver_models.weights import decode_weights
from foreglance.console import print_table
from foreglance_export.runner import load_on_cpu
from vehicle_agent.perception.face_networks import face_graphs
from vehicle_agent.perception.tracker import FaceTracker
from vehicle_agent.sensors.picture import Picture

STEPS, BATCH, FULL_SIZE = 1500, 16, (640, 480)
OUT = Path("out/privacy.png")
cached_runner = cache(load_on_cpu)


class Decoder(nn.Module):
    """It works from coarse to fine, and sees the upload at every scale. A wide upload is squeezed
    for the fine ones, or they would take most of the time."""

    SCALES = ((4, 5, 128), (8, 10, 96), (15, 20, 48), (30, 40, 24), (60, 80, 12))

    def __init__(self, channels):
        super().__init__()
        self.squeeze = nn.Conv2d(channels, 16, 1) if channels > 64 else nn.Identity()
        widths = [channels] * 2 + [16 if channels > 64 else channels] * 3
        before = [0, *(width for *_, width in self.SCALES)]
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(inputs + seen, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()
            )
            for inputs, seen, (*_, width) in zip(before, widths, self.SCALES, strict=False)
        )
        self.colours = nn.Conv2d(before[-1], 3, 3, padding=1)

    def forward(self, upload):
        carried, views = [], [upload] * 2 + [self.squeeze(upload)] * 3
        for stage, view, (*size, _) in zip(self.stages, views, self.SCALES, strict=True):
            parts = [
                functional.interpolate(each, size, mode="bilinear") for each in (view, *carried)
            ]
            carried = [stage(torch.cat(parts, dim=1))]
        return 128 + 64 * self.colours(carried[0])


def uploaded(network, images):
    upload = upload_of(network, images)
    if not network.architecture.paper_cut:
        upload = Upload.decode(upload.encode(), len(images), len(images.classes))
    return as_maps(upload)


def as_maps(upload):
    """All that the server gets of each picture, with the logits spread over the map."""
    told = np.concatenate([upload.logits, np.eye(upload.logits.shape[1])[upload.labels]], axis=1)
    spread = np.broadcast_to(told[:, None, None], (*upload.features.shape[:3], told.shape[1]))
    return np.concatenate([upload.features, spread], axis=3, dtype=np.float16)


def train_decoder(uploads, images, random):
    decoder = Decoder(uploads.shape[3]).to(
        as_input(uploads[:1]).device, memory_format=torch.channels_last
    )
    optimiser = torch.optim.AdamW(decoder.parameters())
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for chosen in random.integers(len(images), size=(STEPS, BATCH)):
        optimiser.zero_grad()
        functional.mse_loss(
            decoder(as_input(uploads[chosen])), as_input(images.pixels[chosen])
        ).backward()
        optimiser.step()
        rates.step()
    return decoder


def redraw(decoder, uploads):
    drawn = torch.cat(list(outputs(decoder, uploads))).permute(0, 2, 3, 1)
    return drawn.clamp(0, 255).byte().cpu().numpy()


def face_in(rgb, full_size=FULL_SIZE):
    """The box that our tracker puts around the face, at the network's scale, or None."""
    tracker = FaceTracker(face_graphs(), cached_runner)
    picture = Picture.from_rgb(
        np.array(Image.fromarray(rgb).resize(full_size, Image.Resampling.BICUBIC))
    )
    if not any(tracker.track(step / 5, picture) for step in range(10)):
        return None
    points = tracker.mesh.points[:, :2] * VEHICLE_SIZE / full_size
    (left, top) = points.min(axis=0).clip(0).astype(int)
    (right, bottom) = points.max(axis=0).astype(int) + 1
    return np.s_[top:bottom, left:right]


def psnr(drawn, true):
    return 10 * np.log10(255**2 / np.mean((drawn.astype(float) - true) ** 2))


def likeness(name, drawn, true, boxes, full_size=FULL_SIZE):
    faces = [(a[box], b[box]) for a, b, box in zip(drawn, true, boxes, strict=True) if box]
    return {
        "drawn_from": name,
        "psnr_db": np.mean(list(map(psnr, drawn, true))),
        "face_psnr_db": np.mean([psnr(*pair) for pair in faces]),
        "face_correlation": np.mean(
            [np.corrcoef(a.mean(2).ravel(), b.mean(2).ravel())[0, 1] for a, b in faces]
        ),
        "faces_found": sum(face_in(each, full_size) is not None for each in drawn),
    }


def identified(uploads, images, random):
    """Frames of one subject and class are near copies, so a random split flatters the attacker.
    Learning from half of the classes and meeting the others is the harder test."""
    features = uploads[..., : -2 * len(images.classes)]
    subjects = np.unique(images.subjects, return_inverse=True)[1]
    return {
        "named": guessed(features, subjects, random.random(len(images)) < 0.5, random),
        "named_across_classes": guessed(features, subjects, images.labels % 2 == 0, random),
        "chance": np.bincount(subjects).max() / len(subjects),
    }


def guessed(uploads, subjects, known, random):
    channels = uploads.shape[3]
    guesser = nn.Sequential(
        nn.AdaptiveAvgPool2d((4, 5)),
        nn.BatchNorm2d(channels),
        nn.Conv2d(channels, 128, (4, 5)),
        nn.ReLU(),
        nn.Conv2d(128, subjects.max() + 1, 1),
    ).to(as_input(uploads[:1]).device)
    examples = uploads[known]
    fit(
        guesser,
        subjects[known],
        lambda chosen: (as_input(examples[chosen]), None),
        Schedule(10, 0.003),
        random,
    )
    guesses = logits_for(guesser, uploads[~known]).argmax(dim=1).cpu().numpy()
    return (guesses == subjects[~known]).mean()


def main(model):
    random, bundle = np.random.default_rng(0), ActivityBundle.load(model)
    training, tests = hold_out(
        read_images(data_folder() / "statefarm_80x60.zip", VEHICLE_SIZE), 0.2, 0
    )
    training, unseen = training[random.permutation(len(training))[:6000]], tests["unseen subjects"]
    sample = data_folder() / "statefarm_640x480_sample.zip"
    full, small = (read_images(sample, size) for size in (FULL_SIZE, VEHICLE_SIZE))
    full, small = (each[np.isin(each.subjects, unseen.subjects)] for each in (full, small))
    boxes = list(map(face_in, full.pixels))

    architecture = bundle.manifest.architecture
    ours = load_into(new_network(architecture, 0), decode_weights(bundle.weights))
    papers = new_network(architecture.model_copy(update={"paper_cut": True}), 0)
    fit_images(papers, training, Schedule(1, 0.004), random)
    means = np.array(
        [training.pixels[training.labels == k].mean(axis=0) for k in small.labels], np.uint8
    )
    pictures = [small.pixels, means]
    rows = [likeness("the class's mean image", means, small.pixels, boxes)]
    for name, network in (("the paper's cut", papers), ("our cut", ours)):
        decoder = train_decoder(uploaded(network, training), training, random)
        pictures.append(redraw(decoder, uploaded(network, small)))
        rows.append(
            likeness(name, pictures[-1], small.pixels, boxes)
            | identified(uploaded(network, unseen), unseen, random)
        )
    print(f"{len(small)} pictures of {len(set(small.subjects))} unseen subjects.")
    print(f"Faces found at full size: {sum(map(bool, boxes))}.")
    print(f"At the network's size: {sum(bool(face_in(each)) for each in small.pixels)}.")
    print_table([dict.fromkeys(rows[-1]) | row for row in rows])
    OUT.parent.mkdir(exist_ok=True)
    strips = [
        Image.fromarray(np.hstack(each[::5])).resize((1920, 180), Image.Resampling.BICUBIC)
        for each in (full.pixels, *pictures)
    ]
    Image.fromarray(np.vstack(strips)).save(OUT)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
