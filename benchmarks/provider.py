"""The fake model server, with the same labels, tokenizer and quota for every tool."""

import json

from benchmarks.environments import load_token_counter
from shared.settings.themes import DEFAULT_THEMES
from tests.support.fakes.model import ModelServer
from tests.support.fakes.model_labels import (
    MARKS,
    compute_fake_labels,
    format_compact_label,
    parse_batch,
)
from tests.support.fakes.model_quota import Bucket
from tests.support.fakes.model_wire import Request

THEMES = DEFAULT_THEMES["en"]
USD_PER_INPUT_TOKEN = 0.30 / 1e6
USD_PER_OUTPUT_TOKEN = 2.50 / 1e6
FLEX_PRICE_FACTOR = 0.5
TOKENS_PER_MINUTE = 400_000
LATENCY_SECONDS = 0.3
LATENCY_SECONDS_PER_TOKEN = 0.004


class BenchmarkServer(ModelServer):
    """A `ModelServer` that also serves DocETL's tool calls and openaivec's Responses API calls."""

    def __init__(self):
        super().__init__(LATENCY_SECONDS, load_token_counter())
        self.latency_per_token = LATENCY_SECONDS_PER_TOKEN
        self.quota = Bucket(TOKENS_PER_MINUTE)

    @property
    def billed_calls(self):
        return [call for call in self.calls if call.status == 200]

    @property
    def cost_usd(self):
        return sum(
            (call.input_tokens * USD_PER_INPUT_TOKEN + call.output_tokens * USD_PER_OUTPUT_TOKEN)
            * (FLEX_PRICE_FACTOR if call.tier == "flex" else 1)
            for call in self.billed_calls
        )

    def parse_request(self, path, headers, body):
        if path == "/v1/responses":
            prompt_parts = body["instructions"], body["input"], body["text"]["format"]["schema"]
            return Request("openaivec", path, body, None, body["model"], *prompt_parts)
        request = super().parse_request(path, headers, body)
        if request and request.protocol == "openai" and "tools" in body:
            request.protocol, request.schema = "docetl", body["tools"][0]["function"]["parameters"]
        return request

    def generate_response(self, request):
        if request.protocol not in ("docetl", "openaivec"):
            return super().generate_response(request)
        is_compact = "sentiment" not in json.dumps(request.schema)
        if request.protocol == "openaivec":
            messages = json.loads(request.text)["user_messages"]
            batch = [(message["id"], message["body"]) for message in messages]
            entries = [
                {"id": key, "body": format_peer_label(text, is_compact)} for key, text in batch
            ]
            response = {"assistant_messages": self.rewrite(entries)}
        else:
            # DocETL sends the theme lines in the same message as the numbered reviews.
            batch = [line for line in parse_batch(request.text) if line[0].isdigit()]
            labels = [format_peer_label(text, is_compact) for _, text in batch]
            entries = [{"l": label} for label in labels] if is_compact else labels
            is_batched = "results" in request.schema["properties"]
            response = {"results": self.rewrite(entries)} if is_batched else entries[0]
        return [text for _, text in batch], json.dumps(response, separators=(",", ":")), "stop"

    def build_response_body(self, call, text, finish_reason):
        if call.request.protocol == "openaivec":
            content = [{"type": "output_text", "text": text, "annotations": []}]
            message = {"id": "0", "type": "message", "role": "assistant", "content": content}
            return {"id": "0", "object": "response", "status": "completed", "output": [message]}
        if call.request.protocol != "docetl":
            return super().build_response_body(call, text, finish_reason)
        function = {"name": "send_output", "arguments": text}
        tool_calls = [{"id": "0", "type": "function", "function": function}]
        choice = {"index": 0, "message": {"role": "assistant", "tool_calls": tool_calls}}
        return {"id": "0", "model": call.request.model, "choices": [choice]}


def format_peer_label(text, is_compact):
    """Return the expected label of `text`: in Veille's notation if `is_compact`, else a dict."""
    overall_sentiment, themes = compute_fake_labels(text, THEMES)
    if is_compact:
        return format_compact_label(overall_sentiment, themes).strip()
    theme_entries = [theme + MARKS[sentiment] for theme, sentiment in themes.items()]
    return {"sentiment": overall_sentiment, "themes": theme_entries}
