"""Issues: clusters of reviews about one specific problem or request."""

import functools
from typing import ClassVar

from msgspec import Struct

from shared.domain.artifacts import Artifact


class Issue(Struct, frozen=True, kw_only=True):
    id: str
    """The value of the dataset's `issue` column. It never changes, and is never reused."""
    title: str
    """May contain review text, so it must be escaped, and never logged or published."""
    theme: str | None = None
    """The theme of most of its reviews, or None if they have no theme in common."""
    first_date: str
    """The date of its earliest review."""
    created_day: str = ""
    """The ingestion day that created it."""
    title_key: str | None = None
    """The key of the review that `title` quotes, or None if a user or an LLM wrote the title."""
    is_muted: bool = False
    """A muted issue keeps collecting reviews, and is omitted from reports and alerts."""
    merged_into: str | None = None
    """The id of the issue that now has its reviews."""
    encoder_id: bytes = b""
    centroid: bytes = b""
    """The mean embedding of its first reviews, as little-endian 16-bit floats."""


class IssueCatalog(Artifact, frozen=True, kw_only=True, dict=True):
    artifact: ClassVar[str] = "issue_catalog"

    issues: tuple[Issue, ...] = ()
    """Oldest first, including the merged issues."""

    def get_issues_by_id(self) -> dict[str, Issue]:
        """Return the issues that are not merged into another one, including the muted ones."""
        return {issue.id: issue for issue in self.issues if issue.merged_into is None}

    def get_reported_issues(self) -> dict[str, Issue]:
        """Return the issues that are neither merged nor muted, by id."""
        return {key: issue for key, issue in self.get_issues_by_id().items() if not issue.is_muted}

    def get_muted_ids(self) -> frozenset[str]:
        return frozenset(issue.id for issue in self.issues if issue.is_muted)

    def get_target_ids(self) -> dict[str, str]:
        """Return, for each merged issue's id, the id of the issue that now has its reviews."""
        return {
            issue.id: target.id
            for issue in self.issues
            if issue.merged_into and (target := self.find_issue(issue.merged_into))
        }

    def find_issue(self, issue_id: str) -> Issue | None:
        """Return the issue `issue_id`, or the issue into which it was merged."""
        issue = self._all_issues_by_id.get(issue_id)
        return self.find_issue(issue.merged_into) if issue and issue.merged_into else issue

    @functools.cached_property
    def _all_issues_by_id(self) -> dict[str, Issue]:
        return {issue.id: issue for issue in self.issues}


class IssueMetrics(Struct, frozen=True, kw_only=True):
    """An item of `issues` in `report.json`."""

    id: str
    title: str
    theme: str | None
    review_count: int
    first_date: str
    is_new: bool
    trend: dict[str, int] = {}
    """The review count by the first date of each non-empty time bucket of the report's charts."""


class ThemeProposal(Struct, frozen=True):
    name: str
    description: str
    issue: str
    """The id of the issue that the theme would cover."""
