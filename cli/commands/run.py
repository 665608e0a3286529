"""`veille run` and `veille replay`."""

from typing import Annotated

import typer

from cli.commands.options import ConfigOption, HomeOption, JsonOption, PathsArgument, load_platform
from cli.commands.terminal import print_warning, suppress_day_errors


def run_day(
    paths: PathsArgument,
    date: Annotated[str | None, typer.Option(help="YYYY-MM-DD.", show_default="today")] = None,
    notify_recipients: Annotated[
        bool, typer.Option("--readers/--no-readers", help="Send the report to notify.readers.")
    ] = True,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Analyse review files as one day, and write its report."""
    from cli.commands.progress import show_run_progress
    from cli.commands.results import exit_on_run_error, print_results_and_exit
    from cli.runtime.replay import run_files

    platform = load_platform(home, config)
    if date is None:
        date = str(platform.settings.schedule.get_today(platform.clock.now()))
    with (
        exit_on_run_error(date, as_json=as_json),
        suppress_day_errors([date]),
        show_run_progress() as progress_listener,
    ):
        result = run_files(
            platform,
            paths,
            date,
            notify_recipients=notify_recipients,
            on_warning=print_warning,
            progress_listener=progress_listener,
        )
    print_results_and_exit([result], platform, as_json=as_json)


def replay_days(
    date_or_range: Annotated[
        str, typer.Argument(metavar="DATE", help="YYYY-MM-DD, or a range FROM..TO.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Label every file again, ignoring cached labels.")
    ] = False,
    notify_recipients: Annotated[
        bool | None,
        typer.Option(
            "--readers/--no-readers",
            help="Send the report to notify.readers.",
            show_default="yes, except for a range",
        ),
    ] = None,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Process a day again: retry failed files, and apply changed files, themes or model."""
    from cli.commands.progress import show_run_progress
    from cli.commands.results import exit_on_run_error, print_results_and_exit
    from cli.runtime.dates import list_replayable_dates
    from cli.runtime.replay import replay_dates

    platform = load_platform(home, config)
    first_date, separator, last_date = date_or_range.partition("..")
    is_range = bool(separator)
    dates = list_replayable_dates(platform, first_date, last_date) if is_range else [first_date]
    with (
        exit_on_run_error(dates[0], as_json=as_json),
        suppress_day_errors(dates),
        show_run_progress() as progress_listener,
    ):
        results = replay_dates(
            platform,
            dates,
            force=force,
            notify_recipients=not is_range if notify_recipients is None else notify_recipients,
            progress_listener=progress_listener,
        )
    print_results_and_exit(results, platform, as_json=as_json)
