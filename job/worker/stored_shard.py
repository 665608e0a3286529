"""Labels a shard again from its stored results, instead of from its input file."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from job.ingestion.rows import Review
from job.worker.components import TaskComponents
from job.worker.shard import ShardProcessor, ShardSpec
from shared.dataset.results import iter_result_batches
from shared.domain.labels import Label, Prediction
from shared.domain.results import ShardStats
from shared.settings.input import InputSettings
from shared.storage import paths
from shared.storage.processing_config import load_processing_config
from shared.storage.serialization import decode_artifact


class StoredShardProcessor(ShardProcessor):
    """Keeps every row. One that has no text, or gets no label, keeps its previous label."""

    def __init__(
        self, spec: ShardSpec, themes: Sequence[str], base_path: Path, components: TaskComponents
    ) -> None:
        super().__init__(spec, themes, base_path, components)
        assert spec.stored_result
        self._stored_config_id = spec.stored_result.config_id
        self._stored_prefix = paths.get_task_prefix(
            spec.date, spec.stored_result.result_id, spec.task_index
        )
        self._unlabelled_rows: dict[int, dict[str, Any]] = {}
        self._stored_fingerprint = ""

    def iter_reviews(self, settings: InputSettings) -> Iterator[Review]:
        store, prefix = self.spec.input_store, self._stored_prefix
        self._stored_fingerprint = load_processing_config(self._stored_config_id, store).fingerprint
        stats = decode_artifact(store.read(prefix + paths.STATS_FILE), ShardStats)
        self._reader_stats, self._row_count = stats, stats.labelled_count
        self._rating_count, self._unlabelled_count = stats.rating_count, stats.unlabelled_count
        for rejection in stats.rejections:
            self._rejection_counts[rejection.reason] = rejection.row_count
            self._sample_rejected_rows[rejection.reason] = list(rejection.sample_rows)
        if stats.rejections and (stored_object := store.stat(prefix + paths.REJECTED_FILE)):
            store.download(stored_object.name, stored_object.generation, self._rejected_path)
        if stats.rating_count:
            self._ratings_writer = self._create_writer(self._ratings_path)
            for batch in iter_result_batches(store, prefix + paths.RATINGS_FILE):
                self._ratings_writer.copy_rows(batch.to_pylist())
        for batch in iter_result_batches(store, prefix + paths.REVIEWS_FILE):
            rows = batch.to_pylist()
            self._keep_labels([row for row in rows if not row["text"]])
            for row in rows:
                self._read_row_count += 1
                if row["text"]:
                    self._unlabelled_rows[row["row"]] = row
                    yield _build_review(row)

    def add_predictions(
        self, reviews: Sequence[Review], predictions: Mapping[str, Prediction]
    ) -> None:
        labelled_reviews, unchanged_rows = [], []
        for review in reviews:
            row = self._unlabelled_rows.pop(review.row)
            hashes = [*(row["masked_hashes"] or ()), *(review.masked_hashes or ())]
            review.masked_hashes = hashes or None
            if isinstance(predictions[review.text], Label):
                labelled_reviews.append(review)
            else:
                unchanged_rows.append(row | {"text": review.text, "masked_hashes": hashes or None})
        self._keep_labels(unchanged_rows)
        super().add_predictions(labelled_reviews, predictions)

    def _keep_labels(self, rows: Sequence[dict[str, Any]]) -> None:
        self._labelled_count += len(rows)
        self._writer.copy_rows(
            [row | {"fingerprint": row["fingerprint"] or self._stored_fingerprint} for row in rows]
        )


def _build_review(row: Mapping[str, Any]) -> Review:
    date: dt.date | None = row["date"]
    return Review(
        row=row["row"],
        text=row["text"],
        rating=row["rating"],
        date=date,
        source_id=row["source_id"],
        dimensions=dict(row["dimensions"] or ()),
        identity=row["identity"],
    )
