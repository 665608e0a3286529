"""Converts a report to an outcome, which has counters and messages but no review text."""

import re

from functions.notifications.highlights import format_daily_highlights, format_digest_highlights
from functions.reporting.alert_titles import MAX_ISSUE_TITLE_LENGTH, format_alert_title
from functions.reporting.changes import format_change
from functions.reporting.issue_titles import map_issue_titles
from functions.reporting.sentences import format_date_range, format_missing_source
from functions.reporting.summary import format_empty_reason
from functions.reporting.trends import compute_baseline
from shared.domain.events import Outcome
from shared.domain.report import Report
from shared.i18n.text import truncate_text
from shared.i18n.translator import Translator

_LINK_PUNCTUATION_PATTERN = re.compile(r"(?<=\w)\.(?=[^\W\d]|\d+\.\d+\.\d)|:(?=//)")
_HOMOGLYPHS = {".": "\N{ONE DOT LEADER}", ":": "\N{RATIO}"}


def build_outcome(report: Report, link: str | None) -> Outcome:
    """Return the outcome to publish. It names issues by id, since a title can quote a review."""
    return _convert_report(map_issue_titles(report, lambda *_: ""), link)


def build_titled_outcome(report: Report, link: str | None) -> Outcome:
    """Return the outcome with issue titles, for targets only: never publish, store or log it."""
    return _convert_report(map_issue_titles(report, _sanitize_title), link)


def _sanitize_title(issue_id: str, title: str) -> str:
    """Return `title` with no address that a client would link, or "" if it has been erased."""
    title = "" if title == issue_id else truncate_text(title, MAX_ISSUE_TITLE_LENGTH)
    return _LINK_PUNCTUATION_PATTERN.sub(lambda match: _HOMOGLYPHS[match[0]], title)


def _convert_report(report: Report, link: str | None) -> Outcome:
    translator = Translator(report.language)
    if report.is_digest:
        return Outcome(
            id=f"{report.date}-weekly",
            kind="weekly",
            date=report.date,
            revision=0,
            status=report.status,
            headline=_format_headline(report, translator),
            report=link,
            totals=report.totals,
            warnings=tuple(warning.message for warning in report.warnings),
            highlights=tuple(format_digest_highlights(report, translator)),
        )
    warnings = [format_missing_source(source, translator) for source in report.missing_sources]
    updates: list[str] = []
    for alert in (*report.alerts, *report.resolved_alerts):
        title = format_alert_title(alert, translator)
        (warnings if alert.state == "new" else updates).append(title)
    return Outcome(
        id=f"{report.date}-{report.revision}",
        date=report.date,
        revision=report.revision,
        status=report.status,
        headline=_format_headline(report.select_recent_reviews(), translator),
        error=report.error,
        report=link,
        totals=report.totals,
        # A failed day's metrics are partial: a failed file would be reported as a missing source.
        alerts=() if report.status == "failed" else tuple(warnings),
        alert_updates=tuple(updates),
        skipped=report.skipped,
        warnings=tuple(warning.message for warning in report.warnings),
        change=format_change(report.change, translator) if report.change else None,
        highlights=tuple(format_daily_highlights(report, translator)),
    )


def build_late_outcome(date: str, revision: int, language: str) -> Outcome:
    translator = Translator(language)
    return Outcome(
        id=f"{date}-{revision}-late",
        date=date,
        revision=revision,
        status="late",
        headline=translator("headline_late", day=translator.format_date(date), date=date),
    )


def build_late_digest_outcome(date: str, language: str) -> Outcome:
    translator = Translator(language)
    return Outcome(
        id=f"{date}-weekly-late",
        kind="weekly",
        date=date,
        revision=0,
        status="late",
        headline=translator("headline_digest_late", day=translator.format_date(date)),
    )


def _format_headline(report: Report, translator: Translator) -> str:
    day, totals = translator.format_date(report.date), report.totals
    if report.is_digest and report.period:
        dates = format_date_range(report.period.start_date, report.period.end_date, translator)
        day = f"{translator('digest_name')}, {dates}"
    if report.status == "failed":
        return translator("headline_failed", day=day)
    if not totals.review_count:
        return translator("headline", day=day, metrics=format_empty_reason(report))
    share = translator.format_percent(totals.by_sentiment["negative"] / totals.review_count)
    metrics = [
        translator("n_reviews", totals.review_count),
        translator("headline_negative_rate", share=share),
    ]
    if (period := report.period) and not report.is_digest:
        metrics[0] += f" ({format_date_range(period.start_date, period.end_date, translator)})"
    if baseline := compute_baseline(report):
        metrics[-1] += translator(
            "headline_previous_week_rate" if report.is_digest else "headline_baseline_rate",
            share=translator.format_percent(baseline.negative_rate),
        )
    if report.rating.average is not None:
        metrics.append(
            translator("headline_rating", rating=translator.format_number(report.rating.average, 2))
        )
    if report.missing_sources:
        metrics.insert(0, translator("n_missing_sources", len(report.missing_sources)))
    return translator("headline", day=day, metrics=", ".join(metrics) + ".")
