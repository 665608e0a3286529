"""Computes sentiment logits from the clauses of a review, and applies its rating as a prior."""

import numpy as np
from numpy.typing import NDArray

from job.classification.embedding.batch_math import RowGroups
from job.classification.embedding.features import (
    POLARITY_PRIOR,
    ClauseFeatures,
    EncodedClauses,
    FeatureExtractor,
)
from job.classification.embedding.ngrams import hash_ngrams
from job.classification.embedding.pretrained import load_pretrained_weights
from shared.analytics.vectors import FloatArray, IndexArray
from shared.domain.labels import SENTIMENTS

CONTEXT_WEIGHT = 0.4
"""Weight of the mean over all clauses in each clause's smoothed polarity."""
MIXED_POSITIVE_THRESHOLD = 0.46
MIXED_NEGATIVE_THRESHOLD = 0.5
"""A mixed review has a clause above each of the two thresholds."""
MAX_MIXED_LOG_ODDS = 1.0
"""A review is not mixed if the log-odds of all its clauses have one sign and exceed this."""
NEUTRAL_THRESHOLD = 0.33
"""A neutral review has no polarity score above this value."""
STRONG_POLARITY_THRESHOLD = 0.6
STRONG_LOG_ODDS = 2.0
"""Unless a review is mixed, a theme must exceed one of these two to get another sentiment."""
LOGIT_SCALE = 12.0
POOLING_EXPONENT = 0.75
"""The sum of the clauses' log-odds is divided by the clause count to this power."""
POOLED_BIAS = 0.25
"""Compensates for the slightly negative scores of factual statements."""
NGRAM_POLARITY_WEIGHT = 0.03
"""The change in a clause's polarity scores per unit of its n-grams' log-odds."""

STAR_COUNTS = range(1, 6)
NEUTRAL_STAR_COUNT = 3
"""The prior has no effect at this rating."""
RATING_LOG_ODDS = 0.625
"""Multiplies the squared distance from 3 stars, since 2 and 4 stars are much weaker evidence."""
NON_POLAR_PENALTY = 0.25
"""Multiplies the same square, and is subtracted from the neutral and mixed logits."""

_STAR_DISTANCES = np.array(STAR_COUNTS) - NEUTRAL_STAR_COUNT
_STAR_LOG_ODDS = RATING_LOG_ODDS * _STAR_DISTANCES * np.abs(_STAR_DISTANCES)


def compute_clause_log_odds(clauses: EncodedClauses, extractor: FeatureExtractor) -> FloatArray:
    """Return the value of `ClauseFeatures.log_odds`."""
    weights = load_pretrained_weights()
    ngram_log_odds = np.array(
        [
            weights.ngram_weights[buckets].sum() / np.sqrt(len(buckets))
            for buckets in map(hash_ngrams, clauses.texts)
        ]
    )
    log_odds = ngram_log_odds + np.vecdot(
        build_polarity_features(clauses), weights.polarity_weights
    )
    if weights.matches_encoder(extractor.encoder):
        log_odds += np.vecdot(clauses.vectors, weights.vector_weights)
    return np.column_stack([ngram_log_odds, log_odds])


def build_polarity_features(clauses: EncodedClauses) -> FloatArray:
    """Return one row per clause: its two centred polarity scores, and 1 for the bias."""
    return np.insert(clauses.polarity_scores - POLARITY_PRIOR, 2, 1, axis=1)


def compute_logits(clauses: ClauseFeatures) -> FloatArray:
    """Return one row per group of `clauses`, with one logit per item of `SENTIMENTS`."""
    groups, (ngram_log_odds, clause_log_odds) = clauses.groups, clauses.log_odds.T
    log_odds = groups.compute_sums(clause_log_odds) / groups.sizes**POOLING_EXPONENT + POOLED_BIAS

    scores = clauses.polarity_scores + NGRAM_POLARITY_WEIGHT * np.outer(ngram_log_odds, [1, -1])
    positive_scores, negative_scores = _compute_peaks(scores, groups)
    neutral_margins = NEUTRAL_THRESHOLD - groups.compute_maxima(scores).max(axis=1)
    mixed_margins = np.minimum(
        positive_scores - MIXED_POSITIVE_THRESHOLD, negative_scores - MIXED_NEGATIVE_THRESHOLD
    )
    # Negative if the log-odds of all the clauses have the same sign.
    minority_log_odds = groups.compute_maxima(np.outer(clause_log_odds, [1, -1])).min(axis=1)
    mixed_logits = np.minimum(LOGIT_SCALE * mixed_margins, minority_log_odds + MAX_MIXED_LOG_ODDS)
    logits = *_split_log_odds(log_odds), LOGIT_SCALE * neutral_margins, mixed_logits
    return np.column_stack(logits).astype(np.float32)


def mark_strong_groups(clauses: ClauseFeatures, logits: FloatArray) -> NDArray[np.bool_]:
    """Return false for each group of weak polarity, which is often misclassified out of context."""
    max_scores = clauses.groups.compute_maxima(clauses.polarity_scores).max(axis=1)
    log_odds = logits[:, 0] - logits[:, 1]
    return (max_scores > STRONG_POLARITY_THRESHOLD) | (np.abs(log_odds) > STRONG_LOG_ODDS)


def select_sentiments(logits: FloatArray) -> IndexArray:
    """Return the index of each row's most probable sentiment, with one column per star count."""
    positive, negative, neutral, mixed = logits.T[:, :, None]
    offsets = np.maximum(positive, negative) + NON_POLAR_PENALTY * _STAR_DISTANCES**2
    polar_logits = _split_log_odds(positive - negative + _STAR_LOG_ODDS)
    return np.argmax([*polar_logits, neutral - offsets, mixed - offsets], axis=0)


def select_overall_sentiments(logits: FloatArray) -> IndexArray:
    """Like `select_sentiments`, but mixed if the text outweighs the rating by less than 2 to 1."""
    indexes = select_sentiments(logits)
    opposite_indexes = np.where(
        _STAR_LOG_ODDS > 0, *map(SENTIMENTS.index, ("negative", "positive"))
    )
    is_uncertain = np.abs(logits[:, :1] - logits[:, 1:2]) < 2 * np.abs(_STAR_LOG_ODDS)
    return np.where(
        (indexes == opposite_indexes) & is_uncertain, SENTIMENTS.index("mixed"), indexes
    )


def _compute_peaks(scores: FloatArray, groups: RowGroups) -> FloatArray:
    """Return two rows: each group's highest smoothed positive score, and its negative one."""
    peaks = (1 - CONTEXT_WEIGHT) * groups.compute_maxima(scores)
    return (peaks + CONTEXT_WEIGHT * groups.compute_means(scores)).T


def _split_log_odds(log_odds: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the positive and the negative logits, of which the greater is 0."""
    return np.minimum(log_odds, 0), np.minimum(-log_odds, 0)
