"""`veille train`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cli.commands.correct import format_label_change
from cli.commands.evaluate import format_ratio
from cli.commands.options import ConfigOption, HomeOption, load_dataset_platform
from cli.commands.relabel import execute_plan, print_cost
from cli.commands.terminal import print_line, print_warning
from shared.dataset.query import Query
from shared.i18n.text import truncate_review

if TYPE_CHECKING:
    from cli.runtime.training import TrainingEffect

MAX_LISTED_CHANGES = 5
MAX_TEXT_LENGTH = 160
MIN_RELIABLE_CORRECTION_COUNT = 30


def train_model(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Return to the untrained model.")] = False,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Learn from the corrections. Shows the effect first, then relabels the stored reviews."""
    from cli.commands.progress import show_labelling_progress
    from cli.runtime.relabel import plan_relabel
    from cli.runtime.training import Trainer, deactivate_training_set

    platform = load_dataset_platform(home, config)
    if reset:
        print_line(
            "The model is untrained again. Run `veille relabel` to apply it to the stored reviews."
            if deactivate_training_set(platform)
            else "The model is not trained."
        )
        return
    trainer = Trainer(platform)
    if trainer.is_up_to_date:
        print_line("The model has already learned from every correction.")
        return
    print_line(f"Corrections to learn from: {trainer.correction_count:,}.", "bold")
    if (usage := trainer.estimate_measurement_usage()).cost:
        print_line(f"Measuring the effect costs about {usage.format_cost()}.")
        if not (yes or _confirm_step("Measure it?")):
            return
    with show_labelling_progress() as on_progress:
        effect = trainer.measure_effect(on_progress)
    _print_effect(effect)
    if yes or _confirm_step("Apply it, and relabel the stored reviews?"):
        trainer.activate_training_set()
        execute_plan(platform, plan_relabel(platform, Query()))


def _confirm_step(question: str) -> bool:
    try:
        if typer.confirm(question):
            return True
    except typer.Abort:
        print_line("")
    print_line("Nothing was changed. `veille train --yes` applies it without asking.")
    return False


def _print_effect(effect: TrainingEffect) -> None:
    before, after = effect.scores_before, effect.scores_after
    print_line(f"Cross-validated on {after.scored_count:,} corrected reviews", "bold")
    print_line(f"{'':20}before  after")
    for name in ("theme_f1", "sentiment_accuracy"):
        ratios = (format_ratio(getattr(scores, name)) for scores in (before, after))
        print_line(f"{name:20}{next(ratios):8}{next(ratios)}")
    print_line("These are the model's errors, so both scores are below its overall accuracy.")
    if after.scored_count < MIN_RELIABLE_CORRECTION_COUNT:
        print_warning(
            f"With fewer than {MIN_RELIABLE_CORRECTION_COUNT} corrections, the scores are noisy."
        )
    count = f"{effect.change_count:,} of {effect.uncorrected_count:,} uncorrected reviews"
    if effect.sample_size:
        count = f"about {count}, from a sample of {effect.sample_size:,}"
    print_line(f"Labels that would change: {count}.", "bold")
    for review, labels in effect.sample_changes[:MAX_LISTED_CHANGES]:
        print_line(f"- {format_label_change(review, labels)}")
        print_line(f"  {truncate_review(review['text'], MAX_TEXT_LENGTH)}", "dim")
    print_cost(effect.relabel_plan)
