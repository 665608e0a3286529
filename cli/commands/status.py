"""`veille status`."""

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from cli.commands.options import ConfigOption, HomeOption, JsonOption, load_platform
from cli.commands.terminal import print_json, print_line, stdout_console, strip_control_characters

if TYPE_CHECKING:
    from cli.runtime.status import DayView, FileView, SlotInterval

_TIMELINE_WIDTH = 60
_MAX_FILES_WITHOUT_ERROR = 50
_STYLES = {"ok": "green", "done": "green", "failed": "red", "empty": "yellow", "waiting": "yellow"}


def show_status(
    date: Annotated[str | None, typer.Argument(help="YYYY-MM-DD.", show_default=False)] = None,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Show the recent days, or one day's files and a timeline of its jobs."""
    from cli.runtime.status import get_day_details, get_operation_progress, list_recent_days

    platform = load_platform(home, config)
    if date is not None:
        day = get_day_details(platform, date)
        if as_json:
            print_json(day)
        else:
            _print_day(day, platform.settings.schedule.zone)
        return
    days, operations = list_recent_days(platform), get_operation_progress(platform)
    if as_json:
        print_json({"days": days} | ({"operations": operations} if operations else {}))
        return
    _print_days(days)
    for operation_id, completion in operations.items():
        print_line(f"`veille {operation_id}` is running: {completion}")


def _print_days(days: Sequence[DayView]) -> None:
    if not days:
        print_line("No days yet. Start one with `veille run PATH`, or check --home.")
        return
    table = Table("day", "status", "revision", "reviews", "note", box=None, pad_edge=False)
    for day in days:
        review_count = f"{day.totals.review_count:,}" if day.totals else ""
        note = strip_control_characters(day.blocked_by or day.error or "")
        note = f"labelling: {day.progress}" if day.progress else note
        cells = (day.date, day.status, str(day.revision or ""), review_count, note)
        table.add_row(*cells, style=_STYLES.get(day.status))
    stdout_console.print(table)


def _print_day(day: DayView, zone: dt.tzinfo) -> None:
    revision = f" (revision {day.revision})" if day.revision else ""
    print_line(f"{day.date}: {day.status}{revision}", f"bold {_STYLES.get(day.status, '')}")
    for label, text in (
        ("Waiting for", day.blocked_by),
        ("Labelling", day.progress),
        ("Error", day.error),
        ("Not notified", ", ".join(day.failed_targets)),
        ("Report", day.report),
    ):
        if text:
            print_line(f"{label}: {text}")
    if day.files:
        _print_files(day.files)
    if day.timeline:
        _print_timeline(day.timeline, zone)


def _print_files(files: Sequence[FileView]) -> None:
    table = Table("file", "state", "attempts", "rows", "error", box=None, pad_edge=False)
    table.columns[0].overflow = table.columns[-1].overflow = "fold"
    listed_files = [file for file in files if file.error]
    listed_files += [file for file in files if not file.error][:_MAX_FILES_WITHOUT_ERROR]
    for file in listed_files:
        row_count = "" if file.row_count is None else f"{file.row_count:,}"
        cells = (file.name, file.state, str(file.attempt_count), row_count, file.error or "")
        table.add_row(*map(strip_control_characters, cells), style=_STYLES.get(file.state))
    stdout_console.print("", table)
    if omitted_count := len(files) - len(listed_files):
        print_line(f"{omitted_count:,} more files have no error; --json lists them.")


def _print_timeline(intervals: Sequence[SlotInterval], zone: dt.tzinfo) -> None:
    start = min(interval.acquired_at for interval in intervals)
    end = max(interval.ended_at for interval in intervals)
    columns_per_second = (_TIMELINE_WIDTH - 1) / max(end - start, 0.001)
    start_label, end_label = (
        f"{dt.datetime.fromtimestamp(timestamp, zone):%b %d %H:%M:%S}" for timestamp in (start, end)
    )
    print_line(f"\n       {start_label}{end_label:>{_TIMELINE_WIDTH - len(start_label)}}")
    cells_by_slot: dict[int, list[str]] = {}
    for interval in intervals:
        cells = cells_by_slot.setdefault(interval.slot, ["·"] * _TIMELINE_WIDTH)
        first_index = round((interval.acquired_at - start) * columns_per_second)
        last_index = round((interval.ended_at - start) * columns_per_second)
        symbols = _get_interval_symbol(interval) * (last_index - first_index)
        cells[first_index : last_index + 1] = ["|", *symbols]
    for slot, cells in sorted(cells_by_slot.items()):
        print_line(f"slot {slot + 1} {''.join(cells)}")
    print_line("       | slot acquired   = all files done   x some not done   > running", "dim")


def _get_interval_symbol(interval: SlotInterval) -> str:
    if interval.is_running:
        return ">"
    return "=" if interval.done_file_count == interval.file_count else "x"
