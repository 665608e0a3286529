import pytest

from tests.simulation.command_scenario import run_command_scenario
from tests.simulation.erasure import run_erasure_scenario
from tests.simulation.fakes import read_dataset_rows
from tests.simulation.scenario import run_scenario
from tests.simulation.shortcuts import apply_shortcuts


def record_run(scenario, seed):
    trace = []
    simulation = scenario(seed, trace=trace)
    return trace, read_dataset_rows(simulation.objects, None)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scenario", [run_scenario, run_command_scenario, run_erasure_scenario])
def test_shortcuts_change_neither_trace_nor_dataset(scenario, seed):
    expected_trace, expected_rows = record_run(scenario, seed)
    with apply_shortcuts():
        trace, rows = record_run(scenario, seed)
    assert trace == expected_trace
    assert rows == expected_rows
