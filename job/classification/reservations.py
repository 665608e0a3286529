"""Reserves texts, so that executions with overlapping exports pay for each text once."""

import logging
from collections.abc import Callable, Sequence

from shared.domain.records import ReservationTable
from shared.storage.ports import Platform
from shared.storage.transactions import read_slots, retry_on_conflict

RENEWAL_SECONDS = 60

_HASH_BYTES = 8
_MAX_HASH_COUNT = 80_000
"""Keeps the record under Firestore's limit of 1 MiB."""

log = logging.getLogger(__name__)


class TextReservation:
    """The reservation of one task. It ends on release, on expiry, or with the task's claim."""

    expiry_margin_seconds: float = 600
    """Added to the request timeout, since a task cannot renew while it awaits a response."""

    def __init__(self, platform: Platform, claim_id: str, task_index: int) -> None:
        self._state_store, self._clock = platform.state_store, platform.clock
        self._owner = f"{claim_id}/{task_index}"
        model = platform.settings.model
        request_seconds = max(model.request_seconds, model.get_request_seconds(model.tier))
        self._lease_seconds = request_seconds + self.expiry_margin_seconds
        self._renewed_at = 0.0
        self._needs_release = False

    @retry_on_conflict
    def reserve_texts(self, texts: Sequence[str], compute_key: Callable[[str], bytes]) -> list[str]:
        """Replace the reservation with the `texts` that no other task holds, and return them."""
        record = self._read_record()
        # Read after the record, or a claim acquired in between would be treated as ended.
        live_claims = {claim.id for claim in read_slots(self._state_store).claims}
        now = self._clock.now()
        tasks = {
            owner: hashes
            for owner, hashes in record.tasks.items()
            if owner != self._owner
            and owner.partition("/")[0] in live_claims
            and record.expires_at.get(owner, 0) > now
        }
        expires_at = {owner: record.expires_at[owner] for owner in tasks}
        reserved_bytes = b"".join(tasks.values()) if texts else b""
        reserved_hashes = {
            reserved_bytes[start : start + _HASH_BYTES]
            for start in range(0, len(reserved_bytes), _HASH_BYTES)
        }
        available = [
            (text, text_hash)
            for text in texts
            if (text_hash := compute_key(text)[:_HASH_BYTES]) not in reserved_hashes
        ]
        del available[max(0, _MAX_HASH_COUNT - len(reserved_hashes)) :]
        if available:
            tasks[self._owner] = b"".join(text_hash for _, text_hash in available)
            expires_at[self._owner] = now + self._lease_seconds
            self._needs_release = True  # Set first: a commit can succeed and still raise.
        if (tasks, expires_at) != (record.tasks, record.expires_at):
            self._state_store.commit(record.copy_with(tasks=tasks, expires_at=expires_at))
        self._renewed_at, self._needs_release = now, bool(available)
        return [text for text, _ in available]

    @retry_on_conflict
    def renew(self) -> bool:
        """Extend the reservation if due. Return False if it expired and was removed."""
        while (now := self._clock.now()) >= self._renewed_at + RENEWAL_SECONDS:
            record = self._read_record()
            if self._owner not in record.tasks:
                return False
            expires_at = record.expires_at | {self._owner: now + self._lease_seconds}
            self._state_store.commit(record.copy_with(expires_at=expires_at))
            self._renewed_at = now
        return True

    def release(self) -> None:
        """Remove the reservation. An error is only logged, so that it masks no earlier error."""
        try:
            if self._needs_release:
                self.reserve_texts([], str.encode)
        except Exception as error:
            log.warning("The reservation of task %s is left to expire: %s", self._owner, error)

    def _read_record(self) -> ReservationTable:
        default = ReservationTable()
        return self._state_store.get(ReservationTable, default.id) or default
