"""Each method's update on a case small enough for paper and pencil.

With its last norm and its head's matrix at zero, an MTSCT answers its head's bias whatever it
sees, and no other weight has a gradient. The loss on a left lane change is then −log softmax(b)[1],
whose gradient is softmax(b) − (0, 1, 0, 0, 0). Plain descent at a rate of 1 stands in for AdamW.
"""

import numpy as np
import pytest
import torch

from driver_models.bundle import STARTER, Bundle
from driver_models.datasets.synthetic import Habits, synthetic_clips
from driver_models.features.names import FEATURES
from driver_models.federated.fedpmr import initial_weights, step_coefficients
from driver_models.federated.local import LocalRound, Personal
from driver_models.federated.methods import METHODS, FedAMP, Federation, PerFedAvg, play_round
from driver_models.federated.plan import Plan
from driver_models.federated.rounds import Round
from driver_models.intention import training
from driver_models.intention.architecture import Architecture
from driver_models.intention.augment import Batch
from driver_models.intention.packaging import tally_network, to_network
from driver_models.intention.predictor import Predictor

LEFT, RIGHT, EVEN = np.eye(5)[1], np.eye(5)[2], np.full(5, 0.2)
PLAN = Plan(architecture=Architecture(), training_data=(), epochs=1, last_round=10)


@pytest.fixture(autouse=True)
def by_hand(monkeypatch):
    def unvaried(features, labels, chosen, _):
        return Batch(features[chosen], labels[chosen], np.ones((len(chosen), 6), bool))

    monkeypatch.setattr(training, "augment", unvaried)
    monkeypatch.setattr(
        LocalRound, "optimiser", lambda local: torch.optim.SGD(local.network.parameters(), 1)
    )


def model(bias=(0,) * 5):
    weights = initial_weights(PLAN.architecture)
    zeros = {name: 0 * weights[name] for name in ("output_norm.weight", "head.weight")}
    return weights | zeros | {"head.bias": np.array(bias, np.float32)}


def clips(label, count=1):
    return training.Examples(
        np.zeros((count, 150, len(FEATURES)), np.float32), np.full(count, label)
    )


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


def played(name, state, vehicles, number=1, method=None, **settings):
    plan = PLAN.using(name).model_copy(update=settings)
    return play_round(method or METHODS[name], plan, state, vehicles, number)


def near(expected):
    return pytest.approx(np.array(expected), abs=1e-5)


def test_fedavg_forgets_the_personal_model_and_averages_by_samples_up_to_the_median():
    state = Federation(model(), {"a": Personal(model([9, 0, 0, 0, 0]))})
    after = played("fedavg", state, {"a": clips(1), "b": clips(2, 2), "c": clips(2, 20)})
    assert after.own("a")["head.bias"] == near(LEFT - EVEN)
    assert after.shared["head.bias"] == near((1 * LEFT + 2 * RIGHT + 2 * RIGHT) / 5 - EVEN)


def test_local_training_goes_on_from_its_own_weights_and_shares_nothing():
    after = played("local", Federation(model(), {"a": Personal(model(LEFT))}), {"a": clips(1)})
    assert after.own("a")["head.bias"] == near(2 * LEFT - softmax(LEFT))
    assert after.shared["head.bias"] == near([0] * 5)


def test_fedprox_takes_back_a_tenth_of_the_first_step_in_the_second():
    first = LEFT - EVEN
    after = played("fedprox", Federation(model()), {"a": clips(1)}, epochs=2)
    assert after.shared["head.bias"] == near(first + LEFT - softmax(first) - 0.1 * first)


def test_per_fedavg_applies_here_the_gradient_from_one_step_ahead_and_scores_after_a_step():
    method, ahead = PerFedAvg(alpha=0.5), 0.5 * (LEFT - EVEN)
    after = played("per-fedavg", Federation(model()), {"a": clips(1)}, method=method)
    assert after.shared["head.bias"] == near(LEFT - softmax(ahead))
    adapted = method.models(PLAN, clips(1), Federation(model()), Round(1, "a"))["adapted"]
    assert adapted["head.bias"] == near(ahead)


def test_fedrep_gives_its_own_head_one_epoch_and_the_fleets_body_the_rest():
    shared = model() | {"input_gain": np.full(len(FEATURES), 2, np.float32)}
    state = Federation(shared, {"a": Personal(model(LEFT))})
    after = played("fedrep", state, {"a": clips(1)}, epochs=3)
    assert after.own("a")["head.bias"] == near(2 * LEFT - softmax(LEFT))
    assert after.own("a")["input_gain"][0] == 2

    # A head that passes one channel on lets the body learn: its bias, by the same gradient.
    shared["head.weight"][1, 0] = 0.1
    after = played("fedrep", Federation(shared), {"a": clips(1)})
    assert after.shared["output_norm.bias"][0] == near(0.1 * (1 - softmax(LEFT - EVEN)[1]))


def test_fedamp_blends_by_distance_and_is_held_to_the_blend():
    own = {"a": model(), "near": model(LEFT), "far": model(3 * RIGHT)}
    peers = {f"{car}/{name}": each for car in own for name, each in own[car].items()}
    state = Federation(model() | peers, {"a": Personal(own["a"])})
    blend = np.exp(-1 / 4) / 4 * LEFT + np.exp(-9 / 4) / 4 * 3 * RIGHT
    first = blend + LEFT - softmax(blend)
    after = played("fedamp", state, {"a": clips(1)}, method=FedAMP(sigma=4), epochs=2)
    assert after.own("a")["head.bias"] == near(
        first + LEFT - softmax(first) - 0.1 * (first - blend)
    )
    assert after.shared["a/head.bias"] == near(after.own("a")["head.bias"])
    assert after.shared["far/head.bias"] == near(3 * RIGHT)


@pytest.mark.parametrize(
    ("name", "premixed", "task_weight"),
    [("fedpmr", 0.6, 0.9), ("no-mmd", 0.6, 1), ("no-premixing", 1, 0.9)],
)
def test_fedpmr_and_its_ablations(name, premixed, task_weight):
    # Equation 6: 0.9 × 5 / 20. A personal model of five clips is trusted by 5 / (5 + 15).
    state = Federation(model(), {"a": Personal(model(0.5 * LEFT), {"head": 0.6})})
    after = played(name, state, {"a": clips(1, 5)}, number=5)
    mixed = 0.5 * LEFT * 0.25 * (1 - premixed * (1 - 0.225))
    assert after.personal["a"].coefficients.get("head", 1) == near(premixed)
    assert after.own("a")["head.bias"] == near(mixed + task_weight * (LEFT - softmax(mixed)))


def test_a_coefficient_steps_by_equation_5():
    # φ = 1 − (global − own)·gradient = 1 − (−0.5)(−0.8)
    local = LocalRound(PLAN, clips(1), 1, "a")
    stepped = step_coefficients(local, next(local.batches(1)), model(), Personal(model(0.5 * LEFT)))
    assert stepped["head"] == near(0.6)


@pytest.mark.parametrize(("labels", "keeps_own"), [([1, 1], True), ([1, 2], False)])
def test_a_layer_stays_personal_only_if_that_helps_on_clips_it_has_not_learned(labels, keeps_own):
    """The personal model fits both drivers' clips better than the global one does."""
    examples = training.Examples(clips(1, 2).features, np.array(labels))
    state = Federation(model(), {"a": Personal(model(LEFT + RIGHT * (2 in labels)))})
    head = played("fedpmr", state, {"a": examples}, number=4).personal["a"].coefficients["head"]
    assert head < 0.5 if keeps_own else head == 1


def test_a_simulations_scores_are_those_of_the_cars_predictor():
    starter, tested = Bundle.load(STARTER), synthetic_clips("a", Habits(25, 15), 28, 0)
    tested[0].features[60:] = 0
    batched = tally_network(to_network(starter), tested, 0.9)
    in_car = Predictor(starter).tally(tested)
    assert batched.scores() == in_car.scores()
    assert 0 < in_car.scores().f1 < 1
