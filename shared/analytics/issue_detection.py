"""Groups a stream of complaints and requests into issues. Performs no I/O."""

import functools
import itertools
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from shared.analytics.bursts import find_bursts
from shared.analytics.clustering import MAX_POOL_SIZE, UNASSIGNED, Clusterer
from shared.analytics.issue_candidates import Candidate
from shared.analytics.issue_titles import format_title, select_title
from shared.analytics.keywords import KeywordRanker
from shared.analytics.vectors import FloatArray, decode_header, decode_vectors

MAX_SAMPLE_SIZE = 4000
MAX_POOL_ROUNDS = 12
"""Bounds the time of one run. Later reviews can still join the issues found by then."""
MIN_MEAN_SPECIFICITY = 0.45
MIN_MEAN_COMPLAINT_SCORE = 0.5
"""A cluster below either minimum consists of vague dissatisfaction or of praise."""
BURST_DUPLICATE_SIMILARITY = 0.75
"""A burst this similar to an issue is a rise of that issue, and creates none."""
MAX_TITLE_CANDIDATES = 200
MAX_EXAMPLE_COUNT = 8


class IssueDescription(NamedTuple):
    title: str
    title_key: str
    first_date: str
    examples: list[str]
    """The key clauses of its most typical reviews."""


class IssueDetector:
    """Assigns eligible candidates to issues, each identified by its index in `centroids`.

    `sample` has from 1 to `MAX_SAMPLE_SIZE` representative candidates. `members` has recent
    reviews of the existing issues, each with its issue's index, oldest first.
    """

    def __init__(
        self,
        sample: Sequence[Candidate],
        language: str,
        centroids: Sequence[FloatArray] = (),
        members: Iterable[tuple[Candidate, int]] = (),
    ) -> None:
        self._sample = sample
        self._language = language
        distinct_count = len({candidate.key_clause for candidate in sample})
        self._clusterer = Clusterer(_decode_candidates(sample), distinct_count, centroids)
        self._pool: list[Candidate] = []
        self._recent_members = deque(members, maxlen=MAX_POOL_SIZE)
        self._round_count = 0
        self.new_issues: dict[int, IssueDescription] = {}
        self.assignments: dict[str, int] = {}
        """The issue index of each assigned candidate's key."""

    @property
    def centroids(self) -> FloatArray:
        return self._clusterer.centroids

    def assign_bursts(self, recent: Sequence[Candidate], baseline: Sequence[Candidate]) -> None:
        """Assign each burst in `recent` to one issue, whatever issues its reviews had."""
        if not recent or not baseline:
            return
        for indexes in find_bursts(_decode_candidates(recent), _decode_candidates(baseline)):
            if _is_issue(members := [recent[index] for index in indexes]):
                known_count = len(self.centroids)
                centroid = _decode_candidates(members).mean(axis=0)
                label = self._clusterer.add_centroid(centroid, BURST_DUPLICATE_SIMILARITY)
                if label == known_count:
                    self.new_issues[label] = self.describe_issue(members)
                self._record_labels(members, [label] * len(members))

    def assign_candidates(self, candidates: Iterable[Candidate]) -> None:
        """Fill `assignments` and `new_issues`. The pool retains the last of `candidates`."""
        unassigned = (item for item in candidates if item.key not in self.assignments)
        for batch in itertools.batched(unassigned, MAX_POOL_SIZE, strict=False):
            labels = self._clusterer.find_nearest_clusters(_decode_candidates(batch))
            for candidate in self._record_labels(batch, labels.tolist()):
                if len(self._pool) == MAX_POOL_SIZE:
                    self._round_count += 1
                    if self._round_count < MAX_POOL_ROUNDS:
                        self._cluster_pool()
                    del self._pool[: -MAX_POOL_SIZE // 2]
                self._pool.append(candidate)
        if self._pool:
            self._cluster_pool()

    def describe_issue(self, members: Sequence[Candidate]) -> IssueDescription:
        vectors = _decode_candidates(members)
        center_vectors = self._clusterer.center_vectors
        similarities = center_vectors(vectors) @ center_vectors(vectors.mean(axis=0))
        headers = [decode_header(member.embedding) for member in members]
        similarities *= [header.clause_similarity * header.specificity**0.25 for header in headers]
        indexes = np.argsort(-similarities, kind="stable")[:MAX_TITLE_CANDIDATES]
        clauses = [members[index].key_clause for index in indexes]
        title_index, title = select_title(
            clauses, similarities[indexes].tolist(), self._ranker, self._language
        )
        return IssueDescription(
            title=title,
            title_key=members[indexes[title_index]].key,
            first_date=min(member.date for member in members),
            examples=list(dict.fromkeys(map(format_title, clauses)))[:MAX_EXAMPLE_COUNT],
        )

    @functools.cached_property
    def _ranker(self) -> KeywordRanker:
        return KeywordRanker([candidate.key_clause for candidate in self._sample])

    def _record_labels(self, candidates: Sequence[Candidate], labels: list[int]) -> list[Candidate]:
        """Add the assigned `candidates` to `assignments`, and return the others."""
        pairs = list(zip(candidates, labels, strict=True))
        assigned_pairs = [pair for pair in pairs if pair[1] != UNASSIGNED]
        self.assignments.update((candidate.key, label) for candidate, label in assigned_pairs)
        self._recent_members.extend(assigned_pairs)
        return [candidate for candidate, label in pairs if label == UNASSIGNED]

    def _cluster_pool(self) -> None:
        pool, known_count = self._pool, len(self.centroids)
        members = list(itertools.islice(reversed(self._recent_members), MAX_POOL_SIZE - len(pool)))
        labels = self._clusterer.cluster_pool(
            _decode_candidates([*pool, *(candidate for candidate, _ in members)]),
            np.array([UNASSIGNED] * len(pool) + [label for _, label in members]),
            lambda indexes: _is_issue([pool[index] for index in indexes]),
        )[: len(pool)].tolist()
        members_by_label = defaultdict[int, list[Candidate]](list)
        for candidate, label in zip(pool, labels, strict=True):
            members_by_label[label].append(candidate)
        for label in range(known_count, len(self.centroids)):
            self.new_issues[label] = self.describe_issue(members_by_label[label])
        self._pool = self._record_labels(pool, labels)


def _is_issue(members: Sequence[Candidate]) -> bool:
    specificity = fmean(decode_header(member.embedding).specificity for member in members)
    complaint_score = fmean(member.complaint_score for member in members)
    return specificity >= MIN_MEAN_SPECIFICITY and complaint_score >= MIN_MEAN_COMPLAINT_SCORE


def _decode_candidates(candidates: Sequence[Candidate]) -> FloatArray:
    return decode_vectors([candidate.embedding for candidate in candidates])
