"""Gets a prediction for each text: from the cache, from another task, or from the model."""

import functools
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from msgspec import structs

from job.classification.embedding_service import EmbeddingService
from job.classification.factory import ClassifierFactory
from job.classification.overrides import override_predictions
from job.classification.reservations import TextReservation
from job.classification.usage import UsageTracker
from shared.dataset.training_set import load_training_examples
from shared.domain.errors import TransientError
from shared.domain.labels import Classifier, Example, Label, Prediction
from shared.i18n.messages import build_message
from shared.llm.pricing import get_model_price
from shared.storage.feature_cache import FeatureCache
from shared.storage.ports import Platform
from shared.storage.prediction_cache import PredictionCache
from shared.storage.processing_config import ProcessingConfig

_MAX_POLL_SECONDS = 5
_EMBEDDING_BATCH_SIZE = 2000


def classify_within_budget(
    classifier: Classifier,
    texts: Sequence[str],
    usage_tracker: UsageTracker,
    *,
    is_billable: bool,
    on_predictions: Callable[[dict[str, Prediction]], None],
    renew_reservation: Callable[[], bool] = lambda: True,
) -> None:
    """Classify `texts`, pass each response to `on_predictions`, and record the usage.

    Returns early if `renew_reservation` returns False. Raises `BudgetExceededError` if the
    budget is reached first. Responses in flight are delivered in both cases.
    """
    stop_error: Exception | None = None
    is_reserved = True
    prediction_count = 0

    def can_send_request() -> bool:
        nonlocal stop_error, is_reserved
        try:
            stop_error = usage_tracker.get_stop_error(is_billable=is_billable)
            is_reserved = stop_error is None and renew_reservation()
        except Exception as error:  # Raised below, after the responses in flight are saved.
            stop_error = error
        return stop_error is None and is_reserved

    usage_tracker.flush(len(texts))
    try:
        for result in classifier.classify(texts, can_send_request):
            on_predictions(
                {texts[index]: prediction for index, prediction in result.predictions.items()}
            )
            usage_tracker.add_result(result)
            prediction_count += len(result.predictions)
    finally:
        usage_tracker.flush()
    if prediction_count < len(texts) and (stop_error or is_reserved):
        raise stop_error or TransientError(
            build_message(
                "predictions_missing",
                missing_count=len(texts) - prediction_count,
                text_count=len(texts),
            )
        )


class ClassificationService:
    def __init__(
        self,
        platform: Platform,
        config: ProcessingConfig,
        *,
        classifier_factory: ClassifierFactory,
        load_examples: Callable[[], Sequence[Example]],
        usage_tracker: UsageTracker,
        reservation: TextReservation | None = None,
        cache_cutoff_time: float = 0,
        embedding_service: EmbeddingService | None = None,
        flex_start_time: float = math.inf,
    ) -> None:
        """The flex window starts at `flex_start_time` or now, whichever is earlier."""
        started_at = min(flex_start_time, platform.clock.now())
        self._flex_deadline = started_at + platform.settings.flex_window_seconds
        self._platform = platform
        self._config = config
        self._classifier_factory = classifier_factory
        self._load_examples = load_examples
        self._usage_tracker = usage_tracker
        self._reservation = reservation
        self._embedding_service = embedding_service
        self._cache = PredictionCache(platform.cache_backend, config.fingerprint, cache_cutoff_time)

    def classify_texts(
        self,
        texts: Iterable[str],
        texts_without_embedding: Container[str] = (),
        *,
        on_progress: Callable[[float], None] | None = None,
    ) -> dict[str, Prediction]:
        """`on_progress` receives the completed fraction of the call."""
        report_progress = on_progress or (lambda fraction: None)
        # After an LLM, the local encoder is the second half. The embedded model does both at once.
        labelling_weight = 0.5 if self._embedding_service and self._config.is_llm else 1
        try:
            predictions = self._collect_predictions(
                list(dict.fromkeys(texts)),
                lambda fraction: report_progress(labelling_weight * fraction),
            )
        finally:
            if self._reservation:
                self._reservation.release()
        if self._config.examples:
            overrides = override_predictions(predictions, self._examples, self._config.model)
            self._cache.save_predictions(overrides, self._platform.clock.now())
            predictions |= overrides
        if self._embedding_service:
            items = [item for item in predictions.items() if item[0] not in texts_without_embedding]
            for start in range(0, len(items), _EMBEDDING_BATCH_SIZE):
                report_progress(labelling_weight + (1 - labelling_weight) * start / len(items))
                batch = dict(items[start : start + _EMBEDDING_BATCH_SIZE])
                embedded_labels = self._embedding_service.embed_labels(batch)
                self._cache.save_predictions(embedded_labels, self._platform.clock.now())
                predictions |= embedded_labels
        report_progress(1)
        return predictions

    def copy_predictions(self, redacted_texts: Mapping[str, str]) -> None:
        """Give each redacted text the prediction that was cached for its original, the key."""
        predictions = {
            # An embedding would encode the masked values.
            redacted_texts[text]: structs.replace(prediction, embedding=None)
            if isinstance(prediction, Label)
            else prediction
            for text, prediction in self._cache.get_predictions(redacted_texts).items()
        }
        for text in self._cache.get_predictions(predictions):
            del predictions[text]
        self._cache.save_predictions(predictions, self._platform.clock.now())

    def _collect_predictions(
        self, pending_texts: list[str], on_progress: Callable[[float], None]
    ) -> dict[str, Prediction]:
        # Reserve before the cache lookup, or another task could save and release in between.
        reserved_texts = self._reserve_texts(pending_texts)
        predictions = self._cache.get_predictions(pending_texts)
        cached_count, uncached_count = len(predictions), len(pending_texts) - len(predictions)

        def save_predictions(new_predictions: dict[str, Prediction]) -> None:
            self._cache.save_predictions(new_predictions, self._platform.clock.now())
            predictions.update(new_predictions)
            on_progress((len(predictions) - cached_count) / uncached_count)

        poll_seconds = 0.1
        while True:
            self._request_predictions(
                [text for text in reserved_texts if text not in predictions], save_predictions
            )
            pending_texts = [text for text in pending_texts if text not in predictions]
            reserved_texts = self._reserve_texts(pending_texts)
            if not pending_texts:
                return predictions
            predictions |= self._cache.get_predictions(reserved_texts)
            if not reserved_texts:
                if error := self._usage_tracker.get_stop_error(is_billable=False):
                    raise error
                poll_seconds = min(2 * poll_seconds, _MAX_POLL_SECONDS)
                self._platform.clock.sleep(poll_seconds)

    def _reserve_texts(self, texts: list[str]) -> list[str]:
        return (
            self._reservation.reserve_texts(texts, self._cache.compute_key)
            if self._reservation
            else texts
        )

    @functools.cached_property
    def _examples(self) -> Sequence[Example]:
        return self._load_examples()

    @functools.cached_property
    def _classifier(self) -> Classifier:
        """Created on first use, so that a fully cached file loads no model."""
        store, training_set_id = self._platform.object_store, self._config.training_set
        return self._classifier_factory(
            self._config,
            [*self._examples, *load_training_examples(store, training_set_id)],
            self._platform.settings,
            self._usage_tracker.get_finished_task_count,
            self._flex_deadline - self._platform.clock.now(),
            FeatureCache(self._platform.cache_backend),
        )

    def _request_predictions(
        self, texts: Sequence[str], on_predictions: Callable[[dict[str, Prediction]], None]
    ) -> None:
        if texts:
            classify_within_budget(
                self._classifier,
                texts,
                self._usage_tracker,
                is_billable=get_model_price(self._config, self._platform.settings).is_billable,
                on_predictions=on_predictions,
                renew_reservation=self._reservation.renew if self._reservation else lambda: True,
            )
