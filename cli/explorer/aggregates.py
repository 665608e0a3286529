"""Counts that equal the length of the review list to which they link."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cli.explorer.context import get_dataset
from cli.explorer.periods import build_buckets, get_previous_period
from cli.explorer.urls import get_segment, remove_filters, replace_filters
from shared.dataset.query import LABEL_FILTER_KEYS, Counts, Query

type CountsByGroup = defaultdict[tuple[str, ...], Counts]


class Group(NamedTuple):
    """One row of a table: the reviews of `query`, in which `key` equals `value`."""

    key: str
    value: str
    query: Query
    counts: Counts
    share: float
    """The complaints or, for an issue, all its reviews, divided by the segment's reviews."""
    previous_share: float | None
    trend: Sequence[int]
    """The numerator of `share` in each time bucket."""


def count_groups(query: Query, *keys: str) -> CountsByGroup:
    """Return the counts of `query` for each combination of `keys`. A missing value is "".

    If `query` or `keys` has a theme, each sentiment is the sentiment about that theme, as it is
    in a filter.
    """
    themes, sentiments = query.get_filter_values("theme"), query.get_filter_values("sentiment")
    result: CountsByGroup = defaultdict(Counts)
    if not themes and "theme" not in keys:
        for values, counts in get_dataset().count_by(query, *keys).items():
            result[tuple(map(_format_group, values))] += counts
        return result
    group_keys = list(dict.fromkeys((*keys, "theme", *(["sentiment"] if sentiments else []))))
    query = remove_filters(query, ["sentiment"])
    for values, counts in get_dataset().count_by(query, *group_keys).items():
        group = dict(zip(group_keys, map(_format_group, values), strict=True))
        if (not themes or group["theme"] in themes) and (
            not sentiments or group["sentiment"] in sentiments
        ):
            result[tuple(group[key] for key in keys)] += counts
    return result


def count_total(query: Query) -> Counts:
    return count_groups(query)[()]


def get_group_key(filter_key: str) -> str:
    """Return the group key of `filter_key`. A dimension may be named like a time bucket."""
    return filter_key if filter_key in LABEL_FILTER_KEYS else f"dimensions.{filter_key}"


def count_reviews(query: Query, filter_key: str) -> dict[str, int]:
    return count_reviews_by_each(query, [filter_key])[filter_key]


def count_reviews_by_each(query: Query, filter_keys: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return the non-zero review counts of `count_groups` for each of `filter_keys`."""
    mention_keys = ("theme", "sentiment") if query.get_filter_values("theme") else ("theme",)
    result = {
        key: {value: counts.review_count for (value,), counts in count_groups(query, key).items()}
        for key in filter_keys
        if key in mention_keys
    }
    if keys := {get_group_key(key): key for key in filter_keys if key not in mention_keys}:
        for group_key, counts in get_dataset().count_reviews_by_each(query, list(keys)).items():
            result[keys[group_key]] = {_format_group(value): counts[value] for value in counts}
    return result


def rank_values(query: Query, key: str) -> list[str]:
    """Return the values of the filter `key` that have a review, largest numerator first."""
    groups = count_groups(query, get_group_key(key))
    return sorted(
        (value for (value,), counts in groups.items() if counts.review_count),
        key=lambda value: (
            not value,
            -_get_numerator(groups[value,], query, key),
            -groups[value,].review_count,
        ),
    )


def list_groups(query: Query, key: str, values: Sequence[str]) -> list[Group]:
    """Return the group of each of `values`, which are among those of `rank_values`."""
    if not values:
        return []
    group_key = get_group_key(key)

    def count_values(period: Query, *other_keys: str) -> CountsByGroup:
        if key == "issue":  # Only a few of thousands are displayed.
            filters = (*remove_filters(period, [key]).filters, *((key, value) for value in values))
            period = period.copy_with(filters=filters)
        return count_groups(period, group_key, *other_keys)

    def compute_shares(period: Query, counts: CountsByGroup) -> dict[str, float]:
        segment_keys = () if key in LABEL_FILTER_KEYS else (group_key,)
        totals = count_groups(get_segment(period), *segment_keys)
        return {
            value: _get_numerator(counts[value,], query, key) / total
            for value in values
            if (total := totals[(value,) if segment_keys else ()].review_count)
        }

    current = count_values(query)
    shares = compute_shares(query, current)
    previous = get_previous_period(query)
    previous_shares = compute_shares(previous, count_values(previous)) if previous else {}
    unit, buckets = build_buckets(query)
    by_bucket = count_values(query, unit)
    return [
        Group(
            key,
            value,
            replace_filters(query, **{key: value}),
            current[value,],
            shares[value],
            previous_shares.get(value),
            [_get_numerator(by_bucket[value, bucket.key], query, key) for bucket in buckets],
        )
        for value in values
        if value in shares  # A concurrent request may have refreshed the dataset.
    ]


def _get_numerator(counts: Counts, query: Query, key: str) -> int:
    is_issue = key == "issue" or query.get_filter_values("issue")
    return counts.review_count if is_issue else counts.negative_count


def _format_group(value: object) -> str:
    return "" if value is None else str(value)
