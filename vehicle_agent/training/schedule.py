"""Decides one task's next job: the fleet's work first, and else a round alone."""

from math import inf

from driver_models.datasets.store import Census
from driver_models.federated.plan import Plan
from fleet_link.messages import Blob, GlobalModel
from foreglance.errors import InputError
from vehicle_agent.link.session import FleetView
from vehicle_agent.live.config import LearningConfig
from vehicle_agent.serving.go_live import Policy
from vehicle_agent.serving.profile import DriverProfile, Learned
from vehicle_agent.training.job import Job
from vehicle_agent.training.process import can_train

NEW_SAMPLES_PER_ROUND = 10
_COUNT_EVERY_S = 5.0
_LATE_ROUND = Plan.model_fields["last_round"].default


class Schedule:
    def __init__(self, profile: DriverProfile, config: LearningConfig, now: float) -> None:
        self._profile, self._alone_after_s = profile, config.alone_after_s
        self._allowed = config.enabled and can_train()
        self._fleet_round_at, self._counted_at = now, -inf
        self.census = Census(0, 0)
        self._declined: object = None  # the last situation that had no job

    @property
    def trains(self) -> bool:
        return self._allowed and self.census.training >= self._profile.task.fewest_samples

    def count(self, now: float) -> None:
        if now > self._counted_at + _COUNT_EVERY_S:
            self.census, self._counted_at = self._profile.samples.census(), now

    def next_job(
        self, learned: Learned, fleet: FleetView | None, policy: Policy, now: float
    ) -> Job | None:
        self.count(now)
        if fleet and (job := self._job_for_fleet(learned, fleet, policy)):
            self._fleet_round_at = now if job.report else self._fleet_round_at
            return job
        alone = not policy.in_fleet or now > self._fleet_round_at + self._alone_after_s
        enough_new = self.census.newest >= learned.newest_clip + NEW_SAMPLES_PER_ROUND
        # Finding no job costs reading and hashing a whole model, so that answer is remembered.
        situation = learned, policy, self.census, fleet and fleet.lineage
        if not (alone and self.trains and enough_new) or situation == self._declined:
            return None
        job = self._job_alone(learned, fleet, policy)
        self._declined = None if job else situation
        return job

    def _job_for_fleet(self, learned: Learned, fleet: FleetView, policy: Policy) -> Job | None:
        latest, weights, task = fleet.announcement, fleet.weights, self._profile.task
        answered = learned.update is not None and learned.update.round == latest.round
        report = self.trains and latest.invites(fleet.vehicle) and not answered
        newly_approved = latest.approved is not None and latest.approved.weights != learned.approved
        if weights is None or not (report or newly_approved):
            return None
        plan = task.read_plan(latest.plan)
        if not (self.trains or task.strategy(plan).suits_any_vehicle(plan)):
            return None

        def stored(model: GlobalModel | None) -> Blob | None:
            return self._profile.put(weights[model.weights]) if model else None

        return Job(
            plan=latest.plan,
            policy=policy,
            vehicle=fleet.vehicle,
            round=latest.round,
            shared=stored(latest.candidate if report else None),
            report=report,
            approved=stored(latest.approved),
            shared_version=latest.candidate.version,
            approved_version=latest.approved.version if latest.approved else None,
        )

    def _job_alone(self, learned: Learned, fleet: FleetView | None, policy: Policy) -> Job | None:
        """In a fleet, the live model holds the latest global one, and so stands in for it."""
        profile, task = self._profile, self._profile.task
        start = profile.load(
            policy.serving(profile, learned) if policy.in_fleet else policy.configured
        )
        if start is None:
            return None
        try:
            plan = task.plan_from(start).using(task.method_alone)
        except InputError:  # a network that no unit trains
            return None
        if fleet and task.read_plan(fleet.announcement.plan).architecture != plan.architecture:
            return None  # the fleet's next round could not use the result
        return Job(
            plan=plan.document(),
            policy=policy,
            vehicle="alone",
            round=_LATE_ROUND + self.census.newest,  # a new seed each time
            shared=profile.put(start.weights),
        )
