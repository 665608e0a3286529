"""The metrics, charts and breakdown that the overview, a theme and an issue have in common."""

from typing import Any, NamedTuple

from flask import request

from cli.explorer.aggregates import count_total, list_groups, rank_values
from cli.explorer.charts import Chart, Timeline
from cli.explorer.context import get_translator, translate
from cli.explorer.filter_bar import list_segment_keys
from cli.explorer.periods import get_bounds, get_dataset_range, get_previous_period
from cli.explorer.urls import build_reviews_url, get_segment, replace_filters
from shared.dataset.query import Query

MAX_BREAKDOWN_ROW_COUNT = 30


class Change(NamedTuple):
    text: str
    trend: str
    """`better`, `worse`, or an empty string."""


class Metric(NamedTuple):
    label: str
    text: str
    detail: str
    url: str
    value: float | None
    change: Change | None = None
    previous: Metric | None = None


def format_share_change(share: float, previous_share: float, *, is_good: bool = False) -> Change:
    """Format the difference in percentage points. `is_good` means that an increase is better."""
    points = round(100 * (share - previous_share), 1)
    text = translate("points", change=get_translator().format_signed(points, 1))
    return Change(text, _classify_change(points if is_good else -points))


def build_metrics(query: Query) -> dict[str, Metric]:
    """Return the review count, the average rating and the shares of `query`, by name."""
    translator = get_translator()
    counts, total = count_total(query), count_total(get_segment(query)).review_count

    def build_share(label_code: str, count: int, url: str) -> Metric:
        share = count / total if total else None
        text = "–" if share is None else translator.format_percent(share)
        detail = translate("count_of", count, total=total)
        return Metric(translate(label_code), text, detail, url, share)

    url, rating = build_reviews_url(query), counts.average_rating
    metrics = {
        "reviews": Metric(
            translate("reviews"),
            translator.format_number(counts.review_count),
            translate("without_text", counts.without_text_count) * bool(counts.without_text_count),
            url,
            counts.review_count,
        ),
        "rating": Metric(
            translate("average_rating"),
            "–" if rating is None else translator.format_number(rating, 2),
            translate("rating_count", counts.rating_count),
            url,
            rating,
        ),
    }
    if query.get_filter_values("issue"):
        return metrics | {"share": build_share("share_of_reviews", counts.review_count, url)}
    has_theme = bool(query.get_filter_values("theme"))
    for sentiment in ("negative", "positive"):
        if sentiment in (query.get_filter_values("sentiment") or [sentiment]):
            metrics[sentiment] = build_share(
                f"theme_{sentiment}" if has_theme else sentiment,
                counts.by_sentiment[sentiment],
                build_reviews_url(query, sentiment=sentiment),
            )
    return metrics


def build_dashboard(query: Query) -> dict[str, Any]:
    """Return the template variables of `dashboard.html`."""
    previous_query = get_previous_period(query)
    metrics = build_metrics(query)
    has_reviews = bool(metrics["reviews"].value or metrics["rating"].value)
    if previous_query:
        previous_metrics = build_metrics(previous_query)
        # A period that starts before the data has fewer reviews for that reason alone.
        if get_bounds(previous_query)[0] < get_dataset_range()[0]:
            del previous_metrics["reviews"]
        for name, previous in previous_metrics.items():
            metrics[name] = _compare_metric(name, metrics[name], previous)
    segment_keys = list_segment_keys()
    breakdown_key = request.args.get("by", "")
    if breakdown_key not in segment_keys:
        breakdown_key = "app_version" if "app_version" in segment_keys else "source"
    values = rank_values(query, breakdown_key)
    return {
        "query": query,
        "has_reviews": has_reviews,
        "previous_query": previous_query,
        "metrics": metrics.values(),
        "charts": _build_charts(query),
        "segment_keys": segment_keys,
        "breakdown_key": breakdown_key,
        "breakdown": list_groups(query, breakdown_key, values[:MAX_BREAKDOWN_ROW_COUNT]),
        "omitted_breakdown_count": len(values[MAX_BREAKDOWN_ROW_COUNT:]),
    }


def _build_charts(query: Query) -> list[Chart]:
    timeline = Timeline(query)
    if query.get_filter_values("issue"):
        share_query, share_title = query, translate("share_of_reviews")
    else:
        share_query = replace_filters(query, sentiment="negative")
        has_theme = query.get_filter_values("theme")
        share_title = translate("chart_complaints" if has_theme else "chart_negative")
    rating_title = translate("average_rating")
    charts = [
        timeline.build_volume_chart(query),
        timeline.build_chart(
            share_title,
            "percent",
            timeline.build_share_series(share_query, share_title, "negative"),
        ),
        timeline.build_chart(
            rating_title, "rating", timeline.build_rating_series(query, rating_title, "accent")
        ),
    ]
    return [chart for chart in charts if chart.has_trend]


def _compare_metric(name: str, metric: Metric, previous: Metric) -> Metric:
    if metric.value is None or previous.value is None:
        return metric
    format_signed = get_translator().format_signed
    difference = round(metric.value, 2) - round(previous.value, 2)
    if name == "reviews":
        change = Change(format_signed(difference), "")
    elif name == "rating":
        change = Change(format_signed(difference, 2), _classify_change(difference))
    else:
        change = format_share_change(metric.value, previous.value, is_good=name == "positive")
    return metric._replace(change=change, previous=previous)


def _classify_change(improvement: float) -> str:
    return "better" if improvement > 0 else "worse" if improvement < 0 else ""
