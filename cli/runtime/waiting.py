"""Processes events until an operation or some days have ended, and reports the progress."""

from collections.abc import Callable, Sequence

from cli.runtime.day_runner import DayRunner
from cli.runtime.progress import (
    Progress,
    ProgressCallback,
    build_count_progress,
    read_operation_completion,
)
from shared.domain.records import Day, Operation
from shared.storage.ports import Platform
from shared.storage.transactions import read_slots

REPORTS_STEP = "Updating the reports"


def wait_for_operation(
    platform: Platform,
    runner: DayRunner,
    operation_id: str,
    step: str,
    on_progress: ProgressCallback,
) -> Operation:
    """Return the operation once it is done or has failed, and no event is queued."""
    state_store = platform.state_store
    while True:
        has_events = runner.poll_once()
        operation = state_store.get(Operation, operation_id)
        assert operation
        if operation.state in ("done", "failed"):
            if not has_events:
                return operation
            on_progress(Progress(REPORTS_STEP))
        elif claim := read_slots(state_store).get_claim(operation.claim or ""):
            on_progress(Progress(step, read_operation_completion(state_store, claim)))
        else:
            on_progress(Progress("Waiting for a job slot"))


def wait_for_days(
    platform: Platform,
    runner: DayRunner,
    dates: Sequence[str],
    is_pending: Callable[[Day], bool],
    step: str,
    on_progress: ProgressCallback,
) -> None:
    """Return once no day of `dates` satisfies `is_pending`, and no event is queued."""
    while True:
        has_events = runner.poll_once()
        pending_count = sum(map(is_pending, platform.state_store.get_many(Day, dates)))
        if not (has_events or pending_count):
            return
        on_progress(build_count_progress(step, len(dates) - pending_count, len(dates), "days"))
