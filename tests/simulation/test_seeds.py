import os
import subprocess
import sys
from collections import Counter

import pytest

from shared.domain.records import Operation
from tests.simulation.command_scenario import DATES, run_command_scenario
from tests.simulation.erasure import run_erasure_scenario
from tests.simulation.guards import GUARD_REMOVERS
from tests.simulation.invariants import InvariantViolation
from tests.simulation.overlap import run_overlap_scenario
from tests.simulation.scenario import MAX_FAULT_RATES, run_scenario
from tests.simulation.shortcuts import apply_shortcuts
from tests.simulation.soak import evaluate_seed, run_soak

SEEDS = range(400)
CALL_FAULT_TYPES = ("stall", "crash before", "crash after", "error before", "error after")
OUTCOME_TYPES = ("outcome ok", "outcome empty", "outcome failed", "outcome late")
DIGEST_TYPES = ("digest ok", "digest late")


def test_guarantees_hold_under_every_fault_type():
    results = [evaluate_seed(seed) for seed in SEEDS]
    assert {result.seed: result.error for result in results if result.error} == {}
    event_counts = sum((result.event_counts for result in results), Counter())
    assert {
        *MAX_FAULT_RATES,
        *CALL_FAULT_TYPES,
        *OUTCOME_TYPES,
        *DIGEST_TYPES,
    } <= event_counts.keys()


@pytest.mark.parametrize("seed", range(20))
def test_erased_review_is_in_no_table_after_faults(seed):
    assert run_erasure_scenario(seed).objects.stat("tombstones/1.json")


def test_relabel_rebuilds_report_of_day_that_gets_reviews_after_plan():
    operation = run_command_scenario(148).records.get(Operation, "relabel")
    assert operation.parameters["report_dates"] == list(DATES)


@pytest.mark.parametrize("seed", [1588, 1623, 3510, 3555, 4144])
def test_guarantees_hold_for_inherited_keys_and_delayed_synthesis(seed):
    assert evaluate_seed(seed).error is None


def test_text_is_requested_again_after_failed_cache_write():
    assert evaluate_seed(63621).error is None


@apply_shortcuts()
def test_no_file_is_retried_without_faults():
    for seed in range(40):
        simulation = run_scenario(seed, inject_faults=False)
        assert not simulation.scheduler.fault_counts
        assert simulation.checker.retried_files == []


@apply_shortcuts()
def test_checker_records_retries_under_faults():
    assert any(run_scenario(seed).checker.retried_files for seed in SEEDS)


@pytest.mark.parametrize("guard", GUARD_REMOVERS)
def test_simulation_detects_removed_guard(guard):
    # These guards need the command scenario or the overlap scenario.
    seeds = {"relabel": SEEDS[4::16], "reservation": SEEDS[::8]}.get(guard.split("-")[0], SEEDS)
    assert any(evaluate_seed(seed, guard).is_violation for seed in seeds)


@pytest.mark.parametrize("guard", ["reservation-release", "reservation-expiry"])
def test_time_bound_detects_reservation_deadlock(guard):
    with pytest.raises(InvariantViolation, match="not finished after"):
        [run_overlap_scenario(seed, removed_guard=guard) for seed in range(100)]


def test_soak_prints_progress_before_it_ends(capsys, monkeypatch):
    monkeypatch.setattr("tests.simulation.soak.PROGRESS_SEED_COUNT", 2)
    assert run_soak(range(5, 8), 1, None) == 0
    first_line, second_line, *_ = capsys.readouterr().out.splitlines()
    assert first_line.startswith("seeds 5 to 6: 2 passed, 0 failed")
    assert second_line.startswith("seeds 5 to 7: 3 passed, 0 failed")


def test_seed_trace_is_identical_across_processes():
    command = [sys.executable, "-m", "tests.simulation.soak", "--show", "7"]
    first_trace, second_trace = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        for hash_seed in "12"
    )
    assert b"FAULT" in first_trace
    assert first_trace == second_trace
