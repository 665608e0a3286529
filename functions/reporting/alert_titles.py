"""Formats an alert as one sentence."""

from msgspec import structs

from shared.domain.alerts import Alert
from shared.i18n.text import format_theme_name, truncate_text
from shared.i18n.translator import Translator

MAX_ISSUE_TITLE_LENGTH = 120
MAX_NAME_LENGTH = 60


def remove_review_text(alert: Alert) -> Alert:
    """Return `alert` without review text. Its title then names an issue by its id."""
    return structs.replace(alert, title="", issue_title=None, quotes=())


def format_alert_title(alert: Alert, translator: Translator) -> str:
    """Return the state, subject, dates and metrics of `alert`."""
    subject = format_alert_subject(alert, translator)
    if alert.state == "resolved":
        return translator("alert_resolved", subject=subject, dates=_format_dates(alert, translator))
    return translator(
        "alert_new" if alert.state == "new" else "alert_ongoing",
        subject=subject,
        metrics=_format_metrics(alert, translator),
        dates=_format_dates(alert, translator),
    )


def format_alert_subject(alert: Alert, translator: Translator) -> str:
    theme = format_theme_name(alert.theme or "")
    if alert.kind == "app_version" and alert.source:
        return translator(
            "alert_subject_source_version",
            version=truncate_text(alert.app_version or "", MAX_NAME_LENGTH),
            source=truncate_text(alert.source, MAX_NAME_LENGTH),
        )
    if alert.kind != "issue":
        return translator(
            f"alert_subject_{alert.kind}",
            theme=theme,
            version=truncate_text(alert.app_version or "", MAX_NAME_LENGTH),
        )
    if alert.issue_title:
        title = truncate_text(alert.issue_title, MAX_ISSUE_TITLE_LENGTH)
        return translator("alert_subject_issue", title=title)
    code = "alert_subject_issue_in_theme" if theme else "alert_subject_issue_id"
    return translator(code, issue=alert.issue or "", theme=theme)


def _format_metrics(alert: Alert, translator: Translator) -> str:
    if alert.kind in ("volume_rise", "volume_drop"):
        baseline_count = translator.format_number(alert.baseline_review_count)
        return translator("alert_metrics_volume", alert.review_count, baseline=baseline_count)
    code = "alert_metrics_rate" if alert.baseline_negative_count else "alert_metrics_first"
    return translator(
        "alert_metrics_version" if alert.kind == "app_version" else code,
        share=translator.format_percent(alert.negative_rate),
        negative=translator.format_number(alert.negative_count),
        reviews=translator.format_number(alert.review_count),
        baseline=translator.format_percent(alert.baseline_negative_rate),
        version=truncate_text(alert.previous_version or "", MAX_NAME_LENGTH),
    )


def _format_dates(alert: Alert, translator: Translator) -> str:
    if not alert.first_date or not alert.last_date:
        return translator("alert_days", alert.window_days)
    first, last = (
        translator.format_date(date, "short_date") for date in (alert.first_date, alert.last_date)
    )
    return translator("alert_date" if first == last else "alert_dates", first=first, last=last)
