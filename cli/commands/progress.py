"""Shows progress on standard error: a bar on a terminal, and otherwise periodic lines."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from rich import progress as rich_progress

from cli.commands.terminal import print_warning, stderr_console
from cli.runtime.progress import (
    Completion,
    Progress,
    ProgressCallback,
    ProgressListener,
    RunProgress,
    build_count_progress,
)
from shared.domain.progress import RateEstimator

_RUN_INTERVAL_SECONDS = 0.25
_MIN_ESTIMATE_SECONDS = 2
_MIN_LINE_INTERVAL_SECONDS = 10
_LINE_INTERVAL_FRACTION = 0.1
"""The interval between lines grows with the elapsed time, so that a long log stays short."""


class _ProgressFormatter:
    """Estimates the remaining time of a step whose updates have none."""

    def __init__(self) -> None:
        self._step, self._started_at = "", 0.0
        self._estimator: RateEstimator | None = None

    def format_progress(self, progress: Progress) -> str:
        text = progress.step
        if completion := progress.completion:
            text += f": {self._add_estimate(progress.step, completion)}"
        return f"{text} ({progress.detail})" if progress.detail else text

    def _add_estimate(self, step: str, completion: Completion) -> Completion:
        now, fraction = time.monotonic(), completion.fraction
        if step != self._step or self._estimator is None:
            self._step, self._started_at, self._estimator = step, now, RateEstimator(now, fraction)
        rate = self._estimator.update_rate(now, fraction)
        is_measured = rate and now >= self._started_at + _MIN_ESTIMATE_SECONDS
        if completion.remaining_seconds is None and is_measured:
            return Completion(fraction, round((1 - fraction) / rate))
        return completion


@contextlib.contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Nothing appears before the first update, so that a model download can show its own bar."""
    formatter = _ProgressFormatter()
    with _show_bar() if stderr_console.is_terminal else _show_lines() as update_display:
        yield lambda progress: update_display(
            formatter.format_progress(progress), progress.completion
        )


@contextlib.contextmanager
def show_labelling_progress() -> Iterator[Callable[[int, int], None]]:
    with show_progress() as on_progress:
        yield lambda done, total: on_progress(
            build_count_progress("Labelling", done, total, "texts")
        )


@contextlib.contextmanager
def show_run_progress() -> Iterator[ProgressListener]:
    with show_progress() as on_progress:
        yield ProgressListener(lambda run: on_progress(_describe_run(run)), _RUN_INTERVAL_SECONDS)


def _describe_run(run: RunProgress) -> Progress:
    if not run.file_counts:
        return Progress("Listing the files")
    if run.completion:
        counts = ", ".join(f"{count:,} {state}" for state, count in run.file_counts.items())
        labelled = f"; {run.labelled_text_count:,} new labels" if run.labelled_text_count else ""
        return Progress("Labelling", run.completion, f"files: {counts}{labelled}")
    if run.day_count == 1:
        return Progress("Writing the report")
    return build_count_progress(
        "Writing the reports", run.finished_day_count, run.day_count, "days"
    )


@contextlib.contextmanager
def _show_bar() -> Iterator[Callable[[str, Completion | None], None]]:
    bar = rich_progress.Progress(
        rich_progress.SpinnerColumn(finished_text=""),
        rich_progress.BarColumn(10),
        rich_progress.TextColumn("{task.description}", markup=False),
        console=stderr_console,
        transient=True,
        refresh_per_second=4,
    )
    task_id = bar.add_task("")

    def update_bar(text: str, completion: Completion | None) -> None:
        bar.tasks[0].total = 1 if completion else None
        # A bar that reaches its total stops its spinner for good.
        fraction = min(completion.fraction, 0.99) if completion else 0
        bar.update(task_id, description=text, completed=fraction)
        bar.start()

    try:
        yield update_bar
    finally:
        bar.stop()


@contextlib.contextmanager
def _show_lines() -> Iterator[Callable[[str, Completion | None], None]]:
    """Print from a thread, so that a step which sends no update also shows that it is running."""
    latest_text, stop_event, started_at = "", threading.Event(), time.monotonic()

    def update_text(text: str, completion: Completion | None) -> None:
        nonlocal latest_text
        latest_text = text

    def print_lines() -> None:
        interval_seconds: float = _MIN_LINE_INTERVAL_SECONDS
        while not stop_event.wait(interval_seconds):
            if latest_text:
                print_warning(latest_text, style=None)
            elapsed_seconds = time.monotonic() - started_at
            interval_seconds = max(interval_seconds, _LINE_INTERVAL_FRACTION * elapsed_seconds)

    thread = threading.Thread(target=print_lines, name="progress", daemon=True)
    thread.start()
    try:
        yield update_text
    finally:
        stop_event.set()
        thread.join()
