"""The identity index of a day: the hashes of the review versions that it was the first to have."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shared.dataset.identity.arrays import Hashes, is_in_sorted, sort_unique
from shared.dataset.identity.day_hashes import iter_matching_prefixes, save_day_hashes
from shared.dataset.identity.rows import IDENTITY_DTYPE, Records, hash_content
from shared.storage import paths
from shared.storage.migrations import check_format_version, get_format_version
from shared.storage.ports import ObjectStore

ENTRY_DTYPE = np.dtype(
    [
        *IDENTITY_DTYPE.descr,
        ("key", "<u8"),
        ("file", "<i4"),  # an index into `DayIndex.files`
        ("day", "<i4"),  # the ordinal of the day whose rows hold this version
        ("replaced_day", "<i4"),  # for an edit, the `day` of the previous version, else 0
    ]
)

FILE_DTYPE = np.dtype(
    [
        ("series", "<u8"),  # a hash of the source, and of the file name without dates
        ("content_hash", "<u8"),
        ("group", "<u8"),  # equal for files that are known to be exports of the same reviews
        ("row_count", "<i4"),
        # The remaining fields describe the file's entries.
        ("content_count", "<i4"),
        ("distinctive_count", "<i4"),
        ("first_date", "<i4"),
        ("last_date", "<i4"),
    ]
)


class DayIndex(NamedTuple):
    entries: Records
    files: Records


EMPTY_INDEX = DayIndex(np.empty(0, ENTRY_DTYPE), np.empty(0, FILE_DTYPE))


def save_index(object_store: ObjectStore, identity_prefix: str, index: DayIndex) -> None:
    index_buffer = io.BytesIO()
    version = get_format_version("identity_index")
    np.savez(index_buffer, format=version, entries=index.entries, files=index.files)
    edits = index.entries[index.entries["replaced_day"] != 0]
    object_store.write(identity_prefix + paths.IDENTITY_INDEX_FILE, index_buffer.getvalue())
    save_day_hashes(object_store, identity_prefix, _list_hashes(index.entries, edits))


def load_index(object_store: ObjectStore, identity_prefix: str) -> DayIndex:
    (data,) = object_store.read_many([identity_prefix + paths.IDENTITY_INDEX_FILE])
    return _decode_index(data)


def load_matching_entries(
    object_store: ObjectStore, day: str, identity_prefixes: Sequence[str], rows: Records
) -> DayIndex:
    """Return the entries that have the content, id or key of one of `rows`, in stored order.

    `rows` belong to `day`. Only the indexes that have such an entry are read.
    """
    if not len(rows) or not identity_prefixes:
        return EMPTY_INDEX
    hashes = _list_hashes(rows, rows)
    names = [
        prefix + paths.IDENTITY_INDEX_FILE
        for prefix in iter_matching_prefixes(object_store, day, identity_prefixes, hashes)
    ]
    entry_chunks, file_chunks, file_count = [EMPTY_INDEX.entries], [EMPTY_INDEX.files], 0
    for entries, files in map(_decode_index, object_store.read_many(names)):
        matches = entries[
            is_in_sorted(hash_content(entries), hashes)
            | is_in_sorted(entries["id_hash"], hashes)
            | is_in_sorted(entries["key"], hashes)
            | is_in_sorted(_hash_id_numbers(entries), hashes)
        ]
        matches["file"] += file_count
        entry_chunks.append(matches)
        file_chunks.append(files)
        file_count += len(files)
    return DayIndex(np.concatenate(entry_chunks), np.concatenate(file_chunks))


def _list_hashes(records: Records, numbered_records: Records) -> Hashes:
    hashes = [hash_content(records), records["id_hash"], records["key"]]
    hashes.append(_hash_id_numbers(numbered_records))
    unique_hashes = sort_unique(np.concatenate(hashes))
    known_hashes: Hashes = unique_hashes[unique_hashes != 0]
    return known_hashes


def _hash_id_numbers(records: Records) -> Hashes:
    hashes: Hashes = (records["id_number"] + 1).astype(np.uint64)
    return hashes


def _decode_index(data: bytes | None) -> DayIndex:
    if data is None:
        return EMPTY_INDEX
    arrays = np.load(io.BytesIO(data))
    supported_version = get_format_version("identity_index")
    check_format_version("identity_index", int(arrays["format"]), supported_version)
    return DayIndex(arrays["entries"], arrays["files"])
