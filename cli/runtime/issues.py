"""Lists, renames, merges and mutes issues, and clusters the reviews that have no embedding.

Each change requests a silent rebuild of the daily reports that show the issue. A running
deployment or `veille serve` performs it; otherwise call `wait_for_reports`.
"""

from collections.abc import Collection

from msgspec import Struct

from cli.runtime.callbacks import ignore_call
from cli.runtime.day_runner import open_day_runner
from cli.runtime.progress import ProgressCallback
from cli.runtime.waiting import REPORTS_STEP, wait_for_days, wait_for_operation
from shared.analytics import issue_catalog
from shared.analytics.issue_assignments import materialize_assignments
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.dataset.write_parts import list_dataset_days
from shared.domain.errors import PermanentError, UsageError
from shared.domain.issues import Issue
from shared.domain.records import Day
from shared.storage.operations import submit_operation
from shared.storage.ports import Platform
from shared.storage.transactions import request_report_rebuild

MAX_RETITLED_REPORTS = 31
"""Renaming or muting changes no count, so older reports are left as they were published."""
BACKFILL_OPERATION = "issues"
BACKFILL_TIMEOUT_SECONDS = 6 * 3600


class IssueSummary(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    theme: str | None
    review_count: int
    first_date: str
    is_muted: bool


def list_issues(platform: Platform) -> list[IssueSummary]:
    """Return the issues that have reviews, largest first."""
    issues = issue_catalog.read_catalog(platform.object_store).get_issues_by_id()
    with Dataset(platform.object_store) as dataset:
        counts = dataset.count_by(Query(), "issue")
    summaries = [
        IssueSummary(
            id=issue.id,
            title=issue.title,
            theme=issue.theme,
            review_count=counts[issue.id,].review_count,
            first_date=issue.first_date,
            is_muted=issue.is_muted,
        )
        for issue in issues.values()
        if (issue.id,) in counts
    ]
    return sorted(summaries, key=lambda summary: -summary.review_count)


def rename_issue(platform: Platform, issue_id: str, title: str) -> Issue:
    issue = issue_catalog.rename_issue(platform.object_store, issue_id, title)
    request_report_rebuild(platform, _list_days(platform, [issue.id])[-MAX_RETITLED_REPORTS:])
    return issue


def mute_issue(platform: Platform, issue_id: str, *, is_muted: bool = True) -> Issue:
    issue = issue_catalog.mute_issue(platform.object_store, issue_id, is_muted=is_muted)
    request_report_rebuild(platform, _list_days(platform, [issue.id])[-MAX_RETITLED_REPORTS:])
    return issue


def merge_issues(platform: Platform, target_id: str, source_ids: Collection[str]) -> Issue:
    """Merge `source_ids` into `target_id`. Repeating the call completes an interrupted one."""
    object_store = platform.object_store
    issue = issue_catalog.merge_issues(object_store, target_id, source_ids)
    days = _list_days(platform, issue_catalog.read_catalog(object_store).get_target_ids())
    for day in days:
        materialize_assignments(object_store, [day])
        request_report_rebuild(platform, [day])
    return issue


def backfill_issues(platform: Platform, on_progress: ProgressCallback = ignore_call) -> None:
    """Embed and cluster the stored reviews that have no embedding, in a job, and wait for it."""
    if not platform.settings.issues.enabled:
        raise UsageError("issues.enabled is false; set it to true first")
    if not (days := list_dataset_days(platform.object_store)):
        raise UsageError("The dataset has no reviews; add some with `veille run`.")
    with Dataset(platform.object_store) as dataset:
        ((row_count,),) = dataset.execute(Query(), "SELECT count(*) FROM matches")
    with open_day_runner(platform, days[-1]) as runner:
        submit_operation(
            platform,
            BACKFILL_OPERATION,
            "issues",
            {"row_count": row_count},
            timeout_seconds=BACKFILL_TIMEOUT_SECONDS,
        )
        operation = wait_for_operation(
            platform, runner, BACKFILL_OPERATION, "Clustering", on_progress
        )
    if operation.state == "failed":
        raise PermanentError(f"The reviews could not be clustered: {operation.error}")


def wait_for_reports(platform: Platform, on_progress: ProgressCallback = ignore_call) -> None:
    """Process events until no report rebuild is pending."""
    active_days = platform.state_store.find(Day, active=True)
    if dates := [day.id for day in active_days if day.needs_report_rebuild]:
        with open_day_runner(platform, max(dates)) as runner:
            wait_for_days(
                platform, runner, dates, lambda day: day.is_in_progress, REPORTS_STEP, on_progress
            )


def _list_days(platform: Platform, issue_ids: Collection[str]) -> list[str]:
    """Return the ingestion days that have a review of one of `issue_ids`, oldest first."""
    if not issue_ids:
        return []
    query = Query(filters=tuple(("issue", issue_id) for issue_id in issue_ids))
    with Dataset(platform.object_store) as dataset:
        return [day for (day,) in dataset.count_by(query, "day")]
