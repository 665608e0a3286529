"""The overview of a period."""

from flask import Blueprint, render_template

from cli.explorer.aggregates import count_total, list_groups, rank_values
from cli.explorer.context import get_dataset, get_issue_catalog, get_language
from cli.explorer.dashboard import build_dashboard
from cli.explorer.filter_bar import build_filter_bar
from cli.explorer.periods import apply_default_period
from cli.explorer.urls import get_segment, parse_query, replace_filters
from cli.explorer.views.issues import list_issue_groups, rank_issues
from shared.dataset.query import Query
from shared.domain.alerts import Alert

MAX_ROW_COUNT = 5

blueprint = Blueprint("overview", __name__)


@blueprint.get("/")
def show_overview() -> str:
    query = apply_default_period(get_segment(parse_query()))
    themes = [theme for theme in rank_values(query, "theme") if theme]
    findings = get_dataset().compute_findings(query, get_issue_catalog(), get_language())
    alerts = sorted(findings.alerts, key=lambda alert: alert.first_date or "", reverse=True)
    alerts.sort(key=lambda alert: alert.state == "resolved")
    return render_template(
        "overview.html",
        filter_bar=build_filter_bar(query),
        alerts=[(alert, _build_alert_query(alert, query)) for alert in alerts],
        fix_first=findings.fix_first,
        count_total=count_total,
        max_row_count=MAX_ROW_COUNT,
        themes=list_groups(query, "theme", themes[:MAX_ROW_COUNT]),
        new_issues=list_issue_groups(query, rank_issues(query, "new")[:MAX_ROW_COUNT]),
        **build_dashboard(query),
    )


def _build_alert_query(alert: Alert, segment: Query) -> Query:
    period = segment.copy_with(day=None, start_date=alert.first_date, end_date=alert.last_date)
    return replace_filters(period, **dict(alert.get_filters()))
