"""Adds the issues to a report, and a proposed theme if many complaints have none."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import structs

from functions.reporting.trends import TREND_DAYS
from shared.analytics.keywords import KeywordRanker, get_stem, remove_accents
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.dataset.query_sql import Parameters, build_group_expression
from shared.domain.dates import add_days
from shared.domain.issues import Issue, IssueMetrics, ThemeProposal
from shared.domain.report import Report

NEW_ISSUE_DAYS = 14
"""An issue that a day creates is not new if its first review is older than this."""
MIN_UNTHEMED_COMPLAINT_COUNT = 10
MIN_UNTHEMED_COMPLAINT_RATIO = 0.2
MIN_PROPOSAL_REVIEW_COUNT = 4
MAX_SAMPLED_TEXTS = 1000
MAX_SAMPLED_TEXT_LENGTH = 1000
KEYWORD_COUNT = 6


def add_issues(
    report: Report, dataset: Dataset, query: Query, issues: Mapping[str, Issue]
) -> Report:
    """Return `report`, which covers the reviews of `query`, with their `issues`."""
    if not issues:
        return report
    review_counts = dataset.count_reviews_by_each(query, ["issue"])["issue"]
    trends = _count_trends(report, dataset, query)
    theme_names = {theme.name for theme in report.themes}
    metrics = [
        IssueMetrics(
            id=issue.id,
            title=issue.title,
            theme=issue.theme if issue.theme in theme_names else None,
            review_count=review_count,
            first_date=issue.first_date,
            is_new=_is_new(issue, report, query),
            trend=trends[issue.id],
        )
        for issue_id, review_count in review_counts.items()
        if (issue := issues.get(issue_id))
    ]
    metrics.sort(key=lambda issue: -issue.review_count)
    report = structs.replace(report, issues=tuple(metrics))
    return structs.replace(report, proposed_theme=_propose_theme(report, dataset, query))


def _count_trends(report: Report, dataset: Dataset, query: Query) -> dict[str, dict[str, int]]:
    unit = report.period.unit if report.period else "date"
    if not report.period:
        query = Query(start_date=add_days(report.date, 1 - TREND_DAYS), end_date=report.date)
    trends = defaultdict[str, dict[str, int]](dict)
    for issue_id, date, review_count in dataset.execute(
        query,
        f"""SELECT issue, bucket::VARCHAR, review_count FROM (
            SELECT issue, {build_group_expression(unit, Parameters())} AS bucket,
                count(sentiment) AS review_count
            FROM matches WHERE issue IS NOT NULL GROUP BY ALL
        ) ORDER BY bucket""",
    ):
        trends[issue_id][date] = review_count
    return trends


def _is_new(issue: Issue, report: Report, query: Query) -> bool:
    if report.is_daily:
        is_recent = issue.first_date >= add_days(report.date, -NEW_ISSUE_DAYS)
        return issue.created_day == report.date and is_recent
    return query.start_date is not None and issue.first_date >= query.start_date


def _propose_theme(report: Report, dataset: Dataset, query: Query) -> ThemeProposal | None:
    """Name the largest issue outside the themes after its keywords."""
    complaint_count = report.select_recent_reviews().totals.by_sentiment.get("negative", 0)
    min_count = max(MIN_UNTHEMED_COMPLAINT_COUNT, MIN_UNTHEMED_COMPLAINT_RATIO * complaint_count)
    issue = next((issue for issue in report.issues if issue.theme is None), None)
    if (
        report.without_theme_negative_count < min_count
        or issue is None
        or issue.review_count < MIN_PROPOSAL_REVIEW_COUNT
    ):
        return None
    other_filters = tuple(item for item in query.filters if item[0] != "issue")
    issue_query = query.copy_with(filters=other_filters).add_filters(issue=issue.id)
    ranker = KeywordRanker(_sample_texts(dataset, query))
    scores = ranker.rank_keywords(_sample_texts(dataset, issue_query), KEYWORD_COUNT)
    keywords = sorted(scores, key=lambda word: -scores[word] * ranker.get_noun_weight(word))
    theme_stems = {get_stem(theme.name.lower()) for theme in report.themes}
    if name := next((word for word in keywords if get_stem(word) not in theme_stems), None):
        return ThemeProposal(remove_accents(name), ", ".join(keywords).capitalize(), issue.id)
    return None


def _sample_texts(dataset: Dataset, query: Query) -> list[str]:
    rows = dataset.execute(
        query,
        "SELECT left(text, $length) FROM matches WHERE text IS NOT NULL ORDER BY key LIMIT $count",
        {"length": MAX_SAMPLED_TEXT_LENGTH, "count": MAX_SAMPLED_TEXTS},
    )
    return [text for (text,) in rows]
