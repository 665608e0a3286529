"""Replaces the Parquet and NumPy file encodings, whose fixed cost dominates for a few rows.

An encoded file is then an index into a list of values. Nothing else changes: `test_shortcuts.py`
checks that a seed has the same trace and the same dataset with either encoding.
"""

import contextlib
import io
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


@contextlib.contextmanager
def replace_file_encodings():
    """Files that are written in this context can be read only in this context."""
    values = []

    def encode_value(value):
        values.append(value)
        return b"value %d" % (len(values) - 1)

    def decode_value(source):
        data = source.to_pybytes() if isinstance(source, pa.Buffer) else source.read()
        if isinstance(source, io.BytesIO):
            source.seek(0)
        return values[int(data.removeprefix(b"value "))]

    def write_table(table, sink, *_, **options):
        sink.write(encode_value(table.combine_chunks()))

    def save_array(file, array):
        file.write(encode_value(np.array(array)))

    def save_arrays(file, **arrays):
        file.write(encode_value({name: np.array(array) for name, array in arrays.items()}))

    def load_arrays(file):
        if isinstance(value := decode_value(file), dict):
            return {name: array.copy() for name, array in value.items()}
        return value.copy()

    with (
        mock.patch.multiple(
            pq,
            ParquetFile=lambda source: TableReader(decode_value(source)),
            ParquetWriter=lambda path, schema, **options: TableWriter(path, schema, encode_value),
            write_table=write_table,
        ),
        mock.patch.multiple(np, save=save_array, savez=save_arrays, load=load_arrays),
    ):
        yield


class TableReader:
    def __init__(self, table):
        self._table = table
        self.metadata = SimpleNamespace(metadata=table.schema.metadata)

    def read(self, columns=None, use_threads=True):
        return self._table.select(columns) if columns else self._table

    def iter_batches(self, batch_size, columns=None, use_threads=True):
        return self.read(columns).to_batches(batch_size) if self._table.num_rows else []


class TableWriter(contextlib.AbstractContextManager):
    def __init__(self, path, schema, encode_value):
        self._path, self._schema, self._encode_value = path, schema, encode_value
        self._batches = []

    def write_table(self, table):
        self._batches += table.to_batches()

    def close(self):
        # Like `ParquetWriter`, this raises an error if a batch has another schema.
        table = pa.Table.from_batches(self._batches, self._schema)
        self._path.write_bytes(self._encode_value(table.combine_chunks()))

    def __exit__(self, *error):
        self.close()
