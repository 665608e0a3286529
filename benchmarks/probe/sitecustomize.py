"""Simulates a job task's container start-up delay and records each process's peak memory.

The benchmarks put this directory on PYTHONPATH, so every Python process imports this module.
"""

import atexit
import os
import re
import resource
import sys
import time
from pathlib import Path


def _record_peak_memory(kind):
    status_path = Path("/proc/self/status")
    # On Linux, getrusage includes the parent's memory at the time of the fork.
    if status_path.exists():
        peak_bytes = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status_path.read_text())[1])
    else:
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    Path(os.environ["BENCH_MEMORY_DIRECTORY"], f"{kind}-{os.getpid()}").write_text(str(peak_bytes))


if "job.main" in sys.orig_argv:
    atexit.register(_record_peak_memory, "task")
    time.sleep(float(os.environ.get("BENCH_STARTUP_SECONDS", 0)))
elif any(argument.endswith("/veille") for argument in sys.orig_argv[:2]):
    atexit.register(_record_peak_memory, "command")
