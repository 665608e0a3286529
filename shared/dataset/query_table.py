"""A DuckDB table that mirrors dataset files, so that repeated queries need not open them."""

import itertools
from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from shared.dataset.query import Query
from shared.dataset.query_files import DatasetFile, DatasetFiles
from shared.dataset.query_sql import Parameters, build_file_scan

LOAD_FILE_COUNT = 500

_UNIQUE_COLUMNS = ("key", "source_id", "text", "folded_text", "embedding")
"""Their values rarely repeat, so compression would slow both the load and the queries."""


class LoadedTable:
    """Has the rows of the files of `scope` after each `update`. It is not thread-safe.

    `columns` maps each name to its SQL expression. `is_compressed` makes the load slower, and
    aggregates about three times faster.
    """

    def __init__(
        self,
        connection: DuckDBPyConnection,
        files: DatasetFiles,
        name: str,
        columns: Mapping[str, str],
        *,
        scope: Query,
        is_compressed: bool = False,
    ) -> None:
        self.name, self.columns = f"{name}.reviews", columns
        self._connection, self._files, self._database = connection, files, name
        self._scope, self._is_compressed = scope, is_compressed
        self._selection = ", ".join(columns.values())
        self._file_ids: dict[DatasetFile, int] = {}
        types = connection.sql(f"SELECT {self._selection} FROM empty_dataset").types
        definitions = ", ".join(
            f'"{column}" {type_}' + " USING COMPRESSION uncompressed" * (column in _UNIQUE_COLUMNS)
            for column, type_ in zip(columns, types, strict=True)
        )
        connection.execute(f"ATTACH OR REPLACE ':memory:' AS {name} (COMPRESS {is_compressed})")
        connection.execute(f"CREATE TABLE {self.name} ({definitions}, file_id INTEGER)")

    def has_rows_of(self, query: Query) -> bool:
        return self._scope == Query() or self._file_ids.keys() >= {*self._files.select_files(query)}

    def update(self) -> bool:
        """Reload the files that have changed, and return whether there were any."""
        files = set(self._files.select_files(self._scope))
        if files == self._file_ids.keys():
            return False
        file_ids = {file: id_ for file, id_ in self._file_ids.items() if file in files}
        new_files = sorted(files - file_ids.keys())
        with self._connection.cursor() as cursor:
            cursor.begin()
            cursor.execute(
                f"DELETE FROM {self.name} WHERE file_id IN (SELECT unnest($ids::INTEGER[]))",
                {"ids": [id_ for file, id_ in self._file_ids.items() if file not in files]},
            )
            for batch in itertools.batched(new_files, LOAD_FILE_COUNT, strict=False):
                parameters, first_id = Parameters(), max(file_ids.values(), default=-1) + 1
                scan = build_file_scan(self._files.resolve_paths(batch), parameters)
                cursor.execute(
                    f"INSERT INTO {self.name} "
                    f"SELECT {self._selection}, file_index + {first_id} FROM {scan}",
                    parameters,
                )
                file_ids |= zip(batch, itertools.count(first_id))
                self._files.discard_downloads()
            cursor.commit()
            is_first_load, self._file_ids = not self._file_ids, file_ids
            if self._is_compressed and is_first_load:
                cursor.execute(f"CHECKPOINT {self._database}")
        return True
