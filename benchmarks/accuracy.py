"""Held-out scores of the starter model's method on Brain4Cars, as mean and spread over seeds."""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import reduce
from itertools import repeat
from operator import add

import numpy as np

from benchmarks.common import data_folder
from cloud_aggregator.central import Training, folds_of, held_out_tallies
from cloud_aggregator.workers import run_jobs
from driver_models.datasets.brain4cars import Track, track_features
from driver_models.datasets.finder import read_clips
from driver_models.datasets.synthetic import face_at
from driver_models.features.names import WINDOW_TICKS
from driver_models.features.observations import RoadContext
from driver_models.intention.predictor import Predictor
from driver_models.intention.recipe import RECIPES
from foreglance.console import print_table

SEEDS = (0, 1, 2)
TUNED_FOLDS = 3  # settings were chosen by scores on the first three folds by recording


def spread(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def context_only(clips, fold, bundle):
    """Beside a head that looks ahead. With no face at all, the predictor would not answer."""
    still = track_features(Track([face_at(0)] * WINDOW_TICKS, [RoadContext()] * WINDOW_TICKS))
    context = [clips[index].without("face", "gaze") for index in fold]
    return Predictor(bundle).tally(
        [replace(each, features=each.features + still) for each in context]
    )


def main():
    data, scores = read_clips(data_folder() / "brain4cars"), defaultdict(list)
    for split in sys.argv[1:] or ("recording", "day", "driver"):
        folds = folds_of(data.clips, split, 5)
        for seed in SEEDS:
            bundles = run_jobs(
                split, [Training(data, "fast", RECIPES["fast"], seed, fold) for fold in folds]
            )
            views = {f"by {split}": 0} | (
                {"untuned folds": TUNED_FOLDS} if split == "recording" else {}
            )
            for view, first in views.items():
                for condition, tally in held_out_tallies(
                    data.clips, folds[first:], bundles[first:]
                ).items():
                    scores[view, condition].append(tally.scores().model_dump())
            if split == "driver":
                tally = reduce(add, map(context_only, repeat(data.clips), folds, bundles))
                scores["by driver", "context only"].append(tally.scores().model_dump())
    print_table(
        [
            {"split": view, "condition": condition}
            | {
                name: spread([run[name] for run in runs])
                for name in ("precision", "recall", "f1", "ttm_s", "straight_alarmed")
            }
            for (view, condition), runs in scores.items()
        ]
    )


if __name__ == "__main__":
    main()
