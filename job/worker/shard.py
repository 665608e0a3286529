"""Reads one shard of an input file and writes its results."""

import datetime as dt
import functools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from job.ingestion.rows import Rejected, Review, WithoutText
from job.worker.components import TaskComponents
from job.worker.result_writer import ResultWriter
from shared.dataset.identity.rows import compute_row_identity
from shared.domain.labels import Label, Prediction
from shared.domain.records import StoredResult
from shared.domain.results import MAX_SAMPLE_ROWS, RejectedRows, ShardStats
from shared.i18n.messages import Message
from shared.settings.input import InputSettings
from shared.storage import paths
from shared.storage.migrations import get_format_version
from shared.storage.ports import ObjectStore
from shared.storage.serialization import encode_artifact

_render_reason = functools.lru_cache(str)
_MAX_BUFFER_BYTES = 1024 * 1024
_MAX_BUFFERED_RATINGS = 10_000
_MIN_COUNTED_BYTES = 200_000
"""A smaller file rarely spans two batches, so its progress needs no row count."""


class ShardSpec(msgspec.Struct, frozen=True, kw_only=True):
    """The rows of one input object that one task processes, and the prefix of their results."""

    date: str
    file_name: str
    result_id: str
    task_index: int
    task_count: int
    input_store: ObjectStore
    object_name: str
    generation: int
    output_prefix: str
    stored_result: StoredResult | None = None
    """The results to read instead of the input object."""
    estimated_size_bytes: int = 0
    """The size of the whole file, which is its weight in the task's progress."""


class ShardProcessor:
    """Accumulates the results of `spec` in temporary files named after `base_path`."""

    def __init__(
        self, spec: ShardSpec, themes: Sequence[str], base_path: Path, components: TaskComponents
    ) -> None:
        self._create_reader = components.create_reader
        self.spec = spec
        self._themes = themes
        self._input_path = base_path.with_suffix(".input")
        self._ratings_path = base_path.with_suffix(".ratings")
        self._rejected_path = base_path.with_suffix(".jsonl")
        self._writer = self._create_writer(base_path.with_suffix(".parquet"))
        self._ratings_writer: ResultWriter | None = None
        self._ratings: list[WithoutText] = []
        self._rating_count = 0
        self._labelled_count = 0
        self._rejected_buffer = bytearray()
        self._rejection_counts = Counter[Message]()
        self._sample_rejected_rows = defaultdict[Message, list[int]](list)
        self._models: set[str] = set()
        self._unlabelled_count = 0
        self._reader_stats = ShardStats()
        self._row_count = self._read_row_count = 0

    @property
    def read_fraction(self) -> float:
        """The fraction of the file that `iter_reviews` has read, or 0 if it was not counted."""
        return min(1, self._read_row_count / self._row_count) if self._row_count else 0

    def iter_reviews(self, settings: InputSettings) -> Iterator[Review]:
        """Yield the shard's reviews. Partitioning by text gives equal texts to the same task."""
        spec = self.spec
        without_text_count = 0
        try:
            spec.input_store.download(spec.object_name, spec.generation, self._input_path)
            reader = self._create_reader(
                self._input_path, spec.file_name, settings, dt.date.fromisoformat(spec.date)
            )
            if spec.estimated_size_bytes >= _MIN_COUNTED_BYTES:
                self._row_count = reader.count_rows()
            for row in reader:
                self._read_row_count += 1
                if isinstance(row, Review):
                    if (
                        spec.task_count == 1
                        or zlib.crc32(row.text.encode()) % spec.task_count == spec.task_index
                    ):
                        row.identity = _compute_identity(row, row.text)
                        yield row
                elif row.row % spec.task_count == spec.task_index:
                    if isinstance(row, Rejected):
                        self._reject_row(row.row, row.reason)
                    else:
                        without_text_count += 1
                        self._add_rating(row)
        finally:
            self._input_path.unlink(missing_ok=True)
        self._reader_stats = ShardStats(
            without_text_count=without_text_count,
            columns=dict(reader.columns),
            source=reader.source,
            warnings=reader.warnings,
        )

    def add_predictions(
        self, reviews: Sequence[Review], predictions: Mapping[str, Prediction]
    ) -> None:
        labelled_reviews, labels = [], []
        for review in reviews:
            prediction = predictions[review.text]
            if isinstance(prediction, Label):
                labelled_reviews.append(review)
                labels.append(prediction.apply_rating(review.rating))
            else:
                self._reject_row(review.row, prediction.reason)
                self._unlabelled_count += 1
        if labelled_reviews:
            self._labelled_count += len(labels)
            self._writer.write_reviews(labelled_reviews, labels, self._themes)
            self._models.update(label.model for label in labels)

    def add_erased_reviews(self, reviews: Sequence[Review]) -> None:
        if reviews:
            self._labelled_count += len(reviews)
            self._writer.write_erased_reviews(reviews)

    def write_results(self, object_store: ObjectStore) -> None:
        """Upload the results. `stats.json` is last, because it marks the shard as complete."""
        prefix = self.spec.output_prefix
        self._writer.close()
        object_store.write(prefix + paths.REVIEWS_FILE, self._writer.path)
        self._flush_ratings()
        if self._ratings_writer:
            self._ratings_writer.close()
            object_store.write(prefix + paths.RATINGS_FILE, self._ratings_path)
        if self._rejection_counts:
            self._flush_rejected_rows()
            object_store.write(prefix + paths.REJECTED_FILE, self._rejected_path)
        stats = msgspec.structs.replace(
            self._reader_stats,
            labelled_count=self._labelled_count,
            rating_count=self._rating_count,
            unlabelled_count=self._unlabelled_count,
            rejections=tuple(
                RejectedRows(reason, row_count, tuple(self._sample_rejected_rows[reason]))
                for reason, row_count in self._rejection_counts.items()
            ),
            models=tuple(sorted(self._models)),
        )
        object_store.write(prefix + paths.STATS_FILE, encode_artifact(stats))

    def _create_writer(self, path: Path) -> ResultWriter:
        return ResultWriter(path, self.spec.date, self.spec.result_id, self.spec.file_name)

    def _add_rating(self, row: WithoutText) -> None:
        if row.rating is not None:
            row.identity = _compute_identity(row, "")
            self._ratings.append(row)
            self._rating_count += 1
            if len(self._ratings) >= _MAX_BUFFERED_RATINGS:
                self._flush_ratings()

    def _flush_ratings(self) -> None:
        if self._ratings:
            self._ratings_writer = self._ratings_writer or self._create_writer(self._ratings_path)
            self._ratings_writer.write_ratings(self._ratings)
            self._ratings.clear()

    def _reject_row(self, row: int, reason: Message) -> None:
        self._rejection_counts[reason] += 1
        if len(self._sample_rejected_rows[reason]) < MAX_SAMPLE_ROWS:
            self._sample_rejected_rows[reason].append(row)
        line = {
            "format": get_format_version("rejected_row"),
            "file": self.spec.file_name,
            "row": row,
            "reason": _render_reason(reason),
            "code": reason.code,
        }
        self._rejected_buffer += msgspec.json.encode(line) + b"\n"
        if len(self._rejected_buffer) > _MAX_BUFFER_BYTES:
            self._flush_rejected_rows()

    def _flush_rejected_rows(self) -> None:
        with self._rejected_path.open("ab") as file:
            file.write(self._rejected_buffer)
        self._rejected_buffer.clear()


def _compute_identity(row: Review | WithoutText, text: str) -> bytes:
    return compute_row_identity(text, row.rating, row.date, row.time, row.source_id, row.dimensions)
