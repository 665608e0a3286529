"""Zero-shot theme detection: scores clauses against the themes' descriptions."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from job.classification.embedding.features import ClauseFeatures, FeatureExtractor
from job.classification.embedding.ngrams import fold_text
from job.classification.embedding.pretrained import load_pretrained_weights
from shared.analytics.vectors import FloatArray, normalize_vectors

SIMILARITY_THRESHOLD = 0.37
"""Cosine similarity above which a seed topic's phrases are positive samples for a theme."""
SIMILARITY_TEMPERATURE = 0.08
PHRASE_RIDGE_PENALTY = 6.0
DESCRIPTION_RIDGE_PENALTY = 0.1
NAME_WEIGHT = 0.35
COMPETING_THEME_PENALTY = 0.3
"""Fraction of the best other theme's similarity to subtract, as most clauses have one topic."""
MIN_SIMILARITY = 0.11
CLAUSE_COUNT_PENALTY = 0.01
"""Multiplies ln(clause count) and raises `MIN_SIMILARITY`, to offset chance matches."""
NAME_MATCH_BONUS = 0.08
"""Added to the similarity of a clause that contains the theme's name. It is insufficient alone."""
STEM_LENGTH = 6
PRETRAINED_TOPICS = {"bugs": 0.35, "requests": 0.2}
"""For each topic with pretrained weights, the similarity from which a theme uses them."""
PRETRAINED_SIMILARITY_RANGE = 0.1
"""The further similarity over which their weight rises from 0 to `PRETRAINED_WEIGHT`."""
PRETRAINED_WEIGHT = 1.5
LOGIT_SCALE = 20.0
LOGIT_THRESHOLD = -0.8
"""A theme is assigned above this logit. It is negative because F1 peaks below probability 0.5."""


def fit_theme_weights(themes: Mapping[str, str], extractor: FeatureExtractor) -> FloatArray:
    """Return a matrix with one unit column of ridge regression weights per item of `themes`.

    A theme's positive samples are its description and the seed phrases of similar topics. Its
    negative samples are the other phrases and descriptions.
    """
    phrase_embeddings, phrase_topics = extractor.phrase_embeddings, extractor.phrase_topics
    theme_embeddings = np.array(
        [_embed_theme(name, description, extractor) for name, description in themes.items()]
    )
    centroids = normalize_vectors(phrase_topics.T @ phrase_embeddings)
    odds = np.exp((centroids @ theme_embeddings.T - SIMILARITY_THRESHOLD) / SIMILARITY_TEMPERATURE)
    total_odds = odds.sum(axis=0)
    topic_relevance = odds / odds.max(axis=0) * np.minimum(1, 2 * total_odds / (1 + total_odds))

    samples = np.concatenate([phrase_embeddings, theme_embeddings])
    targets = np.concatenate(
        [phrase_topics @ topic_relevance, np.eye(len(themes), dtype=np.float32)]
    )
    penalties = [PHRASE_RIDGE_PENALTY] * len(phrase_embeddings)
    penalties += [DESCRIPTION_RIDGE_PENALTY] * len(themes)
    gram_matrix = samples @ samples.T
    gram_matrix[np.diag_indices_from(gram_matrix)] += penalties
    weights = normalize_vectors(np.linalg.solve(gram_matrix, targets).T @ samples)
    return _add_pretrained_topics(weights, extractor).T


def compute_logits(
    reviews: ClauseFeatures, theme_weights: FloatArray, theme_names: Iterable[str]
) -> FloatArray:
    """Return logits of shape (clause count, theme count)."""
    similarities = np.vecmat(reviews.embeddings, theme_weights)
    ranked = np.sort(np.pad(similarities, ((0, 0), (0, 2))))
    best_other = np.where(similarities == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    thresholds = MIN_SIMILARITY + CLAUSE_COUNT_PENALTY * np.log(reviews.groups.sizes[:, None])
    margins = similarities - COMPETING_THEME_PENALTY * best_other
    margins -= reviews.groups.repeat_rows(thresholds)
    margins += NAME_MATCH_BONUS * _match_names(reviews.texts, theme_names)
    return np.asarray(margins * LOGIT_SCALE + LOGIT_THRESHOLD, np.float32)


def _match_names(texts: list[str], theme_names: Iterable[str]) -> FloatArray:
    """Return a (text, theme) matrix, with 1 where the text has every stem of the theme's name."""
    name_stems = [_extract_stems(name) for name in theme_names]
    all_stems = set().union(*name_stems)
    matches = np.zeros((len(texts), len(name_stems)), np.float32)
    for index, text in enumerate(map(fold_text, texts)):
        if any(stem in text for stem in all_stems):
            text_stems = _extract_stems(text)
            matches[index] = [bool(stems) and stems <= text_stems for stems in name_stems]
    return matches


def _extract_stems(text: str) -> set[str]:
    """Ignore words under four letters, which are often function words, such as French "son"."""
    words = re.findall(r"[^\W\d_]{4,}", fold_text(text))
    return {word[:STEM_LENGTH].removesuffix("s") for word in words}


def _add_pretrained_topics(weights: FloatArray, extractor: FeatureExtractor) -> FloatArray:
    """Add each pretrained topic's weights to the most similar row of `weights`, if similar."""
    pretrained = load_pretrained_weights()
    if not pretrained.matches_encoder(extractor.encoder):
        return weights
    topics = normalize_vectors(np.linalg.solve(extractor.whitening, pretrained.topic_weights).T)
    additions = np.zeros_like(weights)
    for topic, min_similarity in zip(topics, PRETRAINED_TOPICS.values(), strict=True):
        similarities = weights @ topic
        fraction = np.clip(
            (similarities.max() - min_similarity) / PRETRAINED_SIMILARITY_RANGE, 0, 1
        )
        additions[similarities.argmax()] += PRETRAINED_WEIGHT * fraction * topic
    return normalize_vectors(weights + additions)


def _embed_theme(name: str, description: str, extractor: FeatureExtractor) -> FloatArray:
    """Return the weighted sum of the embeddings of `description`, its list items and `name`."""
    items = [item.strip() for item in re.split("[,:;]", description) if item.strip()]
    texts = [description, name.replace("_", " "), *(items or [description])]
    description_embedding, name_embedding, *item_embeddings = extractor.embed_texts(texts)
    item_centroid = normalize_vectors(np.mean(item_embeddings, axis=0))
    return normalize_vectors(
        description_embedding + item_centroid / 2 + NAME_WEIGHT * name_embedding
    )
