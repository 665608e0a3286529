"""Finds the dimension values whose rate of complaints differs from that of the other values."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.dataset.query_sql import Parameters, build_filter_expression
from shared.domain.report import Difference

SIGNIFICANCE_LEVEL = 0.01
"""The probability that a report has any false finding, divided among all its tests."""
MIN_REVIEW_COUNT = 10
"""On each side of a comparison."""
MIN_RATE_RATIO = 1.5
MIN_RATE_INCREASE = 0.03
MAX_VALUES_PER_DIMENSION = 200
"""Only the most frequent values are tested. The rest still count among the other values."""
MAX_DIFFERENCES = 6


def find_differences(dataset: Dataset, query: Query) -> tuple[Difference, ...]:
    """Return the significant differences among the reviews of `query`, the most certain first."""
    dimensions = dataset.list_dimensions(query)
    return select_differences(
        list(_count_candidates(dataset, query, dimensions)) if dimensions else []
    )


def select_differences(candidates: Sequence[Difference]) -> tuple[Difference, ...]:
    """Apply Fisher's exact test to `candidates`, with Bonferroni's correction."""
    log_level = math.log(SIGNIFICANCE_LEVEL / max(1, len(candidates)))
    log_p_values = {item: _compute_log_p_value(item) for item in candidates if _is_large(item)}
    significant = [item for item, value in log_p_values.items() if value < log_level]
    # A theme that differs explains the overall difference of the same value.
    explained = {(item.dimension, item.value) for item in significant if item.theme}
    findings = [
        item for item in significant if item.theme or (item.dimension, item.value) not in explained
    ]
    return tuple(sorted(findings, key=log_p_values.__getitem__)[:MAX_DIFFERENCES])


def _count_candidates(
    dataset: Dataset, query: Query, dimensions: Sequence[str]
) -> Iterator[Difference]:
    """Yield each comparison of a value with the dimension's other values, for each subject."""
    for dimension in dimensions:
        parameters = Parameters()
        expression = build_filter_expression(dimension, parameters)
        values = dataset.execute(
            query,
            f"""SELECT *, sum(reviews) OVER (), sum(negative) OVER (), count(*) OVER () FROM (
                SELECT {expression} AS value, count(*) AS reviews,
                    count(*) FILTER (sentiment = 'negative') AS negative
                FROM matches WHERE sentiment IS NOT NULL AND value IS NOT NULL GROUP BY value
            ) ORDER BY reviews DESC, value LIMIT {MAX_VALUES_PER_DIMENSION}""",
            parameters,
        )
        if len(values) < 2 or values[0][1] < MIN_REVIEW_COUNT:
            continue
        *_, total_review_count, total_negative_count, value_count = values[0]
        review_counts = {value: review_count for value, review_count, *_ in values}
        negative_counts: dict[str | None, dict[str | None, int]] = defaultdict(dict)
        negative_counts[None] = {value: count for value, _, count, *_ in values}
        negative_counts[None][None] = total_negative_count - sum(negative_counts[None].values())
        tested_values = parameters.bind_list(list(review_counts))
        for theme, value, count in dataset.execute(
            query,
            f"""SELECT theme, CASE WHEN value IN (SELECT unnest({tested_values})) THEN value END,
                sum(negative)
            FROM (
                SELECT mention.theme AS theme, value, count(*) AS negative FROM (
                    SELECT unnest(themes) AS mention, {expression} AS value FROM matches
                    WHERE sentiment IS NOT NULL
                ) WHERE mention.sentiment = 'negative' AND value IS NOT NULL
                GROUP BY ALL
            ) GROUP BY ALL ORDER BY ALL""",
            parameters,
        ):
            negative_counts[theme][value] = count
        for theme, counts in negative_counts.items():
            negative_count = sum(counts.values())
            for value, review_count in review_counts.items():
                if min(review_count, total_review_count - review_count) >= MIN_REVIEW_COUNT:
                    yield Difference(
                        dimension=dimension,
                        value=value,
                        theme=theme,
                        negative_count=counts.get(value, 0),
                        review_count=review_count,
                        other_value=min(review_counts.keys() - {value})
                        if value_count == 2
                        else None,
                        other_negative_count=negative_count - counts.get(value, 0),
                        other_review_count=total_review_count - review_count,
                    )


def _is_large(item: Difference) -> bool:
    """Require a minimum effect size, because any difference is significant in a large sample."""
    rate = item.negative_count / item.review_count
    other_rate = item.other_negative_count / item.other_review_count
    return rate >= max(other_rate * MIN_RATE_RATIO, other_rate + MIN_RATE_INCREASE)


def _compute_log_p_value(item: Difference) -> float:
    """Return the logarithm of the upper tail of the hypergeometric distribution."""
    a, c = item.negative_count, item.other_negative_count
    b, d = item.review_count - a, item.other_review_count - c
    log_first_term = _log_choose(a, b) + _log_choose(c, d) - _log_choose(a + c, b + d)
    term = total = 1.0
    while b and c and term > total * 1e-6:
        term *= b * c / ((a + 1) * (d + 1))
        a, b, c, d = a + 1, b - 1, c - 1, d + 1
        total += term
    return log_first_term + math.log(total)


def _log_choose(success_count: int, failure_count: int) -> float:
    return (
        math.lgamma(success_count + failure_count + 1)
        - math.lgamma(success_count + 1)
        - math.lgamma(failure_count + 1)
    )
