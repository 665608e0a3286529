"""Reads the progress that tasks record, as `veille status` does, after each of their writes."""

import gzip
import json

import pytest

from cli.runtime.relabel import plan_relabel
from cli.runtime.status import get_day_details, get_operation_progress
from job.worker import batches, shard
from shared.dataset.query import Query
from shared.domain.records import Patch, TaskProgress
from shared.platforms.factory import open_platform
from shared.storage import progress
from shared.storage.operations import submit_operation
from shared.storage.processing_config import save_processing_config
from shared.storage.transactions import read_day
from tests.support.llm import make_reviews
from tests.support.pipeline import InProcessPipeline

DATE = "2027-01-03"
LINES = [json.dumps({"text": text}).encode() + b"\n" for text in make_reviews(100)]


@pytest.fixture
def open_pipeline(make_settings, tmp_path, monkeypatch, short_backoff):
    monkeypatch.setattr(progress, "WRITE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(shard, "_MIN_COUNTED_BYTES", 0)
    monkeypatch.setattr(batches, "MAX_BATCH_REVIEWS", 40)

    def create_pipeline(on_progress_write=lambda pipeline: None, **root):
        settings = make_settings(root={"home": tmp_path, **root}, pack_reviews=10)
        pipeline = InProcessPipeline(open_platform(settings, None))
        commit = pipeline.state_store.commit

        def commit_and_observe(*writes):
            commit(*writes)
            if isinstance(writes[0], Patch) and writes[0].record_type is TaskProgress:
                on_progress_write(pipeline)

        pipeline.state_store.commit = commit_and_observe
        return pipeline

    return create_pipeline


def list_distinct_percentages(completions):
    return list(dict.fromkeys(round(100 * completion.fraction) for completion in completions))


@pytest.mark.parametrize(
    ("name", "data"), [("a.jsonl", b"".join(LINES)), ("a.jsonl.gz", gzip.compress(b"".join(LINES)))]
)
def test_progress_of_one_file_spans_its_batches(name, data, open_pipeline):
    completions = []
    pipeline = open_pipeline(lambda it: completions.append(get_day_details(it, DATE).progress))
    pipeline.upload(DATE, name, data)
    pipeline.close_day(DATE)
    assert list_distinct_percentages(completions) == list(range(10, 101, 10))
    assert completions[0].remaining_seconds is not None
    assert get_day_details(pipeline, DATE).progress is None


def test_progress_of_several_files_never_decreases(open_pipeline):
    completions = []
    pipeline = open_pipeline(lambda it: completions.append(get_day_details(it, DATE).progress))
    for index in range(5):
        pipeline.upload(DATE, f"{index}.jsonl", b"".join(LINES[index::5]))
    pipeline.close_day(DATE)
    percentages = list_distinct_percentages(completions)
    assert percentages == sorted(percentages)
    assert (len(percentages), percentages[-1]) == (10, 100)


def test_progress_of_relabelling_counts_reviews(open_pipeline):
    pipeline = open_pipeline()
    pipeline.upload(DATE, "a.jsonl", b"".join(LINES))
    pipeline.close_day(DATE)
    completions = []
    pipeline = open_pipeline(
        lambda it: completions.append(get_operation_progress(it)["relabel"]), themes={"a": "A"}
    )
    parameters = {
        "config_id": save_processing_config(pipeline.settings, pipeline.object_store),
        "review_count": plan_relabel(pipeline, Query()).review_count,
        "report_dates": [],
    } | dict.fromkeys(("start_date", "end_date"))
    submit_operation(pipeline, "relabel", "relabel", parameters)
    pipeline.run_until_idle()
    assert list_distinct_percentages(completions) == list(range(10, 101, 10))


def test_failed_progress_write_does_not_fail_day(open_pipeline):
    def raise_error(pipeline):
        raise OSError("disk full")

    pipeline = open_pipeline(raise_error)
    pipeline.upload(DATE, "a.jsonl", b"".join(LINES))
    pipeline.close_day(DATE)
    assert read_day(pipeline.state_store, DATE).status == "ok"
