"""Behaviour common to the provider clients: timeout, error diagnosis and token accounting."""

import asyncio
import functools
import json
import re
import threading
from abc import ABC, abstractmethod
from typing import get_args
from urllib.parse import parse_qsl, urlsplit

import httpx2
from msgspec import Struct, structs

from shared.domain.errors import PermanentError, TransientError
from shared.domain.labels import Usage
from shared.i18n.messages import Message, build_message
from shared.llm.completion import Completion, CompletionRequest, FinishReason, estimate_token_count
from shared.llm.http_errors import ResponseError, classify_error
from shared.llm.pricing import get_model_price
from shared.settings.model import Tier
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

_THINKING_TOKENS = 16_000
# Models may still think briefly at the "minimal" level.
_THINKING_TOKENS_BY_LEVEL = {None: 0, "none": 0, "minimal": 2_000}
_PROBE_INSTRUCTIONS = "Reply with one word."
_PROBE_TEXT = "good: Good."  # One line in the format of the classification prompt.
_CONTENT_FILTER_STATUSES = (400, 403, 406, 422, 451)
_MAX_DETAIL_LENGTH = 300
_MIN_SECRET_LENGTH = 6

_TAG = "(?:think|thinking|thought|reasoning)"
_THINKING_BLOCK = re.compile(rf"<{_TAG}>.*?(?:</{_TAG}>|\Z)", re.DOTALL | re.IGNORECASE)
# Some chat templates put the opening tag in the prompt, so the response has only the closing one.
_THINKING_PREFIX = re.compile(rf"\A.*</{_TAG}>", re.DOTALL | re.IGNORECASE)


class RequestOptions(Struct, frozen=True, kw_only=True):
    """The request parameters that a client adapts to its server."""

    thinking: str | None
    thinking_tokens: int
    """Added to the output limit, which covers both thinking and response text."""
    limit_parameter: str | None = "max_tokens"
    send_temperature: bool = True
    send_schema: bool = True


class ModelResponse(Struct, frozen=True, kw_only=True):
    """A successful response. A token count is None or 0 if the server did not report it."""

    text: str
    finish_reason: FinishReason
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    reasoning_text: str = ""
    reasoning_tokens: int | None = None
    tier: Tier = "standard"


class BaseLlmClient(ABC):
    """Implements `LlmClient`. All mutable state is accessed on the event loop's thread only."""

    def __init__(
        self,
        config: ProcessingConfig,
        settings: Settings,
        api_key: str | None,
        thinking: str | None,
    ) -> None:
        self._model_name = config.model
        self._api_key = api_key
        self._prices = {tier: get_model_price(config, settings, tier) for tier in get_args(Tier)}
        self._secrets = _list_secrets(api_key, settings.model.base_url)
        self._options = RequestOptions(
            thinking=thinking,
            thinking_tokens=_THINKING_TOKENS_BY_LEVEL.get(thinking, _THINKING_TOKENS),
        )
        self._unreported_usage = Usage()
        self._event_loop = _get_event_loop()

    @abstractmethod
    async def _send_request(
        self, request: CompletionRequest, options: RequestOptions, timeout_seconds: float
    ) -> ModelResponse:
        """Send one request. Raises `ResponseError` for an HTTP error status."""

    @abstractmethod
    def _get_hint(self, error: ResponseError) -> Message:
        """Return the suggested fix for an error that the configuration causes."""

    def _adapt_options(self, options: RequestOptions, error: ResponseError) -> RequestOptions:
        """Return `options` without the parameter that `error` rejects, or unchanged."""
        return options

    def _remove_output_limit(self, options: RequestOptions) -> RequestOptions:
        """Return the options to retry with after a context overflow, or `options` unchanged."""
        return options

    def create_completion(self, request: CompletionRequest, timeout_seconds: float) -> Completion:
        # An HTTP client's timeout applies to each read. Cancelling a coroutine bounds the total
        # duration and closes the connection.
        coroutine = asyncio.wait_for(
            self._get_completion(request, timeout_seconds), timeout_seconds
        )
        cause: Message | str
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._event_loop).result()
        except TimeoutError:
            cause = build_message("model_timeout", seconds=f"{timeout_seconds:.3g}")
        except httpx2.ConnectError as error:
            cause = f"ConnectError: {self._sanitize_detail(str(error))}"
        except (httpx2.HTTPError, OSError) as error:
            cause = type(error).__name__  # A protocol error's message can quote the response.
        raise TransientError(
            build_message("model_no_response", model=self._model_name, cause=cause)
        )

    async def _get_completion(
        self, request: CompletionRequest, timeout_seconds: float
    ) -> Completion:
        # Concurrent requests may replace self._options. A diagnosis is valid only if its probes
        # use the same options as the request that failed.
        initial_options = options = self._options
        while True:
            response = await self._try_request(request, options, timeout_seconds)
            if isinstance(response, ModelResponse):
                if not _is_truncated_by_thinking(response, options):
                    if options != initial_options:
                        self._options = options
                    return self._build_completion(
                        response.text, response.finish_reason, response.model, response.tier
                    )
                next_options = structs.replace(options, thinking_tokens=_THINKING_TOKENS)
            elif response.is_context_overflow(request):
                next_options = self._remove_output_limit(options)
                if next_options == options:
                    return self._build_completion("", "too_long")
            else:
                next_options = await self._negotiate_options(request, options, timeout_seconds)
                if next_options == options:
                    await self._check_text_is_cause(response, request, options, timeout_seconds)
                    return self._build_completion("", "blocked")
            options = next_options

    async def _try_request(
        self, request: CompletionRequest, options: RequestOptions, timeout_seconds: float
    ) -> ModelResponse | ResponseError:
        """Send one request and record its usage. Return an error that needs a diagnosis."""
        try:
            response = await self._send_request(request, options, timeout_seconds)
        except ResponseError as error:
            if classified_error := classify_error(error, request, self._model_name):
                raise classified_error from None
            return error
        schema = json.dumps(request.schema) if request.schema else ""
        self._unreported_usage += self._prices[response.tier].calculate_usage(
            response.input_tokens
            or estimate_token_count(request.instructions + request.text + schema),
            response.output_tokens or _estimate_output_tokens(response, request, options),
        )
        return response

    async def _negotiate_options(
        self, request: CompletionRequest, options: RequestOptions, timeout_seconds: float
    ) -> RequestOptions:
        """Return options that the server accepts, or raise the configuration error.

        The probe contains no user text, so its error is the only one that is safe to quote.
        """
        probe = structs.replace(request, instructions=_PROBE_INSTRUCTIONS, text=_PROBE_TEXT)
        while True:
            response = await self._try_request(probe, options, timeout_seconds)
            if isinstance(response, ModelResponse):
                return options
            next_options = (
                self._remove_output_limit(options)
                if response.is_context_overflow(probe)
                else self._adapt_options(options, response)
            )
            if next_options == options:
                is_tier_rejected = await self._is_tier_rejected(probe, options, timeout_seconds)
                raise PermanentError(
                    build_message(
                        "model_request_rejected",
                        model=self._model_name,
                        status=response.status,
                        detail=self._sanitize_detail(response.body),
                        hint=build_message("model_hint_tier")
                        if is_tier_rejected
                        else self._get_hint(response),
                    )
                )
            options = next_options

    async def _is_tier_rejected(
        self, probe: CompletionRequest, options: RequestOptions, timeout_seconds: float
    ) -> bool:
        """Return whether the rejected `probe` succeeds on the standard tier."""
        if probe.tier == "standard":
            return False
        probe = structs.replace(probe, tier="standard")
        return isinstance(await self._try_request(probe, options, timeout_seconds), ModelResponse)

    async def _check_text_is_cause(
        self,
        error: ResponseError,
        request: CompletionRequest,
        options: RequestOptions,
        timeout_seconds: float,
    ) -> None:
        """Raise unless `request.text` caused `error`, given that the server accepts `options`."""
        model, status = self._model_name, error.status
        if status not in _CONTENT_FILTER_STATUSES:
            raise TransientError(
                build_message("model_intermittent_error", model=model, status=status)
            )
        probe = structs.replace(request, text=_PROBE_TEXT)
        if isinstance(await self._try_request(probe, options, timeout_seconds), ResponseError):
            raise PermanentError(
                build_message("model_instructions_rejected", model=model, status=status)
            )

    def _build_completion(
        self,
        text: str,
        finish_reason: FinishReason,
        model: str | None = None,
        tier: Tier = "standard",
    ) -> Completion:
        """Return a completion that also carries the usage of probes and discarded responses."""
        usage, self._unreported_usage = self._unreported_usage, Usage()
        return Completion(
            _strip_thinking(text).strip(), finish_reason, model or self._model_name, usage, tier
        )

    def _sanitize_detail(self, detail: str) -> str:
        """Return `detail` on one line, truncated, with credentials masked."""
        for secret in self._secrets:
            detail = detail.replace(secret, "***")
        return " ".join(detail.split())[:_MAX_DETAIL_LENGTH].rstrip(".")


def _list_secrets(api_key: str | None, base_url: str | None) -> list[str]:
    url = urlsplit(base_url or "")
    values = [url.query, url.password or "", *(value for _, value in parse_qsl(url.query))]
    secrets = [value for value in values if len(value) >= _MIN_SECRET_LENGTH]
    return [*secrets, api_key] if api_key else secrets


def _strip_thinking(text: str) -> str:
    return _THINKING_PREFIX.sub("", _THINKING_BLOCK.sub("", text))


def _is_truncated_by_thinking(response: ModelResponse, options: RequestOptions) -> bool:
    """Return whether the model thought without a full allowance and reached the output limit."""
    has_thinking = bool(response.reasoning_text or response.reasoning_tokens) or (
        _strip_thinking(response.text) != response.text
    )
    return (
        response.finish_reason == "truncated"
        and has_thinking
        and options.limit_parameter is not None
        and options.thinking_tokens < _THINKING_TOKENS
    )


def _estimate_output_tokens(
    response: ModelResponse, request: CompletionRequest, options: RequestOptions
) -> int:
    output = response.reasoning_text + response.text
    if output:
        return estimate_token_count(output)
    # An empty truncated response has spent its whole limit on hidden thinking.
    return (
        request.max_tokens + options.thinking_tokens if response.finish_reason == "truncated" else 0
    )


@functools.cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    """Return the process's event loop for model requests, starting its thread on first use."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-requests", daemon=True).start()
    return loop
