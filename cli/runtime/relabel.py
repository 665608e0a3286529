"""Estimates and runs the relabelling of stored reviews, which needs no input file."""

import datetime as dt
import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from cli.runtime.callbacks import ignore_call
from cli.runtime.corrections import list_affected_dates
from cli.runtime.day_runner import open_day_runner
from cli.runtime.evaluation import load_all_examples
from cli.runtime.issues import wait_for_reports
from cli.runtime.progress import ProgressCallback
from cli.runtime.replay import prepare_model
from cli.runtime.waiting import wait_for_operation
from job.classification.llm.cost_estimator import CostEstimator
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.errors import PermanentError
from shared.domain.events import SynthesisRequested
from shared.domain.labels import Example, Usage
from shared.domain.records import Day, Operation
from shared.storage.operations import submit_operation
from shared.storage.ports import Platform
from shared.storage.prediction_cache import PredictionCache
from shared.storage.processing_config import (
    ProcessingConfig,
    build_processing_config,
    save_processing_config,
)
from shared.storage.usage import read_today_cost

OPERATION_ID = "relabel"
TIMEOUT_SECONDS = 12 * 3600

_OUTDATED_REVIEWS = "matches WHERE sentiment IS NOT NULL AND fingerprint != $fingerprint"


class RelabelPlan(Struct, kw_only=True):
    period: Query
    model: str
    review_count: int = 0
    """The reviews in `period` that have a text, and that other settings labelled."""
    expired_count: int = 0
    """Those that cannot be relabelled, because retention has removed their text."""
    removed_theme_count: int = 0
    """The corrected reviews that name a theme which the settings no longer have."""
    uncached_count: int = 0
    """The distinct texts that the model must classify."""
    usage: Usage = Usage()
    remaining_budget_usd: float | None = None
    report_dates: list[str] = []


def plan_relabel(platform: Platform, period: Query) -> RelabelPlan:
    """Return what `run_relabel` would do with the current settings. It calls no model."""
    settings, object_store = platform.settings, platform.object_store
    config = build_processing_config(settings, object_store)
    plan = RelabelPlan(period=period, model=config.model)
    parameters = {"fingerprint": config.fingerprint}
    with Dataset(object_store) as dataset:
        groups = dataset.execute(
            period,
            "SELECT day::VARCHAR, date::VARCHAR, count(text), count(*) "
            f"FROM {_OUTDATED_REVIEWS} GROUP BY ALL",
            parameters,
        )
        plan.review_count = sum(text_count for _, _, text_count, _ in groups)
        plan.expired_count = sum(count for *_, count in groups) - plan.review_count
        if not plan.review_count:
            return plan
        ((plan.removed_theme_count,),) = dataset.execute(
            period,
            "SELECT count(DISTINCT key) FROM mentions WHERE model_sentiment IS NOT NULL "
            "AND NOT list_contains($themes, theme)",
            {"themes": list(config.themes)},
        )
        examples = load_all_examples(platform, config) if config.is_llm else []
        estimate_usage(platform, config, examples, dataset, plan)
    dates = list_affected_dates({(day, date) for day, date, count, _ in groups if count})
    plan.report_dates = [day.id for day in platform.state_store.find(Day) if day.id in dates]
    return plan


def estimate_usage(
    platform: Platform,
    config: ProcessingConfig,
    examples: Sequence[Example],
    dataset: Dataset,
    plan: RelabelPlan,
) -> None:
    """Set the fields of `plan` that describe the cost of relabelling with `config`."""
    cache = PredictionCache(platform.cache_backend, config.fingerprint)
    estimator = CostEstimator(config, examples, platform.settings) if config.is_llm else None
    for batch in dataset.iter_batches(
        plan.period,
        f"SELECT DISTINCT text FROM {_OUTDATED_REVIEWS} AND text IS NOT NULL",
        {"fingerprint": config.fingerprint},
    ):
        cached_predictions = cache.get_predictions(texts := batch["text"].to_pylist())
        uncached_texts = [text for text in texts if text not in cached_predictions]
        plan.uncached_count += len(uncached_texts)
        if estimator:
            plan.usage += estimator.estimate_usage(uncached_texts)
    budget_usd = platform.settings.model.daily_cap
    if estimator and estimator.price.is_billable and math.isfinite(budget_usd):
        plan.remaining_budget_usd = max(0, budget_usd - read_today_cost(platform))


def is_relabel_unfinished(platform: Platform) -> bool:
    operation = platform.state_store.get(Operation, OPERATION_ID)
    return operation is not None and operation.state != "done"


def run_relabel(
    platform: Platform,
    plan: RelabelPlan,
    *,
    on_wait: Callable[[], None] = ignore_call,
    on_progress: ProgressCallback = ignore_call,
) -> int:
    """Relabel in a job, wait for the reports, and return the number of reviews left unlabelled.

    `on_wait` is called if an earlier relabelling with other parameters must end first.
    """
    prepare_model(platform)
    state_store = platform.state_store
    parameters: dict[str, Any] = {
        "config_id": save_processing_config(platform.settings, platform.object_store),
        "start_date": plan.period.start_date,
        "end_date": plan.period.end_date,
    }
    with open_day_runner(platform, str(dt.date.max)) as runner:
        dates = set(plan.report_dates)
        previous = state_store.get(Operation, OPERATION_ID)
        if previous and previous.state != "done":
            # It may have been killed between a change of labels and the request for its reports.
            dates.update(previous.parameters["report_dates"])
            if previous.state != "failed":
                if not parameters.items() <= previous.parameters.items():
                    on_wait()
                wait_for_operation(platform, runner, OPERATION_ID, "Resuming", on_progress)
        parameters |= {"report_dates": sorted(dates), "review_count": plan.review_count}
        submit_operation(
            platform, OPERATION_ID, "relabel", parameters, timeout_seconds=TIMEOUT_SECONDS
        )
        operation = wait_for_operation(platform, runner, OPERATION_ID, "Relabelling", on_progress)
    for date in parameters["report_dates"]:
        platform.bus.publish(SynthesisRequested(date=date))
    wait_for_reports(platform, on_progress)
    remaining_count = plan_relabel(platform, plan.period).review_count
    if operation.state == "failed":
        raise PermanentError(
            f"Relabelling stopped with {remaining_count:,} reviews left; run `veille relabel` "
            f"again to resume from the cached predictions. Cause: {operation.error}"
        )
    return remaining_count
