"""Array operations on a batch, whose result for one row does not depend on the other rows."""

from collections.abc import Iterable

import numpy as np

from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors

# The exponents add up to 23, the fraction bits of a float32.
_ROW_STEP = np.float32(2**-11)
_COLUMN_STEP = np.float32(2**-12)


class ExactMatrix:
    """A matrix whose product with unit vectors has no rounding error.

    The summation order of BLAS depends on the row count. Both factors are therefore rounded so
    that every partial sum is a multiple of 2**-23 and is below 2, which a float32 holds exactly.
    """

    def __init__(self, matrix: FloatArray) -> None:
        self._column_norms = np.linalg.norm(matrix, axis=0)
        self._columns = _round_to_step(normalize_vectors(matrix.T).T, _COLUMN_STEP)

    def multiply_rows(self, unit_vectors: FloatArray) -> FloatArray:
        return _round_to_step(unit_vectors, _ROW_STEP) @ self._columns * self._column_norms


class RowGroups:
    """Divides the rows of an array into consecutive, non-empty groups, such as reviews."""

    def __init__(self, sizes: Iterable[int]) -> None:
        self.sizes: IndexArray = np.fromiter(sizes, np.intp)
        self.offsets: IndexArray = np.cumsum(self.sizes) - self.sizes

    def list_slices(self) -> list[slice]:
        stops = self.offsets + self.sizes
        return list(map(slice, self.offsets.tolist(), stops.tolist(), strict=True))

    def repeat_rows(self, group_values: FloatArray) -> FloatArray:
        """Return the row of `group_values` of each row's group."""
        return np.repeat(group_values, self.sizes, axis=0)

    def compute_sums(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self.offsets)

    def compute_means(self, values: FloatArray) -> FloatArray:
        return (self.compute_sums(values).T / self.sizes.astype(np.float32)).T

    def compute_maxima(self, values: FloatArray) -> FloatArray:
        return np.maximum.reduceat(values, self.offsets)


def _round_to_step(values: FloatArray, step: float) -> FloatArray:
    return np.rint(values / step) * step
