"""Two segments side by side."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from flask import Blueprint, render_template, request

from cli.explorer.aggregates import count_reviews, count_total
from cli.explorer.charts import Chart, Timeline
from cli.explorer.context import get_issue_catalog, translate
from cli.explorer.dashboard import build_metrics
from cli.explorer.filter_bar import build_filter_bar, list_segment_keys
from cli.explorer.formatting import format_value
from cli.explorer.periods import apply_default_period
from cli.explorer.urls import get_segment, parse_query, remove_filters, replace_filters
from shared.dataset.query import Query

COLORS = ("first", "second")
MAX_ROW_COUNT = 15

blueprint = Blueprint("compare", __name__)


class Cell(NamedTuple):
    query: Query
    review_count: int
    share: float


class Row(NamedTuple):
    value: str
    cells: Sequence[Cell]


class Table(NamedTuple):
    rows: Sequence[Row]
    omitted_count: int


@blueprint.get("/compare")
def compare_segments() -> str:
    query = apply_default_period(get_segment(parse_query()))
    keys = list_segment_keys()
    key = request.args.get("by", "")
    if key not in keys:
        key = "app_version" if "app_version" in keys else "source"
    query = remove_filters(query, [key])
    counts = count_reviews(query, key)
    values = sorted(counts, key=lambda value: (not value, -counts[value]))
    selected_values = _select_values(values)
    segments = [replace_filters(query, **{key: value}) for value in selected_values]
    labels = [format_value(key, value) for value in selected_values]
    return render_template(
        "compare.html",
        query=query,
        filter_bar=build_filter_bar(query, fixed_keys=[key]),
        keys=keys,
        key=key,
        values=list(dict.fromkeys([*values, *selected_values])),
        selected_values=selected_values,
        labels=labels,
        colors=COLORS,
        metrics=[build_metrics(segment).values() for segment in segments],
        charts=_build_charts(query, segments, labels) if segments else [],
        tables={
            "theme": _build_table(list(map(_select_negative, segments)), "theme", frozenset()),
            "issue": _build_table(segments, "issue", get_issue_catalog().get_muted_ids()),
        },
    )


def _select_values(values: Sequence[str]) -> list[str]:
    """Return the two values in the URL, completed from `values`, or [] if there are too few."""
    first, second = request.args.get("a"), request.args.get("b")
    defaults = (value for value in values if value not in (first, second))
    selected = [next(defaults, None) if value is None else value for value in (first, second)]
    return [value for value in selected if value is not None] if None not in selected else []


def _select_negative(query: Query) -> Query:
    return replace_filters(query, sentiment="negative")


def _build_charts(period: Query, segments: Sequence[Query], labels: Sequence[str]) -> list[Chart]:
    timeline = Timeline(period)
    complaints = map(_select_negative, segments)
    shares = map(timeline.build_share_series, complaints, labels, COLORS, strict=True)
    ratings = map(timeline.build_rating_series, segments, labels, COLORS, strict=True)
    charts = [
        timeline.build_chart(translate("chart_negative"), "percent", *shares),
        timeline.build_chart(translate("average_rating"), "rating", *ratings),
    ]
    return [chart for chart in charts if chart.has_trend]


def _build_table(queries: Sequence[Query], key: str, excluded_values: frozenset[str]) -> Table:
    """Return the values of `key` whose shares of the two segments differ most."""
    totals = [count_total(get_segment(query)).review_count or 1 for query in queries]
    counts = [count_reviews(query, key) for query in queries]
    values = sorted({value for item in counts for value in item if value} - excluded_values)

    def list_shares(value: str) -> list[float]:
        return [item.get(value, 0) / total for item, total in zip(counts, totals, strict=True)]

    values.sort(key=lambda value: -abs(operator.sub(*list_shares(value))))
    rows = [
        Row(
            value,
            [
                Cell(replace_filters(query, **{key: value}), item.get(value, 0), share)
                for query, item, share in zip(queries, counts, list_shares(value), strict=True)
            ],
        )
        for value in values[:MAX_ROW_COUNT]
    ]
    return Table(rows, len(values) - len(rows))
