"""Carries out erasures. Each step is idempotent, so an interrupted erasure is run again."""

import contextlib
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from cli.runtime.callbacks import ignore_call
from cli.runtime.day_runner import DayRunner, open_day_runner
from cli.runtime.progress import Progress, ProgressCallback
from cli.runtime.waiting import REPORTS_STEP, wait_for_days
from functions.orchestration.cleanup import erase_titles
from functions.orchestration.cleanup_requests import request_cleanups
from shared.domain.errors import ConflictError
from shared.domain.records import Day, File
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.privacy.stores import ERASERS
from shared.privacy.tombstones import Tombstone, load_tombstones, save_tombstone
from shared.storage.ports import Platform
from shared.storage.transactions import read_slots, request_report_rebuild


class ErasureResult(Struct, frozen=True, kw_only=True):
    erasure_count: int = 0
    remaining_inputs: list[str] = []
    deleted_inputs: list[str] = []
    has_waited_for_jobs: bool = False


def complete_erasures(
    platform: Platform,
    *,
    on_wait: Callable[[], None] = ignore_call,
    on_progress: ProgressCallback = ignore_call,
) -> ErasureResult:
    """Erase the reviews of every incomplete tombstone, and block until no copy remains.

    `on_wait` is called before waiting for a job execution that may not have seen a tombstone.
    """
    object_store, started_at = platform.object_store, platform.clock.now()
    tombstones = [item for item in load_tombstones(object_store).tombstones if not item.is_complete]
    if not tombstones:
        return ErasureResult()
    keys = {key for tombstone in tombstones for key in tombstone.keys}
    issue_ids = tuple(issue_id for tombstone in tombstones for issue_id in tombstone.issue_ids)
    counting_days = {date for tombstone in tombstones for date in tombstone.counting_days}
    dates = {row.day for tombstone in tombstones for row in tombstone.locations}
    with open_day_runner(platform, last_date="9999-12-31") as runner:
        claim_ids = {claim.id for claim in read_slots(platform.state_store).claims}
        dates |= {day.id for day in platform.state_store.find(Day, active=True)}
        _clean_days(platform, runner, dates, "Erasing", on_progress)
        erase_titles(platform, keys, issue_ids)
        request_report_rebuild(platform, counting_days)
        if claim_ids:
            on_wait()
        while any(map(read_slots(platform.state_store).get_claim, claim_ids)):
            on_progress(Progress("Waiting for the running jobs"))
            runner.poll_once()
        wait_for_days(
            platform,
            runner,
            sorted(counting_days),
            lambda day: day.is_in_progress,
            REPORTS_STEP,
            on_progress,
        )
        # A job or a revision that was in progress may have stored a copy after the first cleanup.
        _clean_days(platform, runner, dates, "Erasing late copies", on_progress)
    on_progress(Progress("Erasing from the other stores"))
    erase_titles(platform, keys)
    for erase_reviews in ERASERS:
        erase_reviews(platform, keys)
    remaining_inputs, deleted_inputs = _process_inputs(platform, tombstones)
    if isinstance(platform, EmbeddedPlatform):
        platform.purge_deleted_data(before=started_at)
    for tombstone in tombstones:
        save_tombstone(object_store, tombstone.mark_complete())
    return ErasureResult(
        erasure_count=len(tombstones),
        remaining_inputs=remaining_inputs,
        deleted_inputs=deleted_inputs,
        has_waited_for_jobs=bool(claim_ids),
    )


def _clean_days(
    platform: Platform,
    runner: DayRunner,
    dates: Collection[str],
    step: str,
    on_progress: ProgressCallback,
) -> None:
    request_cleanups(platform, dates)
    wait_for_days(platform, runner, sorted(dates), lambda day: day.needs_cleanup, step, on_progress)


def _process_inputs(
    platform: Platform, tombstones: Sequence[Tombstone]
) -> tuple[list[str], list[str]]:
    """Return the inputs that remain, and those that were deleted. A replaced input is neither."""
    remaining_names, deleted_names = set[str](), set[str]()
    revisions = {day.id: day.revision for day in platform.state_store.find(Day)}
    # Deleting one of these would lose its other reviews.
    unreported_names = {
        file.object_name
        for file in platform.state_store.find(File)
        if file.pending or (file.state == "done" and file.revision >= revisions[file.day])
    }
    for tombstone in tombstones:
        for name, content_hash in tombstone.inputs.items():
            stored_object = platform.object_store.stat(name)
            if not stored_object or stored_object.content_hash != content_hash:
                continue
            remaining_names.add(name)
            if tombstone.should_delete_inputs and name not in unreported_names:
                with contextlib.suppress(ConflictError):
                    platform.object_store.delete(name, stored_object.generation)
                    deleted_names.add(name)
    return sorted(remaining_names - deleted_names), sorted(deleted_names)
