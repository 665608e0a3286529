"""The view model of the report page: tiles, theme rows and tables of bounded length."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from functions.reporting.html import charts
from functions.reporting.periods import list_bucket_dates
from functions.reporting.trends import (
    TREND_DAYS,
    compute_baseline,
    compute_baseline_negative_rate,
)
from shared.domain.alerts import Alert
from shared.domain.dates import build_date_range
from shared.domain.quotes import Quote
from shared.domain.report import DailySummary, FileMetrics, Report, ThemeMetrics
from shared.i18n.translator import Translator, round_percentage

MAX_TOP_COMPLAINTS = 3
MAX_FILES = 100
MAX_REJECTION_REASONS = 20
MIN_CHART_DAYS = 7
MIN_BUCKET_REVIEW_COUNT = 5
"""The rate of a smaller bucket of a period is often 0 or 1, and would set the chart's scale."""
RATING_STANDARD_DEVIATION = 1.5
"""An approximation for 5-point ratings, whose distribution is bimodal."""

_QUOTE_ORDER = ("negative", "mixed", "positive", "neutral")


class Tile(NamedTuple):
    label: str
    value: str
    unit: str
    change: str | None
    tone: str
    before: str | None
    line: charts.Line | None


class ThemeRow(NamedTuple):
    theme: ThemeMetrics
    counts: dict[str, int]
    negative_rate: float
    """The ratio of all reviews that are negative about the theme."""
    baseline_rate: float | None
    series: charts.Series
    alert: Alert | None
    quotes: list[Quote]

    @property
    def complaints(self) -> list[Quote]:
        return [quote for quote in self.quotes if quote.sentiment == "negative"]


class RejectionSummary(NamedTuple):
    reason: str
    row_count: int
    file: str
    sample_rows: tuple[int, ...]


class View:
    def __init__(self, report: Report, translator: Translator) -> None:
        self._report, self._translator = report, translator
        self._quotes: dict[str | None, list[Quote]] = defaultdict(list)
        for quote in sorted(report.quotes, key=lambda quote: _QUOTE_ORDER.index(quote.sentiment)):
            self._quotes[quote.theme].append(quote)
        if period := report.period:
            self._days = {summary.date: summary for summary in period.timeline}
            self.unit = period.unit
            self.dates = list_bucket_dates(period.start_date, period.end_date, period.unit)
            self.has_trend = len(self._days) > 1
        else:
            self._days = {day.date: day for day in (*report.history, report.build_daily_summary())}
            self.unit = "date"
            dates = build_date_range(report.date, 1 - TREND_DAYS, 0)
            self.dates = dates[min(dates.index(min(self._days)), TREND_DAYS - MIN_CHART_DAYS) :]
            self.has_trend = any(summary.totals.review_count for summary in report.history)
        self._bucket_labels = {date: self._build_bucket_label(date) for date in self.dates}
        self.dates_with_data = {date for date, day in self._days.items() if day.totals.review_count}
        self.previous = compute_baseline(report)
        self.without_theme = self._quotes[None]
        self.themes = self._build_theme_rows() if report.totals.review_count else {}

    def _build_series(self, get_metric: Callable[[DailySummary], float | None]) -> charts.Series:
        days = (self._days.get(date) for date in self.dates)
        min_count = MIN_BUCKET_REVIEW_COUNT if self._report.period else 1
        return [
            get_metric(day) if day and day.totals.review_count >= min_count else None
            for day in days
        ]

    def format_bucket(self, date: str) -> str:
        """Return the axis label of the time bucket that starts on `date`."""
        return self._bucket_labels[date]

    def _build_bucket_label(self, date: str) -> str:
        is_one_year = self.dates[0][:4] == self.dates[-1][:4]
        day_pattern = "short_date" if is_one_year or self.unit == "date" else "date"
        patterns = {"month": "month_date", "year": "year_date"}
        return self._translator.format_date(date, patterns.get(self.unit, day_pattern))

    def build_export_command(self) -> str:
        """Return the command that exports exactly the reviews behind the page's metrics."""
        report = self._report
        arguments = [report.date] if report.is_daily else []
        if report.recent:
            arguments += ["--from", report.recent.start_date]
        if report.period and not report.is_daily:
            arguments += ["--from", report.period.start_date, "--to", report.period.end_date]
            for key, value in report.period.filters:
                arguments += ["--filter", f"{key}={value}"]
        return shlex.join(["veille", "export", *arguments])

    def build_tiles(self) -> list[Tile]:
        tiles = [
            self._build_volume_tile(),
            self._build_sentiment_tile("negative", -1),
            self._build_sentiment_tile("positive", 1),
        ]
        average = self._report.rating.average
        return tiles if average is None else [*tiles, self._build_rating_tile(average)]

    def _build_volume_tile(self) -> Tile:
        translator, review_count = self._translator, self._report.totals.review_count
        change = before = None
        if self._report.period:
            baseline_count: float | None = self.previous.review_count if self.previous else None
            series: charts.Series = [
                self._days[date].totals.review_count if date in self.dates_with_data else None
                for date in self.dates
            ]
        else:
            baseline_count = self._report.usual_review_count
            series = self._build_series(lambda day: day.totals.review_count)
        if baseline_count:
            percentage = translator.format_signed(100 * review_count / baseline_count - 100)
            change = translator("percent", value=percentage)
            before = translator.format_number(baseline_count)
            if not self._report.period:
                before = translator("daily_average", average=before)
        line = charts.build_line(series, max(value or 0 for value in series))
        return Tile(
            translator("new_reviews" if self._report.is_daily else "reviews"),
            translator.format_number(review_count),
            "",
            change,
            "",
            before,
            line,
        )

    def _build_sentiment_tile(self, sentiment: str, polarity: int) -> Tile:
        translator, totals = self._translator, self._report.totals
        rate = totals.by_sentiment[sentiment] / totals.review_count
        change, tone, before = None, "", None
        if self.previous:
            baseline_rate = getattr(self.previous, f"{sentiment}_rate")
            points = round(round_percentage(rate) - round_percentage(baseline_rate), 1)
            signed = translator.format_signed(points, 0 if points % 1 == 0 else 1)
            change = translator("percentage_points", math.ceil(abs(points)), change=signed)
            error_margin = 100 * _compute_error_margin(
                math.sqrt(baseline_rate * (1 - baseline_rate)),
                totals.review_count,
                self.previous.review_count,
            )
            tone, before = (
                _get_change_class(points * polarity, max(2, error_margin)),
                translator.format_percent(baseline_rate),
            )
        series = self._build_series(
            lambda day: day.totals.by_sentiment[sentiment] / day.totals.review_count
        )
        line = charts.build_line(series, 0.2)
        return Tile(
            translator(f"tile_{sentiment}"),
            translator.format_percent(rate),
            "",
            change,
            tone,
            before,
            line,
        )

    def _build_rating_tile(self, average: float) -> Tile:
        translator = self._translator
        change, tone, before = None, "", None
        if self.previous and (previous_average := self.previous.rating.average) is not None:
            rating_change = round(average, 2) - round(previous_average, 2)
            error_margin = _compute_error_margin(
                RATING_STANDARD_DEVIATION,
                self._report.rating.review_count,
                self.previous.rating.review_count,
            )
            change, tone = (
                translator.format_signed(rating_change, 2),
                _get_change_class(rating_change, max(0.1, error_margin)),
            )
            before = translator.format_number(previous_average, 2)
        line = charts.build_line(self._build_series(lambda day: day.rating.average), 0.8)
        return Tile(
            translator("rating"),
            translator.format_number(average, 2),
            "/ 5",
            change,
            tone,
            before,
            line,
        )

    def _build_theme_rows(self) -> dict[str, ThemeRow]:
        totals = self._report.totals
        alerts = {alert.theme: alert for alert in self._report.alerts if alert.kind == "theme"}
        return {
            theme.name: ThemeRow(
                theme=theme,
                counts=totals.by_theme[theme.name],
                negative_rate=totals.by_theme[theme.name]["negative"] / totals.review_count,
                baseline_rate=compute_baseline_negative_rate(self._report, theme.name),
                series=self._build_negative_rate_series(theme.name),
                alert=alerts.get(theme.name),
                quotes=self._quotes[theme.name],
            )
            for theme in self._report.themes
        }

    def _build_negative_rate_series(self, name: str) -> charts.Series:
        return self._build_series(
            lambda day: day.totals.by_theme[name]["negative"] / day.totals.review_count
        )

    def select_top_complaints(self) -> list[tuple[ThemeRow, Quote]]:
        """Return the themes with the most complaints, each with a distinct negative quote."""
        selected: dict[str, tuple[ThemeRow, Quote]] = {}
        for row in list(self.themes.values())[:MAX_TOP_COMPLAINTS]:
            if unused_quotes := [quote for quote in row.complaints if quote.text not in selected]:
                selected[unused_quotes[0].text] = row, unused_quotes[0]
        return list(selected.values())

    def select_files(self) -> list[FileMetrics]:
        """Return up to `MAX_FILES` files by name, preferring rejections, warnings, then size."""
        ranked = sorted(
            self._report.files, key=lambda f: (-f.rejected_count, not f.warnings, -f.row_count)
        )
        return sorted(ranked[:MAX_FILES], key=lambda file: file.name)

    def summarize_rejections(self) -> list[RejectionSummary]:
        row_counts, first = Counter[str](), dict[str, tuple[str, tuple[int, ...]]]()
        for file in self._report.files:
            for rejection in file.rejections:
                row_counts[rejection.reason] += rejection.row_count
                first.setdefault(rejection.reason, (file.name, rejection.sample_rows))
        return [
            RejectionSummary(reason, count, *first[reason])
            for reason, count in row_counts.most_common(MAX_REJECTION_REASONS)
        ]


def _compute_error_margin(deviation: float, review_count: int, baseline_count: int) -> float:
    """Return two standard errors of a change. A smaller change is displayed without colour."""
    return 2 * deviation * math.sqrt(1 / review_count + 1 / baseline_count)


def _get_change_class(gain: float, threshold: float) -> str:
    return "" if abs(gain) < threshold else "good" if gain > 0 else "bad"
