"""Validates users' queries, and builds period reports."""

from functions.orchestration.label_config import load_label_config
from functions.reporting.builder import build_period_report
from functions.reporting.html.page import render_page
from shared.dataset.query import FILTER_KEYS, Query
from shared.dataset.query_engine import INTERACTIVE_MEGABYTES, Dataset
from shared.dataset.schema import BUILT_IN_DIMENSIONS
from shared.dataset.write_parts import list_dataset_days
from shared.domain.errors import PermanentError, UsageError
from shared.domain.hashing import compute_hash
from shared.domain.records import Day
from shared.domain.report import Report
from shared.i18n.text import format_theme_name
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.processing_config import (
    ProcessingConfig,
    build_processing_config,
)


def resolve_query(query: Query, dataset: Dataset, platform: Platform) -> Query:
    """Return `query` with its themes spelled as in the dataset.

    An unknown day, filter key or theme is an error, since an empty result would hide the mistake.
    """
    if query.day and not (
        platform.object_store.stat(paths.get_report_json_path(query.day))
        or dataset.get_date_range(Query(day=query.day))
    ):
        raise PermanentError(f"{query.day} has no report; `veille status` lists the days")
    filters = []
    for key, value in query.filters:
        if key not in (*FILTER_KEYS, *BUILT_IN_DIMENSIONS):
            dimensions = [*platform.settings.input.dimensions, *dataset.list_dimensions(Query())]
            if key not in dimensions:
                keys = ", ".join(dict.fromkeys([*FILTER_KEYS, *dimensions]))
                raise UsageError(f"{key!r} is not a filter key; use one of: {keys}")
        is_theme = key == "theme" and value
        filters.append((key, _resolve_theme(value, dataset, platform) if is_theme else value))
    return query.copy_with(filters=tuple(filters))


def _resolve_theme(name: str, dataset: Dataset, platform: Platform) -> str:
    if name in platform.settings.resolved_themes:
        return name
    stored_themes = [theme for (theme,) in dataset.count_by(Query(), "theme") if theme]
    themes = list(dict.fromkeys([*stored_themes, *platform.settings.resolved_themes]))
    if name in themes:
        return name
    for theme in themes:
        if format_theme_name(theme).casefold() == format_theme_name(name).casefold():
            return theme
    raise UsageError(f"{name!r} is not a theme; use one of: {', '.join(themes)}")


def create_period_report(query: Query, platform: Platform) -> Report:
    """Return the report of `query`. It calls no model and changes nothing."""
    with Dataset(platform.object_store, memory_megabytes=INTERACTIVE_MEGABYTES) as dataset:
        config = _load_latest_config(platform, dataset)
        query = resolve_query(query, dataset, platform)
        return build_period_report(
            dataset,
            query,
            themes=config.themes,
            fingerprint=config.fingerprint,
            language=platform.settings.language,
            today=str(platform.settings.schedule.get_today(platform.clock.now())),
        )


def save_period_page(report: Report, platform: Platform) -> str:
    """Store the page of a period report, and return its location."""
    assert report.period
    period = report.period
    suffix = f"-{compute_hash(period.filters)[:8]}" if period.filters else ""
    name = f"{paths.PERIOD_REPORTS_PREFIX}{period.start_date}_{period.end_date}{suffix}.html"
    platform.object_store.write(name, render_page(report, platform.settings.explorer.url).encode())
    return platform.object_store.get_location(name)


def _load_latest_config(platform: Platform, dataset: Dataset) -> ProcessingConfig:
    """Return the config of the last ingestion day, which local settings need not match."""
    for date in reversed(list_dataset_days(platform.object_store)):
        day = platform.state_store.get(Day, date)
        if day and day.config_id:
            return load_label_config(day, dataset)
    return build_processing_config(platform.settings)
