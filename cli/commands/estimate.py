"""`veille estimate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cli.commands.options import ConfigOption, HomeOption, JsonOption, PathsArgument, load_platform
from cli.commands.terminal import print_json, print_line
from shared.domain.errors import PermanentError
from shared.i18n.text import truncate_text

if TYPE_CHECKING:
    from cli.runtime.estimate import Estimate, FilePreview

_MAX_PREVIEWS = 20


def estimate_cost(
    paths: PathsArgument,
    force: Annotated[
        bool, typer.Option("--force", help="Ignore cached labels, as `replay --force` does.")
    ] = False,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Estimate the tokens and the cost of a run, without calling the model."""
    from cli.runtime.estimate import estimate_files

    estimate = estimate_files(load_platform(home, config), paths, force=force)
    if as_json:
        print_json(estimate)
    else:
        _print_estimate(estimate)
    if estimate.file_errors:
        raise PermanentError("\n".join(estimate.file_errors))


def _print_preview(preview: FilePreview) -> None:
    print_line(preview.name, "bold")
    if columns := [f'{field} = "{name}"' for field, name in preview.columns.items()]:
        print_line(f"  Columns: {', '.join(columns)}")
    if review := preview.first_review:
        rating = "no rating" if review.rating is None else f"{review.rating:g}/5"
        details = ", ".join([str(review.date or "no date"), rating, *review.dimensions.values()])
        print_line(f"  First review ({details}): {truncate_text(review.text, 200)}")
    for column, sample in preview.text_candidates.items():
        print_line(f'  Possible text in "{column}": {truncate_text(sample, 100)}', "yellow")
    for warning in preview.warnings:
        print_line(f"  Note: {warning}", "yellow")


def _print_estimate(estimate: Estimate) -> None:
    previews = sorted(
        estimate.previews, key=lambda item: not (item.text_candidates or item.warnings)
    )
    for preview in previews[:_MAX_PREVIEWS]:
        _print_preview(preview)
    if (omitted_count := len(previews) - _MAX_PREVIEWS) > 0:
        print_line(f"{omitted_count:,} more not shown; --json lists every file.")
    usage = estimate.usage
    file_count = estimate.file_count
    print_line(f"{estimate.row_count:>11,}  rows in {file_count:,} file{'s' * (file_count != 1)}")
    for count, description in (
        (estimate.without_text_count, "without text"),
        (estimate.rejected_count, "rejected"),
        (estimate.repeated_count, "with a repeated text"),
        (estimate.cached_count, "with a cached label"),
    ):
        if count:
            print_line(f"{count:>11,}  {description}")
    print_line(f"{estimate.uncached_count:>11,}  to label with {estimate.model}")
    if usage.requests:
        print_line(f"{usage.requests:>11,}  requests, including the summary and any issue titles")
        print_line(f"{usage.input_tokens:>11,}  input tokens, approximately")
        print_line(f"{usage.output_tokens:>11,}  output tokens, approximately, excluding thinking")
    print_line(f"{usage.format_cost():>11}  in total", "bold")
    if estimate.tier == "flex" and usage.cost:
        print_line("This is on the flex tier. A fallback to the standard tier costs up to double.")
    if not estimate.is_price_known:
        print_line(
            "This model's price is unknown; set model.price_in and model.price_out.", "yellow"
        )
    budget_usd = estimate.remaining_budget_usd
    if usage.requests and budget_usd is not None and usage.cost >= budget_usd:
        print_line(
            f"The daily cap leaves ${budget_usd:,.2f} today, so the run would not finish; "
            "raise model.daily_cap, or replay the day tomorrow.",
            "yellow",
        )
    if estimate.skipped_files:
        print_line(f"Skipped, unsupported format: {', '.join(estimate.skipped_files)}", "yellow")
