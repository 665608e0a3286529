"""Read-only views of the state store, as `veille status --json` prints them."""

from msgspec import Struct, field, structs

from cli.runtime.dates import validate_date
from cli.runtime.progress import Completion, read_file_completion, read_operation_completion
from functions.orchestration.pending_work import has_pending_files, list_active_days
from functions.rules.days import can_finalize_day
from shared.domain.dates import is_date
from shared.domain.errors import VeilleError
from shared.domain.records import ClaimHistory, Day, DayPhase, File
from shared.domain.report import Counters, Report
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.serialization import decode_artifact
from shared.storage.transactions import read_slots

RECENT_DAY_COUNT = 14

_BLOCKERS_BY_PHASE: dict[DayPhase, str] = {
    "open": "the nightly message",
    "listing": "its listing to finish",
    "reporting": "its summary and report",
    "notifying": "its notification",
}


class FileView(Struct, frozen=True, kw_only=True):
    name: str
    state: str
    attempt_count: int = field(name="attempts")
    row_count: int | None = field(name="rows")
    error: str | None


class SlotInterval(Struct, frozen=True, kw_only=True):
    """The period during which one claim held a slot."""

    claim_id: str = field(name="claim")
    slot: int
    execution: str | None
    acquired_at: float = field(name="taken_at")
    ended_at: float = field(name="until")
    """The current time if the claim is still running."""
    file_count: int = field(name="files")
    done_file_count: int = field(name="done")
    is_running: bool = field(name="running")


class DayView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    date: str
    status: str
    """`open` until the day is closed, then `running`, then the status of its outcome."""
    revision: int
    report: str | None
    error: str | None
    blocked_by: str | None = field(name="waiting_for")
    failed_targets: tuple[str, ...] = field(name="unreached")
    totals: Counters | None
    progress: Completion | None = None
    """Set while the day has pending files."""
    files: tuple[FileView, ...] = ()
    timeline: tuple[SlotInterval, ...] = ()


def list_recent_days(platform: Platform) -> list[DayView]:
    """Return the latest days, newest first, followed by the older active or failed days."""
    days = platform.state_store.find(Day)[::-1]
    older_days = [day for day in days[RECENT_DAY_COUNT:] if day.active or day.status == "failed"]
    return [_build_day_view(platform, day) for day in days[:RECENT_DAY_COUNT] + older_days]


def list_days(platform: Platform, offset: int, limit: int) -> tuple[list[DayView], int]:
    """Return one page of the days, newest first, and the total number of days."""
    days = platform.state_store.find(Day)[::-1]
    return [_build_day_view(platform, day) for day in days[offset : offset + limit]], len(days)


def get_operation_progress(platform: Platform) -> dict[str, Completion]:
    """Return the completion of each running operation, by its id."""
    return {
        claim.operation: read_operation_completion(platform.state_store, claim)
        for claim in read_slots(platform.state_store).claims
        if claim.operation
    }


def has_day(platform: Platform, date: str) -> bool:
    return is_date(date) and platform.state_store.get(Day, date) is not None


def read_published_report(platform: Platform, date: str) -> Report | None:
    """Return the `report.json` of `date`, or None if it has none."""
    [content] = platform.object_store.read_many([paths.get_report_json_path(validate_date(date))])
    return decode_artifact(content, Report) if content else None


def read_report_page(platform: Platform, date: str) -> bytes | None:
    """Return the `report.html` of `date`, or None if it has none."""
    [content] = platform.object_store.read_many([paths.get_report_html_path(validate_date(date))])
    return content


def get_day_details(platform: Platform, date: str) -> DayView:
    """Return the view of `date`, including its files and its timeline."""
    state_store = platform.state_store
    if (day := state_store.get(Day, validate_date(date))) is None:
        raise VeilleError(f"{date}: no such day; `veille status` lists the days")
    files = sorted(state_store.find(File, day=date), key=lambda file: file.name)
    return structs.replace(
        _build_day_view(platform, day),
        files=tuple(map(_build_file_view, files)),
        timeline=_build_timeline(platform, date),
    )


def _build_timeline(platform: Platform, date: str) -> tuple[SlotInterval, ...]:
    intervals = [
        SlotInterval(
            claim_id=history.id,
            slot=history.slot,
            execution=history.execution,
            acquired_at=history.acquired_at,
            ended_at=history.ended_at,
            file_count=history.files,
            done_file_count=history.done,
            is_running=False,
        )
        for history in platform.state_store.find(ClaimHistory, day=date)
    ]
    intervals += [
        SlotInterval(
            claim_id=claim.id,
            slot=claim.slot,
            execution=claim.execution,
            acquired_at=claim.acquired_at,
            ended_at=platform.clock.now(),
            file_count=len(claim.files),
            done_file_count=0,
            is_running=True,
        )
        for claim in read_slots(platform.state_store).claims
        if claim.day == date
    ]
    return tuple(sorted(intervals, key=lambda interval: interval.acquired_at))


def _build_day_view(platform: Platform, day: Day) -> DayView:
    state_store, published_revision = platform.state_store, day.published_revision
    report_path = paths.get_report_html_path(day.id)
    return DayView(
        date=day.id,
        status=_get_day_status(day),
        revision=day.revision,
        report=platform.object_store.get_location(report_path) if published_revision else None,
        error=None if day.has_pending_changes else day.error,
        blocked_by=_describe_blocker(platform, day) if day.is_in_progress else None,
        failed_targets=day.failed_targets,
        totals=published_revision.summary.totals if published_revision else None,
        progress=read_file_completion(state_store, [day], state_store.find(File, day=day.id))
        if day.is_in_progress and has_pending_files(state_store, day.id)
        else None,
    )


def _get_day_status(day: Day) -> str:
    if day.phase == "open":
        return "open"
    return "running" if day.is_in_progress else day.status or "running"


def _describe_blocker(platform: Platform, day: Day) -> str:
    """Return the `waiting_for` text of `day`, which must be in progress."""
    state_store = platform.state_store
    now, schedule = platform.clock.now(), platform.settings.schedule
    if day.phase in _BLOCKERS_BY_PHASE:
        return _BLOCKERS_BY_PHASE[day.phase]
    if has_pending_files(state_store, day.id):
        return "its files"
    if not can_finalize_day(day, (), now, schedule):
        return "uploads to go quiet"
    if not can_finalize_day(day, list_active_days(state_store), now, schedule):
        return "an earlier day"
    return "synthesis"


def _build_file_view(file: File) -> FileView:
    return FileView(
        name=file.name,
        state=file.state,
        attempt_count=file.attempt_count,
        row_count=file.stats.row_count if file.stats else None,
        error=str(file.error) if file.error else None,
    )
