"""The main scenario: days with faults, a fault-free period in which all end, then replays."""

from functools import partial
from types import SimpleNamespace

from shared.domain.dates import build_date_range
from shared.domain.events import CancelDay, CloseDay
from shared.storage.operations import submit_operation
from tests.simulation import reviews
from tests.simulation.digest_invariants import check_digest
from tests.simulation.final_invariants import check_final_state
from tests.simulation.simulation import Simulation, build_settings

FIRST_DAY = "2027-01-30"
DIGEST_WEEKDAY = "sunday"
"""The weekday on which `FIRST_DAY` closes."""
HOUR = 3600
FILE_NAMES = ("a.csv", "a.csv", "b.csv", "b.csv", "c.csv", "app/d.json", "e.csv", "notes.pdf")
OTHER_THEMES = ("delivery", "bugs", "service")

MAX_FAULT_RATES = {
    "drop": 0.3,
    "duplicate": 0.3,
    "delay": 0.2,
    "launch rejection": 0.2,
    "permanent error": 0.3,
    "lost response": 0.4,
    "duplicate execution": 0.1,
    "late start": 0.4,
    "kill": 0.2,
    "no timeout": 0.5,
    "hang": 0.1,
    "model error": 0.1,
    "summary error": 0.2,
    "digest error": 0.9,
    "notification error": 0.4,
}
"""Each seed enables a subset, at up to these rates, so that no fault always masks another."""


def run_scenario(seed, *, inject_faults=True, trace=None, removed_guard=None):
    """Run `seed` and return its `Simulation`. Raises `InvariantViolation`."""
    provider = ("embedded", "gemini")[seed % 2]
    settings = build_settings(provider=provider, weekly=DIGEST_WEEKDAY if seed % 3 == 1 else None)
    simulation = Simulation(
        seed, settings.schedule.get_close_time(FIRST_DAY) - HOUR, settings, removed_guard
    )
    scheduler, random = simulation.scheduler, simulation.scheduler.random
    scheduler.trace = trace
    dates = build_date_range(FIRST_DAY, 0, random.choice((0, 0, 0, 1, 1, 2)))
    with simulation.activate():
        scheduler.run_until(scheduler.time + 1)
        scheduler.max_call_seconds = random.choice((0.05, 0.5, 2))
        rates = draw_fault_rates(random)
        scheduler.fault_rates = rates if inject_faults else {}
        for date in dates:
            _schedule_actions(simulation, date, dates)
        scheduler.run_until(settings.schedule.get_close_time(dates[-1]) + HOUR)
        scheduler.fault_rates = {}
        scheduler.run_until(scheduler.time + 7 * HOUR)
        wait_for_processes(simulation)
        check_final_state(simulation, dates, is_fault_free=False)
        for date in dates:
            simulation.bus.send(CloseDay(date=date))
        scheduler.run_until(scheduler.time + HOUR)
        wait_for_processes(simulation)
        check_final_state(simulation, dates, is_fault_free=True)
        if settings.schedule.weekly:
            check_digest(simulation, FIRST_DAY)
    return simulation


def draw_fault_rates(random):
    all_rates = {name: max_rate * random.random() for name, max_rate in MAX_FAULT_RATES.items()}
    rates = {name: rate for name, rate in all_rates.items() if random.random() < 0.6}
    return rates | {"call": 0.04 * random.random() ** 2, "effect": 0.12 * random.random() ** 2}


def _schedule_actions(simulation, date, dates):
    """Schedule a burst of user actions around the close event of `date`."""
    scheduler, random = simulation.scheduler, simulation.scheduler.random
    close_time = simulation.settings.schedule.get_close_time(date)
    scheduler.call_at(close_time, partial(simulation.bus.send, CloseDay()))
    spread_seconds = random.choice((40, 200, 900))
    for _ in range(random.randrange(9)):
        day = date if random.random() < 0.8 else random.choice(dates)
        scheduler.call_at(
            close_time + spread_seconds * random.uniform(-0.7, 1), draw_action(simulation, day)
        )


def draw_action(simulation, date):
    random = simulation.scheduler.random
    name = f"incoming/{date}/{random.choice(FILE_NAMES)}"
    existing_content = random.choice([*simulation.contents_by_hash.values(), b"[1]"])
    provider, weekly = simulation.settings.model.provider, simulation.settings.schedule.weekly
    other_settings = build_settings(OTHER_THEMES, provider, weekly=weekly)
    actions = (
        (60, partial(simulation.upload, name, reviews.generate_file(random))),
        (6, partial(simulation.upload, name, existing_content)),
        (10, partial(simulation.delete, name)),
        (6, partial(simulation.remove, name)),
        (3, partial(_submit_operation, simulation, date)),
        (10, partial(simulation.bus.send, CloseDay(date=date))),
        (5, partial(simulation.bus.send, CloseDay(date=date, force=True))),
        (4, partial(simulation.bus.send, CancelDay(date=date))),
        (5, partial(setattr, simulation, "settings", other_settings)),
    )
    weights, choices = zip(*actions, strict=True)
    return random.choices(choices, weights)[0]


def _submit_operation(simulation, date):
    """Submit as a command would, from outside the simulated processes."""
    bus = SimpleNamespace(publish=simulation.bus.send)
    platform = SimpleNamespace(state_store=simulation.records, bus=bus)
    submit_operation(platform, f"rebuild-{date}", "rebuild", {"date": date}, timeout_seconds=900)


def wait_for_processes(simulation):
    """Wait for any sweep in progress to finish."""
    for _ in range(20):
        if simulation.scheduler.processes:
            simulation.scheduler.run_until(simulation.scheduler.time + 30)
