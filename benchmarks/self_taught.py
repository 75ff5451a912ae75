"""FedGKT with no human label: each State Farm subject is a vehicle, taught by the general model.

`python -m benchmarks.self_taught`. The vehicles are the ten subjects that chose none of the
settings. Each learns from the first two thirds of its pictures of every class, and is tested on the
rest, against State Farm's labels. Those are near copies, so two harder tests follow: each driver
has never shown one of the distractions, and the driver is new to the fleet.
"""

import time
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from benchmarks.distraction import PHONE, general_model, state_farm_crops
from driver_models.activity.classifier import Classifier
from driver_models.activity.student import CLASSES, untrained_student
from driver_models.datasets.activities import SAFE
from driver_models.datasets.images import VEHICLE_SIZE, ImageSet, shrunk
from driver_models.federated.rounds import Federation, fit_all, play_round
from driver_models.tasks.activity.task import TASK
from foreglance.console import print_table
from vehicle_agent.distraction.takeover import SURE, Takeover

TRUTH = {"c1": "texting", "c3": "texting", "c2": "phoning", "c4": "phoning", "c6": "drinking"}
SEEDS, ROUNDS, INVITED = 3, 4, 0.8


class Still(NamedTuple):
    subject: str
    label: str  # State Farm's, which only the tests read
    rgb: np.ndarray
    taught: str  # the general model's answer
    sure: bool


def labelled(model, crops):
    for row, rgb in crops:
        seen = model.judge(model.embed(rgb))
        name = seen.name if seen.name in CLASSES else SAFE
        sure = seen.sure and seen.name in CLASSES
        yield Still(row["subject"], row["classname"], shrunk(rgb, VEHICLE_SIZE), name, sure)


def split(stills):
    earlier, later = [], []
    for _, run in groupby(stills, lambda each: (each.subject, each.label)):
        run = list(run)
        cut = round(len(run) * 2 / 3)
        earlier += run[:cut]
        later += run[cut:]
    return earlier, later


def stores(stills):
    """What each unit would keep."""
    kept = {}
    for subject, own in groupby(stills, lambda each: each.subject):
        own = [each for each in own if each.sure]
        labels = np.array([CLASSES.index(each.taught) for each in own])
        names = np.full(len(own), subject)
        kept[subject] = ImageSet(np.stack([e.rgb for e in own]), labels, names, names, CLASSES)
    return kept


class Fleet:
    def __init__(self):
        self.plan, self.first, _ = TASK.first_model(untrained_student("Connect, and try again"))
        self.strategy = TASK.strategy(self.plan)

    def after_rounds(self, vehicles, random):
        state = Federation(self.first)
        for number in range(1, ROUNDS + 1):
            names = random.permutation(list(vehicles))[: round(INVITED * len(vehicles))]
            invited = {name: vehicles[name] for name in names}
            state = play_round(self.strategy, self.plan, state, invited, number)
        return state.shared

    def personal(self, start, vehicles):
        number = 1 if start is self.first else ROUNDS + 1
        trained = fit_all(self.strategy, self.plan, Federation(start), vehicles, number)
        return {name: self.network(each.personal.weights) for name, each in trained.items()}

    def network(self, weights):
        return Classifier(TASK.bundle(self.plan, weights))


def scores(tests, answers):
    truth, answers = np.array([TRUTH.get(each.label, SAFE) for each in tests]), np.array(answers)
    return {
        "accuracy": (answers == truth).mean(),
        "phone caught": np.isin(answers, PHONE)[np.isin(truth, PHONE)].mean(),
        "safe alarmed": (answers != SAFE)[[each.label == "c0" for each in tests]].mean(),
    }


def tested(networks, tests):
    return scores(tests, [CLASSES[networks[each.subject](each.rgb).argmax()] for each in tests])


def takeover(networks, tests):
    """The later pictures stand in for each unit's held-out ones."""
    proven = set()
    for name, held_out in stores(tests).items():
        unit = Takeover()
        unit.examine(networks[name], held_out)
        proven |= {name} if unit.proven else set()
    sure = [(each.label, networks[each.subject](each.rgb)[0] >= SURE) for each in tests]
    return {
        "units that take over": len(proven) / len(networks),
        "sure of safe driving": np.mean([safe for label, safe in sure if label == "c0"]),
        "sure of it wrongly": np.mean([safe for label, safe in sure if label in TRUTH]),
    }


def one_seed(fleet, earlier, later, random):
    vehicles = stores(earlier)
    lacking = {
        name: own[own.labels != random.integers(1, len(CLASSES))] for name, own in vehicles.items()
    }
    for test, kept in (("later pictures", vehicles), ("an act never shown", lacking)):
        yield (test, "alone"), tested(fleet.personal(fleet.first, kept), later)
        networks = fleet.personal(fleet.after_rounds(kept, random), kept)
        yield (test, "FedGKT"), tested(networks, later)
        if kept is vehicles:
            yield ("takeover", "FedGKT"), takeover(networks, later)
    networks = {}
    for new in np.array_split(random.permutation(list(vehicles)), 5):
        others = {name: own for name, own in vehicles.items() if name not in new}
        networks |= dict.fromkeys(new, fleet.network(fleet.after_rounds(others, random)))
    yield ("a new driver", "FedGKT"), tested(networks, later)


def compare(stills):
    earlier, later = split(stills)
    print(f"{sum(each.sure for each in earlier)} pictures to learn from, {len(later)} to test on")
    print_table([{"network": "general model"} | scores(later, [each.taught for each in later])])
    fleet, runs = Fleet(), defaultdict(lambda: defaultdict(list))
    for seed in range(SEEDS):
        for case, figures in one_seed(fleet, earlier, later, np.random.default_rng(seed)):
            for name, value in figures.items():
                runs[case][name].append(100 * value)
    for (test, method), figures in runs.items():
        spreads = (
            f"{k} {np.mean(v):.1f}% ({min(v):.1f} to {max(v):.1f})" for k, v in figures.items()
        )
        print(f"{test}, {method}: {', '.join(spreads)}")


def milliseconds(call, rgb, repeats):
    call(rgb)
    started = time.process_time()
    for _ in range(repeats):
        call(rgb)
    return 1000 * (time.process_time() - started) / repeats


def costs(model):
    fleet, rgb = Fleet(), np.random.default_rng(0).integers(256, size=(160, 120, 3), dtype=np.uint8)
    large = milliseconds(model.embed, rgb, 20)
    small = milliseconds(fleet.network(fleet.first), rgb, 1000)
    print_table([{"general model, ms": large, "small network, ms": small, "ratio": large / small}])


if __name__ == "__main__":
    general = general_model()
    compare(list(labelled(general, state_farm_crops(lambda row: not row["tuning"]))))
    costs(general)
