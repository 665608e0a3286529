"""Erases a review under faults, while uploads and replays bring it again."""

import json
from functools import partial
from types import SimpleNamespace

import pyarrow.parquet as pq

from functions.orchestration.cleanup_requests import request_cleanups
from shared.domain.events import CloseDay
from shared.domain.records import Day
from shared.privacy.search import CopySearch
from shared.privacy.selector import Selector
from shared.privacy.tombstones import Tombstone, save_tombstone
from shared.storage.transactions import request_report_rebuild
from tests.simulation.invariants import require
from tests.simulation.scenario import FIRST_DAY, HOUR, draw_fault_rates
from tests.simulation.simulation import Simulation, build_settings

DATES = (FIRST_DAY, "2027-01-31")
ERASED_ID, KEPT_ID = 105, 106


def run_erasure_scenario(seed, trace=None, removed_guard=None):
    settings = build_settings()
    start_time = settings.schedule.get_close_time(DATES[-1]) + HOUR
    simulation = Simulation(seed, start_time, settings, removed_guard)
    scheduler, random = simulation.scheduler, simulation.scheduler.random
    scheduler.trace = trace
    with simulation.activate():
        _load_file(simulation, DATES[0], "a.csv", [ERASED_ID, KEPT_ID])
        scheduler.run_until(scheduler.time + HOUR)
        scheduler.fault_rates = draw_fault_rates(random)
        for index, date in enumerate(random.choices(DATES, k=3)):
            rows = [ERASED_ID, KEPT_ID, 200 + index]
            action = partial(_load_file, simulation, date, random.choice(("a.csv", "b.csv")), rows)
            scheduler.call_at(scheduler.time + 200 * random.random(), action)
        scheduler.call_at(scheduler.time + 300 * random.random(), partial(_forget, simulation))
        scheduler.run_until(scheduler.time + HOUR)
        scheduler.fault_rates = {}
        scheduler.run_until(scheduler.time + 7 * HOUR)
        # The command's second request, which follows the end of the jobs that were running.
        request_cleanups(_open_platform(simulation), [day.id for day in _list_days(simulation)])
        scheduler.run_until(scheduler.time + HOUR)
        require(not any(day.active for day in _list_days(simulation)), "2: stuck in an erasure")
        require(KEPT_ID in _list_stored_ids(simulation, "dataset/"), "10: another review is lost")
        for prefix in ("dataset/", "results/"):
            is_stored = ERASED_ID in _list_stored_ids(simulation, prefix)
            require(not is_stored, "10: an erased review is in", prefix)
    return simulation


def _load_file(simulation, date, name, rows):
    simulation.upload(f"incoming/{date}/{name}", json.dumps(rows).encode())
    simulation.bus.send(CloseDay(date=date))


def _open_platform(simulation):
    """Return the ports as a command sees them, outside the simulated processes."""
    return SimpleNamespace(
        state_store=simulation.records,
        object_store=simulation.objects,
        bus=SimpleNamespace(publish=simulation.bus.send),
        clock=SimpleNamespace(now=lambda: simulation.scheduler.time),
    )


def _forget(simulation):
    platform = _open_platform(simulation)
    copies = CopySearch(platform, Selector((), f"{ERASED_ID:020}", None, b""))
    copies.find_copies()
    tombstone = Tombstone(id="1", keys=tuple(copies.keys), identities=tuple(copies.identities))
    save_tombstone(simulation.objects, tombstone)
    request_cleanups(platform, {location.day for location in copies.locations})
    request_report_rebuild(platform, copies.counting_days)


def _list_days(simulation):
    return simulation.records.find(Day)


def _list_stored_ids(simulation, prefix):
    return {
        int(source_id)
        for item in simulation.objects.walk(prefix)
        if item.name.endswith(".parquet")
        for source_id in pq.ParquetFile(simulation.objects.open(item.name))
        .read(["source_id"], use_threads=False)["source_id"]
        .drop_null()
        .to_pylist()
    }
