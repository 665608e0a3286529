"""`python -m tests.simulation.scale`: counts state store operations as the load grows."""

import json
from functools import partial

from functions.handlers.routing import handle_event
from shared.domain.dates import build_date_range
from shared.domain.events import CloseDay, Sweep
from tests.simulation.final_invariants import check_final_state
from tests.simulation.scenario import FIRST_DAY, HOUR
from tests.simulation.scheduler import Process
from tests.simulation.shortcuts import apply_shortcuts
from tests.simulation.simulation import Simulation, build_settings

UPLOAD_SECONDS = 60


def run_backfill(day_count, file_count):
    """Upload `file_count` inputs for each day within a minute, and run until each day ends."""
    settings = build_settings(megabytes=16)
    dates = build_date_range(FIRST_DAY, 1 - day_count, 0)
    simulation = Simulation(0, settings.schedule.get_close_time(FIRST_DAY) - HOUR, settings)
    scheduler = simulation.scheduler
    with apply_shortcuts(), simulation.activate():
        for index in range(day_count * file_count):
            name = f"incoming/{dates[index % day_count]}/{index}.csv"
            upload = partial(simulation.upload, name, json.dumps([index]).encode())
            scheduler.call_later(UPLOAD_SECONDS * scheduler.random.random(), upload)
        scheduler.call_later(HOUR, partial(simulation.bus.send, CloseDay()))
        scheduler.run_until(scheduler.time + 1.9 * HOUR)
        check_final_state(simulation, dates, is_fault_free=True)
    return simulation


def get_operations_per_file(simulation):
    file_count = len(simulation.contents_by_hash)
    return (
        simulation.state_store.read_count / file_count,
        simulation.state_store.write_count / file_count,
    )


def measure_idle_sweep(simulation):
    """Return the read count and the write count of one additional sweep."""
    state_store = simulation.state_store
    reads, writes = state_store.read_count, state_store.write_count
    process = Process(
        "sweep", partial(handle_event, Sweep(), simulation.create_platform()), _raise_error
    )
    simulation.scheduler.spawn(process, 0)
    simulation.scheduler.run_until(simulation.scheduler.time + 1)
    simulation.scheduler.stop_idle_workers()
    return state_store.read_count - reads, state_store.write_count - writes


def _raise_error(error):
    if error:
        raise error


def main():
    for day_count, file_count in ((1, 500), (1, 5000), (30, 20)):
        simulation = run_backfill(day_count, file_count)
        per_file_text = "{:.1f} reads and {:.1f} writes a file".format(
            *get_operations_per_file(simulation)
        )
        idle_text = "{} reads and {} writes an idle sweep".format(*measure_idle_sweep(simulation))
        print(
            f"{day_count} x {file_count} files: {per_file_text}, "
            f"{len(simulation.runner.executions)} executions, {idle_text}"
        )


if __name__ == "__main__":
    main()
