"""The state transitions of a `Day`. A transition returns None if it changes nothing."""

from collections.abc import Iterable

from shared.domain.dates import build_date_range
from shared.domain.events import CloseDay
from shared.domain.records import (
    Day,
    Patch,
    PendingNotification,
    SweepCheckpoint,
    build_dirty_patch,
)
from shared.settings.sections import ScheduleSettings

HISTORY_WINDOW_DAYS = 62
"""The number of earlier days whose change makes a day's trends and alerts out of date."""
MAX_REQUEST_IDS = 50
RELIST_INTERVAL_SECONDS = 3600
RELIST_WINDOW_DAYS = 3
CATCH_UP_WINDOW_DAYS = 7


def begin_close(day: Day, config_id: str, now: float) -> Day | None:
    """Close `day` once. Later scheduled close events only list files that events missed."""
    if day.closed_at:
        return None
    return day.copy_with(
        closing="close", closed_at=now, request_sequence=1, config_id=config_id, dirty=True
    )


def apply_replay(
    day: Day,
    event: CloseDay,
    config_id: str,
    now: float,
    *,
    has_report: bool,
    is_report_stale: bool,
) -> Day | None:
    if event.request_id in day.request_ids:
        return None
    day = record_request_id(day, event.request_id)
    if is_report_stale:
        day = day.copy_with(dirty=True, needs_report_rebuild=True)
    if day.status in (None, "failed") or not has_report:
        day = day.copy_with(dirty=True, input_hash=day.input_hash if day.pending_revision else "")
    return day.copy_with(
        closing="replay",
        closed_at=now,
        request_sequence=day.request_sequence + 1,
        config_id=config_id,
        cache_cutoff_time=now if event.force else day.cache_cutoff_time,
        notify_recipients=event.notify_recipients,
    )


def complete_close(day: Day, request_sequence: int, undated_files: tuple[str, ...]) -> Day | None:
    if not day.closing or day.request_sequence != request_sequence:
        return None
    return day.copy_with(
        closing=None,
        undated_files=undated_files,
        notify_recipients=day.notify_recipients or not day.dirty,
    )


def record_request_id(day: Day, request_id: str) -> Day:
    return day.copy_with(request_ids=(*day.request_ids, request_id)[-MAX_REQUEST_IDS:])


def is_revision_due(day: Day, now: float, schedule: ScheduleSettings) -> bool:
    """Return whether `day` has pending changes and is closed or past its close time."""
    return day.has_pending_changes and bool(day.closed_at or now >= schedule.get_close_time(day.id))


def needs_listing(day: Day, now: float, schedule: ScheduleSettings) -> bool:
    """Return whether a close of `day` is incomplete, or its scheduled close event was missed."""
    is_close_missed = not day.closed_at and is_revision_due(day, now, schedule)
    return bool(day.closing) or (
        is_close_missed and now >= day.last_upload_at + schedule.quiet_seconds
    )


def can_finalize_day(
    day: Day, other_days: Iterable[Day], now: float, schedule: ScheduleSettings
) -> bool:
    """Return whether `day` can have a new revision. The caller checks for pending files."""
    if (
        not (day.dirty and day.closed_at)
        or day.closing
        or day.pending_revision
        or day.has_unpublished_outcome
    ):
        return False
    if day.revision and day.closed_at < day.last_upload_at > now - schedule.quiet_seconds:
        return False
    return not any(
        other.id < day.id and is_revision_due(other, now, schedule) for other in other_days
    )


def invalidate_later_day(
    day: Day, changed_date: str, now: float, *, notify_recipients: bool
) -> Day | Patch:
    """Return the write that makes `day` resolve its reviews again after `changed_date` changed."""
    is_in_history = day.id <= list_later_dates(changed_date)[-1]
    changes = {"invalidated_at": now} | ({"needs_report_rebuild": True} if is_in_history else {})
    if not notify_recipients and day.status and not day.has_pending_changes:
        # Conditional, because the recipients must be notified of a concurrent change to the day.
        return day.copy_with(dirty=True, notify_recipients=False, **changes)
    return build_dirty_patch(day.id, **changes)


def list_earlier_dates(date: str) -> tuple[str, ...]:
    return build_date_range(date, -HISTORY_WINDOW_DAYS, -1)


def list_later_dates(date: str) -> tuple[str, ...]:
    return build_date_range(date, 1, HISTORY_WINDOW_DAYS)


def mark_late(day: Day, now: float, schedule: ScheduleSettings) -> Day | None:
    expected_revision = day.revision if day.pending_revision else day.revision + 1
    start_time = day.get_deadline_start_time(schedule.get_close_time(day.id))
    is_past_deadline = now > start_time + 60 * schedule.deadline_minutes
    if (
        not (day.has_pending_changes and is_past_deadline)
        or day.late_notified_revision >= expected_revision
    ):
        return None
    notification = PendingNotification(status="late", revision=expected_revision)
    return day.copy_with(
        late_notified_revision=expected_revision, notifications=(*day.notifications, notification)
    )


def find_dates_to_list(
    checkpoint: SweepCheckpoint, now: float, schedule: ScheduleSettings
) -> list[str]:
    """Return the dates due since the last listing and, periodically, the most recent dates."""
    dates = build_date_range(schedule.get_date_to_close(now), -CATCH_UP_WINDOW_DAYS, 0)
    close_times = {
        date: close_time
        for date in dates
        if checkpoint.started_at < (close_time := schedule.get_close_time(date)) <= now
    }
    newly_due_dates = [
        date for date, close_time in close_times.items() if close_time > checkpoint.last_listed_at
    ]
    if not newly_due_dates and now < checkpoint.last_listed_at + RELIST_INTERVAL_SECONDS:
        return []
    return sorted({*newly_due_dates, *list(close_times)[-RELIST_WINDOW_DAYS:]})
