"""Assigns the reviews of one ingestion day to issues, and stores the result.

The writes are ordered so that a retry completes an interrupted update: first the catalog, then the
assignments, then the dataset's `issue` column.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import structs

from shared.analytics.issue_assignments import (
    Assignment,
    compute_checksum,
    materialize_assignments,
    read_assignments,
    save_assignments,
)
from shared.analytics.issue_candidates import Candidate, iter_day_candidates
from shared.analytics.issue_catalog import replace_issues, update_catalog
from shared.analytics.issue_detection import MAX_SAMPLE_SIZE, MAX_TITLE_CANDIDATES, IssueDetector
from shared.dataset.write_parts import list_dataset_days
from shared.domain.dates import add_days
from shared.domain.issues import Issue, IssueCatalog
from shared.storage.ports import ObjectStore

MAX_HISTORY_DAYS = 60
MAX_HISTORY_ROWS = 20_000
"""With `MAX_SAMPLE_SIZE`, these bound the earlier reviews that an update reads."""
BURST_DAYS = 3
MIN_THEME_SHARE = 0.4
MIN_THEME_REVIEW_COUNT = 3
"""An issue with fewer recent reviews keeps its theme."""


class IssueUpdate(NamedTuple):
    examples_by_id: dict[str, list[str]]
    """Typical clauses of each issue that was given a quoted title."""
    clustered_count: int
    missing_embedding_count: int
    """The complaints and requests that could not be clustered."""


def update_day_issues(
    object_store: ObjectStore,
    day: str,
    *,
    themes: Collection[str],
    language: str,
    has_current_themes: bool = True,
    on_days_changed: Callable[[list[str]], object] = lambda days: None,
) -> IssueUpdate:
    """Cluster the reviews of `day` that were not clustered before. `themes` are the day's.

    If `has_current_themes` is false, the day's labels determine the theme of new issues only.
    `on_days_changed` receives the earlier days that may have reviews moved to another issue.
    """
    updater = _DayUpdater(object_store, day, themes, language, has_current_themes)
    return updater.update_issues(on_days_changed)


class _DayUpdater:
    def __init__(
        self,
        object_store: ObjectStore,
        day: str,
        themes: Collection[str],
        language: str,
        has_current_themes: bool,
    ) -> None:
        self._object_store = object_store
        self._day = day
        self._themes = themes
        self._language = language
        self._has_current_themes = has_current_themes
        self._stored_assignments = read_assignments(object_store, day)
        self._pending_checksums: dict[str, int] = {}
        self._missing_embedding_count = 0
        self._examples_by_id: dict[str, list[str]] = {}
        self._issue_ids_by_key: dict[str, str] = {}
        self._burst_keys: set[str] = set()

    def update_issues(self, on_days_changed: Callable[[list[str]], object]) -> IssueUpdate:
        # Keys are hashes, so the smallest ones are a deterministic uniform sample.
        day_sample = heapq.nsmallest(MAX_SAMPLE_SIZE, self._scan_day(), lambda item: item.key)
        if day_sample:
            self._fingerprint = day_sample[0].fingerprint
            self._encoder_id = day_sample[0].encoder_id
            self._history = self._read_history()
            self._sample = [*filter(self._is_comparable, day_sample), *self._history]
            self._update_stored_issues(on_days_changed)
        return IssueUpdate(
            self._examples_by_id, len(self._pending_checksums), self._missing_embedding_count
        )

    def _scan_day(self) -> Iterator[Candidate]:
        """Yield the day's eligible reviews, and record which of them are not yet clustered."""
        for candidate, is_clustered in self._iter_day_candidates():
            if candidate.is_eligible:
                if not is_clustered:
                    self._pending_checksums[candidate.key] = compute_checksum(candidate.text)
                yield candidate
            elif not is_clustered and candidate.needs_embedding:
                self._missing_embedding_count += 1

    def _iter_day_candidates(self) -> Iterator[tuple[Candidate, bool]]:
        """Yield each review with its stored assignment, and whether it has one."""
        for candidate in iter_day_candidates(self._object_store, self._day):
            assignment = self._stored_assignments.get(candidate.key)
            if assignment and assignment.matches(candidate.text):
                yield candidate._replace(issue_id=assignment.issue_id), True
            else:
                yield candidate, False

    def _is_comparable(self, candidate: Candidate) -> bool:
        return candidate.is_eligible and candidate.encoder_id == self._encoder_id

    def _read_history(self) -> list[Candidate]:
        """Return eligible reviews of the preceding ingestion days, latest day first."""
        days = [day for day in list_dataset_days(self._object_store) if day < self._day]
        candidates = itertools.chain.from_iterable(
            iter_day_candidates(self._object_store, day) for day in days[::-1][:MAX_HISTORY_DAYS]
        )
        comparable = filter(self._is_comparable, itertools.islice(candidates, MAX_HISTORY_ROWS))
        return list(itertools.islice(comparable, MAX_SAMPLE_SIZE))

    def _iter_day_reviews(self) -> Iterator[Candidate]:
        return (item for item, _ in self._iter_day_candidates() if self._is_comparable(item))

    def _update_stored_issues(self, on_days_changed: Callable[[list[str]], object]) -> None:
        update_catalog(self._object_store, self._build_catalog)
        assignments_by_day = defaultdict[str, dict[str, Assignment]](dict)
        for candidate in self._sample:
            if issue_id := self._issue_ids_by_key.get(candidate.key):
                assignment = Assignment(compute_checksum(candidate.text), issue_id)
                assignments_by_day[candidate.day][candidate.key] = assignment
        for key, checksum in self._pending_checksums.items():
            assignment = Assignment(checksum, self._issue_ids_by_key.get(key))
            assignments_by_day[self._day][key] = assignment
        for day in sorted(assignments_by_day.keys() - {self._day}):
            self._store_assignments(day, assignments_by_day[day])
        if changed_days := {item.day for item in self._history if item.key in self._burst_keys}:
            on_days_changed(sorted(changed_days))
        # This day is last, because its assignments mark the update as complete.
        self._store_assignments(self._day, assignments_by_day[self._day])

    def _store_assignments(self, day: str, assignments: dict[str, Assignment]) -> None:
        if assignments:
            save_assignments(self._object_store, day, assignments, self._burst_keys)
        materialize_assignments(self._object_store, [day])

    def _split_recent_reviews(self) -> tuple[list[Candidate], list[Candidate]]:
        """Return the sample's reviews of the last `BURST_DAYS` dates, and the earlier ones."""
        last_date = min(self._day, max(candidate.date for candidate in self._sample))
        start_date = add_days(last_date, 1 - BURST_DAYS)
        return (
            [candidate for candidate in self._sample if candidate.date >= start_date],
            [candidate for candidate in self._sample if candidate.date < start_date],
        )

    def _build_catalog(self, catalog: IssueCatalog) -> IssueCatalog:
        """Return `catalog` with the new issues. It is called again after a concurrent write."""
        issues = [issue for issue in catalog.issues if issue.encoder_id == self._encoder_id]
        indexes = {issue.id: index for index, issue in enumerate(issues)}
        detector = IssueDetector(
            self._sample[:MAX_SAMPLE_SIZE],
            self._language,
            [np.frombuffer(issue.centroid, "<f2").astype(np.float32) for issue in issues],
            [
                (candidate, indexes[candidate.issue_id])
                for candidate in reversed(self._sample)
                if candidate.issue_id is not None and candidate.issue_id in indexes
            ],
        )
        if self._pending_checksums:
            detector.assign_bursts(*self._split_recent_reviews())
            self._burst_keys = set(detector.assignments)
            pooled_reviews = (item for item in reversed(self._history) if not item.issue_id)
            new_reviews = (r for r in self._iter_day_reviews() if r.key in self._pending_checksums)
            detector.assign_candidates(itertools.chain(pooled_reviews, new_reviews))

        known_count, self._examples_by_id = len(issues), {}
        for number, (index, description) in enumerate(
            detector.new_issues.items(), len(catalog.issues) + 1
        ):
            issue = Issue(
                id=f"i{number}",
                title=description.title,
                title_key=description.title_key,
                first_date=description.first_date,
                created_day=self._day,
                encoder_id=self._encoder_id,
                centroid=detector.centroids[index].astype("<f2").tobytes(),
            )
            issues.append(issue)
            self._examples_by_id[issue.id] = description.examples
        # Outside a burst, an earlier day's review only joins a new issue, so that day's report
        # remains correct.
        self._issue_ids_by_key = {
            key: issues[index].id
            for key, index in detector.assignments.items()
            if key in self._pending_checksums
            or key in self._burst_keys
            or index >= known_count
            or issues[index].created_day == self._day
        }
        return self._refresh_issues(replace_issues(catalog, *issues), detector)

    def _refresh_issues(self, catalog: IssueCatalog, detector: IssueDetector) -> IssueCatalog:
        """Derive each issue's theme, first date and missing title from its recent reviews."""
        target_ids = catalog.get_target_ids()
        statistics = defaultdict[str, _MemberStatistics](_MemberStatistics)
        for candidate in itertools.chain(self._iter_day_reviews(), self._history):
            if issue_id := self._issue_ids_by_key.get(candidate.key, candidate.issue_id):
                statistics[target_ids.get(issue_id, issue_id)].add_member(
                    candidate, self._fingerprint
                )
        refreshed_issues = []
        for issue in catalog.get_issues_by_id().values():
            if members := statistics.get(issue.id):
                issue = structs.replace(issue, first_date=min(issue.first_date, members.first_date))
                if self._has_current_themes or issue.id in self._examples_by_id:
                    theme = members.select_theme(self._themes, issue.theme)
                    issue = structs.replace(issue, theme=theme)
                if issue.title == issue.id:
                    title, title_key, _, examples = detector.describe_issue(members.sample)
                    issue = structs.replace(issue, title=title, title_key=title_key)
                    self._examples_by_id[issue.id] = examples
                refreshed_issues.append(issue)
        return replace_issues(catalog, *refreshed_issues)


class _MemberStatistics:
    def __init__(self) -> None:
        self.first_date = "9999-12-31"
        self.sample: list[Candidate] = []
        self._review_count = 0
        self._theme_counts = Counter[str]()

    def add_member(self, candidate: Candidate, fingerprint: str | None) -> None:
        """Add `candidate`. Its themes count only if its labels have `fingerprint`."""
        self.first_date = min(self.first_date, candidate.date)
        if candidate.fingerprint == fingerprint:
            self._review_count += 1
            self._theme_counts.update(candidate.themes)
        if len(self.sample) < MAX_TITLE_CANDIDATES // 4:
            self.sample.append(candidate)

    def select_theme(self, themes: Iterable[str], previous_theme: str | None) -> str | None:
        counts = {theme: self._theme_counts[theme] for theme in themes}
        if self._review_count < MIN_THEME_REVIEW_COUNT and previous_theme in counts:
            return previous_theme
        if not self._review_count:
            return None
        theme = max(counts, key=lambda theme: (counts[theme], theme == previous_theme))
        return theme if counts[theme] >= MIN_THEME_SHARE * self._review_count else None
