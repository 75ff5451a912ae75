"""Real agents, a real aggregator and Mosquitto with the configuration that ships."""

import signal

import numpy as np

from driver_models.datasets.clip_store import split_held_out
from driver_models.datasets.finder import read_clips
from driver_models.federated.methods import Federation, FedPMR, play_round
from driver_models.federated.plan import Plan
from driver_models.federated.rounds import Round
from driver_models.intention.training import Examples
from driver_models.weights import decode_weights
from vehicle_agent.serving.profile import profile_of


def train_for_real(car, examples):
    kept = {}

    def train(content):
        latest = car.client.announcement
        at, state = Round(latest.round, car.name), Federation(decode_weights(content), kept)
        trained = FedPMR().fit(Plan.model_validate(latest.plan), examples, state, at)
        kept[car.name], car.samples = trained.personal, trained.samples
        return trained.upload

    car.train = train


def test_eight_real_drivers_reach_the_weights_of_one_process_though_everything_is_killed(
    data, fleet
):
    """Two drive whole agents. The others train in this process, which loads torch only once."""
    clips, training = read_clips(data / "brain4cars").clips, {}
    for driver in sorted({clip.driver for clip in clips}):
        own = [clip for clip in clips if clip.driver == driver]
        if len(fleet.units) < 2:
            unit = fleet.add_unit(driver, own, page={"enabled": False})
            own = profile_of(unit.folder / "state", "default").samples.read()
        training[driver] = Examples.of(split_held_out(own)[0])
        if driver not in fleet.units:
            train_for_real(fleet.add_light(driver), training[driver])
    assert len(training) == 8
    options = "--quorum=8", "--method=fedpmr", "--repeat-rounds=1"
    fleet.serve(*options)
    victim, _ = (unit.start() for unit in fleet.units.values())

    before = len(fleet.drive_until(fleet.accepted))
    fleet.kill("aggregator")
    assert len(fleet.accepted()) >= before or fleet.store.current().round == 2
    fleet.serve(*options)
    fleet.drive_until(lambda: fleet.store.current().round >= 2)
    fleet.kill("broker")
    victim.stop(signal.SIGKILL)
    victim.start()
    fleet.start_broker()
    fleet.drive_until(lambda: fleet.store.current().round >= 3)
    fleet.close()

    plan = Plan.model_validate(fleet.store.current().plan)
    expected = Federation(decode_weights(fleet.store.weights(1)))
    for number in (1, 2):
        expected = play_round(FedPMR(), plan, expected, training, number)
    for name, tensor in decode_weights(fleet.store.weights(3)).items():
        np.testing.assert_allclose(tensor, expected.shared[name], atol=1e-5)
