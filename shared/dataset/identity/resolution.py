"""Resolves the identity of a day's rows, given the indexes of the other days."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shared.dataset.identity.arrays import Hashes, Mask, is_in_sorted
from shared.dataset.identity.ids import validate_ids
from shared.dataset.identity.index import ENTRY_DTYPE, FILE_DTYPE, DayIndex, load_matching_entries
from shared.dataset.identity.keys import assign_keys, derive_keys
from shared.dataset.identity.matcher import Matcher
from shared.dataset.identity.rows import IDENTITY_DTYPE, Records, hash_text
from shared.storage.ports import ObjectStore

_VARIABLE_NAME_PART_PATTERN = re.compile(
    r"""\d{4}[-_.]?\d\d([\d_.:t-]*\d)? | \d\d?[-_.]\d\d?[-_.]\d{2,4} | \(\d+\)
    | (\.[a-z]+)+$ | [\W_]""",
    re.VERBOSE,
)


class FileRows(NamedTuple):
    name: str
    source: str
    content_hash: str
    row_count: int
    """Includes the rejected rows."""
    identities: Records
    row_numbers: np.ndarray


class Resolution(NamedTuple):
    """The arrays have one element for each of the `identities` of the files, in that order."""

    keys: Hashes
    is_selected: Mask
    """Whether the row is the version of its review that the day adds to the dataset."""
    is_known: Mask
    """Whether an earlier day has the row's review. If `is_selected`, the row is an edit."""
    day_index: DayIndex


def resolve_day(
    object_store: ObjectStore,
    day: str,
    files: Sequence[FileRows],
    earlier_prefixes: Sequence[str],
    previous_prefixes: Sequence[str],
) -> Resolution:
    """Resolve `files` in order, against the indexes at `earlier_prefixes`, oldest first.

    `previous_prefixes` are the indexes of `day` and of later days. They only determine keys.
    """
    rows = np.zeros(sum(len(file.identities) for file in files), ENTRY_DTYPE)
    rows["day"] = dt.date.fromisoformat(day).toordinal()
    originals, file_indexes, start = np.arange(len(rows)), [], 0
    for file_index, file in enumerate(files):
        order = np.argsort(file.row_numbers)
        indexes, identities = start + order, file.identities[order]
        originals[indexes] = indexes[validate_ids(identities, file.row_count)]
        for name in IDENTITY_DTYPE.names or ():
            rows[name][indexes] = identities[name]
        rows["file"][indexes] = file_index
        file_indexes.append(indexes[originals[indexes] == indexes])
        start += len(order)

    # Another review may have inherited the key that a row would get, so it must be loaded too.
    file_records = _describe_files(day, files)
    rows["key"] = derive_keys(rows, file_records["series"][rows["file"]])
    history = load_matching_entries(object_store, day, earlier_prefixes, rows)
    matcher = Matcher(history, DayIndex(rows, file_records))
    offset, file_offset = matcher.history_count, len(history.files)
    del rows, history
    for indexes in filter(len, file_indexes):
        matcher.match_file(indexes + offset)

    entries, reviews = matcher.entries, matcher.reviews[originals + offset]
    day_index = DayIndex(entries[offset:], matcher.files[file_offset:])
    day_index.entries["file"] -= file_offset
    is_new = reviews == np.arange(offset, len(entries))
    new = DayIndex(day_index.entries[is_new], day_index.files)
    previous = load_matching_entries(object_store, day, previous_prefixes, new.entries)
    # An earlier day may have inherited a key of `previous` that was not searched for above.
    derived_keys = np.sort(day_index.entries["key"])
    donors = previous.entries[~is_in_sorted(previous.entries["key"], derived_keys)]
    earlier_entries = load_matching_entries(object_store, day, earlier_prefixes, donors).entries
    used_keys = np.concatenate([entries["key"][:offset], earlier_entries["key"]])
    day_index.entries["key"][is_new] = assign_keys(new, previous, used_keys)
    day_index.entries["key"] = keys = entries["key"][reviews]
    return Resolution(
        keys=keys,
        is_selected=matcher.selected_rows[reviews] == np.arange(offset, len(entries)),
        is_known=reviews < offset,
        day_index=DayIndex(day_index.entries[matcher.is_indexed[offset:]], day_index.files),
    )


def _describe_files(day: str, files: Sequence[FileRows]) -> Records:
    records = np.zeros(len(files), FILE_DTYPE)
    for record, file in zip(records, files, strict=True):
        stem = _VARIABLE_NAME_PART_PATTERN.sub("", file.name.lower())
        record["series"] = hash_text(f"{file.source}/{stem}")
        record["content_hash"] = hash_text(file.content_hash)
        record["group"] = hash_text(f"{day}/{file.name}")
        record["row_count"] = file.row_count
    return records
