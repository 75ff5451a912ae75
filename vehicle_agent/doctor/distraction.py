"""Whether this unit watches for phone use."""

import time

import numpy as np

from foreglance.errors import InputError, describe
from vehicle_agent.distraction.folder import GeneralFolder
from vehicle_agent.distraction.general import SIDE, load_general_model
from vehicle_agent.doctor.finding import Finding
from vehicle_agent.live.config import Config
from vehicle_agent.perception.face_networks import default_folder

CHECK, _UNWATCHED = "phone use", "phone use is not watched for"


def check_distraction(config: Config) -> Finding:
    models = config.face_networks or default_folder()
    get = f"Run `vehicle-agent models --distraction --out {models}`."
    try:
        model = load_general_model(models, config.distraction)
    except (InputError, OSError) as error:
        return Finding(CHECK, "fail", f"{_UNWATCHED}: {describe(error)}", get)
    if model is None:
        only = " by the general model" if config.activity else ""
        remedy = get if config.distraction.general_model else "Remove `general_model = false`."
        return Finding(CHECK, "warn", _UNWATCHED + only, remedy)
    started = time.perf_counter()
    model.embed(np.zeros((SIDE, SIDE, 3), np.uint8))
    milliseconds = 1000 * (time.perf_counter() - started)
    name = GeneralFolder(models).manifest.model
    detail = f"{', '.join(model.classes)}; {name}, {milliseconds:.0f} ms a picture on the CPU"
    return Finding(CHECK, "ok", detail)
