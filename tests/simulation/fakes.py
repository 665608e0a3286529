"""Fakes of the model, of notification targets, and of formats that do not affect ordering."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import structs

from functions.orchestration.components import HandlerComponents
from functions.reporting.aggregation import Aggregate
from job.ingestion.rows import Rejected, Review, WithoutText
from job.worker.operations import run_operation
from shared.dataset.query import Counts
from shared.dataset.schema import DATASET_PREFIX, get_day_prefix
from shared.domain.errors import InvalidFileError, PermanentError, TransientError
from shared.domain.labels import BatchResult, Label, Usage
from shared.domain.report import Counters, Report
from shared.i18n.messages import build_message, build_text_message
from shared.storage.processing_config import load_processing_config
from shared.storage.transactions import mark_reports_stale
from tests.simulation import reviews
from tests.simulation.scheduler import InjectedError

BATCH_SIZE = 2
MODEL_ERROR = build_text_message("injected model error")
CORRUPT_FILE_ERROR = build_text_message("corrupt file")


def read_dataset_rows(object_store, columns, prefix=DATASET_PREFIX):
    names = [item.name for item in object_store.walk(prefix)]
    return [
        row
        for data in filter(None, object_store.read_many(names))
        for row in pq.ParquetFile(pa.py_buffer(data)).read(columns, use_threads=False).to_pylist()
    ]


class FakeReader:
    columns, source, warnings = {}, None, ()

    def __init__(self, path, file_name, settings, day):
        self._data = path.read_bytes()

    def __iter__(self):
        if self._data == reviews.CORRUPT:
            raise InvalidFileError(CORRUPT_FILE_ERROR)
        for row_number, row in enumerate(json.loads(self._data), 1):
            if row == reviews.BLANK:
                yield WithoutText(row_number)
            elif row == reviews.INVALID:
                yield Rejected(row_number, build_message("invalid_json_line"))
            else:
                source_id = f"{reviews.get_review_id(row):020}"
                yield Review(row_number, reviews.build_text(row), None, None, source_id)


class FakeClassifier:
    def __init__(self, simulation, config, *_):
        self._simulation = simulation
        self._themes = tuple(config.themes)

    def classify(self, texts, should_continue):
        scheduler = self._simulation.scheduler
        for start in range(0, len(texts), BATCH_SIZE):
            if not should_continue():
                return
            batch = dict(enumerate(texts[start : start + BATCH_SIZE], start))
            scheduler.before_call("classify", *batch.values())
            if scheduler.should_inject_fault("model error"):
                is_permanent = scheduler.should_inject_fault("permanent error")
                raise (PermanentError if is_permanent else TransientError)(MODEL_ERROR)
            self._simulation.checker.on_model_request(self._themes, batch.values())
            if scheduler.should_inject_fault("task crash"):
                scheduler.crash_process()
            if scheduler.should_inject_fault("hang"):
                scheduler.hang_process()
            scheduler.sleep(20 * scheduler.random.random())
            labels = {
                index: Label(*reviews.compute_labels(text, self._themes), "fake-model")
                for index, text in batch.items()
            }
            yield BatchResult(labels, Usage(requests=1))


class FakeHandlerComponents(HandlerComponents):
    def __init__(self, simulation):
        self._scheduler = simulation.scheduler
        self._checker = simulation.checker

    def add_metrics(self, report, day, platform):
        """Count the labels in the day's dataset files without DuckDB, which is slow to start."""
        store, total = platform.object_store, Aggregate()
        for row in read_dataset_rows(store, ["sentiment", "themes"], get_day_prefix(day.id)):
            if row["sentiment"]:
                total.overall += Counts(**{f"{row['sentiment']}_count": 1})
                for item in row["themes"]:
                    counts = Counts(**{f"{item['sentiment']}_count": 1})
                    total.by_theme[item["theme"]] = total.get_theme_counts(item["theme"]) + counts
        themes = load_processing_config(day.config_id, store).themes
        themes = dict.fromkeys([*themes, *total.by_theme])  # A relabelling adds themes.
        return structs.replace(report, totals=total.add_labels(report.totals, themes))

    def render_page(self, report, platform, *, is_attachment=False):
        return str(report.revision)

    def update_navigation(self, date, platform):
        pass

    def update_index(self, date, platform):
        pass

    def build_digest(self, date, platform):
        """Each build has other totals, as if reviews arrived in between."""
        scheduler = self._scheduler
        scheduler.before_call("build_digest", date)
        if scheduler.should_inject_fault("digest error"):
            raise InjectedError("digest error")
        scheduler.sleep(600 * scheduler.random.random() ** 2)
        review_count = scheduler.random.randrange(1, 1000)
        return Report(
            date=date,
            revision=0,
            fingerprint="",
            is_digest=True,
            totals=Counters(review_count=review_count, by_sentiment={"negative": 0}),
        )

    def write_summary(self, report, config, settings, on_usage):
        scheduler = self._scheduler
        scheduler.before_call("write_summary")
        if scheduler.should_inject_fault("summary error"):
            raise PermanentError(MODEL_ERROR)
        scheduler.sleep(10 * scheduler.random.random())
        on_usage(Usage(requests=1))
        return f"There were {scheduler.random.randrange(1000)} reviews."

    def send_notification(self, target, outcome, get_page, delivered_ids):
        self._scheduler.before_call("send_notification", outcome.id)
        if self._scheduler.should_inject_fault("notification error"):
            return False
        self._checker.on_notification(outcome)
        self._scheduler.after_effect()
        return True


def run_simulated_operation(simulation, platform, operation, stop_event):
    """Run a relabelling with the real job. Any other kind only marks one report as stale."""
    scheduler = simulation.scheduler
    simulation.checker.on_operation_start()
    if scheduler.should_inject_fault("task crash"):
        scheduler.crash_process()
    if operation.kind == "relabel":
        run_operation(platform, operation, stop_event)
    else:
        scheduler.sleep(60 * scheduler.random.random())
        mark_reports_stale(platform, [operation.parameters["date"]])
