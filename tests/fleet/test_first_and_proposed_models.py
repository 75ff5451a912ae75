"""A fleet's first model and method, and models that an engineer proposes."""

import pytest

from cloud_aggregator.fleet.interventions import propose
from cloud_aggregator.fleet.rounds import Rules
from cloud_aggregator.fleet.service import Choice
from driver_models.bundle import STARTER, Bundle
from driver_models.intention.architecture import PRESETS
from foreglance.errors import InputError
from tests.support.fleet import EVERYONE, NUDGES, InProcessFleet, counts, nudge


def test_a_fleet_from_scratch_approves_nothing_until_a_model_is_good_and_is_free_to_use(tmp_path):
    fleet = InProcessFleet(tmp_path, EVERYONE, NUDGES, from_scratch=True)
    for scores, round_number, approved in ((counts(2, 8), 2, False), (counts(8, 2), 4, True)):
        for vehicle in fleet.vehicles.values():
            vehicle.scores = scores, None
        fleet.until_round(round_number)
        assert bool(fleet.store.current().approved) == approved
    assert all(each["commercial_use"] for each in fleet.store.current().plan["training_data"])


def test_a_fleet_keeps_its_method_until_told_another(tmp_path):
    fleet = InProcessFleet(tmp_path, Rules(1, 1), {"a": 0})
    for method, mixing_rate in ((None, 1), ("fedavg", 0), (None, 0), ("fedpmr", 1)):
        fleet.choice = Choice(method=method)
        fleet.restart()
        assert fleet.store.current().plan["mixing_rate"] == mixing_rate


def shifted_starter(amount, **changes):
    starter = Bundle.load(STARTER)
    manifest = starter.manifest.model_copy(update=changes)
    return Bundle.seal(manifest, nudge(amount)(starter.weights), starter.graph)


@pytest.mark.parametrize(
    ("scores", "verdict", "serving", "next_candidate"),
    [(counts(9, 1), "approved", 0.05, 0.061), (counts(2, 8), "F1 too low", 0, 0.011)],
)
def test_a_proposed_model_must_pass_the_gate_and_nothing_is_built_on_a_bad_one(
    fleet, scores, verdict, serving, next_candidate
):
    fleet.until_round(2)
    for amount in (0.07, 0.05):  # the engineer thinks again
        propose(fleet.store, shifted_starter(amount), fleet.now)
    for vehicle in fleet.vehicles.values():
        vehicle.scores = scores, counts(8, 2)
    fleet.until_round(5)
    notice = fleet.store.current()
    assert fleet.verdicts()[1:] == ["superseded", "superseded", verdict, "open"]
    assert fleet.moved(notice.approved.version) == pytest.approx(serving, abs=1e-5)
    assert fleet.moved(notice.candidate.version) == pytest.approx(next_candidate, abs=1e-5)
    fleet.until_round(6)


def test_a_proposal_cannot_bring_in_other_terms_or_another_network(tmp_path):
    fleet = InProcessFleet(tmp_path, EVERYONE, NUDGES, from_scratch=True)
    with pytest.raises(InputError, match="trained on Brain4Cars"):
        propose(fleet.store, shifted_starter(0), 0)
    with pytest.raises(InputError, match="another kind of network"):
        propose(fleet.store, shifted_starter(0, architecture=PRESETS["paper"]), 0)
