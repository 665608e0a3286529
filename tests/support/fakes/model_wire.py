"""Parses requests and builds responses in the Gemini and OpenAI wire formats."""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus

_GEMINI_PATH = re.compile(
    r"/v1\w*(/projects/[^/]+/locations/[^/]+/publishers/google)?/models/([^/]+):generateContent"
)
_VERTEX_TIER_HEADER = "X-Vertex-AI-LLM-Shared-Request-Type"
_MODELS_WITHOUT_MINIMAL_THINKING = ("gemini-3.8-flash", "gemini-4-hydrogen")


@dataclass
class Request:
    protocol: str
    path: str
    body: dict
    key: str | None
    model: str
    instructions: str
    text: str
    schema: dict | None
    validation_error: str | None = None
    """The message of the HTTP 400 that the real provider would return, if any."""
    tier: str = "standard"

    @property
    def billable_texts(self):
        schema = json.dumps(self.schema, separators=(",", ":"), ensure_ascii=False)
        return [self.instructions, self.text, schema if self.schema else ""]


def parse_request(path, headers, body):
    key = headers["x-goog-api-key"] or (headers["Authorization"] or "").removeprefix("Bearer ")
    if match := _GEMINI_PATH.fullmatch(path):
        config = body.get("generationConfig", {})
        instructions = (
            _join_text_parts([body["systemInstruction"]]) if "systemInstruction" in body else ""
        )
        text, schema = _join_text_parts(body["contents"]), config.get("responseSchema")
        validation_error = _validate_gemini_config(match[2], config)
        if match[1] and "serviceTier" in body:
            validation_error = 'Unknown name "serviceTier": Cannot find field.'
        tier = headers[_VERTEX_TIER_HEADER] if match[1] else body.get("serviceTier")
        prompt_parts = instructions, text, schema
        return Request(
            "gemini", path, body, key, match[2], *prompt_parts, validation_error, tier or "standard"
        )
    if path == "/v1/chat/completions":
        contents_by_role = {"system": [], "user": []}
        for message in body["messages"]:
            contents_by_role[message["role"]].append(message["content"])
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        instructions, text = (
            "\n".join(contents_by_role["system"]),
            "\n".join(contents_by_role["user"]),
        )
        prompt_parts, tier = (instructions, text, schema), body.get("service_tier", "standard")
        return Request("openai", path, body, key, body["model"], *prompt_parts, tier=tier)
    return None


def _join_text_parts(contents):
    return "\n".join(part["text"] for content in contents for part in content["parts"])


def _validate_gemini_config(model, config):
    thinking = config.get("thinkingConfig", {})
    if "responseSchema" in config and config.get("responseMimeType") != "application/json":
        return "A response schema needs the JSON MIME type."
    if len(thinking) > 1:
        return "Set a thinking level or a budget, not both."
    if model in _MODELS_WITHOUT_MINIMAL_THINKING and {"MINIMAL", 0} & set(thinking.values()):
        return "This thinking level is not supported."
    return None


def build_response_body(call, text, finish_reason, thinking_tokens=0):
    if call.request.protocol == "openai":
        reason = {"stop": "stop", "truncated": "length", "blocked": "content_filter"}[finish_reason]
        message = {"role": "assistant", "content": text}
        output_tokens = call.output_tokens + thinking_tokens
        return {
            "id": "chatcmpl-0",
            "object": "chat.completion",
            "created": 0,
            "model": call.request.model,
            "service_tier": "flex" if call.tier == "flex" else "default",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": call.input_tokens,
                "completion_tokens": output_tokens,
                "total_tokens": call.input_tokens + output_tokens,
            },
        }
    tier_field = (
        {"trafficType": "ON_DEMAND_FLEX" if call.tier == "flex" else "ON_DEMAND"}
        if "/projects/" in call.request.path
        else {"serviceTier": call.tier}
    )
    body = {
        "modelVersion": f"{call.request.model}-001",
        "usageMetadata": {
            "promptTokenCount": call.input_tokens,
            "candidatesTokenCount": call.output_tokens,
            "thoughtsTokenCount": thinking_tokens,
            **tier_field,
        },
    }
    if finish_reason == "blocked":
        return body | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    content = {"role": "model", "parts": [{"text": text}]}
    reason = "STOP" if finish_reason == "stop" else "MAX_TOKENS"
    return body | {"candidates": [{"content": content, "finishReason": reason}]}


def build_error_body(request, status, message, retry_after):
    error = {"code": status, "message": message, "status": HTTPStatus(status).name}
    if request.protocol == "gemini" and status == 429 and retry_after:
        type_url = "type.googleapis.com/google.rpc.RetryInfo"
        error["details"] = [{"@type": type_url, "retryDelay": f"{retry_after}s"}]
    return {"error": error}
