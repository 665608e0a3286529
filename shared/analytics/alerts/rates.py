"""Detects episodes in which a share of the reviews is above its baseline.

Arrays have one row per consecutive review date. Their other axes index independent series.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from shared.analytics.alerts.episodes import (
    BASELINE_DAYS,
    MAX_EPISODE_DAYS,
    NO_EPISODE,
    Episode,
    Subject,
)
from shared.analytics.alerts.significance import (
    DEFAULT_VARIATION,
    EPSILON,
    Array,
    compute_rate_z_score,
    divide_counts,
    estimate_squared_variation,
)

WINDOW_DAYS = (1, 3, 7)
SIGNIFICANCE_LEVELS = {"theme": 0.003, "issue": 0.01, "without_theme": 0.0004, "negative": 0.001}
"""The nominal false alert probability per day of each kind, divided among its tests."""
MIN_ISSUE_TEST_COUNT = 200
"""The level of issues is nominally high, because most are too rare to reach it by chance."""
MIN_ISSUE_HISTORY_DATES = 7
"""On the first dates, clustering still creates issues for problems that are not new."""
NEW_ISSUE_DAYS = 3
MIN_COUNT = 5
MIN_RATE_RATIO = 1.25
MIN_RATE_INCREASE = 0.003
MIN_SHARE_Z_SCORE = 1.8
"""A count is tested only if its share has risen too, so that volume alone opens no episode."""
ELEVATED_Z_SCORE = 2
"""A date with this z-score keeps an episode open, even if its rate has fallen."""
RECOVERY_LOG_LIKELIHOOD = 3
"""An episode ends when its latest dates favour the baseline rate by this log-likelihood ratio."""
CONTINUING_Z_SCORE = 3.3
"""An episode also ends when its pooled dates fall below this z-score."""


class RateScan(NamedTuple):
    """The result for each date and series, computed from that date and the earlier ones."""

    start_indexes: Array
    """The row at which the open episode starts, or `NO_EPISODE`."""
    baselines: Array
    """The open episode's baseline count and baseline review count, on axis 1."""


def compute_thresholds(subjects: Sequence[Subject], review_counts: Array) -> Array:
    """Return the z-score that opens an episode, with a Bonferroni correction.

    The result has the axes of `review_counts`, then one for `subjects`.
    """
    test_counts = Counter(subject.kind for subject in subjects)
    test_counts["issue"] = max(test_counts["issue"], MIN_ISSUE_TEST_COUNT)
    thresholds = {
        kind: -NormalDist().inv_cdf(SIGNIFICANCE_LEVELS[kind] / count / len(WINDOW_DAYS))
        for kind, count in test_counts.items()
    }
    is_early = (review_counts > 0).cumsum(axis=0)[..., None] <= MIN_ISSUE_HISTORY_DATES
    is_issue = np.array([subject.kind == "issue" for subject in subjects])
    return np.where(is_early & is_issue, np.inf, [thresholds[item.kind] for item in subjects])


def scan_rates(
    counts: Array,
    review_counts: Array,
    usual_volumes: Array,
    thresholds: Array,
    creation_indexes: Array | None = None,
) -> RateScan:
    """Open and close the episodes of each series, date by date.

    The other arguments broadcast to the shape of `counts`. The dates of an episode are excluded
    from later baselines, so that it neither becomes usual nor masks the next one.

    `creation_indexes` has the row at which each series' issue was created, or -1. Earlier reviews
    of the same problem may belong to other issues, so those rows are a baseline only briefly.
    """
    shape = counts.shape
    counts, review_counts, usual_volumes, thresholds = (
        np.broadcast_to(array, shape).reshape(shape[0], -1).astype(float)
        for array in (counts, review_counts, usual_volumes, thresholds)
    )
    scanner = _Scanner(counts, review_counts)
    start_indexes = np.full(counts.shape, NO_EPISODE)
    baselines = np.zeros((shape[0], 2, counts.shape[1]))
    for index in range(shape[0]):
        if creation_indexes is not None and (creation_index := index - NEW_ISSUE_DAYS) >= 0:
            scanner.exclude_dates(creation_index, creation_indexes == creation_index)
        scanner.close_episodes(index)
        scanner.open_episodes(index, usual_volumes[index], thresholds[index])
        start_indexes[index], baselines[index] = scanner.start_indexes, scanner.baselines[:2]
    return RateScan(start_indexes.reshape(shape), baselines.reshape(shape[0], 2, *shape[1:]))


class _Scanner:
    """The state of `scan_rates` between dates."""

    def __init__(self, counts: Array, review_counts: Array) -> None:
        # The additive statistics of each date: three for the test, two for the dispersion.
        self._sums = np.stack(
            [
                counts,
                review_counts,
                review_counts**2,
                divide_counts(counts**2, review_counts),
                review_counts > 0,
            ]
        )
        series_count = counts.shape[1]
        self._rows = np.arange(len(counts))[:, None]
        self._is_ordinary = np.ones(counts.shape, bool)
        self._squared_variations = np.zeros(series_count)
        self._episode_sums = np.zeros((3, series_count))
        self._recovery_scores = np.zeros(series_count)
        self.start_indexes = np.full(series_count, NO_EPISODE)
        self.baselines = np.zeros((5, series_count))

    def exclude_dates(self, stop_index: int, series: Array) -> None:
        """Remove the rows before `stop_index` from the baselines of `series`."""
        self._is_ordinary[:stop_index, np.flatnonzero(series)] = False

    def close_episodes(self, index: int) -> None:
        """Update a CUSUM of the evidence that each open episode is back to its baseline."""
        (series,) = np.nonzero(self.start_indexes != NO_EPISODE)
        if not len(series):
            return
        sample, baseline = self._sums[:, index, series], self.baselines[:, series]
        variation = self._squared_variations[series]
        # Each rate moves one standard error towards the other, to offset the selection bias.
        count, review_count, _ = self._episode_sums[:, series]
        episode_rate = (count - np.sqrt(count)) / review_count
        usual_count = baseline[0] + 0.5
        usual_count += np.sqrt(usual_count + variation * usual_count**2 / baseline[4])
        usual_rate = np.minimum(usual_count / (baseline[1] + 1), episode_rate / MIN_RATE_RATIO)
        log_likelihood = sample[0] * np.log(usual_rate / episode_rate)
        log_likelihood += (sample[1] - sample[0]) * np.log((1 - usual_rate) / (1 - episode_rate))
        log_likelihood /= 1 + variation * sample[1] * usual_rate
        scores = np.maximum(self._recovery_scores[series] + log_likelihood, 0)
        is_elevated = compute_rate_z_score(sample, baseline, variation) > ELEVATED_Z_SCORE
        scores[is_elevated] = 0
        self._recovery_scores[series] = scores
        self._episode_sums[:, series] += sample[:3]

        pooled_scores = compute_rate_z_score(self._episode_sums[:, series], baseline, variation)
        is_recovered = (pooled_scores < CONTINUING_Z_SCORE) & (sample[1] > 0) & ~is_elevated
        is_recovered |= scores > RECOVERY_LOG_LIKELIHOOD
        self._is_ordinary[index, series] = is_recovered
        self.start_indexes[series[is_recovered]] = NO_EPISODE
        series = series[~is_recovered]
        expired = series[index - self.start_indexes[series] >= MAX_EPISODE_DAYS]
        # The rate of an expired episode is the new baseline.
        self._is_ordinary[:, expired] = self._rows >= self.start_indexes[expired]
        self.start_indexes[expired] = NO_EPISODE

    def open_episodes(self, index: int, usual_volumes: Array, thresholds: Array) -> None:
        """Test each window that ends at `index`, and open an episode on the most significant."""
        window_days = np.array([days for days in WINDOW_DAYS if days <= index], int)
        (series,) = np.nonzero((self.start_indexes == NO_EPISODE) & (self._sums[0, index] > 0))
        if not len(series) or not len(window_days):
            return
        rows = slice(max(0, index - BASELINE_DAYS), index + 1)
        sums, is_ordinary = self._sums[:, rows, series], self._is_ordinary[rows, series]
        # The axes are the statistic, the window and the series.
        latest = slice(-1, -1 - window_days[-1], -1)
        sample = sums[:, latest].cumsum(axis=1)[:, window_days - 1]
        baseline = np.einsum("kds,ds->ks", sums, is_ordinary)[:, None] - sample
        # A window is not tested if it includes a date of an earlier episode.
        is_valid = np.logical_and.accumulate(is_ordinary[latest])[window_days - 1]
        is_valid &= baseline[4] > 0
        baseline = np.where(is_valid, np.maximum(baseline, 0), sample)
        # A minimum effect size, because any difference is significant in a large sample.
        usual_rate, rate = divide_counts(baseline[0], baseline[1]), sample[0] / sample[1]
        min_rate = np.maximum(usual_rate * MIN_RATE_RATIO, usual_rate + MIN_RATE_INCREASE)
        is_valid &= (sample[0] >= MIN_COUNT) & (np.minimum(rate, rate[0]) >= min_rate)
        if not is_valid.any():
            return
        variation = _estimate_baseline_variation(baseline)
        scores = compute_rate_z_score(sample, baseline, variation)
        if (is_valid[0] & (scores[0] > MIN_SHARE_Z_SCORE)).any():
            scores[0] = _test_count(
                sample[:, 0], baseline[:, 0], variation[0], usual_volumes[series], scores[0]
            )
        is_valid &= scores > thresholds[series]
        (columns,) = np.nonzero(is_valid.any(axis=0))
        if not len(columns):
            return
        windows, opened = np.argmax(scores * is_valid, axis=0)[columns], series[columns]
        self.start_indexes[opened] = index + 1 - window_days[windows]
        self.baselines[:, opened] = baseline[:, windows, columns]
        self._episode_sums[:, opened] = sample[:3, windows, columns]
        self._squared_variations[opened] = variation[windows, columns]
        self._recovery_scores[opened] = 0
        self._is_ordinary[: index + 1, opened] &= (
            self._rows[: index + 1] < self.start_indexes[opened]
        )


def _test_count(
    sample: Array, baseline: Array, variation: Array, usual_volumes: Array, scores: Array
) -> Array:
    """Return `scores`, raised where the count is more significant than the share.

    At a low volume an incident adds most of the day's reviews, which dilutes its own share.
    """
    usual_counts = usual_volumes * divide_counts(baseline[0], baseline[1])
    is_tested = (scores > MIN_SHARE_Z_SCORE) & (usual_volumes > 0) & (usual_counts < MIN_COUNT)
    # The binomial test becomes a Poisson test as the review counts grow.
    factors = np.array([[1], [1e3], [1e6]])
    usual_volumes = np.maximum(usual_volumes, sample[0] / 100)
    count_scores = compute_rate_z_score(
        np.stack([sample[0], usual_volumes, usual_volumes**2]) * factors,
        baseline[:3] * factors,
        variation + DEFAULT_VARIATION**2,
    )
    return np.asarray(np.maximum(scores, count_scores * is_tested))


def _estimate_baseline_variation(baseline: Array) -> Array:
    count, review_count, _, weighted_squares, day_count = baseline
    rate = divide_counts(count, review_count)
    pearson_statistic = (weighted_squares - rate * count) / (rate * (1 - rate) + EPSILON)
    mean_count = divide_counts(count, day_count) / np.maximum(1 - rate, 0.2)
    # The floor keeps a few coincident reviews from implying a very large variation.
    return estimate_squared_variation(pearson_statistic, day_count - 1, np.maximum(mean_count, 1))


def find_rate_episodes(
    subjects: Sequence[Subject],
    counts: Array,
    review_counts: Array,
    exposures: Array,
    usual_volumes: Array,
    creation_indexes: Array,
    first_date: int,
) -> Iterator[Episode]:
    """Yield the episodes of `counts`, which has one column for each of `subjects`.

    `exposures` has the same shape: it is `review_counts`, adjusted for each date's source mix.
    """
    # Most issues are too small to open an episode, but they count among the tests.
    window_counts = counts.cumsum(axis=0)
    window_counts[WINDOW_DAYS[-1] :] -= window_counts[: -WINDOW_DAYS[-1]].copy()
    (columns,) = np.nonzero(window_counts.max(axis=0) >= MIN_COUNT)
    if not len(columns):
        return
    thresholds = compute_thresholds(subjects, review_counts)[:, columns]
    subjects = [subjects[column] for column in columns]
    counts, exposures = counts[:, columns], exposures[:, columns]
    creation_indexes = creation_indexes[columns]
    scan = scan_rates(counts, exposures, usual_volumes[:, None], thresholds, creation_indexes)
    for last_index, column in zip(*np.nonzero(mark_episode_ends(scan.start_indexes)), strict=True):
        rows = slice(scan.start_indexes[last_index, column], last_index + 1)
        is_expired = bool(rows.stop - rows.start >= MAX_EPISODE_DAYS)
        # The window that opened the episode may begin with dates that have no matching review.
        rows = slice(rows.start + np.argmax(counts[rows, column] > 0), rows.stop)
        baseline_count, baseline_review_count = scan.baselines[last_index, :, column]
        baseline_review_count *= review_counts[rows].sum() / exposures[rows, column].sum()
        yield Episode(
            subject=subjects[column],
            first_date=first_date + int(rows.start),
            last_date=first_date + int(last_index),
            is_open=bool(last_index == len(counts) - 1),
            is_expired=is_expired,
            negative_count=int(counts[rows, column].sum()),
            review_count=int(review_counts[rows].sum()),
            baseline_negative_count=round(baseline_count),
            baseline_review_count=max(1, round(baseline_review_count)),
        )


def mark_episode_ends(start_indexes: Array) -> Array:
    """Return a mask of the last row of each episode."""
    is_end = np.asarray(start_indexes != NO_EPISODE)
    is_end[:-1] &= start_indexes[:-1] != start_indexes[1:]
    return is_end
