"""Reads the identities in a day's results, and resolves them into a selection and an index."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from shared.dataset.identity.arrays import Mask
from shared.dataset.identity.index import save_index
from shared.dataset.identity.resolution import FileRows, resolve_day
from shared.dataset.identity.rows import IDENTITY_DTYPE
from shared.dataset.results import iter_result_batches
from shared.dataset.selection import ResultTable, Selection, save_selection
from shared.domain.errors import NotFoundError
from shared.domain.hashing import compute_hash
from shared.domain.records import Day, File
from shared.storage import paths
from shared.storage.ports import ObjectStore


class FileResults(NamedTuple):
    rows: FileRows
    tables: list[ResultTable]
    is_erased: np.ndarray


def read_file_results(
    object_store: ObjectStore, file: File, source: str, fingerprint: str
) -> FileResults | None:
    """Return None if a result table of `file` has been deleted."""
    identities, tables = bytearray(), []
    row_numbers, is_erased = [np.empty(0, np.int64)], [np.empty(0, bool)]
    for name in list_result_tables(object_store, file):
        start = len(identities)
        try:
            for batch in iter_result_batches(object_store, name, ["row", "identity", "is_erased"]):
                identities += b"".join(batch["identity"].to_pylist())
                row_numbers.append(batch["row"].to_numpy())
                is_erased.append(pc.fill_null(batch["is_erased"], False).to_numpy())
        except NotFoundError:
            return None
        row_count = (len(identities) - start) // IDENTITY_DTYPE.itemsize
        tables.append(
            ResultTable(name=name, source=source, fingerprint=fingerprint, row_count=row_count)
        )
    records = np.frombuffer(identities, IDENTITY_DTYPE)
    row_count = file.stats.row_count if file.stats else len(records)
    rows = FileRows(
        file.name, source, file.content_hash, row_count, records, np.concatenate(row_numbers)
    )
    return FileResults(rows, tables, np.concatenate(is_erased))


def list_result_tables(object_store: ObjectStore, file: File) -> list[str]:
    prefixes = paths.list_task_prefixes(file)
    names = [prefix + paths.REVIEWS_FILE for prefix in prefixes]
    if file.stats and file.stats.rating_count:
        names += filter(object_store.stat, (prefix + paths.RATINGS_FILE for prefix in prefixes))
    return names


class ResolvedDay:
    """The reviews that `results` add to those of the days before `date`, among `days`.

    `removed_keys` are the reviews that have been erased, or edited by a later day.
    """

    def __init__(
        self,
        object_store: ObjectStore,
        date: str,
        results: Sequence[FileResults],
        days: Sequence[Day],
        removed_keys: Collection[int] = (),
    ) -> None:
        prefixes = {day.id: day.identity_prefix for day in days if day.identity_prefix}
        resolution = resolve_day(
            object_store,
            date,
            [result.rows for result in results],
            earlier_prefixes=[prefixes[other] for other in prefixes if other < date],
            previous_prefixes=[prefixes[other] for other in prefixes if other >= date],
        )
        self.index = resolution.day_index
        tables = [table for result in results for table in result.tables]
        self.selection = Selection(tables, resolution.keys, resolution.is_selected)
        text_masks: list[Mask] = [result.rows.identities["text_hash"] != 0 for result in results]
        has_text = _concatenate_masks(text_masks)
        is_removed = _concatenate_masks([result.is_erased for result in results])
        is_removed |= np.isin(resolution.keys, np.array(list(removed_keys), np.uint64))
        is_added = resolution.is_selected & has_text
        is_counted = is_added & ~is_removed
        boundaries = np.cumsum([len(result.is_erased) for result in results], dtype=int)
        self.added_counts = [int(mask.sum()) for mask in np.split(is_added, boundaries)[:-1]]
        """The number of reviews that each of `results` adds, including those removed since."""
        self.review_counts = [int(mask.sum()) for mask in np.split(is_counted, boundaries)[:-1]]
        """The number of reviews of each of `results` that are in the dataset."""
        self.edit_count = int((is_counted & resolution.is_known).sum())
        self.repeated_count = int((resolution.is_known & has_text & ~resolution.is_selected).sum())
        """The number of rows with text that repeat a review of an earlier day."""
        self.counts_hash = compute_hash(
            _hash_arrays(resolution.is_selected[has_text]), self.repeated_count
        )
        """Equal for two resolutions of the same results that count the same rows as reviews."""
        self.identity_prefix = paths.get_identity_prefix(
            date,
            compute_hash(
                tables, _hash_arrays(resolution.keys, resolution.is_selected, *self.index)
            ),
        )

    def save(self, object_store: ObjectStore) -> None:
        save_selection(object_store, self.identity_prefix, self.selection)
        save_index(object_store, self.identity_prefix, self.index)


def _concatenate_masks(masks: list[Mask]) -> Mask:
    return np.concatenate(masks) if masks else np.empty(0, bool)


def _hash_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:20]
