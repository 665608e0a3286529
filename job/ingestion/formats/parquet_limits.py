"""Measures what a Parquet file expands to, before any row is decoded.

A few bytes can encode any number of copies of a value, and the metadata counts only one.
"""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from job.ingestion import limits

_MAX_BATCH_ROWS = 512
_MAX_BATCH_BYTES = 32_000_000
_SCAN_BATCH_ROWS = 16_384
_MAX_SCAN_DICTIONARY_BYTES = 8_000_000
_BYTES_PER_VALUE = 8
_BYTES_PER_LIST_ITEM = 200
"""An item of a nested column can become a Python list or dict."""
_MAX_PAGE_BYTES = 1 << 20
_STREAMING_FACTOR = 10
"""Flat columns are decoded in batches, so their total may exceed the limit by this factor."""


def validate_expansion(stream: BinaryIO, metadata: pq.FileMetaData) -> tuple[int, int]:
    """Return the number of rows for a batch, and the limit on the size of all batches in bytes."""
    limit = limits.get_expansion_limit(stream.seek(0, 2))
    total_limit = min(_STREAMING_FACTOR * limit, limits.MAX_FILE_BYTES)
    total_bytes = row_bytes = 0
    for index in range(metadata.num_columns):
        column = metadata.schema.column(index)
        chunks = [
            metadata.row_group(group).column(index) for group in range(metadata.num_row_groups)
        ]
        page_bytes = max((chunk.total_uncompressed_size for chunk in chunks), default=0)
        limits.enforce_expansion_limit(page_bytes, limit)
        value_count = sum(chunk.num_values for chunk in chunks)
        value_bytes = max(_BYTES_PER_VALUE, column.length)
        column_bytes = value_count * value_bytes
        if column.max_repetition_level:
            item_count = max(0, value_count - metadata.num_rows)
            limits.enforce_expansion_limit(item_count * _BYTES_PER_LIST_ITEM, limit)
        if column.physical_type == "BYTE_ARRAY" and chunks:
            if any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings):
                # These cannot be read as a dictionary. No value is longer than its page.
                ratio = max(1, page_bytes // max(1, min(c.total_compressed_size for c in chunks)))
                value_bytes = min(page_bytes, ratio * _MAX_PAGE_BYTES)
                if column.max_repetition_level:
                    column_bytes = value_count * value_bytes
            elif value_count * page_bytes > _MAX_BATCH_BYTES // metadata.num_columns:
                column_bytes, value_bytes = _measure_strings(
                    stream, metadata, column.path, total_limit
                )
        if column.max_repetition_level:  # One row can hold every item.
            limits.enforce_expansion_limit(column_bytes, limit)
        total_bytes += column_bytes
        row_bytes += value_bytes
        limits.enforce_limit(total_bytes, limits.MAX_FILE_BYTES, "unit_decompressed_bytes")
        limits.enforce_expansion_limit(total_bytes, total_limit)
        limits.enforce_expansion_limit(row_bytes, limit)
    return max(1, min(_MAX_BATCH_ROWS, _MAX_BATCH_BYTES // max(1, row_bytes))), total_limit


def _measure_strings(
    stream: BinaryIO, metadata: pq.FileMetaData, path: str, limit: int
) -> tuple[int, int]:
    """Return the total and the maximum size of the values at `path`. Stop above `limit`.

    The scan accumulates a row group's distinct values in memory, so it skips the rest of a flat
    column that has many. The size of that rest is checked as its batches are decoded.
    """
    file = pq.ParquetFile(
        stream, metadata=metadata, read_dictionary=[path], buffer_size=1 << 20, pre_buffer=False
    )
    total_bytes = max_bytes = 0
    for group in range(metadata.num_row_groups):
        for batch in file.iter_batches(_SCAN_BATCH_ROWS, [group], [path], use_threads=False):
            for array in (leaf for column in batch.columns for leaf in _iter_dictionaries(column)):
                lengths = pc.binary_length(array.dictionary).cast(pa.int64())
                total_bytes += pc.sum(lengths.take(array.indices)).as_py() or 0
                max_bytes = max(max_bytes, pc.max(lengths).as_py() or 0)
            if total_bytes > limit:
                return total_bytes, max_bytes
            if any(
                isinstance(column, pa.DictionaryArray)
                and column.dictionary.nbytes > _MAX_SCAN_DICTIONARY_BYTES
                for column in batch.columns
            ):
                break
    return total_bytes, max_bytes


def _iter_dictionaries(array: pa.Array) -> Iterator[pa.DictionaryArray]:
    if isinstance(array, pa.DictionaryArray):
        yield array
    elif isinstance(array, pa.StructArray):
        for child in array.flatten():
            yield from _iter_dictionaries(child)
    elif pa.types.is_nested(array.type):
        yield from _iter_dictionaries(array.values)
