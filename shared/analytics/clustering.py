"""Clusters review embeddings into issues, incrementally, deterministically and in bounded memory.

A review joins the nearest existing cluster if it is similar enough. The others accumulate in a
pool, which is clustered by average linkage together with recent members of the existing clusters.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors

UNASSIGNED = -1
MAX_POOL_SIZE = 4000
"""Linkage needs memory quadratic in the pool size: about 200 MB at this value."""

CENTER_PRIOR_COUNT = 35
"""Shrinks the center towards zero, so that a small sample of one issue is not centred away."""
MAX_CENTER_NORM = 0.35
"""What reviews of one product share. A longer mean is due to a dominant issue."""
NEIGHBOUR_COUNT = 10
MAX_LINKAGE_DISTANCE = 0.8
MIN_LINKAGE_DISTANCE = 0.4
REFERENCE_SAMPLE_SIZE = 200
LINKAGE_DISTANCE_SLOPE = 0.2
"""Above `REFERENCE_SAMPLE_SIZE`, the distance decreases by this much per unit of ln(size)."""
MEMBER_SIMILARITY_RATIO = 0.6
"""Times the linkage similarity: the minimum between a member and the other members' centroid."""
COHESION_RATIO = 0.5
"""Times the linkage similarity: the minimum mean similarity between two members."""
HOST_GROUP_SHARE = 0.25
"""A group with this share of assigned members extends their clusters, and creates none."""
HOST_SIMILARITY = 0.25
"""The minimum between a member of such a group and the centroid of the cluster that it joins."""
DENSE_LINKAGE_DISTANCE = 0.5
DENSE_COHESION = 0.35
"""The bounds of a new cluster among the vectors that remain after the first pass."""
JOIN_SIMILARITY = 0.55
"""A vector this similar to a centroid joins its cluster without entering the pool."""
DUPLICATE_SIMILARITY = 0.6
"""A new cluster whose centroid is this similar to another one's is the same cluster."""
UNCENTRED_DUPLICATE_SIMILARITY = 0.92
"""The same without centring, which separates the paraphrases of a dominant issue."""


class Clusterer:
    """Assigns unit vectors to clusters, each identified by its index in `centroids`.

    `sample` is representative of all the reviews. Its mean is subtracted from each vector, which
    removes what all have in common, such as the product. A larger `distinct_count`, its number of
    different statements, yields finer clusters.
    """

    def __init__(
        self, sample: FloatArray, distinct_count: int, centroids: Sequence[FloatArray] = ()
    ) -> None:
        self.centroids = np.array(centroids, np.float32).reshape(-1, sample.shape[1])
        """The mean of each cluster's founding members. It is fixed, so clusters do not drift."""
        center = sample.sum(axis=0) / (len(sample) + CENTER_PRIOR_COUNT)
        self._center = center / max(1, float(np.linalg.norm(center)) / MAX_CENTER_NORM)
        log_ratio = math.log(max(1, distinct_count / REFERENCE_SAMPLE_SIZE))
        self._linkage_distance = max(
            MIN_LINKAGE_DISTANCE, MAX_LINKAGE_DISTANCE - LINKAGE_DISTANCE_SLOPE * log_ratio
        )
        self._min_size = min(5, 3 + int(math.log(max(1, len(sample) / REFERENCE_SAMPLE_SIZE))))

    def center_vectors(self, vectors: FloatArray) -> FloatArray:
        return normalize_vectors(vectors - self._center)

    def find_nearest_clusters(self, vectors: FloatArray) -> IndexArray:
        """Return the existing cluster that each of `vectors` joins, or `UNASSIGNED`."""
        return self._select_nearest(vectors, np.arange(len(self.centroids)), JOIN_SIMILARITY)

    def cluster_pool(
        self, vectors: FloatArray, known_labels: IndexArray, is_valid: Callable[[IndexArray], bool]
    ) -> IndexArray:
        """Return `known_labels`, with a cluster for each `UNASSIGNED` vector that belongs to one.

        The assigned vectors let existing clusters extend to their neighbours. New clusters are
        appended to `centroids`, largest first, if `is_valid` accepts the indexes of their members.
        """
        labels = known_labels.copy()
        centred_vectors = self.center_vectors(vectors)

        def add_cluster(members: IndexArray) -> None:
            if len(members) >= self._min_size and is_valid(members):
                labels[members] = self.add_centroid(vectors[members].mean(axis=0))

        min_cohesion = COHESION_RATIO * (1 - self._linkage_distance)
        for group in self._find_groups(centred_vectors, self._linkage_distance, min_cohesion):
            is_assigned = known_labels[group] != UNASSIGNED
            members = group[~is_assigned]
            if is_assigned.mean() >= HOST_GROUP_SHARE:
                hosts = np.unique(known_labels[group[is_assigned]])
                labels[members] = self._select_nearest(vectors[members], hosts, HOST_SIMILARITY)
            else:
                add_cluster(members)
        # A new issue can fall in the group of a broad one without being similar to its centroid.
        remaining = np.flatnonzero(labels == UNASSIGNED)
        remaining_vectors = centred_vectors[remaining]
        for group in self._find_groups(remaining_vectors, DENSE_LINKAGE_DISTANCE, DENSE_COHESION):
            add_cluster(remaining[group])
        is_unassigned = labels == UNASSIGNED
        labels[is_unassigned] = self.find_nearest_clusters(vectors[is_unassigned])
        return labels

    def _select_nearest(
        self, vectors: FloatArray, labels: IndexArray, min_similarity: float
    ) -> IndexArray:
        if not len(labels):
            return np.full(len(vectors), UNASSIGNED)
        similarities = self.center_vectors(vectors) @ self.center_vectors(self.centroids[labels]).T
        is_similar = similarities.max(axis=1) >= min_similarity
        nearest: IndexArray = np.where(is_similar, labels[similarities.argmax(axis=1)], UNASSIGNED)
        return nearest

    def _find_groups(
        self, vectors: FloatArray, max_distance: float, min_cohesion: float
    ) -> list[IndexArray]:
        """Return the member indexes of each group of the centred `vectors`, largest first."""
        if len(vectors) < self._min_size:
            return []
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        smoothed_vectors = _add_neighbours(vectors)
        distances = 1 - squareform(smoothed_vectors @ smoothed_vectors.T, checks=False)
        labels = fcluster(linkage(np.maximum(distances, 0), "average"), max_distance, "distance")
        min_similarity = MEMBER_SIMILARITY_RATIO * (1 - self._linkage_distance)
        groups = [
            _remove_outliers(vectors, np.flatnonzero(labels == label), min_similarity)
            for label in np.flatnonzero(np.bincount(labels) >= self._min_size)
        ]
        groups = [
            members
            for members in groups
            if len(members) >= self._min_size
            and _compute_cohesion(vectors[members]) >= min_cohesion
        ]
        return sorted(groups, key=lambda members: (-len(members), members[0]))

    def add_centroid(
        self, centroid: FloatArray, duplicate_similarity: float = DUPLICATE_SIMILARITY
    ) -> int:
        """Return the index of the cluster that `centroid` duplicates, or else append it."""
        for transform, threshold in (
            (self.center_vectors, duplicate_similarity),
            (normalize_vectors, UNCENTRED_DUPLICATE_SIMILARITY),
        ):
            similarities = transform(self.centroids) @ transform(centroid)
            if similarities.max(initial=0) >= threshold:
                return int(similarities.argmax())
        self.centroids = np.vstack([self.centroids, centroid])
        return len(self.centroids) - 1


def _add_neighbours(vectors: FloatArray) -> FloatArray:
    """Add to each vector its nearest neighbours, weighted by similarity, to reduce its noise."""
    weights = vectors @ vectors.T
    np.fill_diagonal(weights, 0)
    # In a small pool, the nearest neighbours of a review include those of other issues.
    neighbour_count = min(NEIGHBOUR_COUNT, max(1, len(vectors) // 10))
    for row in weights:
        row[row < max(0, np.partition(row, -neighbour_count)[-neighbour_count])] = 0
    return normalize_vectors(vectors + weights @ vectors)


def _remove_outliers(vectors: FloatArray, members: IndexArray, min_similarity: float) -> IndexArray:
    member_vectors = vectors[members]
    other_centroids = normalize_vectors(member_vectors.sum(axis=0) - member_vectors)
    similarities = (member_vectors * other_centroids).sum(axis=1)
    inliers: IndexArray = members[similarities >= min_similarity]
    return inliers


def _compute_cohesion(vectors: FloatArray) -> float:
    total, count = vectors.sum(axis=0), len(vectors)
    return float(total @ total - count) / (count * (count - 1))
