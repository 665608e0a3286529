"""Client for Gemini, on Vertex AI or with an API key."""

import re
from typing import override

import google.auth
import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import errors, types

from shared.domain.errors import PermanentError, TransientError
from shared.i18n.messages import Message, build_message
from shared.llm.client import BaseLlmClient, ModelResponse, RequestOptions
from shared.llm.completion import CompletionRequest, FinishReason
from shared.llm.http_errors import ResponseError
from shared.llm.location import get_gemini_key, get_vertex_location
from shared.llm.pricing import get_model_family
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

_CREDENTIALS_HINT = build_message("gemini_hint_credentials")
_MINIMAL_THINKING_MODELS = ("gemini-3.1-flash-lite", "gemini-3.5-flash-lite", "gemini-3.5-flash")
_BLOCKED_FINISH_REASONS = (
    "SAFETY",
    "RECITATION",
    "PROHIBITED_CONTENT",
    "SPII",
    "BLOCKLIST",
    "MODEL_ARMOR",
    "ESCALATION",
    "LANGUAGE",
)
# The SDK sends its timeout as X-Server-Timeout, and the API rejects a value below this.
_MIN_SERVER_TIMEOUT_SECONDS = 10
# Vertex AI selects the tier by header, and has no `service_tier` field.
_VERTEX_FLEX_HEADERS = {"X-Vertex-AI-LLM-Shared-Request-Type": "flex"}


class GeminiClient(BaseLlmClient):
    def __init__(self, config: ProcessingConfig, settings: Settings) -> None:
        api_key = get_gemini_key(settings)
        thinking = settings.model.thinking or _get_lowest_thinking_level(config.model)
        super().__init__(config, settings, api_key, thinking)
        self._location = get_vertex_location(settings)
        http_options = types.HttpOptions(
            base_url=settings.model.base_url,
            # The Gemini API serves the "-latest" aliases on v1beta only.
            api_version="v1beta" if api_key and config.model.endswith("-latest") else None,
            # Otherwise the SDK uses aiohttp when it is installed, with other exception types.
            httpx_async_client=httpx2.AsyncClient(),
        )
        self._client = (
            genai.Client(enterprise=False, api_key=api_key, http_options=http_options)
            if api_key
            else _create_vertex_client(settings.google.project, self._location, http_options)
        )

    @override
    async def _send_request(
        self, request: CompletionRequest, options: RequestOptions, timeout_seconds: float
    ) -> ModelResponse:
        name = self._model_name
        request_config = _build_config(
            request, options, timeout_seconds, is_vertex=self._location is not None
        )
        try:
            response = await self._client.aio.models.generate_content(
                model=name, contents=request.text, config=request_config
            )
        except errors.APIError as error:
            details = str(error.details)
            delay = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", details)
            # The details of a 429 name the quota.
            body = details if error.code == 429 else str(error.message or details)
            raise ResponseError(error.code, body, float(delay[1]) if delay else 0) from None
        except (TransportError, ValueError) as error:
            # A parsing error's message quotes the response.
            message = build_message("model_no_response", model=name, cause=type(error).__name__)
            raise TransientError(message) from None
        except GoogleAuthError as error:
            detail = self._sanitize_detail(str(error))
            cause = build_message("gemini_credentials_rejected", model=name, detail=detail)
            if error.retryable:
                raise TransientError(cause) from None
            raise PermanentError(
                build_message("gemini_credentials_invalid", cause=cause, hint=_CREDENTIALS_HINT)
            ) from None
        counts = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        is_flex = (
            counts.traffic_type == types.TrafficType.ON_DEMAND_FLEX
            or counts.service_tier == types.ServiceTier.FLEX
        )
        return ModelResponse(
            text=response.text or "",
            finish_reason=_get_finish_reason(response),
            model=response.model_version,
            input_tokens=counts.prompt_token_count,
            output_tokens=(counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0),
            reasoning_tokens=counts.thoughts_token_count,
            tier="flex" if is_flex else "standard",
        )

    @override
    def _get_hint(self, error: ResponseError) -> Message:
        if self._api_key and (error.status in (401, 403) or "API key" in error.body):
            return build_message("gemini_hint_api_key")
        return {
            401: _CREDENTIALS_HINT,
            403: build_message("gemini_hint_permission"),
            404: build_message("gemini_hint_location", location=self._location)
            if self._location
            else build_message("gemini_hint_name"),
        }.get(error.status, build_message("gemini_hint_settings"))


def _build_config(
    request: CompletionRequest, options: RequestOptions, timeout_seconds: float, *, is_vertex: bool
) -> types.GenerateContentConfig:
    is_flex = request.tier == "flex"
    level = options.thinking or "none"
    server_timeout_seconds = max(_MIN_SERVER_TIMEOUT_SECONDS, timeout_seconds)
    return types.GenerateContentConfig(
        system_instruction=request.instructions,
        max_output_tokens=request.max_tokens + options.thinking_tokens,
        response_mime_type="application/json" if request.schema else None,
        response_schema=types.Schema(**request.schema) if request.schema else None,
        thinking_config=types.ThinkingConfig(thinking_budget=0)
        if level == "none"
        else types.ThinkingConfig(thinking_level=types.ThinkingLevel(level.upper())),
        # Automatic continuation would send, and pay for, an unbounded number of requests.
        automatic_continuation=False,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        service_tier=types.ServiceTier.FLEX if is_flex and not is_vertex else None,
        http_options=types.HttpOptions(
            timeout=round(server_timeout_seconds * 1000),
            headers=_VERTEX_FLEX_HEADERS if is_flex and is_vertex else None,
        ),
    )


def _create_vertex_client(
    project: str | None, location: str | None, http_options: types.HttpOptions
) -> genai.Client:
    try:
        credentials, default_project = google.auth.default(
            ["https://www.googleapis.com/auth/cloud-platform"]
        )
    except GoogleAuthError:
        raise PermanentError(
            build_message("gemini_credentials_missing", hint=_CREDENTIALS_HINT)
        ) from None
    if not (project := project or default_project):
        raise PermanentError(build_message("gemini_project_missing"))
    return genai.Client(
        enterprise=True,
        credentials=credentials,
        project=project,
        location=location,
        http_options=http_options,
    )


def _get_lowest_thinking_level(model: str) -> str:
    """Return the cheapest level that `model` supports. An unsupported level causes a 400."""
    if get_model_family(model).startswith("gemini-2"):
        return "none"
    return "minimal" if get_model_family(model) in _MINIMAL_THINKING_MODELS else "low"


def _get_finish_reason(response: types.GenerateContentResponse) -> FinishReason:
    """Return the finish reason. Raises `PermanentError` for a suspended account."""
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        return "blocked"
    reason = response.candidates[0].finish_reason if response.candidates else None
    if reason == types.FinishReason.PUP_LIMITED_DISABLED:
        raise PermanentError(build_message("gemini_account_suspended"))
    if reason == types.FinishReason.STOP:
        return "stop"
    return "blocked" if reason and reason.value in _BLOCKED_FINISH_REASONS else "truncated"
