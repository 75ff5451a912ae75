"""One job: `python -m vehicle_agent.training.trainer PROFILE TASK BUDGET_S < job.json`.

It has its own process, so that torch, a crash or a long step cannot touch the warnings.
"""

import ctypes
import gc
import os
import signal
import sys
from pathlib import Path

from vehicle_agent.serving.profile import DriverProfile
from vehicle_agent.training.job import Job, run_job

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    folder, task, budget_s = sys.argv[1:]
    if sys.platform == "linux":
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.nice(19)
    signal.setitimer(signal.ITIMER_PROF, float(budget_s))  # ends it after that processor time
    gc.set_threshold(100_000)  # or importing torch runs the collector hundreds of times
    run_job(DriverProfile(Path(folder), task), Job.model_validate_json(sys.stdin.buffer.read()))
    os._exit(0)  # all is on the disk, and unloading torch takes as long as a short round
