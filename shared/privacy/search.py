"""Finds every stored copy of the reviews that a `Selector` matches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from shared.analytics.issue_catalog import read_catalog
from shared.dataset.identity.rows import compute_row_identity
from shared.dataset.selection import format_keys
from shared.dataset.write_parts import list_dataset_days, list_day_parts
from shared.domain.records import Day
from shared.privacy.example_tables import list_stored_examples, read_example_table
from shared.privacy.selector import Selector
from shared.privacy.stored_results import DayResults, ResultBatch
from shared.privacy.tombstones import IdentityMatcher, RowLocation, unpack_identities
from shared.storage.ports import Platform

_RESULT_COLUMNS = ["day", "result", "file", "row", "date", "identity", "is_erased"]
_TEXT_COLUMNS = ["text", "masked_hashes"]
_PART_COLUMNS = ["key", "source_id", "day", "file", "row", "date", *_TEXT_COLUMNS]
_PASS_COUNT = 4
"""The number of times that a search with a match iterates over the days."""


class Match(Struct, frozen=True, kw_only=True):
    """A review as the user is shown it."""

    key: str | None
    """None for a row that is not in the dataset."""
    date: str
    location: str
    text: str | None


class CopySearch:
    """The attributes hold the result once `find_copies` has returned."""

    def __init__(
        self,
        platform: Platform,
        selector: Selector,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> None:
        """`on_progress` receives the completed fraction of `find_copies`."""
        self._on_progress, self._searched_day_count = on_progress, 0
        self._object_store, self._selector = platform.object_store, selector
        self._days = platform.state_store.find(Day)
        self._matches: dict[object, Match] = {}
        self.keys: set[str] = set()
        self.locations: set[RowLocation] = set()
        """Includes the rows that an earlier erasure has emptied."""
        self.identities: set[bytes] = set()
        """Those that no other stored review has."""
        self.text_hashes: set[int] = set()
        self.counting_days: set[str] = set()
        self.issue_ids: list[str] = []
        self.textless_results: set[str] = set()
        """The ids of the results with an erased or expired text, which an input may still hold."""

    @property
    def matches(self) -> list[Match]:
        return sorted(self._matches.values(), key=lambda match: (match.date, match.location))

    def find_copies(self) -> None:
        self._search_results()
        self._search_dataset()
        if self.keys:
            self._add_versions_and_duplicates()
        self._drop_shared_identities()
        self._search_examples()
        self._search_titles()

    def add_unstored_row(self, match: Match, identity: bytes, text: str) -> None:
        """Add a row that only an input holds, such as one that is still being processed."""
        self._matches[identity] = match
        self._add_identity(identity, text)

    def _track_days[T](self, days: Iterable[T]) -> Iterator[T]:
        total_count = _PASS_COUNT * max(1, len(self._days))
        for day in days:
            self._on_progress(min(1, self._searched_day_count / total_count))
            self._searched_day_count += 1
            yield day

    def _iter_result_batches(self, columns: list[str]) -> Iterator[ResultBatch]:
        for day in self._track_days(self._days):
            results = DayResults(self._object_store, day)
            for name in results.table_names:
                yield from results.iter_batches(name, columns)

    def _search_results(self) -> None:
        for batch in self._iter_result_batches(_RESULT_COLUMNS + _TEXT_COLUMNS):
            table = batch.table
            had_text = unpack_identities(table["identity"].to_pylist())["text_hash"] != 0
            if (had_text & table["text"].is_null().to_numpy()).any():
                self.textless_results.add(table["result"][0].as_py())
            mask = self._selector.match_rows(table, batch.keys)
            if self._selector.source_id:
                # A duplicate's id may be a row number that denotes another review in the dataset.
                mask &= batch.is_selected
            for key, row in _select_rows(batch, mask):
                if key:
                    self.keys.add(key)
                else:
                    self._add_copy(row)
                if not row["is_erased"]:
                    self._matches[key or row["identity"]] = _build_match(key, row)

    def _search_dataset(self) -> None:
        """The dataset also has the reviews of a day whose results a user has deleted."""
        for day in self._track_days(list_dataset_days(self._object_store)):
            for name in list_day_parts(self._object_store, day):
                with self._object_store.open(name) as file:
                    table = pq.ParquetFile(file).read(_PART_COLUMNS)
                keys = np.array([int(key, 16) for key in table["key"].to_pylist()], np.uint64)
                for row in table.filter(self._selector.match_rows(table, keys)).to_pylist():
                    self.keys.add(row["key"])
                    self._matches[row["key"]] = _build_match(row["key"], row)
                    self.locations.add(RowLocation(day, "", row["file"], row["row"]))
                    self.counting_days.add(day)

    def _add_versions_and_duplicates(self) -> None:
        keys = np.array([int(key, 16) for key in self.keys], np.uint64)
        for day in self._track_days(self._days):
            results = DayResults(self._object_store, day)
            for name, (table_keys, is_selected) in results.selections.items():
                if not (is_copy := np.isin(table_keys, keys)).any():
                    continue
                if (is_copy & is_selected).any():
                    self.counting_days.add(day.id)
                for batch in results.iter_batches(name, _RESULT_COLUMNS + _TEXT_COLUMNS):
                    assert batch.keys is not None
                    for _, row in _select_rows(batch, np.isin(batch.keys, keys)):
                        self._add_copy(row)

    def _add_copy(self, row: dict[str, Any]) -> None:
        self.locations.add(RowLocation(str(row["day"]), row["result"], row["file"], row["row"]))
        self._add_identity(row["identity"], row["text"])

    def _add_identity(self, identity: bytes, text: str | None) -> None:
        (record,) = unpack_identities([identity])
        if record["is_distinctive"]:
            self.identities.add(identity)
        self.text_hashes.update(filter(None, (int(record["text_hash"]), compute_text_hash(text))))

    def _drop_shared_identities(self) -> None:
        """Keep the identities that match no other review, and add their unreported copies."""
        identities, unreported_rows = list(self.identities), []
        matcher = IdentityMatcher(identities)
        for batch in self._iter_result_batches(_RESULT_COLUMNS) if identities else ():
            for row_index, index in matcher.list_matches(batch.table["identity"].to_pylist()):
                (row,) = batch.table.slice(row_index, 1).to_pylist()
                if batch.keys is None:
                    unreported_rows.append((identities[index], row | {"text": None}))
                elif f"{batch.keys[row_index]:016x}" not in self.keys and not row["is_erased"]:
                    self.identities.discard(identities[index])
        for identity, row in unreported_rows:
            if identity in self.identities:
                self._add_copy(row)
                # An unreported copy of a review in the dataset is not a further review.
                if self.keys and identity != row["identity"]:
                    self._matches.pop(row["identity"], None)

    def _search_examples(self) -> None:
        for name in list_stored_examples(self._object_store):
            if (table := read_example_table(self._object_store.read(name))) is None:
                continue
            for row in table.filter(self._selector.match_rows(table, None)).to_pylist():
                if (text_hash := compute_text_hash(row["text"])) not in self.text_hashes:
                    self._matches[text_hash] = Match(
                        key=None, date="", location=name, text=row["text"]
                    )
                self.text_hashes.add(int(unpack_identities([row["identity"]])[0]["text_hash"]))

    def _search_titles(self) -> None:
        issues = [issue for issue in read_catalog(self._object_store).issues if issue.title]
        table = pa.table(
            {
                "text": pa.array([issue.title for issue in issues], pa.string()),
                "masked_hashes": pa.nulls(len(issues), pa.list_(pa.string())),
                "source_id": pa.nulls(len(issues), pa.string()),
            }
        )
        for issue, is_match in zip(issues, self._selector.match_rows(table, None), strict=True):
            if is_match and issue.title != issue.id:
                self.issue_ids.append(issue.id)
                if issue.title_key not in self.keys:
                    self._matches[issue.id] = Match(
                        key=None, date="", location=f"title of issue {issue.id}", text=issue.title
                    )


def compute_text_hash(text: str | None) -> int:
    identity = compute_row_identity(text or "", None, None, None, None, {})
    return int(unpack_identities([identity])[0]["text_hash"])


def _select_rows(batch: ResultBatch, mask: np.ndarray) -> Iterator[tuple[str | None, Any]]:
    rows = batch.table.filter(mask).to_pylist()
    keys = [None] * len(rows) if batch.keys is None else format_keys(batch.keys[mask])
    return zip(keys, rows, strict=True)


def _build_match(key: str | None, row: dict[str, Any]) -> Match:
    return Match(
        key=key,
        date=str(row["date"] or row["day"]),
        location=f"{row['day']}/{row['file']}, row {row['row']}",
        text=row["text"],
    )
