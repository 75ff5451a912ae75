"""The rule for going live: what a unit may run, and when a new model replaces the one that does."""

from collections.abc import Callable, Sequence
from pathlib import Path

from driver_models.sealed import SealedBundle
from driver_models.tally import Tally
from foreglance.documents import Document
from vehicle_agent.serving.profile import DriverProfile, Learned

MIN_HELD_OUT = 10  # samples, to judge a model that the fleet has not approved


class Policy(Document):
    configured: Path | None  # serves while no learned model does; None if the unit may have none
    in_fleet: bool = False
    heavy: bool = False  # whether the unit has the power for the fleet's larger network

    def admits(self, bundle: SealedBundle) -> bool:
        """A unit that does without the starter does without what was trained from it, too."""
        if bundle.is_heavy and not self.heavy:
            return False
        commercial = all(source.commercial_use for source in bundle.manifest.training_data)
        return self.configured is not None or (self.in_fleet and commercial)

    def serving(self, profile: DriverProfile, learned: Learned) -> Path | None:
        """The live model, else the one before it, else the configured one."""
        for model in filter(None, (learned.live, learned.previous)):
            bundle = profile.load(profile.model(model))
            if bundle and self.admits(bundle):
                return profile.model(model)
        return self.configured

    def choose(
        self,
        serving: SealedBundle | None,
        approved: SealedBundle | None,
        personal: Sequence[SealedBundle],
        tally: Callable[[SealedBundle], Tally],
        held_out: int,
    ) -> SealedBundle | None:
        """The best new model on the driver's held-out samples, unless what serves is better."""
        offered = [approved] if approved and self.admits(approved) else []
        # A personal model needs a rival to beat, so a unit's first model is an approved one.
        if held_out >= MIN_HELD_OUT and (serving or offered):
            offered += filter(self.admits, personal)
        best = max(reversed(offered), key=lambda each: _merit(tally(each)), default=None)
        if best and serving and _merit(tally(best))[:2] < _merit(tally(serving))[:2]:
            return None
        return best


def _merit(tally: Tally) -> tuple[int, int, float]:
    """A wrong alarm loses a point, where a miss only fails to gain one.

    Right alarms break a tie, so that a silent model cannot replace one that warns.
    """
    right_alarms = int(tally.confusion[1:, 1:].trace())
    wrong_alarms = int(tally.confusion[:, 1:].sum()) - right_alarms
    return int(tally.confusion.trace()) - wrong_alarms, right_alarms, tally.lead_s
