"""Issues in the real handlers and tasks, with a fake LLM and a fake encoder."""

import json
from collections import defaultdict

import pytest

from cli.runtime import issues
from job.classification.embedding import review_embedder
from shared.analytics import issue_updates
from shared.analytics.embeddings import find_similar_reviews
from shared.analytics.issue_catalog import read_catalog, remove_quoted_titles
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.errors import PermanentError, TransientError
from shared.domain.events import SynthesisRequested
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.storage.operations import submit_operation
from shared.storage.transactions import request_report_rebuild
from tests.support.issues import build_texts, embed_text
from tests.support.pipeline import InProcessPipeline

DAY_1, DAY_2 = "2027-01-03", "2027-01-04"
LOGIN, SYNC = build_texts("Login", 6), build_texts("Sync", 4)


class FakeEmbedder:
    def __init__(self):
        self.texts = []
        self.load_error = None

    def load(self, encoder_name):
        if self.load_error:
            raise self.load_error
        return self

    def embed_texts(self, texts):
        self.texts += texts
        return list(map(embed_text, texts))


@pytest.fixture
def embedder(monkeypatch):
    embedder = FakeEmbedder()
    monkeypatch.setattr(review_embedder, "load_review_embedder", embedder.load)
    return embedder


@pytest.fixture
def pipeline(tmp_path, make_settings, embedder):
    return InProcessPipeline(EmbeddedPlatform(make_settings(root={"home": tmp_path})))


def run_day(pipeline, date, texts, name="reviews.jsonl"):
    lines = (
        json.dumps({"id": f"{name}-{date}-r{n}", "text": text}) for n, text in enumerate(texts)
    )
    pipeline.upload(date, name, "\n".join(lines).encode())
    pipeline.close_day(date)


def read_reviews(pipeline):
    with Dataset(pipeline.object_store) as dataset:
        return list(dataset.iter_reviews(Query()))


def read_groups(pipeline):
    groups = defaultdict(set)
    for review in read_reviews(pipeline):
        groups[review["issue"]].add(review["text"])
    return groups


def read_report(pipeline, date):
    return json.loads(pipeline.object_store.read(f"reports/{date}/report.json"))


def read_issue(pipeline, issue_id):
    return read_catalog(pipeline.object_store).find_issue(issue_id)


def test_next_day_joins_existing_issue(pipeline):
    run_day(pipeline, DAY_1, LOGIN + SYNC)
    run_day(pipeline, DAY_2, late_texts := build_texts("Sync", 1, start=10))
    assert read_groups(pipeline) == {"i1": set(LOGIN), "i2": {*SYNC, *late_texts}}


def test_pooled_reviews_of_two_days_form_issue(pipeline):
    run_day(pipeline, DAY_1, LOGIN + SYNC[:2])
    run_day(pipeline, DAY_2, SYNC[2:])
    assert read_groups(pipeline)["i2"] == set(SYNC)
    assert read_issue(pipeline, "i2").first_date == DAY_1


def test_replaced_file_keeps_issue_ids_and_reassigns_edited_review(pipeline, embedder):
    run_day(pipeline, DAY_1, LOGIN + SYNC)
    (edited_text,) = build_texts("Sync", 1, start=10)
    run_day(pipeline, DAY_1, [edited_text, *LOGIN[1:], *SYNC])
    assert read_groups(pipeline) == {"i1": set(LOGIN[1:]), "i2": {edited_text, *SYNC}}
    assert sorted(embedder.texts) == sorted([edited_text, *LOGIN, *SYNC])


@pytest.mark.parametrize("function_name", ["save_assignments", "materialize_assignments"])
def test_interrupted_update_is_completed_by_retry(pipeline, monkeypatch, function_name):
    def raise_error(*arguments):
        raise TransientError("injected")

    with monkeypatch.context() as patch:
        patch.setattr(issue_updates, function_name, raise_error)
        with pytest.raises(TransientError):
            run_day(pipeline, DAY_1, LOGIN + SYNC)
    pipeline.clock.now = lambda now=pipeline.clock.now: now() + 3600
    pipeline.run_until_idle(SynthesisRequested(date=DAY_1))
    assert read_groups(pipeline) == {"i1": set(LOGIN), "i2": set(SYNC)}


def test_merge_moves_past_and_future_reviews(pipeline):
    run_day(pipeline, DAY_1, LOGIN + SYNC)
    issues.merge_issues(pipeline, "i1", ["i2"])
    run_day(pipeline, DAY_2, late_texts := build_texts("Sync", 1, start=10))
    run_day(pipeline, DAY_1, other_texts := ["Other is broken, please fix"], name="other.jsonl")
    assert read_groups(pipeline) == {"i1": {*LOGIN, *SYNC, *late_texts}, None: set(other_texts)}


def test_llm_writes_titles_of_new_issues(pipeline, server):
    server.summary_texts = ['i1: "Login fails".\ni2: See https://example.com\ni9: Unknown']
    run_day(pipeline, DAY_1, LOGIN + SYNC)
    assert read_issue(pipeline, "i1").title == "Login fails"
    assert read_issue(pipeline, "i2").title in SYNC


def test_failed_title_request_keeps_quoted_titles(pipeline, server):
    server.summary_status = 400
    run_day(pipeline, DAY_1, LOGIN)
    assert read_issue(pipeline, "i1").title in LOGIN


def test_removed_title_is_selected_again_without_model_request(pipeline, server):
    run_day(pipeline, DAY_1, LOGIN)
    call_count = len(server.calls)
    remove_quoted_titles(pipeline.object_store, [read_issue(pipeline, "i1").title_key])
    request_report_rebuild(pipeline, [DAY_1])
    pipeline.run_until_idle()
    assert read_issue(pipeline, "i1").title in LOGIN
    assert len(server.calls) == call_count


def test_encoder_failure_is_warning_until_backfill(pipeline, embedder):
    embedder.load_error = PermanentError("the model hub is unreachable")
    run_day(pipeline, DAY_1, LOGIN)
    report = read_report(pipeline, DAY_1)
    assert report["status"] == "ok"
    assert [warning["code"] for warning in report["warnings"]] == ["embeddings_missing"]

    embedder.load_error = None
    submit_operation(pipeline, "issues", "issues", {})
    pipeline.run_until_idle()
    pipeline.sweep()
    assert read_groups(pipeline) == {"i1": set(LOGIN)}
    assert read_report(pipeline, DAY_1)["warnings"] == []


def test_find_similar_reviews_returns_same_topic_first(pipeline):
    run_day(pipeline, DAY_1, LOGIN + SYNC)
    keys = {review["text"]: review["key"] for review in read_reviews(pipeline)}
    with Dataset(pipeline.object_store) as dataset:
        nearest = find_similar_reviews(dataset, keys[SYNC[0]], limit=3)
    assert {key for key, _ in nearest} == {keys[text] for text in SYNC[1:]}


def test_daily_report_marks_only_created_issue_as_new(pipeline):
    run_day(pipeline, DAY_1, LOGIN)
    run_day(pipeline, DAY_2, SYNC + build_texts("Login", 1, start=10))
    assert [
        (issue["id"], issue["review_count"], issue["first_date"], issue["is_new"])
        for issue in read_report(pipeline, DAY_2)["issues"]
    ] == [("i2", 4, DAY_2, True), ("i1", 1, DAY_1, False)]


def test_rename_and_mute_rebuild_report_silently(pipeline):
    run_day(pipeline, DAY_1, LOGIN + SYNC)
    issues.rename_issue(pipeline, "i1", "Login fails")
    issues.mute_issue(pipeline, "i2")
    pipeline.run_until_idle()
    assert [issue["title"] for issue in read_report(pipeline, DAY_1)["issues"]] == ["Login fails"]
    assert len(pipeline.bus.outcomes) == 1
