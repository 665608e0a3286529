import json

import pytest

from cli.runtime.estimate import estimate_files
from cli.runtime.replay import run_files
from functions.handlers.routing import handle_event
from shared.domain.errors import UsageError
from shared.domain.events import CloseDay
from shared.domain.records import Day, Patch
from shared.platforms.factory import open_platform
from shared.storage.transactions import read_day
from shared.storage.usage import read_day_usage
from tests.support.llm import make_reviews
from tests.support.pipeline import InProcessPipeline

DATE = "2027-01-03"
REVIEWS = "".join(json.dumps({"text": text}) + "\n" for text in make_reviews(30)).encode()


@pytest.fixture
def open_pipeline(make_settings, tmp_path, short_backoff):
    def create_pipeline(root=None, **model):
        model = {"tier": "flex", "pack_reviews": 10, "price_in": 100, "price_out": 100} | model
        root = {"home": tmp_path / "home"} | (root or {})
        return InProcessPipeline(open_platform(make_settings("gemini", root, **model), None))

    return create_pipeline


def test_day_counts_flex_labels_and_standard_summary(open_pipeline, server):
    pipeline = open_pipeline()
    pipeline.upload(DATE, "a.jsonl", REVIEWS)
    pipeline.close_day(DATE)
    assert [call.tier for call in server.calls] == ["flex", "flex", "flex", "standard"]
    *costs, summary_cost = ((call.input_tokens + call.output_tokens) / 1e4 for call in server.calls)
    assert read_day_usage(pipeline, DATE).cost == pytest.approx(sum(costs) / 2 + summary_cost)


def test_change_of_tier_reuses_cached_labels(open_pipeline, server):
    for date, tier in ((DATE, "flex"), ("2027-01-04", "standard")):
        pipeline = open_pipeline(tier=tier)
        pipeline.upload(date, "a.jsonl", REVIEWS)
        pipeline.close_day(date)
    assert len(server.requested_texts) == 30


@pytest.mark.parametrize(("minutes_since_close", "tier"), [(44, "flex"), (46, "standard")])
def test_job_tier_depends_on_time_since_close(minutes_since_close, tier, open_pipeline, server):
    pipeline = open_pipeline()
    pipeline.upload(DATE, "a.jsonl", REVIEWS)
    handle_event(CloseDay(date=DATE, request_id="1"), pipeline)
    closed_at = pipeline.clock.now() - 60 * minutes_since_close
    pipeline.state_store.commit(Patch(Day, DATE, {"closed_at": closed_at}))
    pipeline.run_until_idle()
    assert {call.tier for call in server.calls if call.reviews} == {tier}


@pytest.mark.parametrize(("has_flex_tier", "status"), [(True, "ok"), (False, "failed")])
def test_daily_cap_counts_reported_tier(has_flex_tier, status, open_pipeline, server):
    server.has_flex_tier = has_flex_tier
    server.count_tokens = lambda text: 100  # A request costs $0.04 on the standard tier.
    pipeline = open_pipeline(daily_cap=0.07, max_requests=1)
    pipeline.upload(DATE, "a.jsonl", REVIEWS)
    pipeline.close_day(DATE)
    assert read_day(pipeline.state_store, DATE).status == status


def test_estimate_discounts_labels_but_not_summary(open_pipeline, tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(REVIEWS)
    flex, standard = (
        estimate_files(open_pipeline(tier=tier), [path]).usage.cost for tier in ("flex", "standard")
    )
    assert standard / 2 < flex < standard


def test_run_rejects_flex_tier_in_eu_before_copying_files(make_settings, tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(REVIEWS)
    root = {"home": tmp_path / "home", "google": {"project": "my-project"}}
    platform = open_platform(make_settings("gemini", root, tier="flex", api_key=""), None)
    with pytest.raises(UsageError, match='not in "eu"'):
        run_files(platform, [path], DATE)
    assert not list(platform.object_store.walk("incoming/"))
