"""Extracts topic embeddings and polarity scores from clauses.

Both transforms are fitted on the seed phrases of data/phrases.txt, each of which is labelled with
a topic and a polarity.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from job.classification.embedding.batch_math import ExactMatrix, RowGroups
from job.classification.embedding.batching import map_batches, split_batches
from job.classification.embedding.cache import Arrays, load_or_build
from job.classification.embedding.encoder import Encoder, TokenIds
from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors

GENERIC_TOPICS = ("verdict", "aside")
"""Topics whose phrases are negative samples for every theme."""
WHITENING_REGULARIZATION = 5.0
"""A larger value removes less of the within-topic variance from an embedding."""
POLARITY_KERNEL_GAMMA = 2.0
POLARITY_RIDGE_PENALTY = 1.5
POLARITY_PRIOR = 1 / 3


class EncodedClauses(NamedTuple):
    """The encoder's results for a batch, with one row per clause and one group per review."""

    groups: RowGroups
    texts: list[str]
    token_counts: list[int]
    """Without the start and end tokens, and at least 1."""
    vectors: FloatArray
    """The encoder's output, centred and normalized."""
    phrase_kernel: FloatArray
    """The kernel between `vectors` and the seed phrases."""
    polarity_scores: FloatArray
    """Two columns, positive and negative, each in about [0, 1]."""


class ClauseFeatures(NamedTuple):
    """The classifier's input, with one row per clause. A group is a review or a part of one."""

    groups: RowGroups
    texts: list[str]
    embeddings: FloatArray
    """Unit vectors, similar for clauses on one topic regardless of polarity and language."""
    polarity_scores: FloatArray
    log_odds: FloatArray
    """Of positive against negative, in two columns: from n-grams alone, and from all features."""

    def select_rows(self, indexes: IndexArray, group_sizes: Iterable[int]) -> ClauseFeatures:
        texts = [self.texts[index] for index in indexes.tolist()]
        return ClauseFeatures(
            RowGroups(group_sizes), texts, *(array[indexes] for array in self[2:])
        )


class FeatureExtractor:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        parameters = load_or_build("phrases", encoder.fingerprint, lambda: _fit_parameters(encoder))
        self.whitening: FloatArray = parameters["whitening"]
        """Maps `EncodedClauses.vectors` to their embeddings."""
        self.phrase_embeddings: FloatArray = parameters["phrase_embeddings"]
        self.phrase_vectors: FloatArray = parameters["phrase_vectors"]
        self.phrase_topics: FloatArray = parameters["phrase_topics"]
        """One-hot matrix of shape (phrase count, topic count), without `GENERIC_TOPICS`."""
        self._mean, self._polarity_weights = parameters["mean"], parameters["polarity_weights"]
        self._whitening_matrix = ExactMatrix(self.whitening)
        self._phrase_matrix = ExactMatrix(self.phrase_vectors.T)

    def encode_clauses(self, clause_lists: Sequence[Sequence[str]]) -> EncodedClauses:
        texts = [clause for clauses in clause_lists for clause in clauses]
        token_ids = self.encoder.tokenize_texts(texts)
        vectors = self._encode_tokens(token_ids)
        kernel = compute_kernel(self._phrase_matrix.multiply_rows(vectors))
        scores = np.vecmat(kernel, self._polarity_weights) + POLARITY_PRIOR
        groups = RowGroups(map(len, clause_lists))
        token_counts = [max(1, len(ids) - 2) for ids in token_ids]
        return EncodedClauses(groups, texts, token_counts, vectors, kernel, scores)

    def compute_embeddings(self, vectors: FloatArray) -> FloatArray:
        return normalize_vectors(self._whitening_matrix.multiply_rows(vectors))

    def embed_texts(self, texts: Sequence[str]) -> FloatArray:
        """Return one embedding per item of `texts`, without splitting it into clauses."""
        return self.compute_embeddings(self._encode_tokens(self.encoder.tokenize_texts(texts)))

    def _encode_tokens(self, token_ids: Sequence[TokenIds]) -> FloatArray:
        return normalize_vectors(self.encoder.encode_tokens(token_ids) - self._mean)


def _fit_parameters(encoder: Encoder) -> Arrays:
    """Fit within-topic whitening, and a kernel ridge regression for polarity."""
    topics, polarities, texts = map(np.array, zip(*load_seed_phrases(), strict=True))
    batches = map(encoder.tokenize_texts, split_batches(texts.tolist()))
    vectors = np.concatenate(list(map_batches(encoder.encode_tokens, batches)))
    mean = vectors.mean(axis=0)
    vectors = normalize_vectors(vectors - mean)

    topic_names = np.unique(topics)
    membership = (topics[:, None] == topic_names).astype(np.float32)
    centroids = membership.T @ vectors / membership.sum(axis=0)[:, None]
    whitening = fit_whitening(vectors - membership @ centroids, WHITENING_REGULARIZATION)

    targets = (polarities[:, None] == ["+", "-"]).astype(np.float32) - POLARITY_PRIOR
    kernel = compute_kernel(vectors @ vectors.T)
    kernel[np.diag_indices_from(kernel)] += POLARITY_RIDGE_PENALTY
    return {
        "mean": mean,
        "whitening": whitening,
        "phrase_vectors": vectors,
        "phrase_embeddings": normalize_vectors(vectors @ whitening),
        "phrase_topics": membership[:, ~np.isin(topic_names, GENERIC_TOPICS)],
        "polarity_weights": np.linalg.solve(kernel, targets),
    }


def fit_whitening(residuals: FloatArray, regularization: float) -> FloatArray:
    """Return the matrix that attenuates the directions in which `residuals` vary.

    It is symmetric, so that it does not depend on the basis that `eigh` chooses: stored vectors
    must be comparable with those computed on another machine.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(residuals.T @ residuals)
    scales = np.sqrt(eigenvalues + regularization * eigenvalues.mean())
    return (eigenvectors / scales) @ eigenvectors.T


def compute_kernel(similarities: FloatArray) -> FloatArray:
    """Return the RBF kernel between unit vectors that have the cosine `similarities`."""
    return np.exp(POLARITY_KERNEL_GAMMA * (similarities - 1))


def load_seed_phrases() -> list[tuple[str, str, str]]:
    """Return the (topic, polarity, text) of every seed phrase."""
    lines = (Path(__file__).parent / "data" / "phrases.txt").read_text("utf-8").splitlines()
    rows = (line.split(" ", 2) for line in lines if line and not line.startswith("#"))
    return [
        (topic, polarity, text) for topic, polarity, texts in rows for text in texts.split(" | ")
    ]
