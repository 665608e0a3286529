"""Runs and replays days, blocking until each has a result."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from cli.runtime.callbacks import ignore_call
from cli.runtime.dates import validate_date
from cli.runtime.day_runner import lock_days, open_day_runner
from cli.runtime.inputs import copy_inputs, find_inputs
from cli.runtime.progress import ProgressListener, ProgressReporter
from shared.domain.events import CloseDay
from shared.domain.records import Day
from shared.domain.report import Status
from shared.llm.location import get_vertex_location
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.transactions import read_day

MAX_RETRY_WAIT_SECONDS = 10
"""A run waits for a notification retry only if it is due within this time."""


class RunResult(Struct, frozen=True, kw_only=True):
    """The result of one day, as `--json` prints it."""

    status: Status | Literal["already_done", "already_running"]
    date: str
    revision: int | None = None
    report: str | None = None
    error: str | None = None


def run_files(
    platform: Platform,
    input_paths: Sequence[Path],
    date: str,
    *,
    notify_recipients: bool = True,
    on_warning: Callable[[str], None] = ignore_call,
    progress_listener: ProgressListener | None = None,
) -> RunResult:
    """Copy the files under `input_paths` into the day `date`, and process that day.

    Raises `AlreadyRunningError` if another process on this machine is running `date`.
    """
    validate_date(date)
    inputs = find_inputs(input_paths, platform.settings.home)
    with lock_days(platform, [date]):
        prepare_model(platform)
        copy_inputs(platform, inputs, date, on_warning)
        [result] = _close_days(
            platform,
            [date],
            force=False,
            notify_recipients=notify_recipients,
            progress_listener=progress_listener,
        )
    return result


def replay_dates(
    platform: Platform,
    dates: Sequence[str],
    *,
    force: bool = False,
    notify_recipients: bool = True,
    progress_listener: ProgressListener | None = None,
) -> list[RunResult]:
    """Process each of `dates` again. `force` ignores the prediction cache.

    Raises `AlreadyRunningError` if another process on this machine is running one of `dates`.
    """
    with lock_days(platform, [validate_date(date) for date in dates]):
        prepare_model(platform)
        return _close_days(
            platform,
            dates,
            force=force,
            notify_recipients=notify_recipients,
            progress_listener=progress_listener,
        )


def prepare_model(platform: Platform) -> None:
    """Download the embedding model if local jobs need it, or check Gemini's location.

    In a job, the download would show no progress, and a failure would fail the day.
    """
    model = platform.settings.model
    if not isinstance(platform, EmbeddedPlatform):
        return
    if model.provider == "gemini":
        get_vertex_location(platform.settings)
    elif not model.is_llm:
        from job.classification.embedding.hub import fetch_model

        fetch_model(platform.settings.resolve_model_name(model.resolved_name))


def _close_days(
    platform: Platform,
    dates: Sequence[str],
    *,
    force: bool,
    notify_recipients: bool,
    progress_listener: ProgressListener | None,
) -> list[RunResult]:
    initial_days = [read_day(platform.state_store, date) for date in dates]
    with open_day_runner(platform, max(dates)) as runner:
        reporter = (
            ProgressReporter(platform, dates, progress_listener) if progress_listener else None
        )
        for date in dates:
            request = CloseDay(
                date=date,
                force=force,
                notify_recipients=notify_recipients,
                request_id=uuid.uuid4().hex,
            )
            runner.send_request(request)
        while runner.poll_once() or not _are_days_finished(platform, dates):
            if reporter:
                reporter.report_if_due()
    return [_build_run_result(platform, initial_day) for initial_day in initial_days]


def _are_days_finished(platform: Platform, dates: Sequence[str]) -> bool:
    retry_deadline = platform.clock.now() + MAX_RETRY_WAIT_SECONDS
    return not any(
        day.is_in_progress
        or any(notification.next_attempt_at < retry_deadline for notification in day.notifications)
        for day in platform.state_store.get_many(Day, dates)
    )


def _build_run_result(platform: Platform, initial_day: Day) -> RunResult:
    """Compare the day's current record with `initial_day`, its record before the request."""
    day = read_day(platform.state_store, initial_day.id)
    if day.status is None or day.status == "failed":
        return RunResult(status="failed", date=day.id, revision=day.revision, error=day.error)
    is_unchanged = day.revision == initial_day.revision and not (
        initial_day.pending_revision or initial_day.has_unpublished_outcome
    )
    object_store = platform.object_store
    report_path = paths.get_report_html_path(day.id)
    return RunResult(
        status="already_done" if is_unchanged and day.status == "ok" else day.status,
        date=day.id,
        revision=day.revision,
        report=object_store.get_location(report_path) if object_store.stat(report_path) else None,
    )
