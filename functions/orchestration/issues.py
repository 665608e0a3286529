"""Updates the issues before a day's report is built."""

from functions.reporting.warnings import add_warning
from shared.analytics.issue_updates import update_day_issues
from shared.domain.records import Day
from shared.domain.report import Report
from shared.storage.ports import Platform
from shared.storage.processing_config import load_processing_config
from shared.storage.transactions import request_report_rebuild


def assign_issues(report: Report, day: Day, platform: Platform) -> Report:
    """Fill the `issue` column of the day's rows. Returns `report`, possibly with a warning."""
    config = load_processing_config(day.config_id or "", platform.object_store)
    update = update_day_issues(
        platform.object_store,
        day.id,
        themes=config.themes,
        language=report.language,
        has_current_themes=config.themes == platform.settings.resolved_themes,
        on_days_changed=lambda days: request_report_rebuild(platform, days),
    )
    is_silent = day.pending_revision and day.pending_revision.is_silent
    if update.examples_by_id and config.is_llm and not is_silent:
        from shared.llm.issue_titles import rewrite_issue_titles

        rewrite_issue_titles(update.examples_by_id, platform, config, day.id)
    if update.missing_embedding_count:
        return add_warning(report, "embeddings_missing", count=update.missing_embedding_count)
    return report
