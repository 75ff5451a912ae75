"""Returns freed memory to the system.

glibc keeps a heap for each thread, and leaves freed pictures in it. Each change of driver starts
new threads, so without this the agent grows by a third in a few shifts.
"""

import ctypes

from vehicle_agent.live.threads import Supervisor

_EVERY_S = 10.0


def keep_trimming_memory(supervisor: Supervisor) -> None:
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it

    def trim() -> None:
        while malloc_trim and not supervisor.stopping.wait(_EVERY_S):
            malloc_trim(0)

    supervisor.start("memory", trim)
