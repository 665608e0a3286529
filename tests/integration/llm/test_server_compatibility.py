"""The clients against loopback fakes that reproduce real servers' behaviour."""

import contextlib
import json
import socket
import threading
import traceback

import pytest

from shared.domain.errors import PermanentError, TransientError
from shared.llm.completion import CompletionRequest, RateLimitError
from shared.llm.providers import create_llm_client
from shared.settings.root import Settings
from shared.storage.processing_config import build_processing_config
from tests.support.fakes.loopback import HOST, LoopbackServer
from tests.support.llm import ClassificationRun, build_expected_labels, make_reviews

REVIEW = "Zoé Marchand waited for her parcel"
REQUEST = CompletionRequest("Label each review.", f"1 {REVIEW}", 100)
both_providers = pytest.mark.parametrize("provider", ["gemini", "openai"])


def build_success(content="ok", finish_reason="stop", usage=None, **message):
    """Return a response that is valid in both protocols."""
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    candidate = {"content": {"parts": [{"text": content}]}, "finishReason": finish_reason.upper()}
    return 200, {"choices": [choice], "usage": usage, "candidates": [candidate]}


def build_error(status, message, **fields):
    return status, {"error": {"code": status, "message": message, **fields}}


def create_client(provider, base_url, **model):
    model = {"name": "gemini-3.5-flash-lite", "api_key": "test-key"} | model
    prices = {"price_in": 1, "price_out": 1}
    settings = Settings(model={"provider": provider, "base_url": base_url} | prices | model)
    return create_llm_client(build_processing_config(settings), settings)


@pytest.fixture
def requests():
    return []


@pytest.fixture
def connect(requests):
    """Return a function that serves `handler(body)` and returns a client of that server."""

    def connect(handler, provider="openai", path="", **model):
        def handle_request(request):
            requests.append(request)
            status, body = handler(json.loads(request.body))
            return status, {"Content-Type": "application/json"}, json.dumps(body).encode()

        server = stack.enter_context(LoopbackServer(handle_request))
        return create_client(provider, server.url + path, **model)

    with contextlib.ExitStack() as stack:
        yield connect


def reject_parameters(*names):
    def handle(body):
        for name in names:
            if name in body:
                return build_error(400, f"Unsupported parameter: '{name}'")
        return build_success()

    return handle


@pytest.mark.parametrize(
    "names",
    [
        ["max_tokens"],
        ["temperature"],
        ["response_format"],
        ["max_tokens", "max_completion_tokens", "temperature"],
    ],
)
def test_create_completion_omits_rejected_parameters(names, connect):
    completion_request = CompletionRequest("a", "b", 8, {"type": "object"})
    assert connect(reject_parameters(*names)).create_completion(completion_request, 5).text == "ok"


def test_create_completion_reuses_adapted_parameters(connect, requests):
    client = connect(reject_parameters("max_tokens", "temperature"))
    client.create_completion(REQUEST, 5)
    requests.clear()
    client.create_completion(REQUEST, 5)
    assert [json.loads(request.body)["max_completion_tokens"] for request in requests] == [100]


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "text", "text": "o"}, {"type": "text", "text": "k"}],
        [{"type": "thinking", "thinking": [{"text": "draft"}]}, {"type": "text", "text": "ok"}],
        "<think>\ndraft\n</think>\n\nok",
        "draft</think>ok",
        "ok<think>draft",
    ],
)
def test_create_completion_returns_only_response_text(content, connect):
    assert connect(lambda _: build_success(content)).create_completion(REQUEST, 5).text == "ok"


@both_providers
@pytest.mark.parametrize("usage", [None, {"prompt_tokens": None, "completion_tokens": None}])
def test_create_completion_estimates_missing_usage_including_thinking(provider, usage, connect):
    content = f"<think>{'word ' * 900}</think>ok"
    completion = connect(lambda _: build_success(content, usage=usage), provider).create_completion(
        REQUEST, 5
    )
    assert completion.usage.input_tokens >= 10
    assert completion.usage.output_tokens >= 900


@pytest.mark.parametrize(("review_size", "expected"), [(10, "stop"), (9000, "too_long")])
def test_thinking_allowance_does_not_cause_context_overflow(review_size, expected, connect):
    def handle(body):
        if len(body["messages"][1]["content"]) + body.get("max_tokens", 0) > 8192:
            return build_error(400, "This model's maximum context length is 8192 tokens.")
        return build_success()

    completion_request = CompletionRequest("a", "x" * review_size, 100)
    assert (
        connect(handle, thinking="low").create_completion(completion_request, 5).finish_reason
        == expected
    )


def test_create_completion_adds_allowance_when_model_thinks_by_default(connect):
    def handle(body):
        usage = {"prompt_tokens": 10, "completion_tokens": min(500, body["max_tokens"])}
        if body["max_tokens"] < 500:
            return build_success("", "length", usage, reasoning="Let me see")
        return build_success(usage=usage)

    completion = connect(handle).create_completion(REQUEST, 5)
    assert completion.text == "ok"
    assert completion.usage.output_tokens == 600


def test_create_completion_replaces_rejected_minimal_thinking(connect):
    def handle(body):
        if body["reasoning_effort"] == "minimal":
            return build_error(400, "invalid reasoning value: 'minimal'")
        return build_success()

    assert connect(handle, thinking="minimal").create_completion(REQUEST, 5).text == "ok"


def test_create_completion_preserves_query_string(connect, requests):
    connect(lambda _: build_success(), path="/v1/?api-version=1").create_completion(REQUEST, 5)
    assert requests[0].path == "/v1/chat/completions?api-version=1"


@both_providers
@pytest.mark.parametrize("message", ["Refusé.", "Flagged: the temperature and max_tokens"])
def test_create_completion_returns_blocked_when_review_causes_400(provider, message, connect):
    def handle(body):
        return build_error(400, message) if "Marchand" in str(body) else build_success()

    assert connect(handle, provider).create_completion(REQUEST, 5).finish_reason == "blocked"


@both_providers
def test_create_completion_raises_when_instructions_cause_400(provider, connect):
    def handle(body):
        return build_error(400, str(body)) if "Marchand" in str(body) else build_success()

    with pytest.raises(PermanentError, match=r"model\.examples") as raised:
        connect(handle, provider).create_completion(
            CompletionRequest(f"Example: {REVIEW}", "1 Fine", 8), 5
        )
    assert "Marchand" not in str(raised.value)


@both_providers
def test_create_completion_raises_with_hint_when_configuration_causes_400(
    provider, connect, requests
):
    client = connect(lambda _: build_error(400, "no thinking here"), provider, thinking="high")
    with pytest.raises(PermanentError, match=r"no thinking here.*model\.thinking"):
        client.create_completion(REQUEST, 5)
    assert len(requests) == 2


@both_providers
@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 422, 429, 500])
def test_error_excludes_echoed_review(provider, status, connect, caplog):
    def handle(body):
        return build_error(status, json.dumps(body.get("messages") or body["contents"]))

    caplog.set_level("INFO")
    with pytest.raises((TransientError, PermanentError)) as raised:
        connect(handle, provider).create_completion(REQUEST, 5)
    assert "Marchand" not in "".join(traceback.format_exception(raised.value)) + caplog.text


@both_providers
@pytest.mark.parametrize(
    ("response", "hint"),
    [
        (build_error(402, "Payment required"), "add credit"),
        (build_error(429, "Quota", type="insufficient_quota"), "add credit"),
        (build_error(429, "Your prepayment credits are depleted."), "add credit"),
        (build_error(429, "Quota", details=[{"quotaId": "RequestsPerDayPerModel"}]), "daily quota"),
    ],
)
def test_exhausted_credit_or_daily_quota_is_permanent(provider, response, hint, connect, requests):
    with pytest.raises(PermanentError, match=hint):
        connect(lambda _: response, provider).create_completion(REQUEST, 5)
    assert len(requests) == 1


def test_echoed_review_does_not_make_rate_limit_permanent(connect):
    with pytest.raises(RateLimitError):
        connect(lambda body: build_error(429, str(body))).create_completion(
            CompletionRequest("a", "Twice per day", 8), 5
        )


@both_providers
def test_timeout_closes_trickling_response(provider):
    disconnected = threading.Event()

    def send_slowly():
        with listener.accept()[0] as connection:
            try:
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 200\r\n\r\n")
                for _ in range(200):
                    connection.sendall(b" ")
                    disconnected.wait(0.05)
            except ConnectionError:
                disconnected.set()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=send_slowly, daemon=True).start()
        client = create_client(provider, f"http://{HOST}:{listener.getsockname()[1]}")
        with pytest.raises(TransientError, match="Timeout"):
            client.create_completion(REQUEST, 1)
        assert disconnected.wait(5)


def test_gemini_server_timeout_is_at_least_10_seconds(connect, requests):
    connect(lambda _: build_success(), "gemini").create_completion(REQUEST, 5)
    assert requests[0].headers["X-Server-Timeout"] == "10"


def test_gemini_minimal_thinking_has_allowance(connect, requests):
    connect(lambda _: build_success(), "gemini").create_completion(REQUEST, 5)
    assert json.loads(requests[0].body)["generationConfig"]["maxOutputTokens"] == 2100


def test_gemini_latest_alias_uses_v1beta(connect, requests):
    connect(lambda _: build_success(), "gemini", name="gemini-flash-latest").create_completion(
        REQUEST, 5
    )
    assert requests[0].path.startswith("/v1beta/")


@pytest.mark.parametrize("reason", ["ESCALATION", "LANGUAGE"])
def test_gemini_filter_finish_reason_is_blocked(reason, connect):
    client = connect(lambda _: build_success("", reason), "gemini")
    assert client.create_completion(REQUEST, 5).finish_reason == "blocked"


def test_gemini_suspended_account_is_permanent(connect):
    with pytest.raises(PermanentError, match="Prohibited Use Policy"):
        connect(lambda _: build_success("", "PUP_LIMITED_DISABLED"), "gemini").create_completion(
            REQUEST, 5
        )


@both_providers
def test_classifier_rejects_only_filtered_review(provider, server, make_settings, monkeypatch):
    serve = server.serve
    monkeypatch.setattr(
        server,
        "serve",
        lambda request: (
            build_error(400, request.text) if REVIEW in request.text else serve(request)
        ),
    )
    result = ClassificationRun(make_settings(provider)).classify([*make_reviews(7), REVIEW])
    assert list(result.failures) == [7]
    assert result.labels == build_expected_labels(make_reviews(7))
