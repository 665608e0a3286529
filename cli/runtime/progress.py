"""The progress of long work, and how it is read from the state store."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from shared.domain.records import Claim, Day, File
from shared.storage.ports import Platform, StateStore
from shared.storage.progress import read_task_progress
from shared.storage.transactions import read_slots
from shared.storage.usage import read_day_usage_record

_EXTRA_INTERVAL_SECONDS_PER_RECORD = 0.002


class Completion(Struct, frozen=True):
    fraction: float
    remaining_seconds: int | None = None
    """None until a task has measured its rate."""

    def __str__(self) -> str:
        percentage, seconds = f"{math.floor(100 * self.fraction)}%", self.remaining_seconds
        return f"{percentage}, about {_format_duration(seconds)} left" if seconds else percentage


def _format_duration(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


class Progress(Struct, frozen=True):
    step: str
    """The current step of a command. `completion` is that of this step."""
    completion: Completion | None = None
    detail: str = ""


type ProgressCallback = Callable[[Progress], None]


def build_count_progress(step: str, done_count: int, total_count: int, unit: str) -> Progress:
    completion = Completion(done_count / max(1, total_count))
    return Progress(step, completion, f"{done_count:,} of {total_count:,} {unit}")


class RunProgress(Struct, frozen=True):
    file_counts: dict[str, int]
    """The number of files in each state. Empty until the first file is listed."""
    requested_text_count: int = 0
    """Uncached texts found since the run started."""
    labelled_text_count: int = 0
    completion: Completion | None = None
    """That of the files that the run has queued, or None if no file is pending."""
    finished_day_count: int = 0
    day_count: int = 1


class ProgressListener(Struct, frozen=True):
    callback: Callable[[RunProgress], None]
    """Called once when processing starts, then at most every `interval_seconds`."""
    interval_seconds: float = 1


class ProgressReporter:
    def __init__(
        self, platform: Platform, dates: Sequence[str], listener: ProgressListener
    ) -> None:
        self._platform = platform
        self._dates = dates
        self._listener = listener
        self._initial_requested_count, self._initial_labelled_count = self._read_text_counts()
        self._next_report_at = time.monotonic() + listener.interval_seconds
        self._has_claims = False
        listener.callback(RunProgress({}))

    def report_if_due(self) -> None:
        """Also report when the last job has ended, since a local synthesis then blocks the loop."""
        state_store = self._platform.state_store
        had_claims, self._has_claims = self._has_claims, bool(read_slots(state_store).claims)
        if time.monotonic() < self._next_report_at and (self._has_claims or not had_claims):
            return
        days = state_store.get_many(Day, self._dates)
        files = [file for date in self._dates for file in state_store.find(File, day=date)]
        # Each report reads every file record, so a large day is reported less often.
        self._next_report_at = (
            time.monotonic()
            + self._listener.interval_seconds
            + len(files) * _EXTRA_INTERVAL_SECONDS_PER_RECORD
        )
        requested_count, labelled_count = self._read_text_counts()
        self._listener.callback(
            RunProgress(
                dict(Counter(file.state for file in files if file.state != "deleted")),
                requested_text_count=requested_count - self._initial_requested_count,
                labelled_text_count=labelled_count - self._initial_labelled_count,
                completion=read_file_completion(state_store, days, files),
                finished_day_count=sum(not day.is_in_progress for day in days),
                day_count=len(self._dates),
            )
        )

    def _read_text_counts(self) -> tuple[int, int]:
        records = [read_day_usage_record(self._platform, date) for date in self._dates]
        return sum(record.texts for record in records), sum(record.answered for record in records)


def read_file_completion(
    state_store: StateStore, days: Sequence[Day], files: Sequence[File]
) -> Completion | None:
    """Return the completion, by size, of the `files` that no revision of `days` has reported."""
    if not any(file.pending for file in files):
        return None
    revisions = {day.id: day.revision for day in days}
    total_bytes = remaining_bytes = bytes_per_second = longest_seconds = 0.0
    bytes_by_claim = Counter[str | None]()
    for file in files:
        size_bytes = max(1, file.estimated_size_bytes)
        if file.pending:
            remaining_bytes += size_bytes
            bytes_by_claim[file.claim] += size_bytes
        if file.pending or (file.state == "done" and file.revision >= revisions.get(file.day, 0)):
            total_bytes += size_bytes
    for claim in read_slots(state_store).claims:
        task_bytes = bytes_by_claim[claim.id] / claim.task_count
        for task in read_task_progress(state_store, claim) if task_bytes else ():
            remaining_bytes -= task.fraction * task_bytes
            if task.rate:
                bytes_per_second += task.rate * task_bytes
                longest_seconds = max(longest_seconds, (1 - task.fraction) / task.rate)
    return Completion(
        1 - remaining_bytes / total_bytes,
        round(max(longest_seconds, remaining_bytes / bytes_per_second))
        if bytes_per_second
        else None,
    )


def read_operation_completion(state_store: StateStore, claim: Claim) -> Completion:
    for task in read_task_progress(state_store, claim):
        remaining_seconds = round((1 - task.fraction) / task.rate) if task.rate else None
        return Completion(task.fraction, remaining_seconds)
    return Completion(0)
