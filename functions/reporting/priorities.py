"""Adds the alerts and the "fix first" ranking to a report."""

from collections.abc import Mapping

from msgspec import structs

from functions.reporting.alert_builder import build_alerts
from functions.reporting.quotes import select_quotes
from functions.reporting.trends import BASELINE_DAYS
from shared.analytics.rating_impact.ranking import query_fix_first
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.alerts import Alert
from shared.domain.dates import add_days
from shared.domain.issues import Issue
from shared.domain.report import Report

MAX_QUOTED_ALERTS = 5
MAX_QUOTES_PER_ALERT = 4


def add_priorities(
    report: Report, dataset: Dataset, query: Query, issues: Mapping[str, Issue]
) -> Report:
    """Return `report`, which covers the reviews of `query`, with its alerts and its ranking."""
    query = query.copy_with(fingerprint=report.fingerprint)
    alerts = build_alerts(dataset, query, issues, report.language)
    if report.is_daily:
        # One day has too few reviews to separate the effects of its complaints.
        start_date = add_days(report.date, 1 - BASELINE_DAYS)
        start_date = min(start_date, report.period.start_date) if report.period else start_date
        period_query = query.copy_with(day=None, start_date=start_date)
        fix_first = query_fix_first(dataset, period_query, issues, last_day=report.date)
    else:
        fix_first = query_fix_first(dataset, query, issues)
    themes = [theme.name for theme in report.themes]
    return structs.replace(
        report,
        alerts=tuple(
            _add_quotes(alert, dataset, query, themes) if index < MAX_QUOTED_ALERTS else alert
            for index, alert in enumerate(alerts)
            if alert.state != "resolved"
        ),
        resolved_alerts=tuple(alert for alert in alerts if alert.state == "resolved"),
        fix_first=fix_first,
    )


def _add_quotes(alert: Alert, dataset: Dataset, query: Query, themes: list[str]) -> Alert:
    start_date = max(alert.first_date or "", query.start_date or "")
    if not (filters := dict(alert.get_filters())) or start_date > (alert.last_date or ""):
        return alert
    query = query.copy_with(
        start_date=start_date,
        end_date=alert.last_date,
        filters=(*(item for item in query.filters if item[0] not in filters), *filters.items()),
    )
    quotes = [
        quote
        for quote in select_quotes(dataset, query, themes)
        if alert.kind != "theme" or quote.theme == alert.theme
    ]
    # `themes` is ordered by complaints, and the sort is stable.
    quotes.sort(key=lambda quote: quote.sentiment != "negative")
    quotes_by_text = {quote.text: quote for quote in reversed(quotes)}
    texts = [*dict.fromkeys(quote.text for quote in quotes)][:MAX_QUOTES_PER_ALERT]
    return structs.replace(alert, quotes=tuple(quotes_by_text[text] for text in texts))
