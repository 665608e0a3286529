"""Finds the Parquet files that a query must read, and makes them readable by DuckDB."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from shared.dataset.query import Query
from shared.dataset.schema import DATASET_PREFIX, get_day_prefix
from shared.domain.errors import NotFoundError
from shared.domain.hashing import compute_hash
from shared.storage.ports import ObjectStore

DATE_INDEX_PATH = "reports/dataset-dates.json"
"""The date range of each file. A missing or outdated entry is read from the file's footer."""
MAX_DOWNLOAD_BYTES = 96 * 1024 * 1024
"""A function's disk is memory, so remote files beyond this total are read by byte range."""
CONCURRENT_READ_COUNT = 8

_MIN_DATE, _MAX_DATE = "0000", "9999"

type DateIndex = dict[str, tuple[int, str, str]]
"""Maps an object name to its generation, first date and last date."""


class DatasetFile(NamedTuple):
    name: str
    generation: int
    size: int


class DatasetFiles:
    """The files of the dataset. Each prefix is listed once, on first use."""

    def __init__(
        self, store: ObjectStore, connection: DuckDBPyConnection, download_directory: Path
    ) -> None:
        self._store, self._connection = store, connection
        self._download_directory, self._downloaded_bytes = download_directory, 0
        self._is_local = Path(store.get_location(DATASET_PREFIX)).is_absolute()
        self._listings: dict[str, list[DatasetFile]] = {}
        self._paths: dict[DatasetFile, str] = {}
        self._date_index: DateIndex | None = None
        self._is_index_changed = False

    def select_files(self, query: Query) -> list[DatasetFile]:
        """Return the files that can hold a row of `query`, sorted by name."""
        if query.day:
            return self._list_files(get_day_prefix(query.day))
        files = self._list_files(DATASET_PREFIX)
        if not query.start_date and not query.end_date:
            return files
        index = self._update_date_index(files)
        start_date, end_date = query.start_date or _MIN_DATE, query.end_date or _MAX_DATE
        return [
            file
            for file in files
            if index[file.name][1] <= end_date and index[file.name][2] >= start_date
        ]

    def resolve_paths(self, files: Sequence[DatasetFile]) -> list[str]:
        """Return the path at which DuckDB can read each of `files`."""
        new_files = [file for file in files if file not in self._paths]
        if self._is_local:
            for file in new_files:
                self._paths[file] = glob.escape(self._store.get_location(file.name))
        elif new_files:
            self._fetch_remote_files(new_files)
        return [self._paths[file] for file in files]

    def clear(self) -> None:
        """Discard the listings and the downloaded files."""
        self._listings.clear()
        self.discard_downloads()

    def discard_downloads(self) -> None:
        self._paths.clear()
        self._downloaded_bytes = 0
        for path in self._download_directory.glob("*.parquet"):
            path.unlink()

    def save_date_index(self) -> None:
        if self._is_index_changed:
            self._store.write(DATE_INDEX_PATH, msgspec.json.encode(self._date_index))
            self._is_index_changed = False

    def _list_files(self, prefix: str) -> list[DatasetFile]:
        if prefix not in self._listings:
            self._listings[prefix] = (
                self._list_local_files(prefix)
                if self._is_local
                else [
                    DatasetFile(item.name, item.generation, item.size)
                    for item in self._store.walk(prefix)
                    if item.name.endswith(".parquet")
                ]
            )
        return self._listings[prefix]

    def _list_local_files(self, prefix: str) -> list[DatasetFile]:
        """`ObjectStore.walk` would read every local file to compute its content hash."""
        return sorted(_scan_directory(self._store.get_location(prefix), prefix))

    def _update_date_index(self, files: Sequence[DatasetFile]) -> DateIndex:
        index = self._date_index
        if index is None:
            try:
                index = msgspec.json.decode(self._store.read(DATE_INDEX_PATH), type=DateIndex)
            except NotFoundError, msgspec.DecodeError:
                index = {}
        outdated_files = [
            file for file in files if index.get(file.name, (None,))[0] != file.generation
        ]
        if outdated_files or len(index) != len(files):
            with ThreadPoolExecutor(1 if self._is_local else CONCURRENT_READ_COUNT) as executor:
                entries = executor.map(self._read_index_entry, outdated_files)
                index |= zip((file.name for file in outdated_files), entries, strict=True)
            index = {file.name: index[file.name] for file in files}
            self._is_index_changed = True
        self._date_index = index
        return index

    def _read_index_entry(self, file: DatasetFile) -> tuple[int, str, str]:
        with self._store.open(file.name) as stream:
            metadata = pq.read_metadata(stream)
        column_index = metadata.schema.names.index("date")
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        statistics = [group.column(column_index).statistics for group in groups if group.num_rows]
        if not statistics:  # An inverted range matches no period.
            return file.generation, _MAX_DATE, _MIN_DATE
        if not all(item and item.has_min_max for item in statistics):
            return file.generation, _MIN_DATE, _MAX_DATE
        return (
            file.generation,
            min(item.min for item in statistics).isoformat(),
            max(item.max for item in statistics).isoformat(),
        )

    def _fetch_remote_files(self, files: Sequence[DatasetFile]) -> None:
        downloads = {}
        for file in sorted(files, key=lambda file: file.size):
            if self._downloaded_bytes + file.size <= MAX_DOWNLOAD_BYTES:
                self._downloaded_bytes += file.size
                downloads[file] = self._download_directory / f"{compute_hash(file.name)}.parquet"
            else:
                self._paths[file] = f"{self._register_filesystem()}://{file.name}"
        contents = self._store.read_many([file.name for file in downloads])
        for (file, path), content in zip(downloads.items(), contents, strict=True):
            if content is None:
                raise NotFoundError(f"{file.name} was deleted after it was listed")
            path.write_bytes(content)
            self._paths[file] = glob.escape(str(path))

    def _register_filesystem(self) -> str:
        """Let DuckDB read byte ranges from the store, and return the protocol of their paths."""
        from shared.dataset.query_filesystem import ObjectStoreFileSystem

        protocol = ObjectStoreFileSystem.protocol
        if not self._connection.filesystem_is_registered(protocol):
            self._connection.register_filesystem(ObjectStoreFileSystem(self._store))
            # Range reads wait on the network, so they need more threads than cores.
            self._connection.execute(f"SET GLOBAL threads = {CONCURRENT_READ_COUNT}")
            self._connection.execute("RESET GLOBAL async_threads")
        return protocol


def _scan_directory(path: str, prefix: str) -> Iterator[DatasetFile]:
    try:
        entries = list(os.scandir(path))
    except FileNotFoundError:
        return
    for entry in entries:
        if entry.is_dir():
            yield from _scan_directory(entry.path, f"{prefix}{entry.name}/")
        elif entry.name.endswith(".parquet") and not entry.name.startswith("."):
            with contextlib.suppress(FileNotFoundError):
                status = entry.stat()
                yield DatasetFile(prefix + entry.name, status.st_ctime_ns, status.st_size)
