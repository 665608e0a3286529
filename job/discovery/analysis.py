"""Encodes reviews once, and derives both the proposed themes and the issues from the result."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from job.classification.embedding import sentiments
from job.classification.embedding.batching import map_batches, split_batches
from job.classification.embedding.clauses import split_clauses
from job.classification.embedding.review_embedder import ReviewEmbedder
from job.classification.embedding.review_features import FeatureCodec
from job.discovery.themes import Clause, ProposedTheme, pad_themes, propose_themes
from shared.analytics.issue_candidates import Candidate
from shared.analytics.issue_detection import MAX_SAMPLE_SIZE, IssueDescription, IssueDetector
from shared.domain.hashing import compute_hash
from shared.domain.labels import SENTIMENTS

MAX_THEME_SAMPLE_SIZE = 2000
MAX_THEME_CLAUSES_PER_REVIEW = 16
"""With `MAX_THEME_SAMPLE_SIZE`, bounds the clause embeddings in memory to 200 MB."""


class Analysis(NamedTuple):
    themes: list[ProposedTheme]
    issues: list[tuple[IssueDescription, list[int]]]
    """Each issue with the indexes of its reviews, largest first."""


def analyze_reviews(
    reviews: Sequence[tuple[str, float | None]],
    embedder: ReviewEmbedder,
    *,
    language: str,
    default_themes: Mapping[str, str],
    with_issues: bool,
    on_progress: Callable[[int, int], None],
) -> Analysis:
    """Analyze `reviews`, given as (text, rating). The result does not depend on their order.

    Without issues, only a sample is encoded. `on_progress` receives the encoded and total counts.
    """
    texts = sorted({text for text, _ in reviews}, key=compute_hash)
    theme_sample = set(texts[:MAX_THEME_SAMPLE_SIZE])
    texts = texts if with_issues else texts[:MAX_THEME_SAMPLE_SIZE]

    candidates_by_text: dict[str, Candidate] = {}
    clauses: list[Clause] = []
    encode_batch = functools.partial(_encode_batch, embedder, theme_sample)
    for batch_candidates, batch_clauses in map_batches(encode_batch, split_batches(texts)):
        candidates_by_text.update((candidate.text, candidate) for candidate in batch_candidates)
        clauses += batch_clauses
        on_progress(len(candidates_by_text), len(texts))

    themes = pad_themes(propose_themes(clauses, embedder), default_themes, clauses, embedder)
    if not with_issues:
        return Analysis(themes, [])
    candidates = [
        candidates_by_text[text]._replace(key=str(index), rating=rating)
        for index, (text, rating) in enumerate(reviews)
    ]
    return Analysis(themes, find_issues(candidates, language))


def _encode_batch(
    embedder: ReviewEmbedder, theme_sample: set[str], texts: list[str]
) -> tuple[list[Candidate], list[Clause]]:
    """Return a candidate for each of `texts`, and the clauses of those in `theme_sample`."""
    codec = FeatureCodec(embedder)
    encoded = embedder.extractor.encode_clauses([split_clauses(text) for text in texts])
    reviews = codec.pack_reviews(texts, encoded)
    features = codec.decode_clauses(texts, reviews)
    sentiment_indexes = sentiments.compute_logits(features).argmax(axis=1)
    candidates = [
        Candidate("", text, review.embedding, SENTIMENTS[index])
        for text, review, index in zip(texts, reviews, sentiment_indexes, strict=True)
    ]
    specificities = embedder.compute_specificity(encoded).tolist()
    polarities = features.polarity_scores.max(axis=1).tolist()
    return candidates, [
        Clause(
            features.texts[row],
            features.embeddings[row].copy(),
            specificities[row],
            polarities[row],
        )
        for text, rows in zip(texts, features.groups.list_slices(), strict=True)
        if text in theme_sample
        for row in range(rows.start, rows.stop)[:MAX_THEME_CLAUSES_PER_REVIEW]
    ]


def find_issues(
    candidates: Sequence[Candidate], language: str
) -> list[tuple[IssueDescription, list[int]]]:
    """Return `Analysis.issues` for `candidates`, whose keys are their indexes."""
    eligible_candidates = [candidate for candidate in candidates if candidate.is_eligible]
    if not eligible_candidates:
        return []
    eligible_candidates.sort(key=lambda candidate: compute_hash(candidate.text))
    detector = IssueDetector(eligible_candidates[:MAX_SAMPLE_SIZE], language)
    detector.assign_candidates(eligible_candidates)
    indexes_by_label = defaultdict[int, list[int]](list)
    for key, label in detector.assignments.items():
        indexes_by_label[label].append(int(key))
    issues = [
        (item, sorted(indexes_by_label[label])) for label, item in detector.new_issues.items()
    ]
    return sorted(issues, key=lambda issue: -len(issue[1]))
