"""The list of issues, the page of one issue, and the forms that edit it."""

from collections.abc import Sequence
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request
from werkzeug import Response

from cli.explorer.aggregates import Group, count_reviews, count_total, list_groups
from cli.explorer.context import get_dataset, get_issue_catalog, get_platform, get_workspace
from cli.explorer.dashboard import build_dashboard
from cli.explorer.filter_bar import build_filter_bar
from cli.explorer.periods import apply_default_period, get_bounds, get_first_new_date
from cli.explorer.urls import build_url, get_segment, parse_page, parse_query, replace_filters
from cli.runtime import issues
from shared.analytics.issue_catalog import MAX_TITLE_LENGTH
from shared.dataset.query import Query
from shared.domain.issues import Issue

SAMPLE_REVIEW_COUNT = 5
PAGE_SIZE = 100
LIST_NAMES = ("active", "new", "muted")
EDIT_RESULTS = ("renamed", "merged", "muted", "unmuted")

blueprint = Blueprint("issues", __name__)


def rank_issues(query: Query, list_name: str) -> list[Issue]:
    """Return the issues of `query` in the list `list_name`, one of `LIST_NAMES`, largest first."""
    issues_by_id = get_issue_catalog().get_issues_by_id()
    counts = count_reviews(query, "issue")
    min_first_date = get_first_new_date(query) if list_name == "new" else ""
    return [
        issue
        for issue_id in sorted(counts, key=lambda issue_id: -counts[issue_id])
        if (issue := issues_by_id.get(issue_id))
        and issue.is_muted == (list_name == "muted")
        and issue.first_date >= min_first_date
    ]


def list_issue_groups(query: Query, issues: Sequence[Issue]) -> list[Group]:
    return list_groups(query, "issue", [issue.id for issue in issues])


def build_issue_page(query: Query, issues: Sequence[Issue]) -> dict[str, Any]:
    """Return the template variables of the page of `issues` that the request's `page` selects."""
    page, page_count = parse_page(len(issues), PAGE_SIZE)
    groups = list_issue_groups(query, issues[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    return {"groups": groups, "page": page, "page_count": page_count}


@blueprint.get("/issues")
def list_issues() -> str:
    query = apply_default_period(get_segment(parse_query()))
    list_name = request.args.get("show", "active")
    if list_name not in LIST_NAMES:
        abort(400)
    return render_template(
        "issues.html",
        query=query,
        filter_bar=build_filter_bar(query),
        list_names=LIST_NAMES,
        list_name=list_name,
        **build_issue_page(query, rank_issues(query, list_name)),
    )


@blueprint.get("/issue")
def show_issue() -> str:
    issue = _get_requested_issue()
    requested = replace_filters(get_segment(parse_query()), issue=issue.id)
    query = apply_default_period(requested)
    if not count_total(query).review_count:
        # A link without a period may name an issue that ended before the default period.
        start_date, end_date = get_bounds(requested)
        query = requested.copy_with(start_date=start_date, end_date=end_date)
    other_issues = [
        other for other in get_issue_catalog().get_issues_by_id().values() if other.id != issue.id
    ]
    other_issues.sort(key=lambda other: (other.theme != issue.theme, other.title.casefold()))
    result = request.args.get("result")
    return render_template(
        "issue.html",
        issue=issue,
        other_issues=other_issues,
        max_title_length=MAX_TITLE_LENGTH,
        result=result if result in EDIT_RESULTS else None,
        filter_bar=build_filter_bar(query, fixed_keys=["issue"]),
        reviews=get_dataset().list_reviews(query, limit=SAMPLE_REVIEW_COUNT),
        **build_dashboard(query),
    )


@blueprint.post("/issue/rename")
def rename_issue() -> Response:
    issue = issues.rename_issue(get_platform(), _get_requested_issue().id, request.form["title"])
    return _complete_edit(issue, "renamed")


@blueprint.post("/issue/mute")
def mute_issue() -> Response:
    is_muted = request.form["is_muted"] == "true"
    issue = issues.mute_issue(get_platform(), _get_requested_issue().id, is_muted=is_muted)
    return _complete_edit(issue, "muted" if is_muted else "unmuted")


@blueprint.post("/issue/merge")
def merge_issue() -> Response:
    source_ids = [_get_requested_issue().id]
    target = issues.merge_issues(get_platform(), request.form["target"], source_ids)
    return _complete_edit(target, "merged")


def _get_requested_issue() -> Issue:
    return get_issue_catalog().find_issue(request.args.get("issue", "")) or abort(404)


def _complete_edit(issue: Issue, result: str) -> Response:
    get_workspace().rebuild_reports()
    query = replace_filters(parse_query(), issue=issue.id)
    return redirect(build_url("issues.show_issue", query, result=result), 303)
