"""Assigns keys to new reviews. Overlays refer to a key, so a review keeps its first one."""

from collections.abc import Callable

import numpy as np

from shared.dataset.identity.arrays import (
    Hashes,
    Mask,
    combine_hashes,
    find_last_occurrences,
    is_in_sorted,
    number_occurrences,
    pair_occurrences,
)
from shared.dataset.identity.index import DayIndex
from shared.dataset.identity.links import MIN_GLOBAL_ID_LENGTH, MIN_ID_CONFLICTS, is_compatible
from shared.dataset.identity.rows import FORMAT_1_ID_LENGTH, Records, hash_content

type _Signature = Callable[[Records, Hashes], Hashes]
"""Hashes entries and their series. An entry whose hash is 0 is not comparable."""


def _hash_all_fields(entries: Records, series: Hashes) -> Hashes:
    content = _hash_content_in_series(entries, series)
    return combine_hashes(content, entries["id_hash"], entries["time"], entries["product_hash"])


def _hash_id(entries: Records, series: Hashes) -> Hashes:
    scope = series * (entries["id_length"] < MIN_GLOBAL_ID_LENGTH)
    return np.where(entries["id_hash"] != 0, combine_hashes(entries["id_hash"], scope), 0)


def _hash_content_in_series(entries: Records, series: Hashes) -> Hashes:
    # Without a date, equal common texts of different days are different reviews.
    return combine_hashes(hash_content(entries), series, entries["day"] * (entries["date"] == 0))


def _hash_distinctive_content(entries: Records, series: Hashes) -> Hashes:
    return np.where(entries["is_distinctive"], hash_content(entries), 0)


_CONTENT_SIGNATURES = (_hash_content_in_series, _hash_distinctive_content)
_SIGNATURES: tuple[_Signature, ...] = (_hash_all_fields, _hash_id, *_CONTENT_SIGNATURES)


def _can_inherit_key(entries: Records, donors: Records, new: DayIndex, previous: DayIndex) -> Mask:
    """Compare pairs with equal content. A later day's review keeps its key if it is another one."""
    is_later = donors["day"] > entries["day"]
    if not is_later.any():
        return ~is_later
    has_same_id = is_compatible(entries["id_hash"], donors["id_hash"])
    has_same_id |= donors["id_length"] == FORMAT_1_ID_LENGTH
    has_same_id |= entries["id_length"] == FORMAT_1_ID_LENGTH
    if _count_id_conflicts(new.entries, previous.entries) >= MIN_ID_CONFLICTS:
        has_same_id[:] = True  # The files may have unrelated ids, which are not compared.
    can_inherit: Mask = ~is_later | (
        has_same_id
        & is_compatible(entries["time"], donors["time"])
        & is_compatible(entries["product_hash"], donors["product_hash"])
    )
    return can_inherit


def _count_id_conflicts(entries: Records, others: Records) -> int:
    """Count the pairs of `entries` and `others` that have one short id and different texts."""
    entries = entries[(entries["id_hash"] != 0) & (entries["id_length"] < MIN_GLOBAL_ID_LENGTH)]
    left, right = pair_occurrences(entries["id_hash"], others["id_hash"])
    return int((entries["text_hash"][left] != others["text_hash"][right]).sum())


def assign_keys(new: DayIndex, previous: DayIndex, used_keys: Hashes) -> Hashes:
    """Return a key for each entry of `new` that is not in `used_keys`.

    `previous` has the entries of the day's last revision and of later days, whose keys are reused.
    """
    entries, series = new.entries, new.files["series"][new.entries["file"]]
    keys = np.zeros(len(entries), np.uint64)
    used_keys = np.sort(used_keys)
    donors = previous.entries[~is_in_sorted(previous.entries["key"], used_keys)]
    for compute_signature in _SIGNATURES if len(donors) else ():
        signatures = compute_signature(entries, series)
        (missing,) = ((keys == 0) & (signatures != 0)).nonzero()
        donors = donors[~is_in_sorted(donors["key"], np.sort(keys))]
        left, right = pair_occurrences(
            signatures[missing], compute_signature(donors, previous.files["series"][donors["file"]])
        )
        if compute_signature in _CONTENT_SIGNATURES:
            can_inherit = _can_inherit_key(entries[missing[left]], donors[right], new, previous)
            left, right = left[can_inherit], right[can_inherit]
        unique = find_last_occurrences(donors["key"][right])
        keys[missing[left[unique]]] = donors["key"][right[unique]]

    (missing,) = (keys == 0).nonzero()
    used_keys = np.concatenate([used_keys, keys, previous.entries["key"]])
    used_keys.sort()
    new_keys = derive_keys(entries[missing], series[missing])
    while (is_used := is_in_sorted(new_keys, used_keys)).any():
        new_keys[is_used] = combine_hashes(new_keys[is_used], entries["day"][missing[is_used]])
    keys[missing] = new_keys
    return keys


def derive_keys(entries: Records, series: Hashes) -> Hashes:
    """Derive keys from the reviews, so that a review that is loaded again has the same."""
    bases = _hash_all_fields(entries, series)
    for preferred_bases in (_hash_distinctive_content(entries, series), _hash_id(entries, series)):
        bases = np.where(preferred_bases != 0, preferred_bases, bases)
    keys = combine_hashes(bases, number_occurrences(bases))
    return np.where(entries["id_length"] == FORMAT_1_ID_LENGTH, entries["id_hash"], keys)
