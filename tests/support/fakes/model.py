"""A loopback fake of Gemini's generateContent and OpenAI's chat completions."""

import contextlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.fakes.model_labels import (
    apply_drift,
    compute_fake_labels,
    format_response,
    parse_batch,
    write_entries,
)
from tests.support.fakes.model_wire import (
    Request,
    build_error_body,
    build_response_body,
    parse_request,
)

__all__ = ["API_KEY", "SUMMARY", "ModelServer", "compute_fake_labels"]

API_KEY = "fake-api-key-0123456789"
SUMMARY = "Customers wrote about much the same things as usual."


@dataclass
class Call:
    """One request, as the provider's bill would record it."""

    request: Request
    at: float
    status: int = 200
    reviews: list = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0
    responded_at: float | None = None
    tier: str = "standard"


class ModelServer:
    """Use as a context manager, and set its attributes at any time to inject faults."""

    def __init__(self, latency=0.0, count_tokens=lambda text: len(text) // 4):
        self.latency = latency
        self.latency_per_token = 0.0
        self.count_tokens = count_tokens
        self.statuses = []
        """HTTP statuses of the next responses, one per request."""
        self.status = 200
        """HTTP status of every response once `statuses` is empty."""
        self.flex_status = 200
        self.flex_latency = 0.0
        self.has_flex_tier = True
        """If false, a flex request is served and billed on the standard tier."""
        self.summary_status = 200
        self.summary_texts = []
        """The next summaries, before SUMMARY. An item may be `(text, finish_reason)`."""
        self.rewrite = lambda entries: entries
        """Edits the entries of a response, such as `late* price-`, after they are written."""
        self.drift = lambda groups: groups
        """Changes which reviews the model reads for each entry: see `apply_drift`."""
        self.format_response = format_response
        """Joins the entries. Replace it to simulate a server that ignores the schema."""
        self.is_blocked = lambda review: False
        self.should_truncate = lambda review: False
        self.should_crash = lambda review: False
        """A request that contains a matching review gets HTTP 500."""
        self.quota = None
        """A Bucket or a Window, from model_quota."""
        self.retry_after = None
        self.thinking_tokens = 0
        self.context_tokens = None
        self.calls = []
        self.max_in_flight_count = 0
        self._in_flight = 0
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def get_environment(self, provider="gemini"):
        """Return the environment variables that point Veille at this server."""
        values = {"PROVIDER": provider, "BASE_URL": self.url, "API_KEY": API_KEY}
        if provider == "openai":
            values |= {"BASE_URL": f"{self.url}/v1", "NAME": "fake-model"}
        return {f"VEILLE_MODEL__{name}": value for name, value in values.items()}

    @property
    def requested_texts(self):
        """The reviews of every successful request, in order, with whitespace collapsed."""
        return [review for call in self.calls if call.status == 200 for review in call.reviews]

    @property
    def summary_count(self):
        """The number of successful summary requests."""
        return sum(call.status == 200 and not call.request.schema for call in self.calls)

    def parse_request(self, path, headers, body):
        return parse_request(path, headers, body)

    def generate_response(self, request):
        """Return the reviews in `request`, the response text and the finish reason."""
        if not request.schema:
            summary = self.summary_texts[0] if self.summary_texts else SUMMARY
            return [], *(summary if isinstance(summary, tuple) else (summary, "stop"))
        batch = parse_batch(request.text)
        reviews = [review for _, review in batch]
        if any(map(self.is_blocked, reviews)):
            return reviews, "", "blocked"
        groups = self.drift([(index,) for index in range(len(batch))])
        entries = write_entries(request.instructions, apply_drift(batch, groups))
        pattern = request.schema["properties"]["labels"]["pattern"]
        assert re.fullmatch(pattern, ", ".join(entries) + ","), "the schema forbids the response"
        for index, review in enumerate(reviews):
            if self.should_truncate(review):
                partial_entries = [*entries[:index], entries[index].partition(" ")[0]]
                return reviews, '{"labels": "' + ", ".join(partial_entries), "truncated"
        return reviews, self.format_response(self.rewrite(entries)), "stop"

    def build_response_body(self, call, text, finish_reason):
        return build_response_body(call, text, finish_reason, self.thinking_tokens)

    def serve(self, request):
        with self._lock:
            reviews, text, finish_reason = self.generate_response(request)
            input_tokens = sum(map(self.count_tokens, request.billable_texts))
            call = Call(
                request, time.monotonic(), 200, reviews, input_tokens, self.count_tokens(text)
            )
            call.tier = request.tier if self.has_flex_tier else "standard"
            call.status, message = self._choose_status(call)
            self.calls.append(call)
            if call.status != 200:
                return call.status, build_error_body(
                    request, call.status, message, self.retry_after
                )
            if not request.schema:
                del self.summary_texts[:1]
            self._in_flight += 1
            self.max_in_flight_count = max(self.max_in_flight_count, self._in_flight)
        latency = self.latency + (self.flex_latency if call.tier == "flex" else 0)
        time.sleep(latency + self.latency_per_token * call.output_tokens)
        with self._lock:
            self._in_flight -= 1
        call.responded_at = time.monotonic()
        return 200, self.build_response_body(call, text, finish_reason)

    def _choose_status(self, call):
        request = call.request
        if request.validation_error:
            return 400, request.validation_error
        status = self.statuses.pop(0) if self.statuses else self.status
        if status == 200 and not request.schema:
            status = self.summary_status
        if status == 200 and request.tier == "flex":
            status = self.flex_status
        if any(map(self.should_crash, call.reviews)):
            status = 500
        if status != 200:
            return status, f"The fake server rejects {request.key}."
        if self.context_tokens and call.input_tokens > self.context_tokens:
            return 400, "the request exceeds the available context size, try increasing it"
        if self.quota and not self.quota.try_acquire(
            call.input_tokens + call.output_tokens, call.at
        ):
            return 429, "Resource exhausted. Please try again later."
        return 200, ""


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # Tests kill clients in mid-request.
            super().handle()

    def do_POST(self):
        model = self.server.model
        length = int(self.headers["Content-Length"])
        if len(payload := self.rfile.read(length)) < length:
            return
        request = model.parse_request(self.path, self.headers, json.loads(payload))
        status, body = model.serve(request) if request else (404, {"error": {"code": 404}})
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if status == 429 and model.retry_after:
            self.send_header("Retry-After", str(model.retry_after))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
