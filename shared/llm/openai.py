"""Client for the OpenAI chat completions protocol: OpenAI, Ollama, vLLM, llama.cpp."""

import re
from typing import Annotated, Any, override

import httpx2
import msgspec
from msgspec import structs

from shared.domain.errors import PermanentError, TransientError
from shared.i18n.messages import Message, build_message
from shared.llm.client import BaseLlmClient, ModelResponse, RequestOptions
from shared.llm.completion import CompletionRequest, FinishReason
from shared.llm.http_errors import ResponseError
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

_FINISH_REASONS: dict[str | None, FinishReason] = {
    "stop": "stop",
    "eos": "stop",
    "end_turn": "stop",
    "content_filter": "blocked",
}
_HINT_CODES = {401: "openai_hint_api_key", 403: "openai_hint_api_key", 404: "openai_hint_url"}
_NEXT_LIMIT_PARAMETER = {"max_tokens": "max_completion_tokens", "max_completion_tokens": None}
# The nearest levels for a server that lacks "minimal", such as Ollama.
_MINIMAL_FALLBACKS: dict[str | None, str] = {"minimal": "none", "none": "low"}
_THINKING_ERROR = re.compile(r"reasoning|think", re.IGNORECASE)
_SCHEMA_ERROR = re.compile(r"response_format|json_schema")


class _ContentPart(msgspec.Struct):
    type: str = "text"
    text: str | None = None
    thinking: Any = None


class _ChatMessage(msgspec.Struct):
    content: str | list[_ContentPart | str] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(msgspec.Struct):
    message: _ChatMessage
    finish_reason: str | None = None


class _OutputDetails(msgspec.Struct):
    reasoning_tokens: int | None = None


class _TokenCounts(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _OutputDetails | None = None


class _ResponseBody(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    model: str | None = None
    usage: _TokenCounts | None = None
    service_tier: Any = None


class OpenAIClient(BaseLlmClient):
    def __init__(self, config: ProcessingConfig, settings: Settings) -> None:
        model = settings.model
        if not model.base_url:
            raise PermanentError(build_message("openai_url_missing", model=config.model))
        api_key = model.api_key.get_secret_value() if model.api_key else None
        try:
            base_url = httpx2.URL(model.base_url)
        except httpx2.InvalidURL:
            raise PermanentError(build_message("openai_url_invalid")) from None
        super().__init__(config, settings, api_key, model.thinking)
        self._configured_thinking = model.thinking
        self._url = base_url.copy_with(path=base_url.path.rstrip("/") + "/chat/completions")
        self._client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {}
        )

    @override
    async def _send_request(
        self, request: CompletionRequest, options: RequestOptions, timeout_seconds: float
    ) -> ModelResponse:
        body = self._build_body(request, options)
        response = await self._client.post(self._url, json=body, timeout=timeout_seconds)
        if not response.is_success:
            header = response.headers.get("Retry-After", "")
            retry_after = int(header) if header.isdecimal() else 0
            raise ResponseError(response.status_code, response.text, retry_after)
        try:
            return _parse_response(response.content)
        except ValueError:
            raise TransientError(
                build_message("openai_response_invalid", model=self._model_name)
            ) from None

    def _build_body(self, request: CompletionRequest, options: RequestOptions) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model_name,
            "messages": [
                {"role": "system", "content": request.instructions},
                {"role": "user", "content": request.text},
            ],
        }
        if options.limit_parameter:
            body[options.limit_parameter] = request.max_tokens + options.thinking_tokens
        if options.send_temperature:
            body["temperature"] = 0
        if options.thinking:
            body["reasoning_effort"] = options.thinking
        if request.tier == "flex":
            body["service_tier"] = "flex"
        if request.schema and options.send_schema:
            schema = request.schema | {"additionalProperties": False}
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        return body

    @override
    def _adapt_options(self, options: RequestOptions, error: ResponseError) -> RequestOptions:
        if error.status not in (400, 422):
            return options
        if options.send_temperature and "temperature" in error.body.lower():
            return structs.replace(options, send_temperature=False)
        if options.limit_parameter and any(name in error.body for name in _NEXT_LIMIT_PARAMETER):
            next_parameter = _NEXT_LIMIT_PARAMETER[options.limit_parameter]
            return structs.replace(options, limit_parameter=next_parameter)
        if options.send_schema and _SCHEMA_ERROR.search(error.body):
            return structs.replace(options, send_schema=False)
        if self._configured_thinking == "minimal" and (
            _THINKING_ERROR.search(error.body) or "minimal" in error.body
        ):
            next_level = _MINIMAL_FALLBACKS.get(options.thinking, options.thinking)
            return structs.replace(options, thinking=next_level)
        return options

    @override
    def _remove_output_limit(self, options: RequestOptions) -> RequestOptions:
        # vLLM rejects a request whose prompt plus output limit exceeds the context. Without a
        # limit it allows the rest of the context, which is less than the rejected limit.
        return structs.replace(options, limit_parameter=None)

    @override
    def _get_hint(self, error: ResponseError) -> Message:
        if error.status == 400 and self._configured_thinking and _THINKING_ERROR.search(error.body):
            return build_message("openai_hint_thinking", level=self._configured_thinking)
        return build_message(_HINT_CODES.get(error.status, "openai_hint_settings"))


def _parse_response(content: bytes) -> ModelResponse:
    body = msgspec.json.decode(content, type=_ResponseBody, strict=False)
    choice, counts = body.choices[0], body.usage or _TokenCounts()
    message = choice.message
    items = message.content if isinstance(message.content, list) else [message.content or ""]
    parts = [_ContentPart(text=item) if isinstance(item, str) else item for item in items]
    text_parts = [part for part in parts if part.type in ("text", "output_text")]
    reasoning = [message.reasoning or message.reasoning_content]
    reasoning += [part.thinking or part.text for part in parts if part not in text_parts]
    output_tokens = counts.completion_tokens or 0
    if counts.prompt_tokens and counts.total_tokens:
        # Some servers count thinking in total_tokens only.
        output_tokens = max(output_tokens, counts.total_tokens - counts.prompt_tokens)
    is_refusal = bool(message.refusal) or any(part.type == "refusal" for part in parts)
    return ModelResponse(
        text="".join(part.text or "" for part in text_parts),
        finish_reason="blocked"
        if is_refusal
        else _FINISH_REASONS.get(choice.finish_reason, "truncated"),
        model=body.model,
        input_tokens=counts.prompt_tokens,
        output_tokens=output_tokens,
        reasoning_text="".join(str(item) for item in reasoning if item),
        reasoning_tokens=(counts.completion_tokens_details or _OutputDetails()).reasoning_tokens,
        tier="flex" if body.service_tier == "flex" else "standard",
    )
