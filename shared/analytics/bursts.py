"""Finds groups of recent reviews that resemble each other much more than earlier reviews do.

Clustering scatters the first few reviews of a new problem among existing issues. This scan
statistic compares each small neighbourhood with the earlier reviews instead.
"""

import math

import numpy as np

from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors

MIN_BURST_SIZE = 5
MIN_BASELINE_SIZE = 200
MIN_BASELINE_RATIO = 2
"""The minimum number of baseline vectors per recent vector."""
NEIGHBOURHOOD_SIZES = (3, 5, 6)
"""A neighbourhood starts from one vector, and is recomputed around its centroid at each size."""
DENSITY_NEIGHBOUR_COUNT = 10
DENSITY_PENALTY = 0.5
"""Multiplies a vector's baseline density, which lowers its rank as a neighbour."""
TAIL_SIZE = 30
"""The highest baseline similarities, to which an exponential distribution is fitted."""
MIN_TAIL_SCALE = 0.01
SCORED_MEMBER_COUNT = 14
MIN_EXPECTED_COUNT = 0.001
BURST_INTENSITY = 0.2
BURST_EXPONENT = -0.8
"""A vector's likelihood ratio is `1 + BURST_INTENSITY * expected_count ** BURST_EXPONENT`."""
MIN_SCORE = 10.3
"""Three standard deviations above the mean top score of random samples of real reviews."""
MAX_EXPECTED_COUNT = 1.0
"""A vector is a member if its expected count, from `score_neighbourhoods`, is at most this."""


def find_bursts(recent_vectors: FloatArray, baseline_vectors: FloatArray) -> list[IndexArray]:
    """Return disjoint groups of indexes of `recent_vectors`, most significant first."""
    min_baseline_size = max(MIN_BASELINE_SIZE, MIN_BASELINE_RATIO * len(recent_vectors))
    if len(recent_vectors) < MIN_BURST_SIZE or len(baseline_vectors) < min_baseline_size:
        return []
    scores, expected_counts = score_neighbourhoods(recent_vectors, baseline_vectors)
    bursts, is_used = [], np.zeros(len(recent_vectors), bool)
    for index in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= MIN_SCORE)]:
        members = np.flatnonzero(expected_counts[index] <= MAX_EXPECTED_COUNT)
        if len(members) >= MIN_BURST_SIZE and not is_used[members].any():
            bursts.append(members)
            is_used[members] = True
    return bursts


def score_neighbourhoods(
    recent_vectors: FloatArray, baseline_vectors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the score of each recent vector's neighbourhood, and a square matrix.

    The matrix has one row per neighbourhood. It gives, for each recent vector, the expected number
    of ordinary recent vectors that are at least as close to the neighbourhood's centroid.
    """
    center = baseline_vectors.mean(axis=0)
    recent, baseline = (
        normalize_vectors(vectors - center) for vectors in (recent_vectors, baseline_vectors)
    )
    densities = _select_highest(recent @ baseline.T, DENSITY_NEIGHBOUR_COUNT).mean(axis=1)
    similarities = recent @ recent.T
    for size in NEIGHBOURHOOD_SIZES:
        order = np.argsort(DENSITY_PENALTY * densities - similarities, axis=1, kind="stable")
        sums, similarities = _compare_with_centroids(recent, order[:, :size])

    tails = _select_highest(normalize_vectors(sums) @ baseline.T, TAIL_SIZE)
    tail_starts = tails[:, :1]
    scales = np.maximum(tails[:, 1:].mean(axis=1, keepdims=True) - tail_starts, MIN_TAIL_SCALE)
    exponents = np.minimum((tail_starts - similarities) / scales, math.log(len(baseline)))
    size_ratio = len(recent) / len(baseline)
    expected_counts = TAIL_SIZE * size_ratio * np.exp(exponents)
    # With a small baseline, a rare topic can be absent from it by chance.
    min_count = max(size_ratio**3 / 2, MIN_EXPECTED_COUNT)
    lowest_counts = np.sort(expected_counts, axis=1)[:, :SCORED_MEMBER_COUNT] + min_count
    return np.log1p(BURST_INTENSITY * lowest_counts**BURST_EXPONENT).sum(axis=1), expected_counts


def _compare_with_centroids(
    vectors: FloatArray, members: IndexArray
) -> tuple[FloatArray, FloatArray]:
    """Return the sum of each row of `members`, and its cosine similarity to each of `vectors`.

    A member is compared with the sum of the other members, to exclude its self-similarity.
    """
    sums = vectors[members].sum(axis=1)
    products = sums @ vectors.T
    is_member = np.zeros_like(products)
    np.put_along_axis(is_member, members, 1, axis=1)
    squared_norms = np.vecdot(sums, sums)[:, None] - is_member * (2 * products - 1)
    return sums, (products - is_member) / np.sqrt(np.maximum(squared_norms, 1e-9))


def _select_highest(values: FloatArray, count: int) -> FloatArray:
    """Return the `count` highest values of each row, with the lowest of them first."""
    return np.partition(values, -count, axis=1)[:, -count:]
