"""Commands that train and score models on labelled data."""

import logging
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from foreglance.console import AsJson, print_table
from foreglance.errors import InputError, needs_extra

log = logging.getLogger(__name__)

Data = Annotated[Path, Argument(help="A folder of labelled clips, or a folder or zip of images.")]
Preset = Annotated[Literal["fast", "paper"] | None, Option(help="Clips: the network's size.")]


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="Receives the bundle and its model card.")],
    epochs: Annotated[
        int | None, Option(min=1, max=10_000, help="By default, the network's own.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**31)] = 0,
    preset: Preset = None,
    folds: Annotated[
        int | None, Option(min=0, max=20, help="Clips: 5-fold cross-validation; 0 skips it.")
    ] = None,
    split: Annotated[
        Literal["recording", "day", "driver"] | None, Option(help="Clips: what no two folds share.")
    ] = None,
    drives: Annotated[
        Path | None, Option(metavar="DIR", help="Clips: also learn from DR(eye)VE's drives.")
    ] = None,
    hold_out: Annotated[
        float | None,
        Option(min=0, max=0.5, help="Images: score on this share of subjects, and of the rest."),
    ] = None,
    network: Annotated[
        Literal["resnet-8", "resnet-56"] | None, Option(help="Images: train this from nothing.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Images: dinov2+siglip2, dinov2 or a timm model.")
    ] = None,
    distil: Annotated[
        bool, Option("--distil", help="Images: then teach a ResNet-8, and keep that.")
    ] = False,
    risk: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=RISK", help="Images: none, mild or serious. Unknown classes are serious."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on clips or images.

    Clips teach it to predict manoeuvres, and images to recognise activities.
    """
    with needs_extra("train", "Training"):
        from cloud_aggregator.central import train_and_score
        from cloud_aggregator.central_activity import train_activity
    from cloud_aggregator.evaluation import score_rows
    from driver_models.activity.architecture import ActivityArchitecture, size_for
    from driver_models.activity.bundle import ActivityBundle
    from driver_models.bundle import Bundle
    from driver_models.card import CARD, model_card
    from driver_models.datasets import dreyeve
    from driver_models.datasets.activities import risks_of
    from driver_models.datasets.finder import holds_clips, read_clips, read_training_images
    from driver_models.intention.recipe import RECIPES
    from driver_models.pretrained import FROZEN_BACKBONES
    from foreglance.files import require_writable

    for_clips = {"preset": preset, "folds": folds, "split": split, "drives": drives and "DRIVES"}
    for_images = {"hold_out": hold_out, "network": network, "backbone": backbone}
    require_writable(out)  # now, and not after the training
    bundle: Bundle | ActivityBundle
    if holds_clips(data):
        refuse_options("images", **for_images, distil=distil or None, risk=risk or None)
        recipe = RECIPES[preset or "fast"]
        recipe = replace(recipe, epochs=epochs or recipe.epochs)
        scoring = split or "recording", 5 if folds is None else folds
        clips, streams = read_clips(data), dreyeve.read_dreyeve(drives) if drives else []
        if streams:
            clips = replace(clips, sources=(*clips.sources, dreyeve.SOURCE))
        bundle = train_and_score(clips, preset or "fast", recipe, seed, *scoring, streams)
    else:
        refuse_options("clips", **for_clips)
        if network and backbone:
            raise InputError("give --network or --backbone, not both")
        if not (network or backbone or epochs or distil):
            backbone = _default_backbone(data)
        if backbone in FROZEN_BACKBONES and (epochs or distil):
            raise InputError(f"{backbone} stays frozen, so it takes neither --epochs nor --distil")
        images = read_training_images(data, size_for(backbone))
        risks = risks_of(images.classes, risk or [])
        images = images.labelled_as(tuple(risks))
        architecture = ActivityArchitecture(
            classes=images.classes,
            risks=risks,
            depth=56 if network == "resnet-56" else 8,
            backbone=backbone,
        )
        bundle = train_activity(images, architecture, epochs, distil, hold_out or 0, seed)
    given = for_clips | for_images | {"epochs": epochs, "seed": seed}
    options = "".join(
        f" {_flag(name)} {value}" for name, value in given.items() if value is not None
    )
    options += "".join(f" --risk {shlex.quote(each)}" for each in risk or ())
    if distil:
        options += " --distil"
    card = model_card(bundle, f"cloud-aggregator train DATA --out DIR{options}")
    bundle.save(out, {CARD: card.encode()})
    log.info("Model %s is in %s. %s.", bundle.id, out, bundle.terms)
    if bundle.manifest.scores or as_json:
        print_table(score_rows(bundle.manifest.scores), as_json)


def _default_backbone(data: Path) -> str | None:
    from driver_models.datasets.image_folders import usual_short_side
    from driver_models.datasets.images import FROZEN_SIZE
    from driver_models.pretrained import DEFAULT_BACKBONE

    if usual_short_side(data) < min(FROZEN_SIZE):
        return None
    log.info(
        "Starting from %s. For a model that vehicles train, give --network resnet-8.",
        DEFAULT_BACKBONE,
    )
    return DEFAULT_BACKBONE


def evaluate(
    data: Data,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="For clips, by default the starter model.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Receives a JSON line for each clip or image.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a bundle. Data that it was trained on flatters it: its card has held-out scores."""
    import json

    from cloud_aggregator.evaluation import (
        evaluate_clips,
        evaluate_drives,
        evaluate_images,
        score_rows,
    )
    from driver_models.datasets.dreyeve import find_drives
    from driver_models.datasets.finder import holds_clips
    from foreglance.files import write_atomically

    if find_drives(data):
        scores, answers = evaluate_drives(data, model)
    else:
        scores, answers = (evaluate_clips if holds_clips(data) else evaluate_images)(data, model)
    if predictions:
        write_atomically(predictions, "".join(json.dumps(each) + "\n" for each in answers).encode())
    print_table(score_rows(scores), as_json)


def refuse_options(other_kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{_flag(name)} is for {other_kind} only")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
