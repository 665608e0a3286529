"""Trains a linear correction to the zero-shot logits on the user's examples.

All weights are L2-regularized towards zero, so a few examples change the labels slightly and
thousands determine them.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from job.classification.embedding.batch_math import RowGroups
from job.classification.embedding.encoder import Encoder, TokenIds
from job.classification.embedding.features import ClauseFeatures
from job.classification.embedding.themes import LOGIT_THRESHOLD
from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors

HASH_BUCKET_COUNT = 262_139
"""A prime. Token unigrams and bigrams are hashed, so that no word of an example is stored."""
MAX_ITERATIONS = 60
POOLING_TEMPERATURE = 0.8
"""Temperature of the softmax that pools clause logits into a review's logit."""

# Feature scales. Each equals the standard deviation of the Gaussian prior on its weights.
THEME_CLAUSE_SCALE = 4.0
THEME_REVIEW_SCALE = 3.0
THEME_NGRAM_SCALE = 4.0
THEME_PRIOR_SCALE = 0.3
THEME_BIAS_SCALE = 0.7
SENTIMENT_EMBEDDING_SCALE = 2.0
SENTIMENT_NGRAM_SCALE = 3.0
SENTIMENT_PRIOR_SCALE = 0.3
SENTIMENT_BIAS_SCALE = 0.7

HALF_SCALE_ERROR_COUNT = 8
HALF_SCALE_EXAMPLE_COUNT = 200
"""A theme's correction has half its weight at either count. One fitted on less is mostly noise."""
VALIDATION_FOLD_COUNT = 3
MIN_GAIN_Z_SCORE = 1
MAX_VALIDATED_SAMPLE_COUNT = 1000
"""On fewer samples, a sentiment correction applies only if cross-validation shows that gain."""

type LossFunction = Callable[[FloatArray], tuple[float, FloatArray]]
"""Maps logits to the loss and its gradient with respect to the logits."""


class FeatureSet(NamedTuple):
    """The zero-shot logits of some samples, and the feature matrices that correct them."""

    prior_logits: FloatArray
    prior_scale: float
    dense: FloatArray
    ngrams: Any
    """A sparse matrix."""

    def compute_logits(self, weights: FloatArray, *, is_training: bool = False) -> FloatArray:
        """Apply `weights`: one row per feature, and a last row that rescales `prior_logits`."""
        dense_weights, ngram_weights, prior_weights = np.split(weights, [self.dense.shape[1], -1])
        # The rounding of `matmul`, which is faster, depends on the other rows.
        multiply = np.matmul if is_training else np.vecmat
        correction = multiply(self.dense, dense_weights) + self.ngrams @ ngram_weights
        return self.prior_logits * (1 + self.prior_scale * prior_weights) + correction

    def select_rows(self, mask: NDArray[np.bool_]) -> FeatureSet:
        return FeatureSet(
            self.prior_logits[mask], self.prior_scale, self.dense[mask], self.ngrams[mask]
        )

    def compute_weight_gradient(self, logit_gradient: FloatArray) -> FloatArray:
        prior_gradient = (logit_gradient * self.prior_logits).sum(axis=0, keepdims=True)
        block_gradients = [matrix.T @ logit_gradient for matrix in (self.dense, self.ngrams)]
        return np.concatenate([*block_gradients, self.prior_scale * prior_gradient])


def build_theme_features(
    reviews: ClauseFeatures, prior_logits: FloatArray, encoder: Encoder
) -> FeatureSet:
    """Return features with one row per clause of `reviews`."""
    groups, dimension = reviews.groups, reviews.embeddings.shape[1]
    review_embeddings = normalize_vectors(groups.compute_sums(reviews.embeddings))
    dense = np.full((len(prior_logits), 2 * dimension + 1), THEME_BIAS_SCALE, np.float32)
    dense[:, :dimension] = THEME_CLAUSE_SCALE * reviews.embeddings
    dense[:, dimension:-1] = groups.repeat_rows(THEME_REVIEW_SCALE * review_embeddings)
    ngrams = _build_ngram_features([[ids] for ids in encoder.tokenize_texts(reviews.texts)])
    return FeatureSet(prior_logits, THEME_PRIOR_SCALE, dense, THEME_NGRAM_SCALE * ngrams)


def build_sentiment_features(
    clauses: ClauseFeatures, prior_logits: FloatArray, encoder: Encoder
) -> FeatureSet:
    """Return features with one row per group of `clauses`."""
    embeddings = normalize_vectors(clauses.groups.compute_sums(clauses.embeddings))
    biases = np.full((len(embeddings), 1), SENTIMENT_BIAS_SCALE, np.float32)
    # Each sentiment's correction can depend on the prior logits of the others.
    dense = np.hstack(
        [SENTIMENT_EMBEDDING_SCALE * embeddings, SENTIMENT_PRIOR_SCALE * prior_logits, biases]
    )
    token_ids = encoder.tokenize_texts(clauses.texts)
    ngrams = _build_ngram_features([token_ids[rows] for rows in clauses.groups.list_slices()])
    return FeatureSet(prior_logits, SENTIMENT_PRIOR_SCALE, dense, SENTIMENT_NGRAM_SCALE * ngrams)


def fit_themes(features: FeatureSet, reviews: RowGroups, targets: NDArray[np.bool_]) -> FloatArray:
    """Return the weights of a multiple-instance logistic regression.

    `targets` labels reviews, not clauses, so the loss applies to the pooled clause logits.
    """

    def compute_loss(logits: FloatArray) -> tuple[float, FloatArray]:
        max_logits = reviews.repeat_rows(reviews.compute_maxima(logits))
        softmax = np.exp((logits - max_logits) / POOLING_TEMPERATURE)
        softmax /= reviews.repeat_rows(reviews.compute_sums(softmax))
        pooled = reviews.compute_sums(softmax * logits)
        gradient = reviews.repeat_rows(special.expit(pooled) - targets) * softmax
        loss = (np.logaddexp(0, pooled) - targets * pooled).sum(dtype=float)
        return loss, gradient * (1 + (logits - reviews.repeat_rows(pooled)) / POOLING_TEMPERATURE)

    is_predicted = reviews.compute_maxima(features.prior_logits) > LOGIT_THRESHOLD
    squared_errors = (is_predicted != targets).sum(axis=0) ** 2
    scales = np.maximum(
        squared_errors / (squared_errors + HALF_SCALE_ERROR_COUNT**2),
        len(targets) / (len(targets) + HALF_SCALE_EXAMPLE_COUNT),
    )
    return _minimize_loss(features, compute_loss) * scales.astype(np.float32)


def fit_sentiments(features: FeatureSet, targets: IndexArray) -> FloatArray | None:
    """Return the weights of a multinomial logistic regression, or None if it brings no gain."""
    if len(targets) < MAX_VALIDATED_SAMPLE_COUNT and not _has_validated_gain(features, targets):
        return None
    return _fit_softmax(features, targets)


def _has_validated_gain(features: FeatureSet, targets: IndexArray) -> bool:
    if len(targets) < VALIDATION_FOLD_COUNT:
        return False
    folds = np.arange(len(targets)) % VALIDATION_FOLD_COUNT
    changes = -(features.prior_logits.argmax(axis=1) == targets).astype(int)
    for is_held_out in folds == np.arange(VALIDATION_FOLD_COUNT)[:, None]:
        weights = _fit_softmax(features.select_rows(~is_held_out), targets[~is_held_out])
        logits = features.select_rows(is_held_out).compute_logits(weights)
        changes[is_held_out] += logits.argmax(axis=1) == targets[is_held_out]
    return bool(changes.sum() > MIN_GAIN_Z_SCORE * np.sqrt(np.count_nonzero(changes)))


def _fit_softmax(features: FeatureSet, targets: IndexArray) -> FloatArray:
    is_target = targets[:, None] == np.arange(features.prior_logits.shape[1])

    def compute_loss(logits: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities = special.log_softmax(logits, axis=1)
        loss = -log_probabilities[is_target].sum(dtype=float)
        return loss, np.exp(log_probabilities) - is_target

    return _minimize_loss(features, compute_loss)


def _minimize_loss(features: FeatureSet, compute_loss: LossFunction) -> FloatArray:
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    # L-BFGS stores twenty vectors of the variables' size, so empty hash buckets are excluded.
    used_buckets = np.unique(features.ngrams.indices)
    compact_features = features._replace(ngrams=features.ngrams[:, used_buckets])
    dense_count = features.dense.shape[1]
    class_count = features.prior_logits.shape[1]
    row_indexes = np.concatenate(
        [np.arange(dense_count), dense_count + used_buckets, [dense_count + HASH_BUCKET_COUNT]]
    )

    def compute_objective(variables: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        compact_weights = variables.astype(np.float32).reshape(-1, class_count)
        logits = compact_features.compute_logits(compact_weights, is_training=True)
        loss, logit_gradient = compute_loss(logits)
        gradient = compact_features.compute_weight_gradient(logit_gradient).ravel()
        return loss + float(variables @ variables) / 2, gradient + variables

    initial_values = np.zeros(len(row_indexes) * class_count)
    with threadpool_limits(1):
        result = minimize(
            compute_objective,
            initial_values,
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": MAX_ITERATIONS},
        )
    weights = np.zeros((dense_count + HASH_BUCKET_COUNT + 1, class_count), np.float32)
    weights[row_indexes] = result.x.reshape(-1, class_count)
    return weights


def _build_ngram_features(rows: Sequence[Sequence[TokenIds]]) -> Any:
    """Return a sparse matrix with a unit vector of hashed n-grams per item of `rows`."""
    buckets = [sorted({bucket for ids in row for bucket in _hash_ngrams(ids)}) for row in rows]
    counts = np.array([len(row) for row in buckets])
    values = np.repeat(counts**-0.5, counts).astype(np.float32)
    csr_arrays = values, np.concatenate(buckets), np.cumsum([0, *counts])
    return sparse.csr_array(csr_arrays, shape=(len(rows), HASH_BUCKET_COUNT))


def _hash_ngrams(token_ids: TokenIds) -> list[int]:
    bigrams = ((first + 1) * 1_000_003 + second for first, second in pairwise(token_ids))
    return [ngram % HASH_BUCKET_COUNT for ngram in (*token_ids[1:-1], *bigrams)]
