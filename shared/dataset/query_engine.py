"""Runs queries on the dataset with DuckDB, over any object store."""

import contextlib
import datetime as dt
import itertools
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from shared.dataset.query import Counts, Query
from shared.dataset.query_files import DatasetFiles
from shared.dataset.query_sql import (
    Parameters,
    build_condition,
    build_file_scan,
    build_folded_text,
)
from shared.dataset.query_statements import (
    COLUMN_EXPRESSIONS,
    MENTIONS_STATEMENT,
    Order,
    build_count_by_each_statement,
    build_count_statement,
    build_review_statement,
)
from shared.dataset.query_table import LoadedTable
from shared.dataset.schema import BUILT_IN_DIMENSIONS, DATASET_SCHEMA
from shared.domain.errors import NotFoundError, TransientError
from shared.storage.ports import ObjectStore

BATCH_ROW_COUNT = 10_000
MIN_FRAGMENT_COUNT = 20
MAX_FRAGMENT_BYTES = 1024 * 1024
INTERACTIVE_MEGABYTES = 1000
"""The memory limit of the explorer and of `veille report`."""
MAX_LOAD_BYTES = 600 * 1024 * 1024
"""The size of the files whose rows, without their embeddings, fit in `INTERACTIVE_MEGABYTES`."""

_DETAIL_COLUMNS = ("source_id", "model_sentiment", "model_themes")
"""A report does not read them, so `load_for_report` omits them."""


class Dataset:
    """Reads the dataset. Use it as a context manager. Its methods are thread-safe.

    By default each query scans the files whose dates it can match, in bounded memory. Call `load`
    before many queries on a long period. The files are listed once, until `refresh` is called.
    """

    def __init__(self, store: ObjectStore, *, memory_megabytes: int = 512) -> None:
        """DuckDB spills to a temporary directory above `memory_megabytes`."""
        self.store = store
        self._max_load_bytes = MAX_LOAD_BYTES if memory_megabytes >= INTERACTIVE_MEGABYTES else 0
        self._directory = tempfile.TemporaryDirectory(prefix="veille-query-")
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "preserve_insertion_order": False,  # ORDER BY still holds.
                "async_threads": 0,  # Read-ahead slows the scan of many small local files.
                "memory_limit": f"{memory_megabytes}MB",
                "temp_directory": f"{self._directory.name}/spill",
            }
        )
        # Files are replaced in place, possibly within the resolution of the cache's timestamps.
        self._connection.execute("SET GLOBAL enable_external_file_cache = false")
        self._connection.from_arrow(DATASET_SCHEMA.empty_table()).create("empty_dataset")
        self._files = DatasetFiles(store, self._connection, Path(self._directory.name))
        self._lock = threading.RLock()
        self._table: LoadedTable | None = None
        self._embeddings: LoadedTable | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
        self._directory.cleanup()

    def load(self) -> None:
        """Copy all reviews to a table that is optimized for many queries and searches."""
        columns = COLUMN_EXPRESSIONS | {"folded_text": build_folded_text("text")}
        with self._lock, _translate_errors():
            self._table = self._load_table("loaded", columns, Query(), is_compressed=True)

    def load_for_report(self, scope: Query) -> None:
        """Load `scope` if it fits in memory, or has many small files, which are slow to scan."""
        with self._lock, _translate_errors():
            if self._table is None:
                files = self._files.select_files(scope)
                file_count, total_bytes = len(files), sum(file.size for file in files)
                has_small_files = total_bytes < MAX_FRAGMENT_BYTES * file_count
                is_fragmented = has_small_files and file_count >= MIN_FRAGMENT_COUNT
                if is_fragmented or total_bytes < self._max_load_bytes:
                    columns = {
                        name: expression
                        for name, expression in COLUMN_EXPRESSIONS.items()
                        if name not in _DETAIL_COLUMNS
                    }
                    self._table = self._load_table("loaded", columns, scope)

    def refresh(self) -> bool:
        """List the files again. After `load`, reload those that changed, and return if any did."""
        with self._lock, _translate_errors():
            self._files.clear()
            return self._table is None or self._table.update()

    def save_date_index(self) -> None:
        """Store the files' date ranges, so that later readers need not open every file."""
        with self._lock:
            self._files.save_date_index()

    def count(self, query: Query) -> Counts:
        return self.count_by(query)[()]

    def count_by(self, query: Query, *keys: str) -> dict[tuple[Any, ...], Counts]:
        """Return the counts of each non-empty group, by ascending values of `keys`.

        A key is a filter key, `file`, `fingerprint`, `has_date`, `day` or one of `TIME_BUCKETS`,
        whose value is its first date in ISO format. A missing value is None. With `theme`, a
        review counts once for each of its themes with its sentiment about that theme, or under
        None with its overall sentiment, and ratings without text are excluded.
        """
        parameters = Parameters()
        rows = self.execute(query, build_count_statement(keys, parameters), parameters)
        return {
            tuple(map(_format_date, row[: len(keys)])): Counts(*row[len(keys) :]) for row in rows
        }

    def count_reviews_by_each(self, query: Query, keys: Sequence[str]) -> dict[str, dict[Any, int]]:
        """Return the review count by ascending value of each of `keys`, in one scan.

        The keys are those of `count_by`, except `theme`.
        """
        parameters = Parameters()
        statement = build_count_by_each_statement(keys, parameters)
        counts: dict[str, dict[Any, int]] = {key: {} for key in keys}
        for index, *values, review_count in self.execute(query, statement, parameters):
            counts[keys[index]][_format_date(values[index])] = review_count
        return counts

    def get_date_range(self, query: Query) -> tuple[str, str] | None:
        """Return the first and last dates of the rows of `query`, or None if it has none."""
        ((first, last),) = self.execute(query, "SELECT min(date), max(date) FROM matches")
        return (first.isoformat(), last.isoformat()) if first else None

    def list_dimensions(self, query: Query) -> list[str]:
        """Return the dimensions that have a value in a row of `query`, built-in ones first."""
        counts = ", ".join(f"count({name})" for name in BUILT_IN_DIMENSIONS)
        ((*value_counts, name_lists),) = self.execute(
            query, f"SELECT {counts}, list(DISTINCT map_keys(dimensions)) FROM matches"
        )
        custom_names = {name for names in name_lists or () for name in names or ()}
        return [*itertools.compress(BUILT_IN_DIMENSIONS, value_counts), *sorted(custom_names)]

    def list_reviews(
        self, query: Query, *, order: Order = "newest", limit: int = 50, offset: int = 0
    ) -> list[dict[str, Any]]:
        """Return one page of the reviews of `query`, each with the dataset's columns as keys.

        Dates are in ISO format, `themes` maps names to sentiments, and `dimensions` is a dict.
        """
        statement = f"{build_review_statement(order)} LIMIT $limit OFFSET $offset"
        with self._open_relation(query, statement, {"limit": limit, "offset": offset}) as relation:
            return _convert_reviews(relation.to_arrow_table())

    def iter_reviews(self, query: Query, *, order: Order = "input") -> Iterator[dict[str, Any]]:
        """Yield every review of `query` in the form of `list_reviews`, in bounded memory."""
        for batch in self.iter_batches(query, build_review_statement(order)):
            yield from _convert_reviews(batch)

    def execute(
        self, query: Query, statement: str, parameters: Mapping[str, Any] | None = None
    ) -> list[tuple[Any, ...]]:
        """Return the rows of a SELECT `statement`, which has named `parameters` (`$name`).

        It can read `matches`, the rows of `query`, and `mentions`, which has the rows that
        `count_by` describes for `theme`, and the further columns `theme` and `overall_sentiment`.
        """
        with self._open_relation(query, statement, parameters) as relation:
            return relation.fetchall()

    def iter_batches(
        self, query: Query, statement: str, parameters: Mapping[str, Any] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Stream the result of `statement`. See `execute`."""
        with self._open_relation(query, statement, parameters) as relation:
            yield from relation.to_arrow_reader(BATCH_ROW_COUNT)

    def iter_embeddings(self, key: str | None = None) -> Iterator[pa.RecordBatch]:
        """Stream the `key` and `embedding` of the review `key`, or of all that have an embedding.

        The first call loads the embeddings, which no other query reads.
        """
        with _translate_errors():
            with self._lock:
                if self._embeddings is None:
                    columns = {"key": "key", "embedding": "embedding"}
                    self._embeddings = self._load_table("embeddings", columns, Query())
                self._embeddings.update()
                cursor = self._connection.cursor()
            with cursor:
                yield from cursor.sql(
                    f"SELECT key, embedding FROM {self._embeddings.name} "
                    "WHERE embedding IS NOT NULL AND ($key::VARCHAR IS NULL OR key = $key)",
                    params={"key": key},
                ).to_arrow_reader(BATCH_ROW_COUNT)

    @contextlib.contextmanager
    def _open_relation(
        self, query: Query, statement: str, statement_parameters: Mapping[str, Any] | None
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        parameters = Parameters(statement_parameters or {})
        with _translate_errors():
            with self._lock:
                source = self._build_source(query, statement, parameters)
                cursor = self._connection.cursor()
            with cursor:
                yield cursor.sql(
                    f"WITH matches AS NOT MATERIALIZED ({source}), "
                    f"mentions AS NOT MATERIALIZED ({MENTIONS_STATEMENT}) FROM ({statement})",
                    params=parameters,
                )

    def _build_source(self, query: Query, statement: str, parameters: Parameters) -> str:
        loaded, is_folded = self._table, False
        if (
            loaded
            and loaded.has_rows_of(query)
            and all(name in loaded.columns for name in _DETAIL_COLUMNS if name in statement)
        ):
            table, is_folded = loaded.name, "folded_text" in loaded.columns
        elif paths := self._files.resolve_paths(self._files.select_files(query)):
            table = build_file_scan(paths, parameters)
        else:
            table = "empty_dataset"
        if query.search and not is_folded:
            table = f"(SELECT *, {build_folded_text('text')} AS folded_text FROM {table})"
        return f"SELECT * FROM {table} WHERE {build_condition(query, parameters)}"

    def _load_table(
        self, name: str, columns: Mapping[str, str], scope: Query, *, is_compressed: bool = False
    ) -> LoadedTable:
        table = LoadedTable(
            self._connection, self._files, name, columns, scope=scope, is_compressed=is_compressed
        )
        table.update()
        return table


def _convert_reviews(batch: pa.RecordBatch | pa.Table) -> list[dict[str, Any]]:
    reviews: list[dict[str, Any]] = batch.to_pylist()
    for review in reviews:
        review["date"], review["day"] = review["date"].isoformat(), review["day"].isoformat()
        for name in ("themes", "model_themes"):
            review[name] = {item["theme"]: item["sentiment"] for item in review[name] or ()}
        review["dimensions"] = dict(review["dimensions"] or ())
    return reviews


def _format_date(value: Any) -> Any:
    return value.isoformat() if isinstance(value, dt.date) else value


@contextlib.contextmanager
def _translate_errors() -> Iterator[None]:
    """A concurrent write can delete a listed file, and a retry then lists the files again."""
    try:
        yield
    except (duckdb.IOException, NotFoundError) as error:
        raise TransientError(f"A dataset file could not be read: {error}") from error
    except duckdb.InvalidInputException as error:
        if ".parquet" not in str(error):
            raise
        raise TransientError(f"A dataset file could not be read: {error}") from error
