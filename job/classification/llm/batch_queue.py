"""Groups reviews into batches, and requeues those that a response leaves without a label."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence

from shared.domain.labels import ClassificationFailure, Label, Prediction
from shared.i18n.messages import build_message
from shared.llm.completion import FinishReason, estimate_token_count
from shared.settings.model import ModelSettings
from shared.storage.processing_config import ProcessingConfig

Batch = list[int]
"""Indexes into the texts to classify."""

FAILURES_BY_FINISH_REASON: dict[FinishReason, ClassificationFailure] = {
    "stop": ClassificationFailure(build_message("model_response_invalid")),
    "truncated": ClassificationFailure(build_message("model_response_truncated")),
    "blocked": ClassificationFailure(build_message("model_content_filter"), is_cacheable=True),
    "too_long": ClassificationFailure(build_message("model_context_exceeded")),
}

SERVER_ERROR_FAILURE = ClassificationFailure(build_message("model_server_error"))

_MAX_BATCHED_MISSES = 2
_MAX_SINGLE_MISSES = 2
_MAX_FAILURES_BEFORE_SPLIT = 2
_MAX_ISOLATED_FAILURES = 4


def get_batch_token_limit(config: ProcessingConfig, model: ModelSettings) -> int:
    # Ollama's context is 4,096 tokens by default, and it silently truncates a longer prompt.
    return model.pack_tokens or (16_000 if config.provider == "gemini" else 2_000)


class BatchQueue:
    def __init__(self, texts: Sequence[str], max_reviews: int, max_tokens: int) -> None:
        self._token_counts = [estimate_token_count(text) for text in texts]
        self._max_reviews = max_reviews
        self._max_tokens = max_tokens
        self._pending_indexes = deque(range(len(texts)))
        self._ready_batches: list[Batch] = []
        self._miss_counts: Counter[int] = Counter()
        self._single_miss_counts: Counter[int] = Counter()
        self._failed_batches: deque[Batch] = deque()
        self._failures: defaultdict[int, list[int]] = defaultdict(list)
        """For each review, the value of `_response_count` at each of its server errors."""
        self._response_count = 0

    def __bool__(self) -> bool:
        return bool(self._pending_indexes or self._ready_batches or self._failed_batches)

    def has_ready_batch(self, *, is_idle: bool) -> bool:
        """Return whether a batch is ready. A partial batch of retries waits until `is_idle`."""
        if is_idle or self._ready_batches or self._failed_batches:
            return bool(self)
        return len(self._pending_indexes) >= self._max_reviews or (
            bool(self._pending_indexes) and self._pending_indexes[0] not in self._miss_counts
        )

    def pop_batch(self) -> Batch:
        if self._ready_batches:
            return self._ready_batches.pop()
        if not self._pending_indexes:
            return self._failed_batches.popleft()
        batch = [self._pending_indexes.popleft()]
        remaining_tokens = self._max_tokens - self._token_counts[batch[0]]
        while self._pending_indexes and len(batch) < self._max_reviews:
            remaining_tokens -= self._token_counts[self._pending_indexes[0]]
            if remaining_tokens < 0:
                break
            batch.append(self._pending_indexes.popleft())
        return batch

    def requeue_batch(self, batch: Batch) -> None:
        self._ready_batches.append(batch)

    def postpone_batch(self, batch: Batch) -> None:
        """Requeue `batch` last, without counting a failure of its reviews."""
        self._failed_batches.append(batch)

    def record_server_error(self, batch: Batch) -> dict[int, Prediction]:
        """Requeue `batch` last after a server error, and split it if the error recurs.

        Returns a failure only for a review that keeps failing while other requests succeed.
        """
        for index in batch:
            self._failures[index].append(self._response_count)
        failures = self._failures[batch[0]]
        if len(batch) == 1 and len(set(failures)) >= _MAX_ISOLATED_FAILURES:
            return {batch[0]: SERVER_ERROR_FAILURE}
        self._failed_batches += (
            _split_in_half(batch) if len(failures) > _MAX_FAILURES_BEFORE_SPLIT else [batch]
        )
        return {}

    def record_response(
        self, batch: Batch, labels: Mapping[int, Label], finish_reason: FinishReason
    ) -> dict[int, Prediction]:
        """Return the final predictions for `batch`, and requeue its other reviews."""
        self._response_count += 1
        predictions: dict[int, Prediction] = {
            batch[offset]: label for offset, label in labels.items()
        }
        unlabelled = [index for index in batch if index not in predictions]
        if unlabelled and len(batch) == 1:
            self._single_miss_counts.update(unlabelled)
            if (
                finish_reason in ("blocked", "too_long")
                or self._single_miss_counts[unlabelled[0]] >= _MAX_SINGLE_MISSES
            ):
                return {unlabelled[0]: FAILURES_BY_FINISH_REASON[finish_reason]}
            self._ready_batches.append(unlabelled)
        elif finish_reason != "stop" or not labels:
            self._ready_batches += reversed(_split_in_half(unlabelled))
        else:
            self._requeue_missing(unlabelled)
        return predictions

    def _requeue_missing(self, indexes: list[int]) -> None:
        self._miss_counts.update(indexes)
        for index in indexes:
            if self._miss_counts[index] > _MAX_BATCHED_MISSES:
                self._ready_batches.append([index])
            else:
                self._pending_indexes.append(index)


def _split_in_half(batch: Batch) -> list[Batch]:
    middle = len(batch) // 2
    return [half for half in (batch[:middle], batch[middle:]) if half]
