"""Builds daily reports from rows, without the pipeline."""

import datetime as dt
import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from functions.reporting.builder import add_daily_metrics
from functions.reporting.counters import CountedFile, build_counter_report
from functions.reporting.summary import compose_summary
from shared.dataset.query_engine import Dataset
from shared.domain.labels import SENTIMENTS, Usage
from shared.domain.records import File
from shared.domain.report import Counters, DailySummary, RatingSummary
from shared.domain.results import RejectedRows, ShardStats
from shared.i18n.messages import build_message
from shared.platforms.embedded.object_store import LocalObjectStore
from shared.storage import paths
from shared.storage.processing_config import ProcessingConfig
from tests.support.dataset import build_row, write_rows

DATE = "2027-03-01"
THEMES = {"delivery": "Delivery time", "price": "Prices and fees", "customer_care": "Support"}


class Row(NamedTuple):
    text: str
    sentiment: str = "neutral"
    themes: dict = {}
    rating: float | None = None
    date: str | None = None
    counted: bool = True
    dimensions: dict = {}


def make_processing_config(themes=THEMES, **input_settings):
    return ProcessingConfig(themes, "embedded", "a-model", 1, None, input_settings)


def get_date_before(days):
    return str(dt.date.fromisoformat(DATE) - dt.timedelta(days))


def make_counters(reviews, negatives):
    """Return a day's totals. `negatives` maps each theme to its negative review count."""
    zero_counts = dict.fromkeys(SENTIMENTS, 0)
    negative = min(reviews, sum(negatives.values()))
    return Counters(
        row_count=reviews,
        review_count=reviews,
        by_sentiment={**zero_counts, "negative": negative, "positive": reviews - negative},
        by_theme={
            name: {"reviews": n, **zero_counts, "negative": n} for name, n in negatives.items()
        },
    )


def make_daily_summary(days_ago, reviews=100, negative=5, sources=(), themes=THEMES):
    return DailySummary(
        date=get_date_before(days_ago),
        fingerprint=make_processing_config(themes).fingerprint,
        totals=make_counters(reviews, dict.fromkeys(themes, negative)),
        rating=RatingSummary(reviews, 4.0),
        sources=tuple(sources),
    )


class ReportBuilder:
    """Accumulates a day's files, and builds its report from a temporary dataset."""

    def __init__(self, themes=THEMES, **input_settings):
        self.config = make_processing_config(themes, **input_settings)
        self.counted_files, self.rows = [], []

    def add_file(self, name, rows, **stats):
        stats = ShardStats(labelled_count=len(rows), **stats)
        file = File(id=name, day=DATE, name=name, object_name=name, stats=stats)
        self.counted_files.append(CountedFile(file, sum(row.counted for row in rows)))
        self.rows += [
            build_row(
                row.date or DATE,
                has_date=bool(row.date),
                day=DATE,
                file=name,
                row=row_number,
                key=f"{len(self.counted_files) - 1:08x}{row_number:08x}",
                text=row.text,
                sentiment=row.sentiment,
                themes=row.themes,
                rating=row.rating,
                fingerprint=self.config.fingerprint,
                **row.dimensions,
            )
            for row_number, row in enumerate(rows, 2)
            if row.counted
        ]
        return self

    def save_dataset(self, home):
        """Write the day's dataset files and a placeholder report under the directory `home`."""
        store = LocalObjectStore(home)
        write_rows(store, self.rows)
        store.write(paths.get_report_json_path(DATE), b"{}")

    def build_report(self, history=(), language="en", skipped=(), usage=None):
        """Each summary in `history` stands for an earlier day and for reviews with its counts."""
        report = build_counter_report(
            date=DATE,
            revision=1,
            config=self.config,
            counted_files=self.counted_files,
            skipped=skipped,
            usage=usage or Usage(),
            language=language,
        )
        history = sorted(history, key=lambda day: day.date)
        with tempfile.TemporaryDirectory() as directory:
            store = LocalObjectStore(Path(directory))
            write_rows(store, [*self.rows, *(row for day in history for row in _build_rows(day))])
            with Dataset(store) as dataset:
                report = add_daily_metrics(report, dataset, self.config.themes, history)
        status = "ok" if report.totals.review_count else "empty"
        return structs.replace(report, status=status, summary=compose_summary(report))


def _build_rows(summary):
    """Return the reviews of a summary of `make_daily_summary`. Each has at most one theme."""
    totals = summary.totals
    themes = [
        {theme: "negative"}
        for theme, counts in totals.by_theme.items()
        for _ in range(counts["negative"])
    ]
    return [
        build_row(
            summary.date,
            day=get_date_before(1),
            themes=review_themes,
            sentiment="negative" if review_themes else "positive",
            rating=summary.rating.average,
            fingerprint=summary.fingerprint,
        )
        for review_themes in (themes + [{}] * totals.review_count)[: totals.review_count]
    ]


@functools.cache
def make_report_with_alerts(language="en"):
    """Delivery complaints at five times their baseline rate, and no file from the app."""
    kinds = (
        (50, Row("The parcel came late", "negative", {"delivery": "negative"}, 1, DATE)),
        (10, Row("Far too dear", "negative", {"price": "negative"}, 2, DATE)),
        (120, Row("Kind people", "positive", {"customer_care": "positive"}, 5, DATE)),
        (20, Row("I wish it came in green", "neutral", {}, 3, DATE)),
    )
    rows = [row._replace(text=f"{row.text} #{n}") for count, row in kinds for n in range(count)]
    day = ReportBuilder().add_file(
        "shop.csv",
        rows,
        rejections=(RejectedRows(build_message("unterminated_quote"), 2, (301, 302)),),
        columns={"text": "Comment", "rating": "Stars"},
        models=("a-model",),
    )
    history = [make_daily_summary(days, sources=["shop", "app"]) for days in range(1, 35)]
    return day.build_report(history, language, usage=Usage(3, 12_345, 678, 0.25))
