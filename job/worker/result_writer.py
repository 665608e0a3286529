"""Writes a shard's result tables, batch by batch."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from job.ingestion.rows import Review, WithoutText
from shared.dataset.results import conform_table
from shared.domain.labels import Label
from shared.storage import schemas


class ResultWriter:
    """Writes either reviews or ratings without text to the Parquet file at `path`."""

    def __init__(self, path: Path, date: str, result_id: str, file_name: str) -> None:
        self.path = path
        self._writer = pq.ParquetWriter(path, schemas.REVIEWS_SCHEMA, compression="zstd")
        self._constants = {
            "day": dt.date.fromisoformat(date),
            "result": result_id,
            "file": file_name,
        }

    def write_reviews(
        self, reviews: Sequence[Review], labels: Sequence[Label], themes: Sequence[str]
    ) -> None:
        self._write_rows(
            reviews,
            text=[review.text for review in reviews],
            masked_hashes=[review.masked_hashes for review in reviews],
            embedding=[label.embedding for label in labels],
            sentiment=[label.sentiment for label in labels],
            themes=[
                [(theme, label.themes[theme]) for theme in themes if theme in label.themes]
                for label in labels
            ],
        )

    def write_erased_reviews(self, reviews: Sequence[Review]) -> None:
        """Write only what makes `reviews` count as duplicates."""
        self.copy_rows(
            [
                {"row": review.row, "identity": review.identity, "is_erased": True}
                for review in reviews
            ]
        )

    def write_ratings(self, ratings: Sequence[WithoutText]) -> None:
        self._write_rows(ratings)

    def copy_rows(self, rows: Sequence[dict[str, Any]]) -> None:
        """Write `rows`, which were read from another result table."""
        if rows:
            rows = [row | self._constants for row in rows]
            self._writer.write_table(pa.Table.from_pylist(rows, schemas.REVIEWS_SCHEMA))

    def close(self) -> None:
        self._writer.close()

    def _write_rows(
        self, rows: Sequence[Review] | Sequence[WithoutText], **columns: Sequence[object]
    ) -> None:
        schema = schemas.REVIEWS_SCHEMA
        columns |= {
            "row": [row.row for row in rows],
            "rating": [row.rating for row in rows],
            "date": [row.date for row in rows],
            "source_id": [row.source_id for row in rows],
            "dimensions": [list(row.dimensions.items()) for row in rows],
            "identity": [row.identity for row in rows],
        }
        arrays = {
            name: pa.array(values, schema.field(name).type) for name, values in columns.items()
        }
        arrays |= {name: pa.repeat(value, len(rows)) for name, value in self._constants.items()}
        self._writer.write_table(conform_table(pa.table(arrays), schema))
