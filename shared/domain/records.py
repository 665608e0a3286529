"""The records of the state store. They hold states and counters, never review text."""

from typing import Any, ClassVar, Literal, Self

from msgspec import Struct, field, structs

from shared.domain.artifacts import Artifact
from shared.domain.hashing import compute_hash
from shared.domain.report import DailySummary, Status
from shared.domain.results import ShardStats, TaskFailure
from shared.i18n.messages import Message


class Record(Artifact, frozen=True, kw_only=True):
    id: str
    version: str = ""
    """The concurrency token, set by the state store on read. Empty for an unsaved record."""

    def copy_with(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


class Patch(Struct, frozen=True):
    """An unconditional write: it never conflicts, and creates the record if it is missing."""

    record_type: type[Record]
    id: str
    set: dict[str, Any] = {}
    add: dict[str, float] = {}


FileState = Literal["queued", "running", "waiting", "done", "failed", "skipped", "deleted"]
PENDING_STATES: tuple[FileState, ...] = ("queued", "running", "waiting")


class StoredResult(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The fields of a `File` that describe its results in the dataset."""

    result_id: str
    task_count: int
    estimated_size_bytes: int
    content_hash: str
    config_id: str
    cache_cutoff_time: float
    revision: int
    stats: ShardStats | None


class File(Record, frozen=True, kw_only=True):
    artifact: ClassVar[str] = "files"

    day: str
    name: str
    """The object name relative to the day's input prefix."""
    object_name: str = field(name="object")
    generation: int = 0
    content_hash: str = field(default="", name="content")
    estimated_size_bytes: int = field(default=0, name="weight")
    """An estimate of the decompressed size."""
    task_count: int = field(default=1, name="tasks")
    config_id: str = field(default="", name="recipe")
    result_id: str = field(default="", name="result")
    """Identifies the object prefix of the file's results."""
    request_sequence: int = field(default=0, name="request")
    """`Day.request_sequence` when the file was last queued."""
    revision: int = 0
    """`Day.revision` when the file was last queued. Every later revision includes the file."""
    cache_cutoff_time: float = field(default=0, name="forced_at")
    """Predictions cached before this time are ignored."""
    state: FileState = "queued"
    pending: bool = True
    """Whether `state` is in `PENDING_STATES`. Stored, because queries only test equality."""
    is_isolated: bool = field(default=False, name="alone")
    """Whether the file needs a job execution that processes no other file."""
    claim: str | None = None
    attempt_count: int = field(default=0, name="attempts")
    retry_at: float = 0
    error: Message | None = None
    is_input_error: bool = False
    """Whether the file's content caused `error`."""
    is_input_missing: bool = False
    """Whether the file is waiting because its task did not find the input object."""
    stats: ShardStats | None = None
    stored_result: StoredResult | None = None
    """The results that were in the dataset when the file was last queued."""
    reads_stored_result: bool = False
    """Whether tasks read the reviews from `stored_result`, because the input is missing."""

    def get_dataset_result(self, day: Day) -> StoredResult | None:
        """Return the results that the dataset has for this file, which a new upload replaces."""
        if self.state != "done" or self.revision >= day.last_valid_revision:
            return self.stored_result
        return StoredResult(
            **{name: getattr(self, name) for name in StoredResult.__struct_fields__}
        )

    def transition_to(self, state: FileState, **changes: Any) -> File:
        """Return a copy in `state`. Fields that describe the previous state are reset."""
        defaults = {"claim": None, "is_input_missing": False}
        return self.copy_with(state=state, pending=state in PENDING_STATES, **defaults | changes)


def build_file_id(date: str, name: str) -> str:
    # Queries return records in id order, so older days are dispatched first.
    return f"{date}_{compute_hash(name)}"


class PendingRevision(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A revision whose snapshot is written and whose report is not yet published."""

    prefix: str = field(name="folder")
    notify_recipients: bool = field(name="readers")
    lease_expires_at: float = field(name="lease_until")
    identity_prefix: str = ""
    """The prefix of the revision's selection and index. Empty if the revision has failed."""
    is_silent: bool = False
    """Whether the revision only rebuilds the report: it has no outcome and calls no model."""
    writes_dataset: bool = True
    restored_dates: tuple[str, ...] = ()
    """The days that get back a review which the previous revision had edited."""
    edited_dates: tuple[str, ...] = ()
    """The days that lose a review which the previous revision had not edited."""
    keys_hash: str = field(default="", name="keys")
    """Set by format 1 only."""


class PendingNotification(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A notification that has not yet been delivered to every target."""

    status: Status | Literal["late"]
    revision: int
    prefix: str | None = field(default=None, name="folder")
    notify_recipients: bool = field(default=True, name="readers")
    is_published: bool = field(default=False, name="announced")
    """Whether the outcome and `done.json` are published, so that only retries remain."""
    attempt_count: int = field(default=0, name="tries")
    next_attempt_at: float = field(default=0, name="next_try")
    delivered_target_ids: tuple[str, ...] = field(default=(), name="reached")
    """Hashes of the notified targets, and of the notified recipients of the other targets."""


class PublishedRevision(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The revision that `report.json` shows, and whose reviews are in the dataset."""

    prefix: str = field(name="folder")
    summary: DailySummary = field(name="past")
    identity_prefix: str = ""
    """Empty until a day of format 1 is upgraded."""
    keys_hash: str = field(default="", name="keys")
    """Set by format 1 only."""


DayPhase = Literal["open", "listing", "reporting", "notifying", "processing", "finished"]


class Day(Record, frozen=True, kw_only=True):
    """An ingestion batch. The id is its date."""

    artifact: ClassVar[str] = "days"

    active: bool = False
    """Whether the day has pending changes, notifications or cleanups. The sweep queries it."""
    dirty: bool = False
    """Whether an input of the metrics has changed since they were last computed."""
    change_count: int = field(default=0, name="changes")
    last_upload_at: float = field(default=0, name="landed_at")
    invalidated_at: float = field(default=0, name="stirred_at")
    """The time of the last change to the day's files or to an earlier day's reviews."""

    closing: Literal["close", "replay"] | None = None
    closed_at: float = 0
    """The time of the last close or replay request, or 0 if the day is open."""
    request_sequence: int = field(default=0, name="request")
    """The number of accepted close and replay requests."""
    request_ids: tuple[str, ...] = ()
    config_id: str | None = field(default=None, name="recipe")
    cache_cutoff_time: float = field(default=0, name="forced_at")
    notify_recipients: bool = field(default=True, name="readers")
    """Whether the next outcome is also sent to the `notify.readers` recipients."""
    undated_files: tuple[str, ...] = field(default=(), name="strays")
    """The input files that were outside any date directory when the day closed."""

    needs_report_rebuild: bool = False
    """Whether the report is out of date, even if the day's own reviews have not changed."""
    needs_dataset_rebuild: bool = False
    """Whether the day's rows must be written again, to restore a version that an edit replaced."""

    cleanup_request_count: int = 0
    cleanup_count: int = 0
    """The value of `cleanup_request_count` when the last complete cleanup began."""
    needs_redaction: bool = False
    """Whether the day may have texts that were stored without redaction."""
    oldest_date: str = ""
    """The date of the day's oldest text or input. Empty if it was cleaned without a retention."""

    revision: int = 0
    dataset_revision: int = 0
    """The last revision that did not fail. 0 until a day of format 1 is upgraded."""
    input_hash: str = field(default="", name="basis")
    """A hash of the last revision's inputs."""
    pending_revision: PendingRevision | None = field(default=None, name="draft")
    status: Status | None = None
    error: str | None = None
    published_revision: PublishedRevision | None = field(default=None, name="standing")
    notifications: tuple[PendingNotification, ...] = field(default=(), name="notices")
    late_notified_revision: int = field(default=0, name="late_for")
    """The last revision for which a `late` notification was created."""
    failed_targets: tuple[str, ...] = field(default=(), name="unreached")
    """The names of the targets for which the last delivery attempt failed."""

    @property
    def phase(self) -> DayPhase:
        """The step that the day is waiting for. The first phase that applies is returned.

        - `open`: no close request has been received.
        - `listing`: a close or replay request is listing the input files.
        - `reporting`: the pending revision needs its summary and report.
        - `notifying`: the last revision's outcome is not yet published.
        - `processing`: files are pending, or the next revision is not yet created.
        - `finished`: `status` holds until an input changes. Delivery retries may remain.
        """
        if not self.closed_at:
            return "open"
        if self.closing:
            return "listing"
        if self.pending_revision:
            return "reporting"
        if self.has_unpublished_outcome:
            return "notifying"
        return "processing" if self.dirty else "finished"

    @property
    def identity_prefix(self) -> str:
        return self.published_revision.identity_prefix if self.published_revision else ""

    @property
    def last_valid_revision(self) -> int:
        """`dataset_revision` or, before the day is upgraded, an upper bound of it."""
        return self.dataset_revision or (self.revision if self.published_revision else 0)

    @property
    def needs_cleanup(self) -> bool:
        return self.cleanup_count < self.cleanup_request_count

    @property
    def is_in_progress(self) -> bool:
        """Whether an outcome is still to come. Also true for an open day that has files."""
        return self.has_pending_changes or self.has_unpublished_outcome

    @property
    def has_unpublished_outcome(self) -> bool:
        """Whether the last revision's outcome is not yet published."""
        return any(
            notification.status != "late" and not notification.is_published
            for notification in self.notifications
        )

    @property
    def has_pending_changes(self) -> bool:
        """Whether the day's metrics may be about to change."""
        return bool(self.dirty or self.closing or self.pending_revision)

    def get_deadline_start_time(self, scheduled_close_time: float) -> float:
        """Return the time from which `schedule.deadline_minutes` runs."""
        start_time = self.closed_at or scheduled_close_time
        if self.status or not self.closed_at:
            return max(start_time, self.invalidated_at)
        return start_time

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with `changes`, `active` recomputed and `change_count` incremented."""
        day = structs.replace(self, **changes)
        active = day.has_pending_changes or bool(day.notifications) or day.needs_cleanup
        return structs.replace(day, active=active, change_count=day.change_count + 1)


def build_dirty_patch(date: str, **changes: Any) -> Patch:
    """Return a patch that marks day `date` dirty and makes concurrent commits of it conflict."""
    # Firestore keeps the version after a write that changes nothing, hence the counter.
    return Patch(Day, date, {"dirty": True, "active": True, **changes}, {"change_count": 1})


class Operation(Record, frozen=True, kw_only=True):
    """Long work that needs a slot but has no input files."""

    artifact: ClassVar[str] = "operations"

    kind: str
    parameters: dict[str, Any] = {}
    timeout_seconds: int
    state: Literal["queued", "running", "done", "failed"] = "queued"
    claim: str | None = None
    attempt_count: int = 0
    is_complete: bool = False
    """Set by the task, like `failure`. Collect updates `state` when the execution has ended."""
    failure: TaskFailure | None = None
    error: Message | None = None


class Claim(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The assignment of files to one job execution, which holds a slot until it ends."""

    id: str
    slot: int
    day: str
    files: tuple[str, ...]
    task_count: int = field(name="tasks")
    timeout_seconds: int = field(name="timeout")
    """The timeout of each task."""
    acquired_at: float = field(name="taken_at")
    execution: str | None = None
    operation: str | None = None
    """The id of the claimed `Operation`. Such a claim has an empty `day` and no `files`."""


class Slots(Record, frozen=True, kw_only=True):
    artifact: ClassVar[str] = "slots"

    id: str = "slots"
    claims: tuple[Claim, ...] = ()
    claim_sequence: int = field(default=0, name="taken")
    """The number of claims ever created."""
    queued_operations: tuple[str, ...] = ()
    needs_upgrade: bool = False
    """Whether days that format 1 stored may be missing from the dataset."""

    def get_claim(self, claim_id: str) -> Claim | None:
        return next((claim for claim in self.claims if claim.id == claim_id), None)


class ClaimHistory(Record, frozen=True, kw_only=True):
    """An ended claim, kept for the slot timeline. No rule reads it."""

    artifact: ClassVar[str] = "claims"

    day: str
    slot: int
    execution: str | None
    acquired_at: float = field(name="taken_at")
    ended_at: float
    files: int
    done: int


class TaskProgress(Record, frozen=True, kw_only=True):
    """The progress of one task of a claim. No rule reads it."""

    artifact: ClassVar[str] = "progress"

    fraction: float = 0
    rate: float = 0
    """The recent increase of `fraction` per second."""


class Digest(Record, frozen=True, kw_only=True):
    """The delivery state of a weekly digest. The id is the last date of its week."""

    artifact: ClassVar[str] = "digests"

    active: bool = True
    """Whether the report or a notification is pending. Stored for the sweep's query."""
    created_at: float = 0
    requested_at: float = 0
    """The time of the first build request, or 0 while the digest waits for its days."""
    next_build_at: float = 0
    is_built: bool = False
    is_late_notified: bool = False
    notifications: tuple[PendingNotification, ...] = ()
    failed_targets: tuple[str, ...] = ()

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with `changes`, and `active` recomputed."""
        digest = structs.replace(self, **changes)
        return structs.replace(digest, active=not digest.is_built or bool(digest.notifications))


class SweepCheckpoint(Record, frozen=True, kw_only=True):
    """The times at which the sweep first ran and last requested the listing of due days."""

    artifact: ClassVar[str] = "watch"

    id: str = "watch"
    started_at: float = field(default=0, name="since")
    last_listed_at: float = field(default=0, name="listed_at")


class UsageRecord(Record, frozen=True, kw_only=True):
    """The model usage for one day's reviews, or during one calendar day."""

    artifact: ClassVar[str] = "bills"

    requests: int = 0
    input_tokens: int = field(default=0, name="tokens_in")
    output_tokens: int = field(default=0, name="tokens_out")
    cost: float = 0
    unpriced_requests: int = 0
    texts: int = 0
    """The number of texts submitted to the model. Progress is `answered` out of `texts`."""
    answered: int = 0
    tasks_finished: int = 0
    """The number of finished tasks, whose quota the running tasks can use."""


class ReservationTable(Record, frozen=True, kw_only=True):
    """The hashes of the texts that each task is currently classifying."""

    artifact: ClassVar[str] = "asking"

    id: str = "asking"
    tasks: dict[str, bytes] = {}
    expires_at: dict[str, float] = {}
    """The expiry time of each entry of `tasks`. An entry without one has expired."""
