"""Flex tier requests to the fake model server: billing, fallback, errors and settings."""

import pytest
from google.oauth2.credentials import Credentials
from pydantic import ValidationError

from cli.runtime.doctor import run_checks
from shared.domain.errors import PermanentError, TransientError, UsageError
from shared.llm.pricing import Price, get_model_price
from shared.settings.root import Settings
from shared.storage.processing_config import build_processing_config
from tests.support.llm import ClassificationRun, build_expected_labels, make_reviews

pytestmark = pytest.mark.usefixtures("short_backoff")

TEXTS = make_reviews(30)
PRICES = {"price_in": 1e6, "price_out": 1e6}
"""One dollar per token, on the standard tier."""
SHORT_WINDOW = {"schedule": {"deadline_minutes": 1.2 / 60}}
"""A flex window of 0.6 s."""


@pytest.fixture
def make_flex_settings(make_settings, monkeypatch):
    monkeypatch.setattr("google.auth.default", lambda scopes: (Credentials(token="token"), None))

    def build_settings(backend="gemini", root=None, **model):
        model = {"tier": "flex", "pack_reviews": 10, **PRICES} | model
        if backend == "vertex":
            root = {"google": {"project": "my-project"}} | (root or {})
            return make_settings("gemini", root, **{"api_key": "", "location": "global"} | model)
        if backend == "openai":
            model = {"name": "gpt-5-mini"} | model
        return make_settings(backend, root, **model)

    return build_settings


def count_tokens(usage):
    return usage.input_tokens + usage.output_tokens


@pytest.mark.parametrize("backend", ["vertex", "gemini", "openai"])
@pytest.mark.parametrize(("has_flex_tier", "price"), [(True, 0.5), (False, 1)])
def test_flex_request_is_billed_by_reported_tier(
    backend, has_flex_tier, price, server, make_flex_settings
):
    server.has_flex_tier = has_flex_tier
    run = ClassificationRun(make_flex_settings(backend)).classify(TEXTS)
    assert run.labels == build_expected_labels(TEXTS)
    assert {call.request.tier for call in server.calls} == {"flex"}
    assert run.usage.cost == pytest.approx(price * count_tokens(run.usage))


@pytest.mark.parametrize("backend", ["vertex", "gemini", "openai"])
def test_default_tier_is_standard(backend, server, make_flex_settings):
    run = ClassificationRun(make_flex_settings(backend, tier="standard")).classify(TEXTS)
    assert {call.request.tier for call in server.calls} == {"standard"}
    assert run.usage.cost == pytest.approx(count_tokens(run.usage))


@pytest.mark.parametrize("fault", [{"flex_status": 429}, {"flex_status": 503}, {"flex_latency": 1}])
def test_unavailable_flex_tier_falls_back_to_standard(fault, server, make_flex_settings):
    vars(server).update(fault)
    settings = make_flex_settings(
        root=SHORT_WINDOW, flex_request_seconds=0.2, patience_seconds=0.01
    )
    run = ClassificationRun(settings).classify(TEXTS)
    assert run.labels == build_expected_labels(TEXTS)
    assert server.calls[0].request.tier == "flex"
    assert run.usage.cost == pytest.approx(count_tokens(run.usage))


def test_load_shedding_neither_splits_batch_nor_ends_flex_tier(server, make_flex_settings):
    server.statuses = [503, 429] * 10
    run = ClassificationRun(make_flex_settings(patience_seconds=0.001)).classify(TEXTS)
    assert run.labels == build_expected_labels(TEXTS)
    assert {(call.tier, len(call.reviews)) for call in server.calls} == {("flex", 10)}


def test_flex_request_outlasts_standard_timeout(server, make_flex_settings):
    server.flex_latency = 0.1
    run = ClassificationRun(make_flex_settings(request_seconds=0.01)).classify(TEXTS)
    assert run.usage.requests == len(server.calls) == 3


def test_review_that_crashes_server_is_rejected_on_flex_tier(server, make_flex_settings):
    server.should_crash = lambda review: review == TEXTS[0]
    run = ClassificationRun(make_flex_settings(pack_reviews=30, max_requests=1)).classify(TEXTS)
    assert run.failures.keys() == {0}
    assert {call.tier for call in server.calls} == {"flex"}


def test_outage_of_both_tiers_fails_attempt(server, make_flex_settings):
    server.status = 429
    settings = make_flex_settings(
        root=SHORT_WINDOW, flex_request_seconds=0.5, patience_seconds=0.05
    )
    with pytest.raises(TransientError, match="every request was rate limited"):
        ClassificationRun(settings).classify(TEXTS)


@pytest.mark.parametrize("backend", ["vertex", "gemini", "openai"])
def test_rejected_tier_error_names_setting(backend, server, make_flex_settings):
    server.flex_status = 400
    with pytest.raises(PermanentError, match=r"so remove model\.tier"):
        ClassificationRun(make_flex_settings(backend)).classify(TEXTS)


def test_invalid_key_error_does_not_name_tier(server, make_flex_settings):
    server.status = 401
    with pytest.raises(PermanentError, match=r"check model\.api_key"):
        ClassificationRun(make_flex_settings()).classify(TEXTS)


@pytest.mark.parametrize("location", [None, "eu", "europe-west1", "us"])
def test_vertex_flex_outside_global_sends_nothing(location, server, make_flex_settings):
    with pytest.raises(UsageError, match='flex tier only in the location "global"'):
        ClassificationRun(make_flex_settings("vertex", location=location)).classify(TEXTS)
    assert server.calls == []


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model": {"provider": "embedded", "tier": "flex"}}, "needs model.provider"),
        ({"model": {"tier": "flex"}, "schedule": {"deadline_minutes": 30}}, "minutes above 30"),
    ],
)
def test_settings_reject_flex_tier_that_cannot_apply(values, message):
    with pytest.raises(ValidationError, match=message):
        Settings(**values)


def test_tier_does_not_change_config_id(make_flex_settings):
    flex, standard = (
        build_processing_config(make_flex_settings(tier=tier)) for tier in ("flex", "standard")
    )
    assert flex.id == standard.id


def test_flex_price_of_other_provider_is_not_discounted(make_flex_settings):
    settings = make_flex_settings("openai", name="openai/gpt-oss-120b")
    assert get_model_price(build_processing_config(settings), settings, "flex") == Price(1e6, 1e6)


@pytest.mark.parametrize(
    ("fault", "level"),
    [
        ({}, "ok"),
        ({"has_flex_tier": False}, "warning"),
        ({"flex_status": 429}, "warning"),
        ({"flex_status": 400}, "fault"),
    ],
)
def test_doctor_checks_flex_tier(fault, level, server, tmp_path, monkeypatch):
    vars(server).update(fault)
    for name, value in (server.get_environment() | {"VEILLE_MODEL__TIER": "flex"}).items():
        monkeypatch.setenv(name, value)
    results = run_checks(tmp_path, None, include_model=True)
    assert [result.level for result in results if result.check == "tier"] == [level]
