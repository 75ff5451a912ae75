"""Plays a driver's story through the alert policy, as ticks."""

from dataclasses import replace

import numpy as np

from driver_models.features.look import Look
from driver_models.features.neutral import Calibration
from vehicle_agent.alerts.policy import AlertPolicy
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.synthetic.script import Script
from vehicle_agent.tick import Tick


def assess(*events, predicted=None, kmh=90, change=(), seconds=60, **settings):
    """The policy's assessment of each tick. `change` is a function of a tick, or several."""
    script = Script(seconds, events, kmh, camera_yaw_deg=0)
    ticks, intents, features, calibration = [], [], np.zeros(1), Calibration(learned_s=60)
    for index in range(1, seconds * 25 + 1):
        t = index / 25
        pose = script.pose(t)
        look = Look(pose.yaw_deg, pose.pitch_deg, None, None, float(pose.eyes_open))
        tick = Tick(index, features, True, 0, look, calibration, script.vehicle(t))
        for each in [change] if callable(change) else change:
            tick = each(tick)
        ticks.append(tick)
        intents.append(None if index % 25 else (predicted or {}).get(t, "straight"))
    return AlertPolicy(WarningSettings(**settings)).assess(ticks, intents)


def drive(*events, **story):
    """Each alert's kind, and its time to the second."""
    alerts = [alert for each in assess(*events, **story) for alert in each.alerts]
    return [(alert.kind, round(alert.t)) for alert in alerts]


def vehicle(**values):
    return lambda tick: replace(tick, vehicle=replace(tick.vehicle, **values))


def look(**values):
    return lambda tick: replace(tick, look=replace(tick.look, **values))


def no_face(tick):
    return replace(tick, look=None)


def during(start_s, end_s, change):
    return lambda tick: change(tick) if start_s <= tick.t < end_s else tick
