"""The FedPMR paper's experiment: each driver is a vehicle, and tests on a fifth of their clips."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from statistics import fmean

from cloud_aggregator.simulation.experiment import Experiment, Progress, Row
from driver_models.datasets.clips import Clip, split_into_folds
from driver_models.federated.fedpmr import initial_weights
from driver_models.federated.plan import Plan
from driver_models.federated.rounds import Federation, Round, play_round
from driver_models.intention.architecture import PRESETS
from driver_models.intention.mtsct import MTSCT
from driver_models.intention.packaging import tally_network
from driver_models.intention.training import Examples
from driver_models.networks import load_into
from driver_models.tally import Tally
from driver_models.tasks.intention.task import TASK
from fleet_link.messages import ticket
from foreglance.errors import InputError

METHODS = (*TASK.methods, "central")  # central is one vehicle, with every clip
FOLDS = 5
SCORED_EVERY = 10
# Tables II to IV and figure 7: a setting, its values, and the methods that the paper gives for it.
_RIVALS = ("fedpmr", "fedprox", "per-fedavg", "fedrep", "fedamp")
PAPER_SWEEPS = (
    ("join_ratio", (0.2, 0.4, 0.8, 1.0), (*_RIVALS, "no-mmd", "no-premixing")),
    ("epochs", (2, 5, 8), _RIVALS),
    ("mmd_weight", (0.1, 0.3, 0.5, 0.7, 0.9), ("fedpmr",)),
)


class IntentionRun(Experiment[Sequence[Clip]]):
    labels = ("model",)
    curves = ("f1", "accuracy")

    preset: str = "fast"
    join_ratio: float = 0.8
    epochs: int = 5
    mmd_weight: float = 0.1

    def ignored(self) -> list[str]:
        ignored = [] if self.method in ("fedpmr", "no-premixing") else ["mmd_weight"]
        return [*ignored, "join_ratio"] if self.method == "central" else ignored

    def advance(self, data: Sequence[Clip], progress: Progress) -> Progress:
        plan = Plan(
            architecture=PRESETS[self.preset],
            training_data=(),
            epochs=self.epochs,
            last_round=self.rounds,
        )
        plan = plan.using("local" if self.method == "central" else self.method)
        if plan.mmd_weight:
            plan = plan.model_copy(update={"mmd_weight": self.mmd_weight})
        method = TASK.strategy(plan)
        vehicles = self._vehicles(data)
        examples = {name: Examples.of(training) for name, (training, _) in vehicles.items()}
        state = progress.state or Federation(initial_weights(plan.architecture, self.seed))
        last = min(progress.round + SCORED_EVERY, self.rounds)
        for number in range(progress.round + 1, last + 1):
            by_lot = sorted(examples, key=lambda name: ticket(number, name))
            invited = by_lot[: max(int(self.join_ratio * len(by_lot)), 1)]
            playing = {name: examples[name] for name in invited}
            state = play_round(method, plan, state, playing, number)
        tallies, network = defaultdict(list), MTSCT(plan.architecture)
        for name, (_, test) in vehicles.items():
            models = method.models(plan, examples[name], state, Round(last, name)) if test else {}
            for model, weights in models.items():
                tallies[model].append(
                    tally_network(load_into(network, weights), test, plan.threshold)
                )
        rows = [_row(last, model, each) for model, each in tallies.items()]
        return Progress(last, state, progress.rows + rows)

    def _vehicles(self, clips: Sequence[Clip]) -> dict[str, tuple[list[Clip], list[Clip]]]:
        """Each vehicle's training and test clips, which share no recording.

        The seed picks the fold. It is also in each name, from which a round's draws are seeded.
        """
        vehicles: dict[str, tuple[list[Clip], list[Clip]]] = defaultdict(lambda: ([], []))
        drivers = sorted({clip.driver for clip in clips})
        if len(drivers) < 2 and self.method != "central":
            raise InputError("the clips are of one driver; Brain4Cars needs its drivers.csv")
        for driver in drivers:
            own = [clip for clip in clips if clip.driver == driver]
            folds = split_into_folds(own, "recording", FOLDS)
            test = set(folds[self.seed % len(folds)] if len(folds) > 1 else ())
            name = f"{'all' if self.method == 'central' else driver}/{self.seed}"
            training, tested = vehicles[name]
            for index, clip in enumerate(own):
                (tested if index in test else training).append(clip)
        if not any(test for _, test in vehicles.values()):
            raise InputError("no driver has clips of two recordings, so none can be held out")
        return vehicles


def _row(number: int, model: str, drivers: list[Tally]) -> Row:
    pooled = reduce(operator.add, drivers)
    return {
        "round": number,
        "model": model,
        **pooled.scores().model_dump(exclude={"clips"}),
        "accuracy": _accuracy(pooled),
        "driver_accuracy": fmean(map(_accuracy, drivers)),  # each driver counts the same
    }


def _accuracy(tally: Tally) -> float:
    return float(tally.confusion.trace() / tally.confusion.sum())


def paper_sweeps(runs: Sequence[IntentionRun]) -> list[IntentionRun]:
    """Varies one setting at a time, on the first seed."""
    return [
        run.model_copy(update={setting: value})
        for setting, values, methods in PAPER_SWEEPS
        for value in values
        for run in runs
        if run.method in methods and run.seed == runs[0].seed
    ]
