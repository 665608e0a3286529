"""The operation that labels stored reviews again, with other themes or another model."""

import functools
import threading
from collections.abc import Callable

import pyarrow as pa

from job.classification.factory import create_classifier
from job.classification.reservations import TextReservation
from job.classification.service import ClassificationService
from job.classification.stored_examples import load_stored_examples
from job.classification.usage import UsageTracker
from shared.dataset import relabelling
from shared.dataset.query import Query
from shared.dataset.write_parts import RowTransform, list_dataset_days, rewrite_parts
from shared.domain.errors import TransientError
from shared.domain.labels import Label
from shared.domain.records import Operation
from shared.i18n.messages import build_message
from shared.storage.ports import Platform
from shared.storage.processing_config import load_processing_config
from shared.storage.progress import ProgressRecorder
from shared.storage.transactions import mark_reports_stale, update_record


def run_relabel(platform: Platform, operation: Operation, stop_event: threading.Event) -> None:
    """A repeated call skips the finished days, and finds the other predictions in the cache."""
    parameters = operation.parameters
    config = load_processing_config(parameters["config_id"], platform.object_store)
    period = Query(start_date=parameters["start_date"], end_date=parameters["end_date"])
    usage_tracker = UsageTracker(platform, None, stop_event)
    service = ClassificationService(
        platform,
        config,
        classifier_factory=create_classifier,
        load_examples=lambda: load_stored_examples(config, platform),
        usage_tracker=usage_tracker,
        reservation=TextReservation(platform, operation.claim or "", 0),
    )
    review_count = parameters.get("review_count", 0)
    progress = ProgressRecorder(platform, operation.claim or "", 0, review_count)
    report_dates = set(parameters["report_dates"])

    def add_report_date(day: str) -> None:
        """Record a `day` that got its reviews after the plan, for any attempt that follows."""
        if day not in report_dates:
            report_dates.add(day)
            changes = {"parameters": parameters | {"report_dates": sorted(report_dates)}}
            update_record(
                platform.state_store,
                Operation,
                operation.id,
                lambda stored: stored.copy_with(**changes),
            )

    try:
        # Newest first: if the budget stops the operation, the current trends are already whole.
        for day in sorted(list_dataset_days(platform.object_store), reverse=True):
            if stop_event.is_set():
                raise TransientError(build_message("task_stopped"))
            _relabel_day(
                platform, service, day, period, config.fingerprint, add_report_date, progress
            )
        usage_tracker.record_task_end()
    finally:
        mark_reports_stale(platform, report_dates)


def _relabel_day(
    platform: Platform,
    service: ClassificationService,
    day: str,
    period: Query,
    fingerprint: str,
    before_write: Callable[[str], None],
    progress: ProgressRecorder,
) -> None:
    object_store, run_id, tables = platform.object_store, relabelling.get_run_id(platform, day), []
    for reviews in relabelling.iter_outdated_reviews(object_store, day, period, fingerprint):
        predictions = service.classify_texts(
            (review["text"] for review in reviews), on_progress=progress.start_step(len(reviews))
        )
        labelled_reviews = [
            (review, label.apply_rating(review["rating"]))
            for review in reviews
            if isinstance(label := predictions[review["text"]], Label)
        ]
        tables.append(relabelling.build_label_table(labelled_reviews, run_id, fingerprint))
    if tables:
        before_write(day)
        relabelling.save_labels(object_store, day, pa.concat_tables(tables))
        rewrite_parts(object_store, functools.partial(_load_transform, platform, day), days=[day])


def _load_transform(platform: Platform, day: str) -> RowTransform:
    return relabelling.load_relabel_overlay(platform, day) or (lambda table: table)
