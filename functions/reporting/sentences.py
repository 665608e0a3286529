"""The sentences that the page and the notification share."""

from shared.domain.report import Difference, MissingSource, Report
from shared.i18n.text import format_theme_name, truncate_text
from shared.i18n.translator import Translator
from shared.settings.input import BUILT_IN_DIMENSIONS

MAX_VALUE_LENGTH = 60


def format_missing_source(source: MissingSource, translator: Translator) -> str:
    return translator(
        "missing_source", source=source.name, last=translator.format_date(source.last_seen)
    )


def format_date_range(start_date: str, end_date: str, translator: Translator) -> str:
    last = translator.format_date(end_date)
    if start_date == end_date:
        return last
    pattern_code = "short_date" if start_date[:4] == end_date[:4] else "date"
    return translator(
        "date_range", first=translator.format_date(start_date, pattern_code), last=last
    )


def format_difference(difference: Difference, translator: Translator) -> str:
    name, other_value = difference.dimension, difference.other_value
    return translator(
        "difference",
        dimension=translator(f"dimension_{name}") if name in BUILT_IN_DIMENSIONS else name,
        subject=translator("difference_theme", theme=format_theme_name(difference.theme))
        if difference.theme
        else translator("difference_overall"),
        value=truncate_text(difference.value, MAX_VALUE_LENGTH),
        share=translator.format_percent(difference.negative_count / difference.review_count),
        other_value=truncate_text(other_value, MAX_VALUE_LENGTH)
        if other_value
        else translator("difference_others"),
        other_share=translator.format_percent(
            difference.other_negative_count / difference.other_review_count
        ),
    )


def has_comparable_period(report: Report) -> bool:
    """Return whether the period before that of `report` has reviews, with the same labels."""
    has_mixed_labels = any(warning.code == "labels_mixed" for warning in report.warnings)
    return bool(report.period and report.period.previous) and not has_mixed_labels


def format_no_mover_reason(report: Report, translator: Translator) -> str:
    return translator("no_mover" if has_comparable_period(report) else "no_comparable_week")
