"""Ranks the themes and issues of a query by the average rating that a fix would regain."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shared.analytics.rating_impact.regression import Penalties, RatingGroups, estimate_penalties
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.alerts import FixFirst, RatingImpact
from shared.domain.issues import Issue

MIN_REVIEW_COUNT = 5
MAX_ISSUES = 20

# A negative review with no theme has one complaint, outside the themes, named ''.
_GROUPS_SQL = """
    SELECT sentiment IS NOT NULL AS has_text,
        CASE WHEN sentiment = 'negative' AND coalesce(len(themes), 0) = 0 THEN ['']
        ELSE [item.theme FOR item IN themes IF item.sentiment = 'negative'] END AS complaints,
        issue, count(*) AS rating_count, fsum(rating) AS rating_sum,
        fsum(rating * rating) AS squared_rating_sum, min(date) AS first_date, max(date) AS last_date
    FROM matches WHERE rating IS NOT NULL AND day <= $last_day::DATE
    GROUP BY ALL ORDER BY ALL"""


def query_fix_first(
    dataset: Dataset, query: Query, issues: Mapping[str, Issue], last_day: str = "9999-12-31"
) -> FixFirst | None:
    """Return the ranking for the rows of `query` ingested until `last_day`.

    Returns None if no review has a rating. Only `issues` are ranked. Ratings without text count
    in the average, but not in the regression.
    """
    batches = list(dataset.iter_batches(query, _GROUPS_SQL, {"last_day": last_day}))
    if not batches:
        return None
    all_rows = pa.Table.from_batches(batches)
    if not (rows := all_rows.filter(all_rows["has_text"])):
        return None
    rating_count = pc.sum(all_rows["rating_count"]).as_py()
    themes = sorted(pc.list_flatten(rows["complaints"]).unique().to_pylist())
    issue_ids = sorted(issues.keys() & rows["issue"].unique().to_pylist())
    ranked_issues = [issues[issue_id] for issue_id in issue_ids]

    theme_penalties, _ = estimate_penalties(
        _merge_equal_groups(_build_regression_input(rows, themes, []))
    )
    _, issue_penalties = estimate_penalties(_build_regression_input(rows, themes, ranked_issues))
    theme_fields = [{"theme": theme or None} for theme in themes]
    issue_fields = [
        {"theme": issue.theme, "issue": issue.id, "title": issue.title} for issue in ranked_issues
    ]
    return FixFirst(
        first_date=pc.min(all_rows["first_date"]).as_py().isoformat(),
        last_date=pc.max(all_rows["last_date"]).as_py().isoformat(),
        rating_count=rating_count,
        average_rating=pc.sum(all_rows["rating_sum"]).as_py() / rating_count,
        themes=_rank_impacts(theme_fields, theme_penalties, rating_count),
        issues=_rank_impacts(issue_fields, issue_penalties, rating_count)[:MAX_ISSUES],
    )


def _build_regression_input(
    rows: pa.Table, themes: Sequence[str], issues: Sequence[Issue]
) -> RatingGroups:
    """An issue replaces the complaint about its own theme, which it describes more precisely."""
    theme_names = pa.array(themes, pa.string())
    issue_ids = pa.array([issue.id for issue in issues], pa.string())
    issue_indexes = pc.index_in(rows["issue"], issue_ids).fill_null(-1).to_numpy() + 1
    row_indexes = pc.list_parent_indices(rows["complaints"]).to_numpy()
    complaints = pc.list_flatten(rows["complaints"])
    issue_themes = pa.array([None, *(issue.theme or "" for issue in issues)], pa.string())
    own_themes = issue_themes.take(issue_indexes[row_indexes])
    # It is null for the rows without an issue.
    is_explained = pc.or_(pc.equal(complaints, own_themes), pc.equal(complaints, ""))
    matrix = np.zeros((len(rows), len(themes)), bool)
    columns = pc.index_in(complaints, theme_names).to_numpy()
    matrix[row_indexes, columns] = ~is_explained.fill_null(False).to_numpy()
    names = ("rating_count", "rating_sum", "squared_rating_sum")
    return RatingGroups(matrix, issue_indexes, *(rows[name].to_numpy() for name in names))


def _merge_equal_groups(groups: RatingGroups) -> RatingGroups:
    """Sum the groups, which have no issue, that have the same complaints."""
    bits = np.packbits(np.pad(groups.complaints, ((0, 0), (0, 1))), axis=1)
    patterns = bits.view(f"V{bits.shape[1]}")[:, 0]
    _, first, inverse = np.unique(patterns, return_index=True, return_inverse=True)
    sums = (groups.counts, groups.rating_sums, groups.squared_rating_sums)
    return RatingGroups(
        groups.complaints[first],
        groups.issues[first],
        *(np.bincount(inverse, values) for values in sums),
    )


def _rank_impacts(
    fields: Sequence[Mapping[str, Any]], penalties: Penalties, rating_count: int
) -> tuple[RatingImpact, ...]:
    impacts = []
    for item_fields, count, value, margin in zip(fields, *penalties, strict=True):
        if count >= MIN_REVIEW_COUNT and not math.isnan(value):
            gain, low, high = (
                round(float(stars * count / rating_count), 6)
                for stars in (value, value - margin, value + margin)
            )
            impacts.append(
                RatingImpact(**item_fields, review_count=int(count), gain=gain, low=low, high=high)
            )
    return tuple(sorted(impacts, key=lambda impact: -impact.gain))
