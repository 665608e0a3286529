"""Resolves the reviews of a day's next revision, and writes its counters as a snapshot."""

import shlex
from collections.abc import Sequence

from msgspec import structs

from functions.orchestration.file_registry import list_input_objects
from functions.reporting.counters import CountedFile, build_counter_report
from functions.reporting.sources import resolve_source_names
from functions.reporting.warnings import add_warning
from functions.rules.days import list_earlier_dates
from functions.rules.finalization import apply_report_status, compute_files_hash
from shared.dataset.day_results import ResolvedDay, read_file_results
from shared.dataset.identity.index import EMPTY_INDEX, load_index
from shared.dataset.superseded import list_superseded_keys, load_superseded_keys
from shared.domain.hashing import compute_hash
from shared.domain.records import Day, File
from shared.domain.report import Report, SkippedFile
from shared.i18n.messages import build_message
from shared.privacy.policy import build_current_policy
from shared.privacy.tombstones import load_tombstones
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.processing_config import load_processing_config
from shared.storage.serialization import encode_artifact
from shared.storage.usage import read_day_usage

MAX_MISSING_INPUT_WARNINGS = 5


class RevisionBuilder:
    """The next revision of `day`. `all_days` is sorted by date."""

    def __init__(
        self, day: Day, files: Sequence[File], all_days: Sequence[Day], platform: Platform
    ) -> None:
        self._day, self._all_days, self._platform = day, all_days, platform
        object_store = platform.object_store
        self._config = config = load_processing_config(day.config_id or "", object_store)
        self._files = sorted(
            (file for file in files if file.state != "deleted"), key=lambda file: file.name
        )
        are_files_unchanged = day.input_hash.startswith(compute_files_hash(self._files))
        done_files = self._filter_files("done")
        results = {
            file.id: read_file_results(object_store, file, source, config.fingerprint)
            for file, source in zip(
                done_files, resolve_source_names(done_files, config), strict=True
            )
        }
        self.keeps_last_revision = are_files_unchanged and None in results.values()
        """Whether results have been deleted, and no change to the day's own files needs them."""
        error = build_message("file_results_deleted", date=day.id)
        self._files = [
            file.transition_to("failed", error=error) if results.get(file.id, ()) is None else file
            for file in self._files
        ]
        superseded_keys = [int(key, 16) for key in load_superseded_keys(object_store, day.id)]
        self.resolved = ResolvedDay(
            object_store,
            day.id,
            list(filter(None, results.values())),
            all_days,
            [*load_tombstones(object_store).key_array.tolist(), *superseded_keys],
        )
        self.input_hash = compute_files_hash(self._files) + self.resolved.counts_hash
        """Equal for two revisions that count the same rows of the same files."""

    def build_report(self) -> Report:
        day, resolved = self._day, self.resolved
        history_start = list_earlier_dates(day.id)[0]
        history = [
            other.published_revision.summary
            for other in self._all_days
            if other.published_revision and history_start <= other.id < day.id
        ]
        # The rejection rate includes the removed reviews, or a later edit could fail this day.
        report = apply_report_status(
            self._build_counter_report(resolved.added_counts),
            self._files,
            resolved.repeated_count,
            history,
        )
        if report.status != "failed" and resolved.review_counts != resolved.added_counts:
            report = structs.replace(
                self._build_counter_report(resolved.review_counts),
                status="ok" if any(resolved.review_counts) else "empty",
            )
        report = structs.replace(report, edit_count=resolved.edit_count)
        return self._add_missing_input_warnings(report)

    def write_snapshot(self, report: Report) -> str:
        """Write `report` under a content-addressed prefix, and return that prefix."""
        object_store, data = self._platform.object_store, encode_artifact(report)
        content_hash = compute_hash(self.input_hash, self.resolved.identity_prefix, data)
        prefix = paths.get_revision_prefix(report.date, report.revision, content_hash)
        if report.status != "failed" and self.resolved.identity_prefix != self._day.identity_prefix:
            self.resolved.save(object_store)
        object_store.write(prefix + paths.METRICS_FILE, data)
        return prefix

    def list_affected_dates(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the earlier days that get back an edited review, and those that lose one."""
        if (previous_prefix := self._day.identity_prefix) == self.resolved.identity_prefix:
            return (), ()
        object_store = self._platform.object_store
        previous_keys = list_superseded_keys(
            load_index(object_store, previous_prefix) if previous_prefix else EMPTY_INDEX
        )
        keys = list_superseded_keys(self.resolved.index)
        dates = sorted({*previous_keys, *keys})
        return (
            tuple(date for date in dates if previous_keys[date] - keys[date]),
            tuple(date for date in dates if keys[date] - previous_keys[date]),
        )

    def _build_counter_report(self, review_counts: Sequence[int]) -> Report:
        day, platform = self._day, self._platform
        skipped = [SkippedFile(file.name, "type") for file in self._filter_files("skipped")]
        return build_counter_report(
            date=day.id,
            revision=day.revision + 1,
            config=self._config,
            counted_files=list(
                map(CountedFile, self._filter_files("done"), review_counts, strict=True)
            ),
            skipped=skipped + [SkippedFile(name, "folder") for name in day.undated_files],
            usage=read_day_usage(platform, day.id),
            language=platform.settings.language,
        )

    def _filter_files(self, state: str) -> list[File]:
        return [file for file in self._files if file.state == state]

    def _add_missing_input_warnings(self, report: Report) -> Report:
        if report.date < (build_current_policy(self._platform).cutoff_date or ""):
            return report  # Retention deletes the inputs.
        input_names = {name for name, _ in list_input_objects(self._platform, report.date)}
        names = [file.name for file in report.files if file.name not in input_names]
        for name in names[:MAX_MISSING_INPUT_WARNINGS]:
            command = shlex.join(["veille", "remove", report.date, name])
            report = add_warning(report, "input_missing", name=name, command=command)
        if (other_count := len(names) - MAX_MISSING_INPUT_WARNINGS) > 0:
            report = add_warning(report, "more_inputs_missing", count=other_count)
        return report
