"""Selects the themes and sentiments of a batch of reviews from their logits, for each rating."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from job.classification.embedding import sentiments
from job.classification.embedding.features import ClauseFeatures
from job.classification.embedding.themes import LOGIT_THRESHOLD
from shared.analytics.vectors import FloatArray
from shared.domain.labels import SENTIMENTS, Example, Sentiment

type Selection = tuple[Sentiment, dict[str, Sentiment]]
"""The overall sentiment, and that of each theme."""


def select_labels(
    reviews: ClauseFeatures,
    theme_names: Sequence[str],
    theme_logits: FloatArray,
    overall_logits: FloatArray,
    score_theme_sentiments: Callable[[ClauseFeatures], FloatArray],
    examples: Sequence[Example | None],
) -> list[tuple[Selection, dict[int, Selection]]]:
    """Return each review's selection without a rating, and for each rating that changes it.

    `examples` has one item per review. Its labels override the predicted ones.
    """
    has_theme = reviews.groups.compute_maxima(theme_logits) > LOGIT_THRESHOLD
    overall = sentiments.select_overall_sentiments(overall_logits)
    for index, example in enumerate(examples):
        if example:
            has_theme[index] = [name in example.themes for name in theme_names]
            if example.sentiment:
                overall[index] = SENTIMENTS.index(example.sentiment)

    themes_by_review: list[dict[str, list[Sentiment]]] = [{} for _ in examples]
    if has_theme.any():
        theme_indexes, review_indexes = np.nonzero(has_theme.T)
        clauses = select_theme_clauses(reviews, theme_logits, has_theme)
        logits = score_theme_sentiments(clauses)
        is_partial = clauses.groups.sizes < reviews.groups.sizes[review_indexes]
        is_strong = is_partial & sentiments.mark_strong_groups(clauses, logits)
        may_differ = is_strong[:, None] | (overall[review_indexes] == SENTIMENTS.index("mixed"))
        indexes = np.where(
            may_differ, sentiments.select_sentiments(logits), overall[review_indexes]
        )
        for theme_index, review_index, values in zip(
            theme_indexes.tolist(), review_indexes.tolist(), _list_names(indexes), strict=True
        ):
            name, example = theme_names[theme_index], examples[review_index]
            override = example and example.themes[name]
            themes_by_review[review_index][name] = [override] * len(values) if override else values
    return list(map(_group_by_rating, _list_names(overall), themes_by_review, strict=True))


def select_theme_clauses(
    reviews: ClauseFeatures, theme_logits: FloatArray, has_theme: NDArray[np.bool_]
) -> ClauseFeatures:
    """Return one group per true item of the (review, theme) matrix `has_theme`, theme by theme.

    A group has the clauses whose logit reaches the threshold, or else the highest-scoring one.
    """
    groups = reviews.groups
    thresholds = np.minimum(LOGIT_THRESHOLD, groups.compute_maxima(theme_logits))
    is_selected = (theme_logits >= groups.repeat_rows(thresholds)) & groups.repeat_rows(has_theme)
    sizes = groups.compute_sums(is_selected.astype(np.intp)).T[has_theme.T]
    return reviews.select_rows(np.nonzero(is_selected.T)[1], sizes)


def _list_names(indexes: NDArray[np.intp]) -> list[list[Sentiment]]:
    names: list[list[Sentiment]] = np.array(SENTIMENTS, object)[indexes].tolist()
    return names


def _group_by_rating(
    overall: list[Sentiment], themes: dict[str, list[Sentiment]]
) -> tuple[Selection, dict[int, Selection]]:
    by_rating = {
        star_count: (overall[index], {name: values[index] for name, values in themes.items()})
        for index, star_count in enumerate(sentiments.STAR_COUNTS)
    }
    unrated = by_rating[sentiments.NEUTRAL_STAR_COUNT]
    return unrated, {count: value for count, value in by_rating.items() if value != unrated}
