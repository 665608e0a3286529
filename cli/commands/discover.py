"""`veille discover`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cli.commands.options import ConfigOption, HomeOption, JsonOption, PathsArgument, load_platform
from cli.commands.terminal import print_json, print_line, print_warning

if TYPE_CHECKING:
    from cli.runtime.discovery import Discovery
    from shared.storage.ports import Platform

MAX_PRINTED_ISSUES = 30


def show_topics(
    paths: PathsArgument,
    as_json: JsonOption = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Propose themes for review files, and list their specific issues."""
    discovery = run_discovery(paths, load_platform(home, config), with_issues=True)
    if as_json:
        print_json(discovery)
        return
    print_themes(discovery)
    print_line("\nIssues" if discovery.issues else "\nNo issue has enough reviews.", "bold")
    for issue in discovery.issues[:MAX_PRINTED_ISSUES]:
        print_line(f"{len(issue.rows):>7,}  {issue.title}")
    if (omitted_count := len(discovery.issues) - MAX_PRINTED_ISSUES) > 0:
        print_line(f"{'':>7}  and {omitted_count:,} more, which --json lists", "dim")


def run_discovery(paths: Sequence[Path], platform: Platform, *, with_issues: bool) -> Discovery:
    from cli.commands.progress import show_progress
    from cli.runtime.discovery import discover_topics
    from cli.runtime.progress import Progress, build_count_progress

    with show_progress() as on_progress:

        def report_encoding(encoded_count: int, text_count: int) -> None:
            on_progress(
                build_count_progress("Encoding", encoded_count, text_count, "texts")
                if encoded_count < text_count
                else Progress("Clustering")
            )

        on_progress(Progress("Reading the reviews"))
        discovery = discover_topics(
            paths, platform, with_issues=with_issues, on_progress=report_encoding
        )
    if discovery.skipped_files:
        print_warning(f"Skipped, unsupported format: {', '.join(discovery.skipped_files)}")
    return discovery


def print_themes(discovery: Discovery) -> None:
    print_line(f"Themes, from {discovery.review_count:,} reviews", "bold")
    name_width = max(len(theme.name) for theme in discovery.themes)
    for theme in discovery.themes:
        print_line(f"  {theme.name:<{name_width}}  {theme.description}")
