"""The list of themes, and the page of one theme."""

from flask import Blueprint, abort, render_template

from cli.explorer.aggregates import count_total, list_groups, rank_values
from cli.explorer.context import get_dataset, get_platform
from cli.explorer.dashboard import build_dashboard
from cli.explorer.filter_bar import build_filter_bar
from cli.explorer.periods import apply_default_period
from cli.explorer.urls import get_segment, parse_query, replace_filters
from cli.explorer.views.issues import SAMPLE_REVIEW_COUNT, build_issue_page, rank_issues
from shared.dataset.query import Query

blueprint = Blueprint("themes", __name__)


@blueprint.get("/themes")
def list_themes() -> str:
    query = apply_default_period(get_segment(parse_query()))
    return render_template(
        "themes.html",
        query=query,
        filter_bar=build_filter_bar(query),
        groups=list_groups(query, "theme", rank_values(query, "theme")),
    )


@blueprint.get("/theme")
def show_theme() -> str:
    requested = parse_query()
    [theme] = requested.get_filter_values("theme") or abort(404)
    descriptions = get_platform().settings.resolved_themes
    is_known = not theme or theme in descriptions
    if not (is_known or count_total(Query().add_filters(theme=theme)).review_count):
        abort(404)
    query = replace_filters(apply_default_period(get_segment(requested)), theme=theme)
    segment = get_segment(query)
    issues = [issue for issue in rank_issues(segment, "active") if (issue.theme or "") == theme]
    return render_template(
        "theme.html",
        theme=theme,
        description=descriptions.get(theme, ""),
        filter_bar=build_filter_bar(query, fixed_keys=["theme"]),
        reviews=get_dataset().list_reviews(query, limit=SAMPLE_REVIEW_COUNT),
        **build_issue_page(segment, issues),
        **build_dashboard(query),
    )
