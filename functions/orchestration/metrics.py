"""Computes the metrics of a day's report, and a weekly digest, from the dataset."""

from msgspec import structs

from functions.orchestration.label_config import load_label_config
from functions.reporting.builder import add_daily_metrics
from functions.reporting.digest import build_digest_report
from functions.reporting.trends import BASELINE_DAYS
from functions.reporting.warnings import add_warning
from shared.dataset.query_engine import Dataset
from shared.domain.dates import DAYS_PER_WEEK, build_date_range
from shared.domain.records import Day
from shared.domain.report import Report
from shared.i18n.translator import Translator
from shared.storage.ports import Platform

MEMORY_MEGABYTES = 256


def add_day_metrics(report: Report, day: Day, platform: Platform) -> Report:
    earlier_days = platform.state_store.get_many(Day, build_date_range(day.id, -BASELINE_DAYS, -1))
    summaries = [
        other.published_revision.summary for other in earlier_days if other.published_revision
    ]
    with Dataset(platform.object_store, memory_megabytes=MEMORY_MEGABYTES) as dataset:
        config = load_label_config(day, dataset)
        if config.fingerprint != report.fingerprint:
            report = structs.replace(report, fingerprint=config.fingerprint, models=(config.model,))
        report = add_daily_metrics(report, dataset, config.themes, summaries)
        dataset.save_date_index()
    return report


def build_digest(date: str, platform: Platform) -> Report:
    """Return the digest of the week that ends on `date`, with the config of its last closed day."""
    settings = platform.settings
    days = platform.state_store.get_many(Day, build_date_range(date, 1 - DAYS_PER_WEEK, 0))
    last_day = next((day for day in reversed(days) if day.config_id), None)
    with Dataset(platform.object_store, memory_megabytes=MEMORY_MEGABYTES) as dataset:
        config = load_label_config(last_day, dataset) if last_day else None
        report = build_digest_report(
            dataset,
            date,
            themes=config.themes if config else settings.resolved_themes,
            fingerprint=config.fingerprint if config else "",
            language=settings.language,
        )
    translator = Translator(settings.language)
    if incomplete_dates := [
        translator.format_date(day.id, "short_date")
        for day in days
        if day.status in (None, "failed") or (day.dirty and not day.needs_report_rebuild)
    ]:
        dates = translator.format_list(incomplete_dates)
        report = add_warning(report, "digest_incomplete", count=len(incomplete_dates), dates=dates)
    return report
