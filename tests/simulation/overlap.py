"""A scenario with a time bound: two multi-task executions share their texts, and tasks fail.

The task timeout is 6 hours, as for a large file, so a stall that only the timeout ends is detected.
"""

import json

from shared.domain.events import CloseDay
from shared.domain.records import Day
from tests.simulation import reviews
from tests.simulation.final_invariants import check_final_state
from tests.simulation.invariants import require
from tests.simulation.scenario import FIRST_DAY, HOUR
from tests.simulation.simulation import Simulation, build_settings

MAX_SECONDS = 600
MAX_SECONDS_PER_CRASH = 900
"""The reservation of a crashed task must expire before another task takes its texts."""
FAULT_RATES = ({"model error": 0.8, "permanent error": 1}, {"task crash": 0.4})


def run_overlap_scenario(seed, trace=None, removed_guard=None):
    """Run `seed`. Raises `InvariantViolation` if the day does not end within the time bound."""
    settings = build_settings()
    jobs = settings.jobs.model_copy(
        update={"minutes_per_megabyte": 360 / (reviews.LARGE_FILE_BYTES / 1e6)}
    )
    simulation = Simulation(
        seed,
        settings.schedule.get_close_time(FIRST_DAY),
        settings.model_copy(update={"jobs": jobs}),
        removed_guard,
    )
    scheduler = simulation.scheduler
    scheduler.trace = trace
    with simulation.activate():
        scheduler.fault_rates = {"call": 0, "effect": 0} | scheduler.random.choice(FAULT_RATES)
        for name, first_id in (("a.csv", 0), ("b.csv", 16)):
            content = json.dumps(list(range(first_id, first_id + 10))).ljust(
                reviews.LARGE_FILE_BYTES
            )
            simulation.upload(f"incoming/{FIRST_DAY}/{name}", content.encode())
        simulation.bus.send(CloseDay(date=FIRST_DAY))
        started_at = scheduler.time
        while not ((day := simulation.records.get(Day, FIRST_DAY)) and day.status):
            timeout_seconds = (
                MAX_SECONDS + MAX_SECONDS_PER_CRASH * scheduler.fault_counts["task crash"]
            )
            require(
                scheduler.time - started_at < timeout_seconds,
                f"2: not finished after {timeout_seconds} s",
            )
            scheduler.run_until(scheduler.time + 30)
        scheduler.run_until(scheduler.time + HOUR / 2)
        check_final_state(simulation, [FIRST_DAY], is_fault_free=False)
    return simulation
