"""Held-out scores of the starter model's method, on Brain4Cars' clips and DR(eye)VE's drives.

Settings were chosen by the first three folds by recording, and by the drives whose number leaves
1, 2 or 3 when divided by 5.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.common import data_folder
from benchmarks.manoeuvres import part_of
from cloud_aggregator.central import Training, fold_trainings, folds_of, held_out_tallies
from cloud_aggregator.evaluation import CONDITIONS
from cloud_aggregator.workers import run_jobs
from driver_models.datasets.dreyeve import read_dreyeve
from driver_models.datasets.finder import read_clips
from driver_models.datasets.streams import Stream
from driver_models.features.names import STRAIGHT, TICKS_PER_SECOND, columns
from driver_models.intention.predictor import Predictor
from driver_models.intention.recipe import RECIPES
from foreglance.console import print_table

TUNED_FOLDS = 3
ORDERS = 5  # in which the straight clips are joined
BOLDER = 0.7  # a lower threshold, to show what the model's caution costs


def joined_notices_per_hour(clips, folds, bundles, hidden):
    random, scores = np.random.default_rng(0), []
    for fold, bundle in zip(folds, bundles, strict=True):
        straight = [clips[k].without(*hidden).features for k in fold if clips[k].label == STRAIGHT]
        streams = [
            Stream("joined", np.concatenate(random.permutation(straight)), [])
            for _ in range(ORDERS if straight else 0)
        ]
        scores.append(Predictor(bundle).road_score(streams))
    return sum(scores[1:], scores[0]).false_per_hour


def clip_scores(clips, folds, bundles):
    for condition, tally in held_out_tallies(clips, folds, bundles).items():
        scores = tally.scores().model_dump(exclude={"clips", "ftm"})
        joined = joined_notices_per_hour(clips, folds, bundles, CONDITIONS[condition])
        yield condition, scores | {"joined_notices_per_hour": joined}


def at_threshold(bundle, threshold):
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"threshold": threshold}))


def with_early_face(clips, fold):
    """The published tracks often find the face only after the driver has looked round."""
    return [k for k in fold if clips[k].features[:TICKS_PER_SECOND, columns("face_known")].any()]


def drive_scores(unseen, bundles):
    for name, parts in {"all": ("tuning", "held out"), "untuned": ("held out",)}.items():
        scores = [
            Predictor(bundle).road_score([each for each in streams if part_of(each.name) in parts])
            for streams, bundle in zip(unseen, bundles, strict=True)
        ]
        yield f"{name} drives", sum(scores[1:], scores[0]).figures()


def show(runs):
    def cell(values):
        spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
        return f"{np.mean(values):.3f}{spread}"

    print_table(
        [
            {"split": split, "condition": condition}
            | {name: cell([run[name] or 0 for run in each]) for name in each[0]}
            for (split, condition), each in runs.items()
        ]
    )


def main(splits, seeds):
    data = read_clips(data_folder() / "brain4cars")
    streams = read_dreyeve(data_folder() / "drives/dreyeve")
    on_clips, on_drives = defaultdict(list), defaultdict(list)
    for split, seed in ((split, seed) for split in splits for seed in range(seeds)):
        folds = folds_of(data.clips, split, 5)
        whole = Training(data, "fast", RECIPES["fast"], seed, streams=streams)
        jobs, unseen = fold_trainings(whole, folds)
        bundles = run_jobs(split, jobs)
        bolder = [at_threshold(bundle, BOLDER) for bundle in bundles]
        early = [with_early_face(data.clips, fold) for fold in folds]
        views = {
            f"by {split}": (folds, bundles),
            f"by {split}, at {BOLDER}": (folds, bolder),
            f"by {split}, early face": (early, bundles),
        }
        if split == "recording":
            views["untuned folds"] = folds[TUNED_FOLDS:], bundles[TUNED_FOLDS:]
        for view, tested in views.items():
            for condition, scores in clip_scores(data.clips, *tested):
                on_clips[view, condition].append(scores)
        for view, models in {"by drive": bundles, f"by drive, at {BOLDER}": bolder}.items():
            for name, scores in drive_scores(unseen, models):
                on_drives[view, name].append(scores)
    show(on_clips)
    show(on_drives)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="*", default=["driver", "recording"])
    parser.add_argument("--seeds", type=int, default=1)
    main(**vars(parser.parse_args()))
