"""Checks redaction, erasure and retention. Each platform's tests inherit `ErasureContract`."""

import csv
import io
import json
import time
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from msgspec import structs

from cli.runtime import erasure
from cli.runtime.corrections import correct_review
from cli.runtime.erasure_plan import plan_erasure
from job.classification.embedding import review_embedder
from shared.analytics.issue_catalog import (
    read_catalog,
    rename_issue,
    replace_issues,
    update_catalog,
)
from shared.dataset.corrections import read_correction_log
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.events import FileChanged, Sweep
from shared.domain.issues import Issue
from shared.privacy.tombstones import save_tombstone
from shared.storage import paths
from shared.storage.feature_cache import FeatureCache, ReviewFeatures
from shared.storage.prediction_cache import PredictionCache
from shared.storage.processing_config import build_processing_config
from tests.support.crashes import crash_after_write
from tests.support.fakes.model import API_KEY, ModelServer
from tests.support.issues import build_texts, embed_text
from tests.support.pipeline import InProcessPipeline

MARKER = "Zorglub"
MARKED_TEXT = f"The parcel was late and the driver {MARKER} was rude to my neighbour, twice."
PHONE_TEXT = "Still no parcel, call me on 06 39 98 12 34 or write to ada@example.com."
THEMES = {"delivery": "Delivery time and parcels", "prices": "Prices and discounts"}
DAYS = ["2026-12-01", "2026-12-02", "2026-12-03"]


def build_export(review_count, texts=None, dates=None):
    """Return a cumulative export. `texts` and `dates` replace the values of some review numbers."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(["review_id", "date", "rating", "text"])
    for number in range(review_count):
        text = (texts or {0: MARKED_TEXT, 1: PHONE_TEXT}).get(number, f"Fair price, no. {number}.")
        writer.writerow([f"shop-{number:04}", (dates or {}).get(number, DAYS[0]), 2, text])
    return stream.getvalue().encode()


def find_stored_objects(pipeline, value):
    """Return the names of the objects that hold `value`, after decompression."""
    names = []
    for prefix in pipeline.object_store.list_children(""):
        for item in pipeline.object_store.walk(prefix) if prefix.endswith("/") else ():
            data = pipeline.object_store.read(item.name)
            if data.startswith(b"PAR1"):
                data += repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
            if value.lower().encode() in data.lower():
                names.append(item.name)
    return names


def list_directories(names):
    return {name.partition("/")[0] for name in names}


def list_reviews(pipeline):
    with Dataset(pipeline.object_store) as dataset:
        return {review["source_id"]: review for review in dataset.iter_reviews(Query())}


def read_totals(pipeline, date):
    return json.loads(pipeline.object_store.read(paths.get_report_json_path(date)))["totals"]


def run_day(pipeline, date, data, name="shop.csv"):
    pipeline.upload(date, name, data)
    pipeline.close_day(date)


class _PipelineRunner:
    def __init__(self, pipeline):
        self._pipeline = pipeline

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def poll_once(self):
        self._pipeline.run_until_idle()
        return False


def forget_reviews(pipeline, *keys, delete_inputs=False, **conditions):
    plan = plan_erasure(pipeline, keys, **conditions)
    tombstone = structs.replace(plan.tombstone, should_delete_inputs=delete_inputs)
    save_tombstone(pipeline.object_store, tombstone)
    return erasure.complete_erasures(pipeline)


class ErasureContract:
    """Requires `open_platform(**settings)`, whose platforms share one empty storage."""

    @pytest.fixture
    def model(self):
        with ModelServer() as server:
            yield server

    @pytest.fixture
    def open_pipeline(self, open_platform, model, monkeypatch):
        monkeypatch.setattr(
            erasure, "open_day_runner", lambda platform, last_date: _PipelineRunner(platform)
        )

        def open_pipeline(examples=None, **privacy):
            model_settings = {"provider": "gemini", "base_url": model.url, "api_key": API_KEY}
            return InProcessPipeline(
                open_platform(
                    themes=THEMES, privacy=privacy, model=model_settings | {"examples": examples}
                )
            )

        return open_pipeline

    @pytest.fixture
    def pipeline(self, open_pipeline):
        return open_pipeline()

    def test_masked_values_reach_no_model_and_no_store(self, open_pipeline, model, tmp_path):
        examples = tmp_path / "examples.csv"
        examples.write_text("text,themes,author\nMy parcel! Ring 07700 900123,delivery,Quentin\n")
        pipeline = open_pipeline(examples)
        run_day(pipeline, DAYS[0], build_export(3))
        assert "Ring [phone]" in repr(model.calls)
        for value in ("06 39 98", "ada@example", "900123", "Quentin"):
            assert value not in repr(model.calls)
            assert list_directories(find_stored_objects(pipeline, value)) <= {"incoming"}
        assert list_directories(find_stored_objects(pipeline, "call me on [phone]")) == {
            "dataset",
            "results",
        }
        for search in ("+33639981234", "ADA@example.com", "call me on 06.39.98.12.34"):
            (match,) = plan_erasure(pipeline, search=search).matches
            assert match.key == list_reviews(pipeline)["shop-0001"]["key"]
        assert plan_erasure(pipeline, search="06 39 98 12 35").matches == []

    def test_forgotten_marker_is_in_no_store_after_a_reload(self, open_pipeline, model, tmp_path):
        examples = tmp_path / "examples.jsonl"
        examples.write_text(json.dumps({"text": MARKED_TEXT, "themes": ["delivery"]}))
        pipeline = open_pipeline(examples)
        run_day(pipeline, DAYS[0], build_export(3))
        key = list_reviews(pipeline)["shop-0000"]["key"]
        issue = Issue(id="i1", title=f"{MARKER} was rude", first_date=DAYS[0], title_key=key)
        update_catalog(pipeline.object_store, lambda catalog: replace_issues(catalog, issue))
        correct_review(pipeline, key, "mixed", {"prices": "positive"})
        run_day(pipeline, DAYS[0], build_export(4))
        run_day(pipeline, DAYS[1], build_export(6))
        pipeline.object_store.write(f"{paths.PERIOD_REPORTS_PREFIX}all.html", MARKER.encode())
        pipeline.object_store.write(f"removed/{DAYS[0]}/old.csv", build_export(1))
        assert list_directories(find_stored_objects(pipeline, MARKER)) == {
            *("incoming", "removed", "results", "dataset", "reports", "recipes", "issues")
        }
        pipeline.bus.outcomes.clear()
        model.calls.clear()

        result = forget_reviews(pipeline, search=MARKER)
        assert result.remaining_inputs == [
            *(f"incoming/{date}/shop.csv" for date in DAYS[:2]),
            f"removed/{DAYS[0]}/old.csv",
        ]
        assert find_stored_objects(pipeline, MARKER) == result.remaining_inputs
        assert read_totals(pipeline, DAYS[0])["reviews"] == 3
        assert read_totals(pipeline, DAYS[0])["duplicates"] == 1
        assert read_catalog(pipeline.object_store).issues[0].title_key is None
        assert read_correction_log(pipeline.object_store).versions == {}
        assert pipeline.bus.outcomes == []
        assert model.calls == []

        run_day(pipeline, DAYS[2], build_export(7))
        pipeline.close_day(DAYS[0], force=True)
        assert MARKER not in repr(model.calls)
        assert read_totals(pipeline, DAYS[2])["reviews"] == 1
        assert len(forget_reviews(pipeline, search=MARKER, delete_inputs=True).deleted_inputs) == 4
        assert find_stored_objects(pipeline, MARKER) == []
        assert sorted(list_reviews(pipeline)) == [f"shop-{number:04}" for number in range(1, 7)]

    def test_forget_erases_earlier_and_later_versions(self, pipeline):
        run_day(pipeline, DAYS[0], build_export(3))
        run_day(pipeline, DAYS[1], build_export(4, {0: "Solved.", 1: PHONE_TEXT}))
        forget_reviews(pipeline, source_id="shop-0000")
        run_day(pipeline, DAYS[2], build_export(5, {0: f"{MARKER} is back.", 1: PHONE_TEXT}))
        assert list_directories(find_stored_objects(pipeline, MARKER)) == {"incoming"}
        assert "shop-0000" not in list_reviews(pipeline)
        assert read_totals(pipeline, DAYS[2])["reviews"] == 1

    def test_forget_keeps_another_review_with_the_same_text(self, pipeline):
        export = build_export(3, {0: MARKED_TEXT, 1: MARKED_TEXT})
        run_day(pipeline, DAYS[0], export)
        forget_reviews(pipeline, list_reviews(pipeline)["shop-0000"]["key"])
        pipeline.close_day(DAYS[0], force=True)
        assert sorted(list_reviews(pipeline)) == ["shop-0001", "shop-0002"]

    def test_forget_erases_a_review_of_a_failed_day(self, pipeline):
        run_day(pipeline, DAYS[0], build_export(3))
        run_day(pipeline, DAYS[0], b"\x00\x01", name="broken.xlsx")
        assert plan_erasure(pipeline, search=MARKER).unsearched_objects == [
            f"incoming/{DAYS[0]}/broken.xlsx"
        ]
        forget_reviews(pipeline, search=MARKER)
        assert list_directories(find_stored_objects(pipeline, MARKER)) == {"incoming"}

    def test_forget_erases_a_review_of_an_open_day_and_keeps_its_input(self, pipeline):
        date = time.strftime("%Y-%m-%d", time.gmtime())
        pipeline.upload(date, "shop.csv", build_export(3))
        pipeline.run_until_idle(FileChanged(name=f"incoming/{date}/shop.csv"))
        result = forget_reviews(pipeline, search=MARKER, delete_inputs=True)
        assert find_stored_objects(pipeline, MARKER) == result.remaining_inputs
        pipeline.close_day(date)
        assert sorted(list_reviews(pipeline)) == ["shop-0001", "shop-0002"]

    @pytest.mark.parametrize("is_renamed", [False, True])
    def test_forget_erases_embeddings_and_titles(self, open_pipeline, monkeypatch, is_renamed):
        monkeypatch.delenv("VEILLE_ISSUES__ENABLED")
        embedder = SimpleNamespace(embed_texts=lambda texts: list(map(embed_text, texts)))
        monkeypatch.setattr(review_embedder, "load_review_embedder", lambda name: embedder)
        pipeline, texts = open_pipeline(), build_texts(MARKER, 6)
        run_day(pipeline, DAYS[0], build_export(6, dict(enumerate(texts))))
        run_day(pipeline, DAYS[1], build_export(7, dict(enumerate(texts))))
        fingerprint = build_processing_config(pipeline.settings).fingerprint
        cache = PredictionCache(pipeline.cache_backend, fingerprint)
        assert all(label.embedding for label in cache.get_predictions(texts).values())
        assert "issues" in list_directories(find_stored_objects(pipeline, MARKER))
        if is_renamed:
            rename_issue(pipeline.object_store, "i1", "Rude drivers")
        forget_reviews(pipeline, search=MARKER, delete_inputs=True)
        assert find_stored_objects(pipeline, MARKER) == []
        assert [label.embedding for label in cache.get_predictions(texts).values()] == [None] * 6

    def test_forget_erases_stored_features(self, pipeline):
        texts = [f"Ask for {MARKER}", "The parcel was late"]
        run_day(pipeline, DAYS[0], build_export(2, dict(enumerate(texts))))
        cache = FeatureCache(pipeline.cache_backend)
        cache.save_features(dict.fromkeys(texts, ReviewFeatures(b"review", b"clauses")), "v1")
        forget_reviews(pipeline, search=MARKER, delete_inputs=True)
        assert list(cache.get_features(texts, "v1")) == texts[1:]

    @pytest.mark.parametrize("write_index", [0, 2, 5])
    def test_interrupted_erasure_resumes(self, pipeline, monkeypatch, write_index):
        run_day(pipeline, DAYS[0], build_export(3))
        crash_after_write(monkeypatch, pipeline.object_store, write_index)
        with pytest.raises(InterruptedError):
            forget_reviews(pipeline, search=MARKER, delete_inputs=True)
        pipeline.bus.events.clear()
        assert erasure.complete_erasures(pipeline).erasure_count == 1
        assert find_stored_objects(pipeline, MARKER) == []
        assert read_totals(pipeline, DAYS[0])["reviews"] == 2

    def test_replaced_results_are_garbage_collected(self, pipeline):
        run_day(pipeline, DAYS[0], build_export(3))
        run_day(pipeline, DAYS[0], build_export(3, {0: "Corrected."}))
        assert find_stored_objects(pipeline, MARKER) == []

    def test_enabling_redaction_redacts_stored_texts_at_no_cost(self, open_pipeline, model):
        pipeline = open_pipeline(redact=False)
        pipeline.sweep()
        run_day(pipeline, DAYS[0], build_export(3))
        assert "reports" in list_directories(find_stored_objects(pipeline, "ada@example"))
        model.calls.clear()
        pipeline = open_pipeline()
        pipeline.sweep()
        run_day(pipeline, DAYS[1], build_export(3))
        assert list_directories(find_stored_objects(pipeline, "ada@example")) == {"incoming"}
        assert read_totals(pipeline, DAYS[1])["duplicates"] == 3
        assert not model.requested_texts

    def test_retention_removes_old_texts_and_inputs_and_keeps_labels(self, open_pipeline):
        pipeline, today = open_pipeline(), time.strftime("%Y-%m-%d", time.gmtime())
        old_day, dates = "2020-01-01", {0: "2020-01-01", 1: "2020-01-01", 2: today}
        run_day(pipeline, old_day, build_export(2, dates=dates))
        run_day(pipeline, today, build_export(3, dates=dates))
        expected_reviews, expected_totals = list_reviews(pipeline), read_totals(pipeline, old_day)
        pipeline = open_pipeline(retention_days=365)
        pipeline.run_until_idle(Sweep(scheduled=False))
        assert find_stored_objects(pipeline, MARKER) == [f"incoming/{today}/shop.csv"]
        for source_id in ("shop-0000", "shop-0001"):
            expected_reviews[source_id] |= {"text": None, "masked_hashes": None}
        assert list_reviews(pipeline) == expected_reviews
        assert read_totals(pipeline, old_day) == expected_totals
        assert pipeline.bus.outcomes == []
