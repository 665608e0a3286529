"""Hashing, lookup and pairing on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Hashes = NDArray[np.uint64]
type Indexes = NDArray[np.intp]
type Mask = NDArray[np.bool_]


def combine_hashes(first: NDArray[Any], *others: NDArray[Any] | int) -> Hashes:
    """Hash integer columns element-wise. Results are stored, so the algorithm must not change."""
    result = np.zeros(len(first), np.uint64)
    for column in (first, *others):
        # The SplitMix64 output function.
        result += np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        result = (result ^ (result >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        result = (result ^ (result >> 27)) * np.uint64(0x94D049BB133111EB)
        result ^= result >> 31
    return result


def is_in_sorted(values: NDArray[Any], sorted_values: NDArray[Any]) -> Mask:
    """Return whether each of `values` is in `sorted_values`, by binary search."""
    if not len(sorted_values):
        return np.zeros(len(values), bool)
    positions = np.minimum(sorted_values.searchsorted(values), len(sorted_values) - 1)
    mask: Mask = sorted_values[positions] == values
    return mask


def sort_unique(values: NDArray[Any]) -> NDArray[Any]:
    """Equivalent to `np.unique`, whose hash table is several times slower on hashes."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def number_occurrences(values: NDArray[Any]) -> Indexes:
    """Return, for each element, the number of equal elements before it."""
    order = np.argsort(values, kind="stable")
    sorted_values = values[order]
    occurrences = np.empty(len(values), np.intp)
    occurrences[order] = np.arange(len(values)) - sorted_values.searchsorted(sorted_values)
    return occurrences


def pair_occurrences(left: NDArray[Any], right: NDArray[Any]) -> tuple[Indexes, Indexes]:
    """Pair the n-th occurrence of each value in `left` with its n-th occurrence in `right`."""
    order = np.argsort(right, kind="stable")
    sorted_right = right[order]
    positions = sorted_right.searchsorted(left) + number_occurrences(left)
    (left_indexes,) = np.nonzero(positions < sorted_right.searchsorted(left, "right"))
    return left_indexes, order[positions[left_indexes]]


def find_last_occurrences(values: NDArray[Any]) -> Indexes:
    """Return the sorted indexes of the last occurrence of each distinct value."""
    return np.flatnonzero(number_occurrences(values[::-1])[::-1] == 0)


class Lookup:
    """Finds elements of `values` by value. Elements equal to `null_value` are never found."""

    def __init__(self, values: NDArray[Any], null_value: int = 0) -> None:
        indexes = np.flatnonzero(values != null_value)
        self._order = indexes[np.argsort(values[indexes])]
        self._sorted_values = values[self._order]

    def find_indexes(self, values: NDArray[Any], mask: Mask) -> Indexes:
        """Return the sorted indexes of the elements that are in `values` and true in `mask`."""
        values = sort_unique(values)
        starts = self._sorted_values.searchsorted(values)
        counts = self._sorted_values.searchsorted(values, "right") - starts
        offsets = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        indexes = self._order[offsets + np.arange(len(offsets))]
        matches: Indexes = np.sort(indexes[mask[indexes]])
        return matches
