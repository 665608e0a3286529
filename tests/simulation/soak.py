"""`python -m tests.simulation.soak`: runs many seeds on every core, or traces one seed."""

import argparse
import contextlib
import functools
import gc
import multiprocessing
import sys
import time
from collections import Counter
from typing import NamedTuple

from tests.simulation.command_scenario import run_command_scenario
from tests.simulation.erasure import run_erasure_scenario
from tests.simulation.guards import GUARD_REMOVERS
from tests.simulation.invariants import InvariantViolation
from tests.simulation.overlap import run_overlap_scenario
from tests.simulation.scenario import run_scenario
from tests.simulation.shortcuts import apply_shortcuts

EXTRA_SCENARIOS = {
    "overlap": (run_overlap_scenario, 8, 0),
    "commands": (run_command_scenario, 16, 4),
    "erasure": (run_erasure_scenario, 32, 2),
}
"""The function, period and offset of each. It runs for the seeds with `seed % period == offset`."""
NO_SHORTCUT_PERIOD = 49
"""Coprime with the periods of the scenarios and of the settings, so that it covers them all."""
PROGRESS_SEED_COUNT = 500


class SeedResult(NamedTuple):
    seed: int
    error: str | None
    event_counts: Counter
    is_violation: bool = False
    """Whether `error` is an `InvariantViolation` rather than an unexpected exception."""


def run_seed(seed, trace=None, removed_guard=None):
    """Run the scenarios of `seed`, and return their simulations by scenario name."""
    scenarios = {"main": run_scenario} | {
        name: run
        for name, (run, period, offset) in EXTRA_SCENARIOS.items()
        if seed % period == offset
    }
    with apply_shortcuts() if seed % NO_SHORTCUT_PERIOD else contextlib.nullcontext():
        return {
            name: run(seed, trace=trace, removed_guard=removed_guard)
            for name, run in scenarios.items()
        }


def evaluate_seed(seed, removed_guard=None):
    try:
        simulations = run_seed(seed, removed_guard=removed_guard)
    except (InvariantViolation, Exception) as error:
        return SeedResult(seed, repr(error), Counter(), isinstance(error, InvariantViolation))
    counts = Counter(f"scenario {name}" for name in simulations)
    for simulation in simulations.values():
        counts.update(simulation.scheduler.fault_counts)
        counts.update(
            messages=simulation.bus.message_count, executions=len(simulation.runner.executions)
        )
        counts.update(
            f"{'digest' if outcome.kind == 'weekly' else 'outcome'} {outcome.status}"
            for outcome in simulation.checker.outcomes.values()
        )
    return SeedResult(seed, None, counts)


def initialize_process():
    """Exclude the imported modules from garbage collection, and collect less often."""
    gc.freeze()
    gc.set_threshold(50_000)


def run_soak(seeds, process_count, removed_guard):
    """Run `seeds`, print the progress and the event counts, and return the failure count."""
    started_at, event_counts, failure_count = time.monotonic(), Counter(), 0
    evaluate = functools.partial(evaluate_seed, removed_guard=removed_guard)
    with multiprocessing.get_context("spawn").Pool(process_count, initialize_process) as pool:
        for seed_count, result in enumerate(pool.imap(evaluate, seeds, 50), 1):
            event_counts.update(result.event_counts)
            if result.error:
                failure_count += 1
                print(f"seed {result.seed}: {result.error[:400]}", flush=True)
            if seed_count % PROGRESS_SEED_COUNT == 0 or seed_count == len(seeds):
                seconds = time.monotonic() - started_at
                print(
                    f"seeds {seeds[0]} to {result.seed}: {seed_count - failure_count:,} passed, "
                    f"{failure_count} failed, in {seconds:.0f} s; "
                    f"{seconds * (len(seeds) / seed_count - 1):.0f} s left",
                    flush=True,
                )
    for name, count in sorted(event_counts.items()):
        print(f"{count:>12,}  {name}")
    return failure_count


def print_trace(seed, removed_guard):
    trace = []
    try:
        run_seed(seed, trace, removed_guard)
    finally:
        for timestamp, *details in trace:
            print(f"{timestamp - trace[0][0]:10.2f}", *details)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--show", type=int, metavar="SEED", help="print each step of one seed")
    parser.add_argument("--without", choices=GUARD_REMOVERS, help="remove this guard")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    if arguments.show is not None:
        print_trace(arguments.show, arguments.without)
    elif run_soak(seeds, arguments.processes, arguments.without):
        sys.exit(1)


if __name__ == "__main__":
    main()
