"""`veille forget`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from cli.commands.options import ConfigOption, HomeOption, load_dataset_platform
from cli.commands.terminal import print_line, print_warning
from shared.domain.errors import UsageError
from shared.i18n.text import truncate_review

if TYPE_CHECKING:
    from cli.runtime.erasure import ErasureResult
    from cli.runtime.erasure_plan import ErasurePlan
    from shared.storage.ports import Platform

MAX_LISTED_MATCHES = 50
MAX_TEXT_LENGTH = 300


def forget_reviews(
    keys: Annotated[
        list[str] | None, typer.Argument(help="Review keys, as `veille export` lists them.")
    ] = None,
    source_id: Annotated[str | None, typer.Option(help="The review's id in its export.")] = None,
    search: Annotated[
        str | None, typer.Option(help="Part of the text, or a value that was masked in it.")
    ] = None,
    delete_inputs: Annotated[
        bool, typer.Option("--delete-inputs", help="Also delete the input files that hold them.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Erase reviews permanently. With no argument, resume an interrupted erasure."""
    from cli.commands.progress import show_progress
    from cli.runtime.erasure import complete_erasures
    from cli.runtime.erasure_plan import plan_erasure
    from shared.privacy.tombstones import save_tombstone

    platform = load_dataset_platform(home, config)
    has_condition = bool(keys) or source_id is not None or search is not None
    if has_condition:
        with show_progress() as on_progress:
            plan = plan_erasure(
                platform, keys or (), source_id=source_id, search=search, on_progress=on_progress
            )
        _print_plan(plan, platform)
        if plan.matches or (delete_inputs and plan.tombstone.inputs):
            _confirm_plan(plan, delete_inputs=delete_inputs, is_confirmed=yes)
            tombstone = structs.replace(plan.tombstone, should_delete_inputs=delete_inputs)
            save_tombstone(platform.object_store, tombstone)
    with show_progress() as on_progress:
        result = complete_erasures(
            platform,
            on_wait=lambda: print_line("Waiting for the running jobs to end."),
            on_progress=on_progress,
        )
    if result.erasure_count:
        _print_result(result, platform)
    elif not has_condition:
        raise UsageError("No erasure is incomplete. Give a KEY, --source-id or --search.")
    if (
        has_condition
        and result.has_waited_for_jobs
        and (plan_erasure(platform, keys or (), source_id=source_id, search=search).matches)
    ):
        print_warning("A job has stored further matches meanwhile. Run the command again.")
        raise typer.Exit(1)


def _print_plan(plan: ErasurePlan, platform: Platform) -> None:
    for match in plan.matches[:MAX_LISTED_MATCHES]:
        print_line("  ".join(filter(None, (match.key, match.date, match.location))), "bold")
        print_line(f"  {truncate_review(match.text or '(no text)', MAX_TEXT_LENGTH)}")
    if len(plan.matches) > MAX_LISTED_MATCHES:
        print_line(f"... and {len(plan.matches) - MAX_LISTED_MATCHES:,} more.")
    if not plan.matches:
        print_line("No stored review matches.")
    _print_objects("Input files with a match:", list(plan.tombstone.inputs), platform)
    for name in plan.unsearched_objects:
        location = platform.object_store.get_location(name)
        print_warning(f"{location} cannot be parsed, so it was not searched.")
    if plan.is_in_configured_examples:
        print_warning(
            f"model.examples has a match: remove it from {platform.settings.model.examples}."
        )


def _confirm_plan(plan: ErasurePlan, *, delete_inputs: bool, is_confirmed: bool) -> None:
    if is_confirmed:
        return
    question = f"Erase permanently? Reviews: {len(plan.matches):,}"
    if delete_inputs:
        question += f"; whole input files: {len(plan.tombstone.inputs):,}"
    try:
        if typer.confirm(question):
            return
    except typer.Abort:
        if not sys.stdin.isatty():
            raise UsageError(
                "Nothing was erased: there is no terminal to ask. Add --yes."
            ) from None
    print_line("Nothing was erased.")
    raise typer.Exit(1)


def _print_result(result: ErasureResult, platform: Platform) -> None:
    print_line("Erased. The reports are updated, and nobody was notified.", "green")
    _print_objects("Deleted input files:", result.deleted_inputs, platform)
    if result.remaining_inputs:
        _print_objects("Input files that still hold a match:", result.remaining_inputs, platform)
        print_line("--delete-inputs deletes such a file once its reviews are in a report.")
    if platform.settings.platform == "google":
        print_line("Cloud Storage keeps deleted objects until its soft delete period ends.")


def _print_objects(heading: str, names: list[str], platform: Platform) -> None:
    if names:
        print_line(heading)
    for name in names:
        print_line(f"  {platform.object_store.get_location(name)}")
