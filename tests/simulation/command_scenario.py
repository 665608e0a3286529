"""Runs `veille relabel` and `veille remove` under faults, then repeats them without faults."""

from shared.domain.dates import build_date_range
from shared.domain.events import CloseDay, SynthesisRequested
from shared.domain.records import Day, File, SweepCheckpoint, build_dirty_patch, build_file_id
from shared.storage.processing_config import build_processing_config
from tests.simulation import reviews
from tests.simulation.commands import patch_commands, start_relabel, start_remove
from tests.simulation.fakes import read_dataset_rows
from tests.simulation.final_invariants import check_final_state
from tests.simulation.invariants import require
from tests.simulation.scenario import (
    FIRST_DAY,
    HOUR,
    OTHER_THEMES,
    draw_action,
    draw_fault_rates,
    wait_for_processes,
)
from tests.simulation.simulation import Simulation, build_settings

DATES = build_date_range(FIRST_DAY, 0, 1)
RECOVERY_SECONDS = 16 * HOUR
"""Exceeds the timeout of a relabelling that hangs, plus the longest interval between sweeps."""


def run_command_scenario(seed, trace=None, removed_guard=None):
    settings = build_settings()
    start_time = settings.schedule.get_close_time(DATES[-1]) + HOUR
    simulation = Simulation(seed, start_time, settings, removed_guard)
    scheduler, random = simulation.scheduler, simulation.scheduler.random
    scheduler.trace = trace
    with simulation.activate(), patch_commands(simulation):
        # The sweep lists again only the days that closed after its first run.
        started_at = settings.schedule.get_close_time(DATES[0]) - HOUR
        simulation.records.commit(SweepCheckpoint(started_at=started_at, last_listed_at=start_time))
        names = [f"incoming/{date}/a.csv" for date in DATES]
        names.append(f"incoming/{random.choice(DATES)}/b.csv")
        for name in names:
            simulation.upload(name, reviews.generate_file(random))
        for date in DATES:
            simulation.bus.send(CloseDay(date=date))
        scheduler.run_until(scheduler.time + random.choice((60, 300, 300)))
        simulation.settings = build_settings(OTHER_THEMES)

        removed_name = random.choice(names)
        removal = _run_commands_with_faults(simulation, removed_name)
        if not removal.is_successful:
            removal = _wait_for_command(simulation, start_remove(simulation, removed_name))
        _check_removal(simulation, removed_name, removal)

        outcome_ids = set(simulation.checker.outcomes)
        relabelling = _wait_for_command(simulation, start_relabel(simulation))
        require(relabelling.is_successful, "2: a relabelling fails:", relabelling.error)
        _check_relabelling(simulation)
        _rebuild_dataset(simulation, random.choice(DATES))
        _check_relabelling(simulation)
        require(simulation.checker.outcomes.keys() == outcome_ids, "6: a relabelling notifies")
    return simulation


def _run_commands_with_faults(simulation, removed_name):
    """Return the command that removes `removed_name`, once the simulation is idle."""
    scheduler, random = simulation.scheduler, simulation.scheduler.random
    scheduler.max_call_seconds = random.choice((0.05, 0.5, 2))
    scheduler.fault_rates = draw_fault_rates(random) | {"task crash": 0.4 * random.random() ** 2}
    commands = [start_remove(simulation, removed_name, 200 * random.random())]
    commands += [
        start_relabel(simulation, 200 * random.random()) for _ in range(random.choice((1, 1, 2)))
    ]
    for _ in range(random.randrange(3)):
        scheduler.call_later(200 * random.random(), draw_action(simulation, random.choice(DATES)))
    scheduler.run_until(scheduler.time + HOUR / 2)
    for command in commands:
        scheduler.kill(command)
    scheduler.fault_rates = {}
    scheduler.run_until(scheduler.time + RECOVERY_SECONDS)
    wait_for_processes(simulation)
    return commands[0]


def _wait_for_command(simulation, command):
    simulation.scheduler.run_until(simulation.scheduler.time + HOUR / 2)
    wait_for_processes(simulation)
    require(command.has_exited, "2: stuck in", command.name)
    return command


def _rebuild_dataset(simulation, date):
    """Write the rows of `date` again from its results, which have the labels of before."""
    scheduler = simulation.scheduler
    simulation.records.commit(
        build_dirty_patch(date, invalidated_at=scheduler.time, needs_dataset_rebuild=True)
    )
    simulation.bus.send(SynthesisRequested(date=date))
    scheduler.run_until(scheduler.time + HOUR / 4)
    wait_for_processes(simulation)


def _check_removal(simulation, object_name, command):
    """The file is in no revision, unless it has been uploaded again."""
    if simulation.upload_counts[object_name] == 1:
        _, date, name = object_name.split("/", 2)
        file = simulation.records.get(File, build_file_id(date, name))
        require(not file or file.state == "deleted", "3: not removed:", file, command.error)
        day = simulation.records.get(Day, date)
        _, files = simulation.checker.revision_states[date][day.revision]
        require(name not in [file.name for file in files], "3: a removed file counts:", name)


def _check_relabelling(simulation):
    """Each review has the labels of the current themes, in the dataset and in its report."""
    check_final_state(simulation, DATES, is_fault_free=False, relabel_themes=OTHER_THEMES)
    rows = read_dataset_rows(simulation.objects, ["key", "fingerprint"])
    fingerprint = build_processing_config(simulation.settings).fingerprint
    require(all(row["fingerprint"] == fingerprint for row in rows), "3: not relabelled:", rows)
