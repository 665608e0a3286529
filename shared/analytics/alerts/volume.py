"""Detects episodes in which the number of reviews is unusual for the weekday."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shared.analytics.alerts.episodes import (
    BASELINE_DAYS,
    DAYS_PER_WEEK,
    MAX_EPISODE_DAYS,
    NO_EPISODE,
    Episode,
    Subject,
)
from shared.analytics.alerts.rates import mark_episode_ends
from shared.analytics.alerts.significance import (
    DEFAULT_VARIATION,
    Array,
    compute_deviance,
    divide_counts,
)

OPENING_Z_SCORE = 3.3
CONTINUING_Z_SCORE = 1.5
OPENING_RATIO = 1.8
CONTINUING_RATIO = 1.3


class VolumeScan(NamedTuple):
    """The result for each date and series, computed from that date and the earlier ones."""

    start_indexes: Array
    """The row at which the open episode starts, or `NO_EPISODE`."""
    expected_counts: Array
    """The mean of the date's weekday."""
    reference_counts: Array
    """That mean or the mean of all dates, whichever is further in the tested direction."""


def scan_volume(review_counts: Array, direction: int) -> VolumeScan:
    """Find rises (`direction` 1) or drops (-1) in `review_counts`, which has one row per date.

    A date must differ from both the mean of its weekday and the mean of all dates. A date
    without reviews is missing data: it is not tested, and is in no baseline.
    """
    counts = review_counts.astype(float)
    is_ordinary = counts > 0
    scan = VolumeScan(np.full(counts.shape, NO_EPISODE), *np.zeros((2, *counts.shape)))
    rows = np.indices(counts.shape)[0]
    start_indexes = np.full(counts.shape[1:], NO_EPISODE)
    for index in range(1, len(counts)):
        is_expired = (start_indexes != NO_EPISODE) & (index - start_indexes >= MAX_EPISODE_DAYS)
        if is_expired.any():
            is_ordinary = np.where(is_expired, (rows >= start_indexes) & (counts > 0), is_ordinary)
        baseline = slice(max(0, index - BASELINE_DAYS), index)
        scores, expected_count, reference_count, weekday_count = _test_date(
            counts[index], counts[baseline][::-1], is_ordinary[baseline][::-1], direction
        )
        ratio = ((counts[index] + 0.5) / (expected_count + 0.5)) ** direction
        has_reviews = counts[index] > 0
        is_opening = (scores > OPENING_Z_SCORE) & (ratio >= OPENING_RATIO) & (weekday_count > 0)
        is_continuing = (scores > CONTINUING_Z_SCORE) & (ratio >= CONTINUING_RATIO) | ~has_reviews
        is_continuing &= (start_indexes != NO_EPISODE) & ~is_expired
        is_opening &= has_reviews & ~is_expired
        start_indexes = np.where(
            is_continuing, start_indexes, np.where(is_opening, index, NO_EPISODE)
        )
        is_ordinary[index] &= start_indexes == NO_EPISODE
        scan.start_indexes[index], scan.reference_counts[index] = start_indexes, reference_count
        scan.expected_counts[index] = expected_count * has_reviews
    return scan


def _test_date(
    count: Array, baseline: Array, is_ordinary: Array, direction: int
) -> tuple[Array, Array, Array, Array]:
    """Return the z-score of `count`, its expected and reference values, and its weekday count.

    `baseline` starts with the previous date and goes back in time.
    """
    week_count = -(-len(baseline) // DAYS_PER_WEEK)
    terms = np.zeros((3, week_count * DAYS_PER_WEEK, *count.shape))
    terms[:, : len(baseline)] = is_ordinary, baseline * is_ordinary, baseline**2 * is_ordinary
    day_counts, sums, squares = terms.reshape(3, -1, DAYS_PER_WEEK, *count.shape).sum(axis=1)
    means = divide_counts(sums, day_counts)
    # The variation within weekdays, less the Poisson variance.
    degrees = np.maximum(day_counts - 1, 0)
    excess = (squares - sums * means - degrees * means).sum(axis=0)
    variation = divide_counts(excess, (degrees * means**2).sum(axis=0) + 1)
    variation = np.maximum(variation, DEFAULT_VARIATION**2)

    weekday_count = day_counts[-1]
    mean = divide_counts(sums.sum(axis=0), day_counts.sum(axis=0))
    weekday_mean = np.where(weekday_count > 0, means[-1], means.max(axis=0))
    expected = direction * np.maximum(direction * mean, direction * weekday_mean)
    # The negative binomial deviance, reduced for the sampling error of the baseline.
    size = 1 / variation
    deviance = compute_deviance(count, expected) - compute_deviance(count + size, expected + size)
    deviance /= 1 + 1 / np.maximum(2 * weekday_count, 1)
    is_tested = (direction * (count - expected) > 0) & (expected > 0)
    return np.sqrt(np.maximum(deviance, 0)) * is_tested, weekday_mean, expected, weekday_count


def list_volume_episodes(
    subject: Subject, scan: VolumeScan, review_counts: Array, first_date: int
) -> Iterator[Episode]:
    for last_index in np.flatnonzero(mark_episode_ends(scan.start_indexes)):
        rows = slice(scan.start_indexes[last_index], last_index + 1)
        yield Episode(
            subject=subject,
            first_date=first_date + int(rows.start),
            last_date=first_date + int(last_index),
            is_open=bool(last_index == len(review_counts) - 1),
            is_expired=bool(rows.stop - rows.start >= MAX_EPISODE_DAYS),
            negative_count=0,
            review_count=int(review_counts[rows].sum()),
            baseline_negative_count=0,
            baseline_review_count=max(1, round(scan.expected_counts[rows].sum())),
        )
