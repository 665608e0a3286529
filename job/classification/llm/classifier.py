"""Sends batches of reviews concurrently, within the rate limit, and yields results on arrival."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from job.classification.llm.batch_queue import Batch, BatchQueue, get_batch_token_limit
from job.classification.llm.prompt import Prompt
from job.classification.llm.rate_limiter import AdaptiveRateLimiter
from shared.domain.errors import PermanentError, TransientError, VeilleError
from shared.domain.labels import BatchResult, Classifier, Example, Label
from shared.i18n.messages import build_message
from shared.llm.completion import Completion, InternalServerError, LlmClient, RateLimitError
from shared.llm.providers import create_llm_client
from shared.settings.model import ModelSettings, Tier
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

_MAX_FAILURE_COUNT = 20
_FLEX_CONCURRENCY = 100
"""A flex request waits for minutes in the provider's queue, so concurrency bounds throughput."""


class _SentRequest(NamedTuple):
    batch: Batch
    sent_at: float
    tier: Tier


type _PendingRequests = dict[Future[Completion], _SentRequest]


def create_llm_classifier(
    config: ProcessingConfig,
    examples: Sequence[Example],
    settings: Settings,
    get_finished_task_count: Callable[[], int],
    flex_seconds: float = 0,
) -> Classifier:
    return LlmClassifier(
        create_llm_client(config, settings),
        config,
        examples,
        settings.model,
        get_finished_task_count,
        flex_seconds,
    )


class LlmClassifier:
    """Worker threads only send requests. All state is updated on the caller's thread.

    A request uses the flex tier if its timeout ends within `flex_seconds` of the classifier's
    creation, and otherwise the standard tier.
    """

    def __init__(
        self,
        client: LlmClient,
        config: ProcessingConfig,
        examples: Sequence[Example],
        settings: ModelSettings,
        get_finished_task_count: Callable[[], int],
        flex_seconds: float,
    ) -> None:
        self._client = client
        self._model_name = config.model
        self._settings = settings
        self._prompt = Prompt(config.themes, examples)
        self._max_batch_tokens = get_batch_token_limit(config, settings)
        # A local server queues excess requests and never returns 429.
        self._max_concurrency = {
            "standard": settings.max_requests or (32 if config.provider == "gemini" else 4),
            "flex": settings.max_requests or _FLEX_CONCURRENCY,
        }
        self._executor = ThreadPoolExecutor(max(self._max_concurrency.values()))
        self._limiters = defaultdict[Tier, AdaptiveRateLimiter](AdaptiveRateLimiter)
        self._fallback_at = time.monotonic() + flex_seconds - settings.flex_request_seconds
        self._get_finished_task_count = get_finished_task_count
        self._label_count = self._failure_count = 0

    def classify(
        self, texts: Sequence[str], should_continue: Callable[[], bool]
    ) -> Iterator[BatchResult]:
        batches = BatchQueue(texts, self._settings.pack_reviews, self._max_batch_tokens)
        pending: _PendingRequests = {}
        first_error: VeilleError | None = None
        is_sending = True
        while pending or (is_sending and batches):
            delay = self._get_send_delay(batches, pending) if is_sending else None
            for future in _wait_for_responses(pending, delay):
                try:
                    if result := self._handle_response(future, pending.pop(future), batches, texts):
                        yield result
                        self._check_failure_count(result)
                except VeilleError as error:
                    first_error, is_sending = first_error or error, False
            is_due = is_sending and self._get_send_delay(batches, pending) == 0
            if is_due and (is_sending := should_continue()):
                self._send_batch(batches.pop_batch(), texts, pending)
        if first_error:
            raise first_error

    def _get_tier(self) -> Tier:
        return "flex" if time.monotonic() < self._fallback_at else "standard"

    def _get_send_delay(self, batches: BatchQueue, pending: _PendingRequests) -> float | None:
        """Return the seconds until the next request, or None if a response must arrive first."""
        tier = self._get_tier()
        if len(pending) >= self._max_concurrency[tier] or not batches.has_ready_batch(
            is_idle=not pending
        ):
            return None
        return max(0, self._limiters[tier].next_request_at - time.monotonic())

    def _send_batch(self, batch: Batch, texts: Sequence[str], pending: _PendingRequests) -> None:
        tier = self._get_tier()
        request = self._prompt.build_request([texts[index] for index in batch], tier)
        limiter, now = self._limiters[tier], time.monotonic()
        limiter.update_finished_task_count(self._get_finished_task_count(), now)
        limiter.record_request(now)
        future = self._executor.submit(
            self._client.create_completion, request, self._settings.get_request_seconds(tier)
        )
        pending[future] = _SentRequest(batch, now, tier)

    def _handle_response(
        self,
        future: Future[Completion],
        request: _SentRequest,
        batches: BatchQueue,
        texts: Sequence[str],
    ) -> BatchResult | None:
        batch = request.batch
        try:
            completion = future.result()
        except RateLimitError as error:
            self._record_throttle(error, request)
            batches.requeue_batch(batch)
            return None
        except TransientError as error:
            self._record_failure(error, request)
            if request.tier == "flex" and not isinstance(error, InternalServerError):
                # Load shedding also causes a 503 or a timeout, so the reviews are not suspect.
                batches.postpone_batch(batch)
                return None
            failures = batches.record_server_error(batch)
            return BatchResult(failures) if failures else None
        self._limiters[request.tier].record_success(request.sent_at, time.monotonic())
        labels = self._prompt.parse_response(completion, [texts[index] for index in batch])
        return BatchResult(
            batches.record_response(batch, labels, completion.finish_reason), completion.usage
        )

    def _record_throttle(self, error: RateLimitError, request: _SentRequest) -> None:
        """Record a 429. Raises a transient error, so that the file is retried, on timeout."""
        failing_seconds = self._get_failing_seconds(request.tier)
        self._limiters[request.tier].record_throttle(
            request.sent_at, time.monotonic(), error.retry_after
        )
        if failing_seconds > self._settings.patience_seconds:
            raise TransientError(
                build_message(
                    "model_rate_limit_timeout", seconds=round(failing_seconds), cause=error.reason
                )
            )

    def _record_failure(self, error: TransientError, request: _SentRequest) -> None:
        failing_seconds = self._get_failing_seconds(request.tier)
        self._limiters[request.tier].record_failure(request.sent_at, time.monotonic())
        if failing_seconds > self._settings.patience_seconds / 5:
            raise TransientError(build_message("model_server_unavailable", cause=error.reason))

    def _get_failing_seconds(self, tier: Tier) -> float:
        """Return 0 for the flex tier, which is retried until the fallback to the standard tier."""
        failing_since = self._limiters[tier].failing_since
        return 0 if failing_since is None or tier == "flex" else time.monotonic() - failing_since

    def _check_failure_count(self, result: BatchResult) -> None:
        """Raise `PermanentError` if most reviews fail, to bound the cost of an unsuitable model."""
        for prediction in result.predictions.values():
            if isinstance(prediction, Label):
                self._label_count += 1
                continue
            self._failure_count += not prediction.is_cacheable
            if self._failure_count > max(_MAX_FAILURE_COUNT, self._label_count):
                raise PermanentError(
                    build_message(
                        "model_unsuitable", model=self._model_name, cause=prediction.reason
                    )
                )


def _wait_for_responses(
    pending: _PendingRequests, timeout: float | None
) -> set[Future[Completion]]:
    if pending:
        return wait(pending, timeout, FIRST_COMPLETED).done
    time.sleep(timeout or 0)
    return set()
