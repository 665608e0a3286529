"""Estimates what each complaint costs in stars, by least squares on grouped reviews."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

Z_95 = 1.96
PRIOR_REVIEW_COUNT = 3
"""The weight of the overall residual variance in that of a small set of reviews."""
MIN_REFERENCE_COUNT = 5
_TOLERANCE = 1e-6


class RatingGroups(NamedTuple):
    """One row for each combination of complaints and issue that has a rated review."""

    complaints: Array
    """A boolean matrix with one column for each theme."""
    issues: Array
    """The issue's index, from 1, or 0 for the reviews that belong to no issue."""
    counts: Array
    rating_sums: Array
    squared_rating_sums: Array


class Penalties(NamedTuple):
    """The stars that one review loses, which is NaN where the data cannot tell."""

    review_counts: Array
    values: Array
    margins: Array
    """The half-width of each 95% confidence interval."""


def estimate_penalties(groups: RatingGroups) -> tuple[Penalties, Penalties]:
    """Return the penalty of each theme and of each issue, with all the others held constant.

    The model is linear, with one intercept for each issue. Intercepts are absorbed by centring,
    so the cost does not grow with the number of issues. Standard errors are robust to the unequal
    variances of ratings.
    """
    counts, issues = groups.counts.astype(float), groups.issues
    issue_counts = np.bincount(issues, counts)
    divisors = np.maximum(issue_counts, 1)
    issue_ratings = np.bincount(issues, groups.rating_sums) / divisors
    issue_complaints = np.zeros((len(issue_counts), groups.complaints.shape[1]))
    rows, columns = np.nonzero(groups.complaints)
    np.add.at(issue_complaints, (issues[rows], columns), counts[rows])
    issue_complaints /= divisors[:, None]

    design = groups.complaints - issue_complaints[issues]
    gram = _compute_gram_matrix(design, counts)
    inverse = np.linalg.pinv(gram, rtol=1e-10, hermitian=True)
    slopes = inverse @ (design.T @ (groups.rating_sums - counts * issue_ratings[issues]))
    fitted = issue_ratings[issues] + design @ slopes
    squared_errors = groups.squared_rating_sums - fitted * (
        2 * groups.rating_sums - counts * fitted
    )

    # The HC2 correction, then shrinkage: a few identical ratings do not imply a variance of 0.
    leverages = 1 / divisors[issues] + np.einsum("ij,ij->i", design @ inverse, design)
    squared_errors = np.maximum(squared_errors, 0) / np.maximum(1 - leverages, 0.1)
    variance = squared_errors.sum() / counts.sum()
    theme_counts = np.bincount(columns, counts[rows], len(gram))
    covariance = inverse @ _compute_gram_matrix(design, squared_errors) @ inverse
    slope_variances = _shrink(np.diag(covariance), np.diag(inverse) * variance, theme_counts)

    differences = issue_complaints - issue_complaints[0]
    issue_values = issue_ratings[0] - issue_ratings + differences @ slopes
    mean_variances = np.bincount(issues, squared_errors) / divisors**2
    mean_variances = _shrink(mean_variances, variance / divisors, issue_counts)
    issue_variances = mean_variances + mean_variances[0]
    issue_variances += ((differences @ covariance) * differences).sum(axis=1)

    # A contrast is estimable only if it is orthogonal to the null space of the design.
    null_space = np.eye(len(gram)) - inverse @ gram
    is_theme_known = np.abs(null_space).sum(axis=1) < _TOLERANCE
    is_issue_known = np.abs(differences @ null_space).sum(axis=1) < _TOLERANCE
    is_theme_known &= counts.sum() - theme_counts >= MIN_REFERENCE_COUNT
    is_issue_known &= issue_counts[0] >= MIN_REFERENCE_COUNT
    return (
        _build_penalties(theme_counts, np.where(is_theme_known, -slopes, np.nan), slope_variances),
        _build_penalties(
            issue_counts[1:],
            np.where(is_issue_known, issue_values, np.nan)[1:],
            issue_variances[1:],
        ),
    )


def _compute_gram_matrix(design: Array, weights: Array) -> Array:
    # NumPy computes only one triangle of a matrix times its own transpose.
    scaled = design * np.sqrt(weights)[:, None]
    return np.asarray(scaled.T @ scaled)


def _shrink(variances: Array, prior_variances: Array, counts: Array) -> Array:
    weights = PRIOR_REVIEW_COUNT / (PRIOR_REVIEW_COUNT + counts)
    return np.asarray((1 - weights) * variances + weights * prior_variances)


def _build_penalties(counts: Array, values: Array, variances: Array) -> Penalties:
    # The first-order expansion of Student's quantile.
    quantiles = Z_95 + (Z_95**3 + Z_95) / (4 * (counts + PRIOR_REVIEW_COUNT))
    return Penalties(counts, values, quantiles * np.sqrt(np.maximum(variances, 0)))
