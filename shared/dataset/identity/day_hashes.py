"""Finds the days that have one of a set of hashes, without reading their indexes.

Each day has a sorted array of hashes. The arrays of a month's small days are also merged into one,
so that a long history takes one request per month. The merged array is only a cache: its first
element is a checksum of the immutable prefixes that it covers, and a reader rebuilds it on a
mismatch.
"""

import io
import itertools
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from shared.dataset.identity.arrays import Hashes, is_in_sorted, sort_unique
from shared.dataset.identity.rows import hash_text
from shared.storage import paths
from shared.storage.ports import ObjectStore

MIN_MERGED_DAY_COUNT = 4
MAX_MERGED_HASH_COUNT = 1_000_000
"""Bounds memory. A larger month is limited by bandwidth, and not by the number of requests."""

log = logging.getLogger(__name__)


def save_day_hashes(object_store: ObjectStore, identity_prefix: str, hashes: Hashes) -> None:
    object_store.write(identity_prefix + paths.IDENTITY_HASHES_FILE, _encode_hashes(hashes))


def iter_matching_prefixes(
    object_store: ObjectStore, day: str, identity_prefixes: Sequence[str], hashes: Hashes
) -> Iterator[str]:
    """Yield, in order, the `identity_prefixes` that have one of the sorted `hashes`.

    `identity_prefixes` are sorted. Those in the month of `day` are not merged, because they are
    only a part of that month.
    """
    months = {
        month: list(prefixes)
        for month, prefixes in itertools.groupby(identity_prefixes, paths.get_identity_month)
    }
    names = {
        month: paths.get_month_hashes_path(month)
        for month, prefixes in months.items()
        if len(prefixes) >= MIN_MERGED_DAY_COUNT and month != day[:7]
    }
    outdated_months = set()
    for month, data in zip(names, object_store.read_many(list(names.values())), strict=True):
        merged = _decode_hashes(data) if data else None
        if merged is None or merged[0] != _compute_checksum(months[month]):
            outdated_months.add(month)
        elif not _has_common_hash(hashes, merged[1:]):
            del months[month]
    for month, prefixes in months.items():
        arrays, hash_count = [], 0
        for prefix, day_hashes in _iter_day_hashes(object_store, prefixes):
            if _has_common_hash(hashes, day_hashes):
                yield prefix
            if (hash_count := hash_count + len(day_hashes)) <= MAX_MERGED_HASH_COUNT:
                arrays.append(day_hashes)
        if month in outdated_months and len(arrays) == len(prefixes):
            checksum = np.array([_compute_checksum(prefixes)], np.uint64)
            merged = np.concatenate([checksum, sort_unique(np.concatenate(arrays))])
            object_store.write(names[month], _encode_hashes(merged))


def _iter_day_hashes(
    object_store: ObjectStore, prefixes: Sequence[str]
) -> Iterator[tuple[str, Hashes]]:
    names = [prefix + paths.IDENTITY_HASHES_FILE for prefix in prefixes]
    for prefix, data in zip(prefixes, object_store.read_many(names), strict=True):
        if data is None:
            log.warning("%s has been deleted, so that day's reviews can count again", prefix)
        else:
            yield prefix, _decode_hashes(data)


def _has_common_hash(left: Hashes, right: Hashes) -> bool:
    return bool(is_in_sorted(*sorted((left, right), key=len)).any())


def _compute_checksum(prefixes: Sequence[str]) -> int:
    return hash_text("".join(prefixes))


def _encode_hashes(hashes: Hashes) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, hashes)
    return buffer.getvalue()


def _decode_hashes(data: bytes) -> Hashes:
    hashes: Hashes = np.load(io.BytesIO(data))
    return hashes
