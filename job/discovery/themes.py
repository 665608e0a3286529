"""Proposes themes: clusters the clauses of a sample of reviews, and names each cluster."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from job.classification.embedding.review_embedder import ReviewEmbedder
from shared.analytics.keywords import KeywordRanker, get_stem, list_collocations, remove_accents
from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors

MIN_THEME_COUNT = 6
MAX_THEME_COUNT = 15
MIN_CLAUSE_SPECIFICITY = 0.5
SEED_TOPIC_COUNT = 20
SAMPLED_CENTROID_COUNT = 40
CLAUSES_PER_CENTROID = 10
ITERATION_COUNT = 10
MERGE_SIMILARITY = 0.45
CANDIDATE_KEYWORD_COUNT = 40
DESCRIPTION_KEYWORD_COUNT = 6
MIN_DESCRIPTION_ITEM_COUNT = 4
MIN_KEYWORD_SPECIFICITY = 0.15
"""Excludes words that denote the whole product, such as "hotel" and "app"."""
MIN_KEYWORD_SIMILARITY = 0.15
MIN_THEME_SCORE_RATIO = 0.15
"""A topic below this ratio of the best score is only used to reach `MIN_THEME_COUNT`."""
EXAMPLE_COUNT = 8


class Clause(NamedTuple):
    text: str
    embedding: FloatArray
    specificity: float
    polarity: float
    """The greater of its positive and negative scores."""


class ProposedTheme(NamedTuple):
    name: str
    description: str
    examples: list[str]
    """Typical clauses."""


class _Topic(NamedTuple):
    score: float
    keywords: list[str]
    texts: list[str]


def propose_themes(clauses: Sequence[Clause], embedder: ReviewEmbedder) -> list[ProposedTheme]:
    """Return up to `MAX_THEME_COUNT` themes, most prominent first. Few clauses yield few themes."""
    clauses = [clause for clause in clauses if clause.specificity >= MIN_CLAUSE_SPECIFICITY]
    if not clauses:
        return []
    topics = sorted(_find_topics(clauses, embedder), key=lambda topic: -topic.score)
    themes: dict[str, ProposedTheme] = {}
    for topic in topics:
        is_minor = topic.score < MIN_THEME_SCORE_RATIO * topics[0].score
        if len(themes) >= (MIN_THEME_COUNT if is_minor else MAX_THEME_COUNT):
            break
        if name := next((word for word in topic.keywords if get_stem(word) not in themes), None):
            examples = list(dict.fromkeys(topic.texts[: len(topic.texts) // 2 + 1]))
            themes[get_stem(name)] = ProposedTheme(
                remove_accents(name),
                _build_description(topic),
                examples[:: max(1, len(examples) // EXAMPLE_COUNT)][:EXAMPLE_COUNT],
            )
    return list(themes.values())


def _build_description(topic: _Topic) -> str:
    """List the keywords and, if there are few, frequent phrases that contain the first."""
    phrase_count = max(0, MIN_DESCRIPTION_ITEM_COUNT - len(topic.keywords))
    phrases = list_collocations(topic.texts, topic.keywords[0])[:phrase_count]
    return ", ".join([*topic.keywords, *phrases]).capitalize()


def pad_themes(
    themes: list[ProposedTheme],
    default_themes: Mapping[str, str],
    clauses: Sequence[Clause],
    embedder: ReviewEmbedder,
) -> list[ProposedTheme]:
    """Extend `themes` to `MIN_THEME_COUNT` with the `default_themes` that add most coverage."""
    if len(themes) >= MIN_THEME_COUNT:
        return themes
    embeddings = np.array([clause.embedding for clause in clauses])
    themes = list(themes)

    @functools.cache
    def compute_similarities(description: str) -> FloatArray:
        similarities: FloatArray = embeddings @ embedder.extractor.embed_texts([description])[0]
        return similarities

    def compute_coverage(name: str) -> float:
        descriptions = [default_themes[name], *(theme.description for theme in themes)]
        return float(np.max([compute_similarities(text) for text in descriptions], axis=0).sum())

    while len(themes) < MIN_THEME_COUNT:
        used_stems = {get_stem(theme.name) for theme in themes}
        names = [name for name in default_themes if get_stem(name) not in used_stems]
        name = max(names, key=compute_coverage)
        themes.append(ProposedTheme(name, default_themes[name], []))
    return themes


def _find_topics(clauses: Sequence[Clause], embedder: ReviewEmbedder) -> list[_Topic]:
    extractor = embedder.extractor
    embeddings = np.array([clause.embedding for clause in clauses])
    center = embeddings.mean(axis=0)
    vectors = normalize_vectors(embeddings - center)
    # Themes are what customers have an opinion on, so narration gets a low weight.
    weights = np.array([item.specificity * max(0, item.polarity) for item in clauses], np.float32)
    seed_centroids = normalize_vectors(extractor.phrase_topics.T @ extractor.phrase_embeddings)
    labels = _merge_clusters(vectors, _run_kmeans(vectors, weights, seed_centroids - center))
    centroids = _compute_centroids(vectors, labels, weights)
    ranker = KeywordRanker([clause.text for clause in clauses])

    groups = []
    for label, centroid in enumerate(centroids):
        members = np.flatnonzero(labels == label)
        member_similarities = vectors[members] @ centroid
        texts = [clauses[i].text for i in members[np.argsort(-member_similarities, kind="stable")]]
        total_weight = float(weights[members] @ member_similarities)
        groups.append((texts, total_weight, ranker.rank_keywords(texts, CANDIDATE_KEYWORD_COUNT)))
    keyword_features = _embed_keywords([word for *_, words in groups for word in words], embedder)

    topics = []
    for label, (texts, total_weight, tf_idfs) in enumerate(groups):
        scores = {}
        for word, tf_idf in tf_idfs.items():
            embedding, specificity = keyword_features[word]
            similarities = centroids @ (embedding - center)
            is_related = similarities[label] >= max(MIN_KEYWORD_SIMILARITY, similarities.max())
            if is_related and specificity >= MIN_KEYWORD_SPECIFICITY:
                weight = float(similarities[label]) * ranker.get_noun_weight(word)
                scores[word] = (tf_idf * specificity) ** 0.5 * weight
        if (best_score := max(scores.values(), default=0)) > 0:
            keywords = sorted(scores, key=lambda word: -scores[word])
            score = total_weight**0.5 * best_score
            topics.append(_Topic(score, keywords[:DESCRIPTION_KEYWORD_COUNT], texts))
    return topics


def _embed_keywords(
    words: list[str], embedder: ReviewEmbedder
) -> dict[str, tuple[FloatArray, float]]:
    """Return the embedding and the specificity of each of `words`."""
    if not words:
        return {}
    encoded = embedder.extractor.encode_clauses([words])
    embeddings = embedder.extractor.compute_embeddings(encoded.vectors)
    pairs = zip(embeddings, embedder.compute_specificity(encoded).tolist(), strict=True)
    return dict(zip(words, pairs, strict=True))


def _run_kmeans(vectors: FloatArray, weights: FloatArray, seed_centroids: FloatArray) -> IndexArray:
    """Over-segment `vectors` with spherical k-means, and return the label of each.

    The initial centroids are the most frequent seed topics, and a sample of the other clauses.
    """
    max_count = max(2, len(vectors) // CLAUSES_PER_CENTROID)
    similarities = vectors @ normalize_vectors(seed_centroids).T
    best_similarities = similarities.max(axis=1)
    seed_weights = np.bincount(similarities.argmax(axis=1), weights * best_similarities**2)
    seed_indexes = np.argsort(-seed_weights, kind="stable")[: min(SEED_TOPIC_COUNT, max_count)]
    outliers = np.flatnonzero(best_similarities <= np.median(best_similarities))
    sample = np.random.default_rng(0).permutation(outliers)[
        : min(SAMPLED_CENTROID_COUNT, max_count)
    ]
    centroids = normalize_vectors(np.vstack([seed_centroids[seed_indexes], vectors[sample]]))
    for _ in range(ITERATION_COUNT):
        labels: IndexArray
        _, labels = np.unique((vectors @ centroids.T).argmax(axis=1), return_inverse=True)
        centroids = _compute_centroids(vectors, labels, weights)
    return labels


def _merge_clusters(vectors: FloatArray, labels: IndexArray) -> IndexArray:
    """Return `labels` with similar clusters merged, down to twice `MIN_THEME_COUNT` at most."""
    centroids = _compute_centroids(vectors, labels, np.ones(len(vectors), np.float32))
    if (max_merge_count := len(centroids) - 2 * MIN_THEME_COUNT) <= 0:
        return labels
    tree = linkage(centroids, "average", "cosine")
    distance = min(1 - MERGE_SIMILARITY, tree[max_merge_count - 1, 2])
    merged_labels: IndexArray = fcluster(tree, distance, "distance")[labels] - 1
    return merged_labels


def _compute_centroids(vectors: FloatArray, labels: IndexArray, weights: FloatArray) -> FloatArray:
    membership = np.arange(labels.max() + 1)[:, None] == labels
    return normalize_vectors((membership * weights).astype(np.float32) @ vectors)
