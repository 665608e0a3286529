"""`veille correct`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.commands.options import ConfigOption, HomeOption, load_dataset_platform
from cli.commands.terminal import print_line, print_warning
from shared.domain.errors import UsageError
from shared.i18n.messages import build_list_message

if TYPE_CHECKING:
    from cli.runtime.correction_import import ImportResult
    from cli.runtime.corrections import Review
    from shared.dataset.corrections import ReviewLabels

MAX_LISTED_ROWS = 10

_OUTDATED_CAUSES = {
    "corrected": "would undo a later correction",
    "relabelled": "would restore the labels of an earlier model or of earlier themes",
    "edited": "would label another text than the file shows",
}


def correct_labels(
    file: Annotated[
        Path | None, typer.Argument(help="An export in which you edited `sentiment` or `themes`.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also store the rows that are out of date.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Revert the last change.")] = False,
    reset: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Restore the model's labels of a review. Repeatable."),
    ] = None,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Store the labels that you changed in an export. It calls no model."""
    from cli.commands.progress import show_progress
    from cli.runtime import corrections
    from cli.runtime.correction_import import import_corrections
    from cli.runtime.issues import wait_for_reports

    if sum(map(bool, (file, undo, reset))) != 1:
        raise UsageError("Give one of FILE, --undo and --reset KEY.")
    platform = load_dataset_platform(home, config)
    if file:
        _print_result(import_corrections(platform, file, force=force))
    elif reset:
        corrections.reset_corrections(platform, reset)
        print_line(f"Reviews that have the model's labels again: {len(set(reset)):,}.")
    elif review_count := corrections.undo_last_change(platform):
        print_line(f"The last change is undone. Reviews: {review_count:,}.")
    else:
        print_line("There is no correction to undo.")
    with show_progress() as on_progress:
        wait_for_reports(platform, on_progress)


def _print_result(result: ImportResult) -> None:
    for row, labels in result.changes[:MAX_LISTED_ROWS]:
        print_line(f"row {row.number}: {format_label_change(row.review, labels)}")
    if len(result.changes) > MAX_LISTED_ROWS:
        print_line(f"... and {len(result.changes) - MAX_LISTED_ROWS:,} more.")
    print_line(f"Corrected reviews: {len(result.changes):,} of {result.row_count:,} rows.", "bold")
    if result.changes:
        print_line("`veille correct --undo` reverts them, and `veille train` learns from them.")
    for cause, numbers in result.outdated_rows.items():
        listing = build_list_message(list(map(str, numbers)), MAX_LISTED_ROWS)
        print_warning(
            f"Rows skipped because they {_OUTDATED_CAUSES[cause]}: {len(numbers):,} ({listing})."
        )
    if result.outdated_rows:
        print_warning("The file seems older than those reviews' labels. --force stores these rows.")


def format_label_change(review: Review, labels: ReviewLabels) -> str:
    previous = _format_labels(review["sentiment"], review["themes"])
    return f"{previous} -> {_format_labels(labels.sentiment, labels.themes)}"


def _format_labels(sentiment: str, themes: Mapping[str, str]) -> str:
    return f"{sentiment} [{'; '.join(f'{name}:{value}' for name, value in themes.items())}]"
