"""The transactions that create, lease and commit a day's pending revision."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

from msgspec import structs

from functions.orchestration.cleanup_requests import request_cleanups
from functions.orchestration.pending_work import has_pending_files
from functions.rules.days import can_finalize_day, invalidate_later_day
from functions.rules.files import is_stale
from functions.rules.finalization import finalize_revision
from shared.domain.errors import ConflictError, NotFoundError
from shared.domain.events import FileChanged
from shared.domain.records import Day, File, Patch, PendingRevision, build_dirty_patch
from shared.domain.report import Report
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.transactions import read_day, read_slots, retry_on_conflict

LEASE_MARGIN_SECONDS = 30

log = logging.getLogger(__name__)


def upgrade_if_needed(platform: Platform) -> None:
    """Add the days that format 1 stored to the dataset, unless that has been done."""
    if read_slots(platform.state_store).needs_upgrade:
        from functions.orchestration.upgrade import upgrade_stored_days

        upgrade_stored_days(platform)


@contextlib.contextmanager
def detect_superseded_revision(day: Day, platform: Platform) -> Iterator[None]:
    """Raise `ConflictError` for an object that a later revision's garbage collection deleted."""
    try:
        yield
    except NotFoundError as error:
        current_day = read_day(platform.state_store, day.id)
        is_completed = day.pending_revision and not current_day.pending_revision
        if is_completed or current_day.revision != day.revision:
            raise ConflictError(f"Another handler has finalized {day.id}.") from error
        raise


@retry_on_conflict
def acquire_pending_revision(date: str, platform: Platform) -> Day | None:
    """Return the day `date`. The caller must complete its pending revision, if it has one."""
    day = read_day(platform.state_store, date)
    if day.pending_revision is None:
        return _create_pending_revision(day, platform)
    if platform.object_store.stat(day.pending_revision.prefix + paths.REPORT_FILE):
        return day  # The lease only prevents paying for a summary twice.
    if day.pending_revision.lease_expires_at > platform.clock.now():
        return None
    day = day.copy_with(
        pending_revision=structs.replace(
            day.pending_revision, lease_expires_at=_compute_lease_expiry(platform)
        )
    )
    platform.state_store.commit(day)
    return day


def _create_pending_revision(day: Day, platform: Platform) -> Day | None:
    """`day` was read before its files, so any later change to them makes the commit conflict."""
    state_store, schedule = platform.state_store, platform.settings.schedule
    now = platform.clock.now()
    if not can_finalize_day(day, (), now, schedule) or has_pending_files(state_store, day.id):
        return None
    all_days = state_store.find(Day)
    if not can_finalize_day(day, all_days, now, schedule):
        return None
    files = state_store.find(File, day=day.id)
    stale_files = [file for file in files if is_stale(file, day)]
    for file in stale_files:
        platform.bus.publish(FileChanged(name=file.object_name))
    if stale_files or any(file.pending for file in files):
        return None
    with detect_superseded_revision(day, platform):
        updated_day = _build_next_revision(day, files, all_days, platform)
    state_store.commit(updated_day)
    return updated_day


def _build_next_revision(
    day: Day, files: Sequence[File], all_days: Sequence[Day], platform: Platform
) -> Day:
    """Return `day` without pending changes, and with a pending revision if they need one."""
    from functions.orchestration.revisions import RevisionBuilder

    builder = RevisionBuilder(day, files, all_days, platform)
    updated_day = day.copy_with(
        dirty=False, notify_recipients=True, needs_report_rebuild=False, needs_dataset_rebuild=False
    )
    if builder.keeps_last_revision:
        log.warning(
            "The results of %s have been deleted, so it is not revised",
            day.id,
            extra={"day": day.id},
        )
        return updated_day
    identity_prefix = builder.resolved.identity_prefix
    has_changed = builder.input_hash != day.input_hash
    writes_dataset = (
        has_changed or day.needs_dataset_rebuild or identity_prefix != day.identity_prefix
    )
    if not has_changed and (
        day.status == "failed" or not (writes_dataset or day.needs_report_rebuild)
    ):
        return updated_day
    report = builder.build_report()
    is_valid = report.status != "failed"
    restored_dates, edited_dates = builder.list_affected_dates() if is_valid else ((), ())
    pending_revision = PendingRevision(
        prefix=builder.write_snapshot(report),
        notify_recipients=day.notify_recipients,
        lease_expires_at=_compute_lease_expiry(platform),
        identity_prefix=identity_prefix if is_valid else "",
        is_silent=is_valid and not has_changed,
        writes_dataset=writes_dataset,
        restored_dates=restored_dates,
        edited_dates=edited_dates,
    )
    return updated_day.copy_with(
        revision=report.revision,
        dataset_revision=report.revision if is_valid else day.dataset_revision,
        input_hash=builder.input_hash,
        pending_revision=pending_revision,
    )


def _compute_lease_expiry(platform: Platform) -> float:
    model = platform.settings.model
    naming_seconds = model.naming_seconds if platform.settings.issues.enabled else 0
    model_seconds = naming_seconds + model.summary_seconds
    lease_seconds = model_seconds + LEASE_MARGIN_SECONDS if model.is_llm else 0
    return platform.clock.now() + lease_seconds


@retry_on_conflict
def commit_revision(report: Report, pending_revision: PendingRevision, platform: Platform) -> None:
    state_store = platform.state_store
    day = read_day(state_store, report.date)
    if day.pending_revision is None or day.revision != report.revision:
        # This delayed handler may have written text that a cleanup had already removed.
        request_cleanups(platform, [day.id])
        return
    now = platform.clock.now()
    writes: list[Day | Patch] = [
        build_dirty_patch(date, invalidated_at=now, needs_dataset_rebuild=True)
        for date in pending_revision.restored_dates
    ]
    writes += [
        build_dirty_patch(date, invalidated_at=now, needs_report_rebuild=True)
        for date in pending_revision.edited_dates
        if date not in pending_revision.restored_dates
    ]
    if pending_revision.identity_prefix not in ("", day.identity_prefix):
        writes += [
            invalidate_later_day(
                other, day.id, now, notify_recipients=pending_revision.notify_recipients
            )
            for other in state_store.find(Day)
            if other.id > day.id and other.closed_at
        ]
    state_store.commit(finalize_revision(day, pending_revision, report), *writes)
    if report.status == "failed":
        log.error("%s has failed: %s", day.id, report.error, extra={"day": day.id})
