"""Selects the files of a claim and computes its timeout."""

from collections.abc import Sequence

from shared.domain.hashing import compute_hash
from shared.domain.records import Claim, File, Operation, Slots
from shared.settings.root import Settings

MAX_FILES_PER_CLAIM = 100
BASE_TIMEOUT_SECONDS = 15 * 60
OVERDUE_MARGIN_SECONDS = 10 * 60


def select_claim_files(
    queued_files: Sequence[File], free_slot_count: int, settings: Settings
) -> list[File]:
    """Return one slot's part of the oldest day's files, isolated and largest files first."""
    day = min(file.day for file in queued_files)
    files = sorted(
        (file for file in queued_files if file.day == day),
        key=lambda file: (not file.is_isolated, -file.estimated_size_bytes),
    )
    selected_files, remaining_bytes = (
        [files[0]],
        settings.jobs.task_megabytes * 1e6 - files[0].estimated_size_bytes,
    )
    if not files[0].is_isolated:
        for file in files[free_slot_count::free_slot_count]:
            if (
                file.estimated_size_bytes <= remaining_bytes
                and len(selected_files) < MAX_FILES_PER_CLAIM
            ):
                selected_files.append(file)
                remaining_bytes -= file.estimated_size_bytes
    return selected_files


def build_claim(files: Sequence[File], slots: Slots, now: float, settings: Settings) -> Claim:
    file_ids, task_count = tuple(file.id for file in files), max(file.task_count for file in files)
    megabytes = sum(file.estimated_size_bytes for file in files) / 1e6
    return Claim(
        id=f"{slots.claim_sequence + 1}-{compute_hash(file_ids, now)[:8]}",
        slot=_find_free_slot(slots),
        day=files[0].day,
        files=file_ids,
        task_count=task_count,
        # The tasks share one quota, so the timeout does not decrease with `task_count`.
        timeout_seconds=round(
            BASE_TIMEOUT_SECONDS
            + settings.flex_window_seconds
            + 60 * settings.jobs.minutes_per_megabyte * megabytes
        ),
        acquired_at=now,
    )


def build_operation_claim(operation: Operation, slots: Slots, now: float) -> Claim:
    return Claim(
        id=f"{slots.claim_sequence + 1}-{compute_hash(operation.id, now)[:8]}",
        slot=_find_free_slot(slots),
        day="",
        files=(),
        task_count=1,
        timeout_seconds=operation.timeout_seconds,
        acquired_at=now,
        operation=operation.id,
    )


def _find_free_slot(slots: Slots) -> int:
    return min(set(range(len(slots.claims) + 1)) - {claim.slot for claim in slots.claims})


def is_overdue(claim: Claim, now: float) -> bool:
    return now > claim.acquired_at + claim.timeout_seconds + OVERDUE_MARGIN_SECONDS
