"""`veille issues`."""

from typing import Annotated

import typer

from cli.commands.options import ConfigOption, HomeOption, JsonOption, load_dataset_platform
from cli.commands.terminal import print_json, print_line
from shared.domain.errors import UsageError


def manage_issues(
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="ID TITLE", help="Give an issue a title.")
    ] = None,
    merge: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="ID TARGET", help="Move an issue's reviews to the issue TARGET."),
    ] = None,
    mute: Annotated[
        str | None, typer.Option(metavar="ID", help="Omit an issue from reports and alerts.")
    ] = None,
    unmute: Annotated[str | None, typer.Option(metavar="ID", help="Revert --mute.")] = None,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Cluster the stored reviews that have no embedding.")
    ] = False,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """List the specific issues, or rename, merge or mute one."""
    from cli.commands.progress import show_progress
    from cli.runtime import issues

    if sum(option is not None for option in (rename, merge, mute, unmute, backfill or None)) > 1:
        raise UsageError("Give only one of --rename, --merge, --mute, --unmute and --backfill.")
    platform = load_dataset_platform(home, config)
    changed_issue = None
    if rename:
        changed_issue = issues.rename_issue(platform, *rename)
    elif merge:
        changed_issue = issues.merge_issues(platform, merge[1], [merge[0]])
    elif mute is not None or unmute is not None:
        changed_issue = issues.mute_issue(platform, mute or unmute or "", is_muted=unmute is None)
    with show_progress() as on_progress:
        if backfill:
            issues.backfill_issues(platform, on_progress)
        if changed_issue or backfill:
            issues.wait_for_reports(platform, on_progress)
    summaries = [
        summary
        for summary in issues.list_issues(platform)
        if changed_issue is None or summary.id == changed_issue.id
    ]
    if as_json:
        print_json({"issues": summaries})
        return
    if not summaries:
        print_line("No issue has been found yet.")
        return
    theme_width = max(len(summary.theme or "theme") for summary in summaries)
    print_line(f"{'id':<6} {'reviews':>7}  {'since':<10}  {'theme':<{theme_width}}  title", "bold")
    for summary in summaries:
        suffix = " (muted)" if summary.is_muted else ""
        print_line(
            f"{summary.id:<6} {summary.review_count:>7,}  {summary.first_date}  "
            f"{summary.theme or '-':<{theme_width}}  {summary.title}{suffix}",
            "dim" if summary.is_muted else None,
        )
