"""What remains of a driver's learning when the model that it grew from is replaced."""

from driver_models.intention.bundle import STARTER
from vehicle_agent.serving.go_live import Policy
from vehicle_agent.serving.profile import Learned


def kept_in_fleet(learned: Learned, lineage: str) -> Learned:
    """After a rollback, or in another fleet, every learned weight may hold some of a bad model."""
    return learned if learned.lineage == lineage else Learned(lineage=lineage)


def kept_alone(learned: Learned, configured_id: str, policy: Policy) -> Learned:
    """Personal weights cannot be mixed with a model that they did not come from."""
    awaits_fleet = policy.in_fleet and " " in learned.lineage  # a fleet's is its key and its epoch
    if awaits_fleet or configured_id in ("", learned.lineage):
        return learned
    if learned.lineage and policy.configured != STARTER:  # the owner has chosen another model
        return Learned(lineage=configured_id)
    # After an upgrade, what is live serves until a model trained from the new start beats it.
    return Learned(lineage=configured_id, live=learned.live, previous=learned.previous)
