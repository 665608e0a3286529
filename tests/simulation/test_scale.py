import pytest

from shared.domain.records import Day
from tests.simulation.scale import get_operations_per_file, measure_idle_sweep, run_backfill


@pytest.fixture(scope="module")
def baseline():
    return run_backfill(1, 500)


@pytest.mark.xdist_group("simulated scale")
def test_operations_per_file_are_constant_from_500_to_5000_files(baseline):
    baseline_reads, baseline_writes = get_operations_per_file(baseline)
    reads, writes = get_operations_per_file(run_backfill(1, 5000))
    assert writes < 1.1 * baseline_writes
    assert reads < 1.5 * baseline_reads  # Each repeat of a close or of a synthesis adds one.


@pytest.mark.xdist_group("simulated scale")
def test_idle_sweep_read_count_is_constant_after_backfill(baseline):
    month_simulation = run_backfill(30, 20)
    assert [day.status for day in month_simulation.records.find(Day)] == ["ok"] * 30
    for simulation in (baseline, month_simulation):
        read_count, write_count = measure_idle_sweep(simulation)
        assert read_count == 4
        assert write_count == 0
