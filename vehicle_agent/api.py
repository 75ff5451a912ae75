"""Replay and prediction, for Python callers. `docs/python.md` has examples."""

from driver_models.bundle import STARTER, Bundle
from driver_models.intention.predictor import Predictor
from foreglance.errors import InputError
from vehicle_agent.advisor import Outcome
from vehicle_agent.alerts.alert import Alert
from vehicle_agent.alerts.settings import WarningSettings
from vehicle_agent.drives.replay import Footage, Replay, replay_drive, replay_footage
from vehicle_agent.forecast import Prediction
from vehicle_agent.sensors.vehicle_log import read_vehicle_log
from vehicle_agent.tick import Tick

__all__ = [
    "STARTER",
    "Alert",
    "Bundle",
    "Footage",
    "InputError",
    "Outcome",
    "Prediction",
    "Predictor",
    "Replay",
    "Tick",
    "WarningSettings",
    "read_vehicle_log",
    "replay_drive",
    "replay_footage",
]
