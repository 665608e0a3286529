"""`veille relabel`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from cli.commands.options import (
    ConfigOption,
    FromOption,
    HomeOption,
    ToOption,
    load_dataset_platform,
)
from cli.commands.terminal import print_line, print_warning
from shared.dataset.query import Query

if TYPE_CHECKING:
    from cli.runtime.relabel import RelabelPlan
    from shared.storage.ports import Platform


def relabel_reviews(
    start_date: FromOption = None,
    end_date: ToOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the cost.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Label the stored reviews with the current themes and model. It notifies nobody."""
    from cli.runtime.relabel import is_relabel_unfinished, plan_relabel

    period = Query(start_date=start_date, end_date=end_date)
    platform = load_dataset_platform(home, config)
    plan = plan_relabel(platform, period)
    if plan.expired_count:
        print_warning(f"Reviews without a text, which keep their labels: {plan.expired_count:,}.")
    if not plan.review_count:
        print_line("Nothing to relabel: no review has labels from other themes or another model.")
        if dry_run or not is_relabel_unfinished(platform):
            return
    else:
        print_line(f"Reviews to relabel with {plan.model}: {plan.review_count:,}.", "bold")
        print_cost(plan)
    if plan.removed_theme_count:
        print_warning(
            "Corrected reviews that keep a theme which the settings no longer have: "
            f"{plan.removed_theme_count:,}. Change them with `veille correct`."
        )
    if dry_run:
        return
    if plan.usage.cost and not yes and sys.stdin.isatty():
        typer.confirm("Relabel them?", abort=True)
    execute_plan(platform, plan)


def print_cost(plan: RelabelPlan) -> None:
    usage = plan.usage
    cost = f"about {usage.format_cost()}" if usage.cost else "$0.00"
    requests = f", in {usage.requests:,} requests" if usage.requests else ""
    print_line(f"Cost: {cost}. Texts that are not cached: {plan.uncached_count:,}{requests}.")
    if plan.remaining_budget_usd is not None and usage.cost > plan.remaining_budget_usd:
        print_warning(
            f"Only ${plan.remaining_budget_usd:,.2f} of model.daily_cap is left today. Relabelling "
            "stops there, and so does the labelling of today's new reviews."
        )


def execute_plan(platform: Platform, plan: RelabelPlan) -> None:
    from cli.commands.progress import show_progress
    from cli.runtime.relabel import run_relabel

    print_line("Relabelling. If it is interrupted, `veille relabel` resumes it.")
    with show_progress() as on_progress:
        remaining_count = run_relabel(
            platform,
            plan,
            on_wait=lambda: print_line("Waiting for an earlier relabelling to end."),
            on_progress=on_progress,
        )
    print_line(
        f"Relabelled reviews: {max(0, plan.review_count - remaining_count):,}. "
        "The reports are updated, and nobody was notified.",
        "green",
    )
    if remaining_count:
        print_warning(
            f"Reviews that got no new label, and keep their earlier one: {remaining_count:,}."
        )
