"""Classifies shards in batches, so that small files share model requests."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from job.classification.embedding_service import EmbeddingService
from job.classification.reservations import TextReservation
from job.classification.service import ClassificationService
from job.classification.usage import UsageTracker
from job.ingestion.rows import Review
from job.worker.components import DEFAULT_COMPONENTS, TaskComponents
from job.worker.shard import ShardProcessor, ShardSpec
from job.worker.stored_shard import StoredShardProcessor
from shared.domain.labels import Example
from shared.privacy.masking import Masker, mask_source_id
from shared.privacy.policy import build_current_policy
from shared.privacy.tombstones import load_tombstones
from shared.settings.input import InputSettings
from shared.storage.ports import ObjectStore, Platform
from shared.storage.processing_config import ProcessingConfig
from shared.storage.progress import ProgressRecorder

MAX_BATCH_REVIEWS = 10_000
MAX_BATCH_CHARACTERS = 8_000_000


class BatchProcessor:
    """Processes shards that have the same `config`, and writes their results to `output_store`.

    `on_shard_end` receives each shard with None, or with the error that reading it raised.
    """

    def __init__(
        self,
        platform: Platform,
        config: ProcessingConfig,
        *,
        output_store: ObjectStore,
        usage_tracker: UsageTracker,
        load_examples: Callable[[], Sequence[Example]],
        on_shard_end: Callable[[ShardSpec, Exception | None], None],
        reservation: TextReservation | None = None,
        cache_cutoff_time: float = 0,
        flex_start_time: float = math.inf,
        progress: ProgressRecorder | None = None,
        components: TaskComponents = DEFAULT_COMPONENTS,
    ) -> None:
        self._platform = platform
        self._themes = list(config.themes)
        self._input_settings = InputSettings(**config.input)
        self._output_store = output_store
        self._on_shard_end = on_shard_end
        self._components = components
        self._progress = progress
        self._read_bytes = self._flushed_bytes = 0.0
        self._service = ClassificationService(
            platform,
            config,
            load_examples=load_examples,
            usage_tracker=usage_tracker,
            reservation=reservation,
            cache_cutoff_time=cache_cutoff_time,
            flex_start_time=flex_start_time,
            classifier_factory=components.create_classifier,
            embedding_service=EmbeddingService(
                config, platform.settings, components.create_embedder
            )
            if platform.settings.issues.enabled
            else None,
        )
        self._masker = Masker(platform.state_store) if platform.settings.privacy.redact else None
        self._batch: dict[ShardProcessor, list[Review]] = {}
        self._review_count = self._character_count = 0

    def process_shards(self, specs: Sequence[ShardSpec]) -> None:
        with tempfile.TemporaryDirectory(prefix="veille-") as directory:
            for index, spec in enumerate(specs):
                base_path = Path(directory, str(index))
                shard_type = StoredShardProcessor if spec.stored_result else ShardProcessor
                self._read_shard(shard_type(spec, self._themes, base_path, self._components))
                self._read_bytes += spec.estimated_size_bytes
            self._flush_batch(open_shard=None)

    def _read_shard(self, shard: ShardProcessor) -> None:
        reviews = shard.iter_reviews(self._input_settings)
        pending_reviews = self._batch.setdefault(shard, [])
        while True:
            try:
                review = next(reviews, None)
            except Exception as error:  # An error in downloading or parsing fails this file only.
                del self._batch[shard]
                self._on_shard_end(shard.spec, error)
                return
            if review is None:
                return
            pending_reviews.append(review)
            self._review_count += 1
            self._character_count += len(review.text)
            if (
                self._review_count >= MAX_BATCH_REVIEWS
                or self._character_count >= MAX_BATCH_CHARACTERS
            ):
                self._flush_batch(open_shard=shard)
                pending_reviews = self._batch.setdefault(shard, [])

    def _flush_batch(self, open_shard: ShardProcessor | None) -> None:
        """Classify the batch, and write the results of each shard other than `open_shard`."""
        batch, self._batch = self._batch, {}
        self._review_count = self._character_count = 0
        if tombstones := load_tombstones(self._platform.object_store):
            for shard, reviews in batch.items():
                is_erased = tombstones.match_identities([review.identity for review in reviews])
                shard.add_erased_reviews(list(itertools.compress(reviews, is_erased)))
                reviews[:] = itertools.compress(reviews, ~is_erased)
        all_reviews = [review for reviews in batch.values() for review in reviews]
        self._redact_reviews(all_reviews)
        predictions = self._service.classify_texts(
            (review.text for review in all_reviews),
            self._list_expired_texts(all_reviews),
            on_progress=self._start_progress_step(open_shard),
        )
        for shard, reviews in batch.items():
            shard.add_predictions(reviews, predictions)
            if shard is not open_shard:
                shard.write_results(self._output_store)
                self._on_shard_end(shard.spec, None)

    def _start_progress_step(
        self, open_shard: ShardProcessor | None
    ) -> Callable[[float], None] | None:
        """Start a step whose size is the input read since the previous batch."""
        read_bytes = self._read_bytes
        if open_shard:
            read_bytes += open_shard.read_fraction * open_shard.spec.estimated_size_bytes
        step_bytes, self._flushed_bytes = read_bytes - self._flushed_bytes, read_bytes
        return self._progress.start_step(step_bytes) if self._progress else None

    def _redact_reviews(self, reviews: Iterable[Review]) -> None:
        if self._masker is None:
            return
        redacted_texts = {}
        for review in reviews:
            text, review.masked_hashes = self._masker.mask_text(review.text)
            if review.masked_hashes:
                redacted_texts[review.text] = text
                review.text = text
            review.source_id = mask_source_id(review.source_id)
        self._service.copy_predictions(redacted_texts)

    def _list_expired_texts(self, reviews: Sequence[Review]) -> set[str]:
        """Return the texts that retention removes at once, which need no embedding."""
        if (cutoff_date := build_current_policy(self._platform).cutoff_date) is None:
            return set()
        retained_texts = {
            review.text for review in reviews if not review.date or str(review.date) >= cutoff_date
        }
        return {review.text for review in reviews} - retained_texts
