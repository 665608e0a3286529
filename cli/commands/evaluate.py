"""`veille eval`."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.commands.options import ConfigOption, HomeOption, JsonOption, load_platform
from cli.commands.terminal import print_json, print_line, stdout_console, strip_control_characters
from shared.domain.errors import BudgetExceededError

if TYPE_CHECKING:
    from cli.runtime.evaluation import Evaluation
    from job.classification.evaluation import ClassMetrics, Misclassification

_MAX_TEXT_LENGTH = 200


def evaluate_model(
    labelled: Annotated[
        Path, typer.Argument(help="A file of reviews with their expected themes and sentiment.")
    ],
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Score the model on labelled reviews, and show its worst errors."""
    from cli.commands.progress import show_labelling_progress
    from cli.runtime.evaluation import evaluate_file

    platform = load_platform(home, config)
    with show_labelling_progress() as on_progress:
        evaluation = evaluate_file(platform, labelled, on_progress=on_progress)
    if as_json:
        print_json(evaluation)
    else:
        _print_evaluation(evaluation)
    if evaluation.unclassified_count:
        raise BudgetExceededError(
            f"{labelled}: {evaluation.unclassified_count} rows are not scored, because today's "
            f"cost has reached ${platform.settings.model.daily_cap:g}; "
            "raise model.daily_cap or wait until tomorrow"
        )


def _print_evaluation(result: Evaluation) -> None:
    title = f"{result.scored_count} of {result.row_count} reviews scored with {result.model}"
    print_line(title, "bold")
    print_line(f"theme_f1            {format_ratio(result.theme_f1)}")
    print_line(f"sentiment_accuracy  {format_ratio(result.sentiment_accuracy)}")
    if result.theme_sentiment_accuracy is not None:
        print_line(f"  for each theme    {format_ratio(result.theme_sentiment_accuracy)}")
    _print_metrics_table("Theme", result.by_theme)
    if result.sentiment_accuracy is not None:
        _print_metrics_table("Sentiment", dict(result.by_sentiment.items()))
    if result.worst_errors:
        print_line("Worst errors", "bold")
    for error in result.worst_errors:
        print_line(f"- {_format_label_error(error)}")
        print_line(f"  {textwrap.shorten(error.text, _MAX_TEXT_LENGTH, placeholder='…')}", "dim")
    if result.held_out_count:
        print_line(
            f"{result.held_out_count} texts are also in model.examples: "
            "each was held out to be scored."
        )
    for reason, count in result.failure_counts.items():
        print_line(f"{count} failed, and are not scored: {reason}", "yellow")
    if (usage := result.usage).requests:
        print_line(
            f"{usage.requests} requests, {usage.input_tokens} input tokens, "
            f"{usage.output_tokens} output tokens, {usage.format_cost()}"
        )


def _print_metrics_table(title: str, metrics_by_class: Mapping[str, ClassMetrics]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(title, box=SIMPLE_HEAD)
    for column in ("Expected", "Predicted", "Precision", "Recall", "F1"):
        table.add_column(column, justify="right")
    for name, metrics in metrics_by_class.items():
        ratios = map(format_ratio, (metrics.precision, metrics.recall, metrics.f1))
        table.add_row(
            strip_control_characters(name),
            str(metrics.expected_count),
            str(metrics.predicted_count),
            *ratios,
        )
    stdout_console.print(table)


def _format_label_error(error: Misclassification) -> str:
    differences = [f"missed {name}" for name in error.missed_themes]
    differences += [f"added {name}" for name in error.extra_themes]
    if error.expected_sentiment not in (None, error.predicted_sentiment):
        differences.append(f"{error.predicted_sentiment} instead of {error.expected_sentiment}")
    return ", ".join(differences)


def format_ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.3f}"
