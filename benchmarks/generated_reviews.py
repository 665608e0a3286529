"""Generates the dataset rows and the issues of a five-year history, from real review texts."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shared.analytics.vectors import encode_embedding
from shared.dataset.results import conform_table
from shared.dataset.schema import DATASET_SCHEMA
from shared.dataset.selection import format_keys
from shared.domain.issues import Issue, IssueCatalog
from shared.domain.labels import SENTIMENTS

LAST_DATE = dt.date(2026, 12, 31)
DATE_COUNT = 1826
FIRST_DATE = LAST_DATE - dt.timedelta(DATE_COUNT - 1)
SOURCES = ("android", "ios", "shop")
COUNTRIES = ("FR", "DE", "GB", "US", "ES", "IT", "BE", "CH", "CA", "NL", "PT", "IE")
DEVICES = tuple(f"device {number}" for number in range(300))

_SENTIMENT_SHARES = {"positive": 0.45, "negative": 0.4, "neutral": 0.05, "mixed": 0.1}
_MEAN_RATINGS = {"positive": 4.7, "negative": 1.6, "neutral": 3.5, "mixed": 3.2}
_THEME_COUNTS = (0, 0, 1, 1, 1, 1, 1, 2, 2, 3)
_ISSUE_SHARE = 0.5
"""The share of the negative reviews that belong to an issue."""
_MEAN_ISSUE_AGE_DAYS = 120
_VECTOR_SIZE = 384


class HistoryShape(NamedTuple):
    review_count: int
    day_count: int = DATE_COUNT
    """The number of ingestion days among which the `DATE_COUNT` review dates are divided."""
    theme_count: int = 10
    issue_count: int = 0

    @property
    def themes(self):
        return {f"theme_{index}": f"Subject {index}" for index in range(self.theme_count)}


class ReviewGenerator:
    """Themes, countries and devices follow Zipf's law. Issues and app versions come and go."""

    def __init__(self, texts, shape, fingerprint):
        self._texts, self._shape, self._fingerprint = pa.array(texts), shape, fingerprint
        self._random = np.random.default_rng(0)
        self._embedding_header = encode_embedding(np.ones(_VECTOR_SIZE))[:-_VECTOR_SIZE]

    def build_catalog(self):
        issue_count, themes = self._shape.issue_count, list(self._shape.themes)
        dates = (
            FIRST_DATE + dt.timedelta(n * DATE_COUNT // issue_count) for n in range(issue_count)
        )
        issues = (
            Issue(
                id=f"i{index + 1}",
                title=self._texts[index % len(self._texts)].as_py()[:60],
                theme=themes[index % len(themes)],
                first_date=str(date),
                created_day=str(date),
                encoder_id=self._embedding_header[:4],
                centroid=self._random.bytes(2 * _VECTOR_SIZE),
            )
            for index, date in enumerate(dates)
        )
        return IssueCatalog(issues=tuple(issues))

    def build_part(self, day, rows):
        """Return the reviews with the numbers `rows`, which increase with their dates."""
        random, count = self._random, len(rows)
        date_indexes = rows * DATE_COUNT // self._shape.review_count
        shares = [_SENTIMENT_SHARES[sentiment] for sentiment in SENTIMENTS]
        sentiments = random.choice(len(SENTIMENTS), count, p=shares)
        ratings = np.array([_MEAN_RATINGS[sentiment] for sentiment in SENTIMENTS])[sentiments]
        texts = self._texts.take(random.integers(len(self._texts), size=count))
        versions = np.maximum(date_indexes - random.exponential(15, count), 0).astype(int) // 30
        columns = {
            "key": format_keys(random.integers(2**64, size=count, dtype=np.uint64)),
            "source": self._choose_values(SOURCES, count),
            "source_id": pc.binary_join_element_wise("review", _format_numbers(rows), "-"),
            "date": np.datetime64(FIRST_DATE) + date_indexes,
            "has_date": pa.repeat(True, count),
            "day": pa.repeat(day, count),
            "file": pa.repeat("reviews.jsonl", count),
            "row": rows,
            "rating": random.normal(ratings, 0.8).round().clip(1, 5),
            # The suffix prevents the dictionary encoding of repeated texts.
            "text": pc.binary_join_element_wise(texts, _format_numbers(rows), " #"),
            "sentiment": pa.array(SENTIMENTS).take(sentiments),
            "themes": self._build_themes(sentiments),
            "fingerprint": pa.repeat(self._fingerprint, count),
            "app_version": pc.binary_join_element_wise("5", _format_numbers(versions), "."),
            "country": self._choose_values(COUNTRIES, count),
            "device": self._choose_values(DEVICES, count),
        }
        if self._shape.issue_count:
            is_negative = sentiments == SENTIMENTS.index("negative")
            columns["issue"] = self._build_issues(date_indexes, is_negative)
            columns["embedding"] = [
                self._embedding_header + random.bytes(_VECTOR_SIZE) if has_embedding else None
                for has_embedding in is_negative.tolist()
            ]
        return conform_table(pa.table(columns), DATASET_SCHEMA)

    def _build_themes(self, sentiments):
        random, themes = self._random, list(self._shape.themes)
        rows = np.repeat(np.arange(len(sentiments)), random.choice(_THEME_COUNTS, len(sentiments)))
        pairs = np.unique(rows * len(themes) + self._choose_indexes(len(themes), len(rows)))
        rows, theme_indexes = np.divmod(pairs, len(themes))
        other_sentiments = random.integers(len(SENTIMENTS), size=len(rows))
        sentiment_indexes = np.where(
            random.random(len(rows)) < 0.8, sentiments[rows], other_sentiments
        )
        mentions = pa.StructArray.from_arrays(
            [pa.array(themes).take(theme_indexes), pa.array(SENTIMENTS).take(sentiment_indexes)],
            ["theme", "sentiment"],
        )
        return pa.ListArray.from_arrays(rows.searchsorted(np.arange(len(sentiments) + 1)), mentions)

    def _build_issues(self, date_indexes, is_negative):
        random, count = self._random, len(date_indexes)
        first_indexes = date_indexes - random.exponential(_MEAN_ISSUE_AGE_DAYS, count)
        numbers = np.floor(first_indexes * self._shape.issue_count / DATE_COUNT).astype(int) + 1
        has_issue = is_negative & (numbers > 0) & (random.random(count) < _ISSUE_SHARE)
        ids = pc.binary_join_element_wise("i", _format_numbers(numbers), "")
        return pc.if_else(has_issue, ids, None)

    def _choose_values(self, values, count):
        return pa.array(values).take(self._choose_indexes(len(values), count))

    def _choose_indexes(self, value_count, count):
        weights = 1 / np.arange(1, value_count + 1)
        return self._random.choice(value_count, count, p=weights / weights.sum())


def _format_numbers(numbers):
    return pa.array(numbers).cast(pa.string())
