"""Builds the daily report and period reports from the dataset."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import structs

from functions.reporting.aggregation import Aggregate, Groups, aggregate_by, regroup, sum_aggregates
from functions.reporting.delivery_warnings import (
    HISTORY_DAYS,
    add_delivery_warnings,
    find_unproductive_sources,
)
from functions.reporting.history import add_history
from functions.reporting.issues import add_issues
from functions.reporting.periods import select_time_unit
from functions.reporting.priorities import add_priorities
from functions.reporting.quotes import select_quotes
from functions.reporting.source_metrics import build_file_sources, build_period_sources
from functions.reporting.sources import find_missing_sources
from functions.reporting.summary import compose_summary
from functions.reporting.warnings import add_warning
from shared.analytics.alerts.detection import LOOKBACK_DAYS, MAX_LATE_DAYS
from shared.analytics.dimensions import find_differences
from shared.analytics.issue_catalog import read_catalog
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.dates import MIN_DATE, add_days, count_days
from shared.domain.report import DailySummary, Period, PreviousPeriod, RecentReviews, Report

MIN_FIRST_HISTORY_RATIO = 0.1
"""A first day shows its period from this ratio of older reviews, and a later day from one half."""


def add_daily_metrics(
    report: Report,
    dataset: Dataset,
    themes: Mapping[str, str],
    earlier_days: Sequence[DailySummary],
) -> Report:
    """Return `report`, which has a day's row counters, with the metrics of the added reviews.

    `earlier_days`, oldest first, tell which sources are expected.
    """
    query = Query(day=report.date)
    recent_query = query.copy_with(start_date=add_days(report.date, -MAX_LATE_DAYS))
    groups = aggregate_by(dataset, query, "file")
    total = sum_aggregates(groups.values())
    themes = total.extend_themes(themes)
    present_sources = {file.source for file in report.files}
    report = structs.replace(
        report,
        totals=total.add_labels(report.totals, themes),
        rating=total.rating,
        date_range=_get_dated_range(dataset, query),
        without_theme_count=total.without_theme_count,
        sources=build_file_sources(report.files, groups, themes),
        missing_sources=find_missing_sources(report.date, present_sources, earlier_days),
        files=tuple(
            groups.get((file.name,), Aggregate()).add_labels(file, themes) for file in report.files
        ),
    )

    if find_unproductive_sources(report.files):
        report = add_delivery_warnings(report, earlier_days, _list_productive_days(dataset, report))

    recent_groups, recent = groups, total
    if report.date_range and report.date_range[0] < (recent_query.start_date or ""):
        recent_groups = aggregate_by(dataset, recent_query, "file")
        recent = sum_aggregates(recent_groups.values())
    report, has_other_days = add_history(report, dataset, recent_query, recent, themes)
    older_count = total.overall.review_count - recent.overall.review_count
    max_older_ratio = 0.5 if has_other_days else MIN_FIRST_HISTORY_RATIO
    if older_count and older_count >= max_older_ratio * total.overall.review_count:
        start_date, end_date = dataset.get_date_range(query) or (report.date, report.date)
        period = _build_period(report, dataset, query, start_date, end_date, themes)
        report = structs.replace(report, period=period, usual_review_count=None)
    elif older_count:
        query, total = recent_query, recent
        recent_files = [
            structs.replace(file, **structs.asdict(recent_groups[file.name,].build_counters(())))
            for file in report.files
            if (file.name,) in recent_groups
        ]
        recent_reviews = RecentReviews(
            start_date=query.start_date or report.date,
            totals=total.build_counters(themes),
            rating=total.rating,
            date_range=_get_dated_range(dataset, query),
            without_theme_count=total.without_theme_count,
            sources=build_file_sources(recent_files, recent_groups, themes),
        )
        report = structs.replace(report, recent=recent_reviews)
    return _add_findings(report, dataset, query, total, themes)


def build_period_report(
    dataset: Dataset,
    query: Query,
    *,
    themes: Mapping[str, str],
    fingerprint: str,
    language: Literal["en", "fr"],
    today: str,
) -> Report:
    """Return the report of the rows of `query`, compared with as many days before its period.

    A missing bound of the period is the first or last date of those rows, or else `today`.
    `themes` and `fingerprint` are the current ones. Rows with other labels count too.
    """
    scope_start_date = query.start_date and max(
        add_days(query.start_date, -LOOKBACK_DAYS), MIN_DATE
    )
    dataset.load_for_report(query.copy_with(start_date=scope_start_date))
    first_date, last_date = dataset.get_date_range(query) or (None, None)
    end_date = query.end_date or last_date or max(today, query.start_date or today)
    start_date = query.start_date or first_date or end_date
    groups = aggregate_by(dataset, query, "source", "fingerprint")
    previous_query = build_previous_query(query.copy_with(end_date=end_date))
    previous_groups = (
        aggregate_by(dataset, previous_query, "source", "fingerprint") if previous_query else {}
    )
    total, previous = sum_aggregates(groups.values()), sum_aggregates(previous_groups.values())

    review_counts = _count_by_fingerprint(groups, previous_groups)
    if review_counts and fingerprint not in review_counts:
        fingerprint = max(review_counts, key=review_counts.__getitem__)
        themes = {name: text for name, text in themes.items() if name in total.by_theme}
    themes = previous.extend_themes(total.extend_themes(themes))
    report = Report(
        date=end_date,
        revision=0,
        status="ok" if total.overall.review_count else "empty",
        language=language,
        fingerprint=fingerprint,
        totals=total.build_counters(themes),
        rating=total.rating,
        date_range=(first_date, last_date) if first_date and last_date else None,
        without_theme_count=total.without_theme_count,
        sources=build_period_sources(regroup(groups, lambda source, _: source or ""), themes),
    )
    period = _build_period(report, dataset, query, start_date, end_date, themes)
    if previous_query and previous.overall.review_count:
        previous_period = PreviousPeriod(
            start_date=previous_query.start_date or start_date,
            end_date=add_days(start_date, -1),
            totals=previous.build_counters(themes),
            rating=previous.rating,
        )
        period = structs.replace(period, previous=previous_period)
    report = _add_findings(structs.replace(report, period=period), dataset, query, total, themes)
    if other_count := sum(review_counts.values()) - review_counts.get(fingerprint, 0):
        report = add_warning(report, "labels_mixed", count=other_count)
    return structs.replace(report, summary=compose_summary(report))


def build_previous_query(query: Query) -> Query | None:
    """Return `query` for as many days before its period, or None if that period is unbounded."""
    if not query.start_date or not query.end_date or query.start_date == MIN_DATE:
        return None
    start_date = add_days(query.start_date, -count_days(query.start_date, query.end_date))
    return query.copy_with(
        start_date=max(start_date, MIN_DATE), end_date=add_days(query.start_date, -1)
    )


def _add_findings(
    report: Report, dataset: Dataset, query: Query, total: Aggregate, themes: Mapping[str, str]
) -> Report:
    """Add what both kinds of report say about the reviews of `query`, whose sum is `total`."""
    report = structs.replace(
        report,
        themes=total.build_theme_metrics(themes),
        without_theme_negative_count=total.get_theme_counts(None).negative_count,
    )
    if not total.overall.review_count:
        return report
    issues = read_catalog(dataset.store).get_reported_issues()
    report = add_issues(report, dataset, query, issues)
    report = add_priorities(report, dataset, query, issues)
    return structs.replace(
        report,
        quotes=select_quotes(dataset, query, list(themes)),
        differences=find_differences(dataset, query),
    )


def _build_period(
    report: Report,
    dataset: Dataset,
    query: Query,
    start_date: str,
    end_date: str,
    themes: Mapping[str, str],
) -> Period:
    unit = select_time_unit(start_date, end_date)
    timeline = tuple(
        aggregate.build_summary(date, report.fingerprint, themes)
        for (date,), aggregate in aggregate_by(dataset, query, unit).items()
    )
    return Period(
        start_date=start_date,
        end_date=end_date,
        filters=query.filters,
        unit=unit,
        timeline=timeline,
    )


def _count_by_fingerprint(*all_groups: Groups) -> dict[str, int]:
    review_counts: dict[str, int] = {}
    for groups in all_groups:
        for (_, fingerprint), aggregate in groups.items():
            if review_count := aggregate.overall.review_count:
                review_counts[fingerprint] = review_counts.get(fingerprint, 0) + review_count
    return review_counts


def _get_dated_range(dataset: Dataset, query: Query) -> tuple[str, str] | None:
    """Return the first and last dates of the reviews of `query` that have their own date."""
    ((first_date, last_date),) = dataset.execute(
        query,
        "SELECT min(date)::VARCHAR, max(date)::VARCHAR FROM matches "
        "WHERE has_date AND sentiment IS NOT NULL",
    )
    return (first_date, last_date) if first_date else None


def _list_productive_days(dataset: Dataset, report: Report) -> dict[str, list[str]]:
    """Return the recent ingestion days on which each source added recent reviews."""
    query = Query(start_date=add_days(report.date, -HISTORY_DAYS - MAX_LATE_DAYS))
    days_by_source: dict[str, list[str]] = {}
    for (source, day), counts in dataset.count_by(query, "source", "day").items():
        if counts.review_count:
            days_by_source.setdefault(source or "", []).append(str(day))
    return days_by_source
