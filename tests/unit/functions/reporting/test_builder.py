"""What a daily report covers, its history, and the differences between dimension values."""

import pytest

from functions.notifications.outcome import build_outcome
from functions.reporting.builder import add_daily_metrics, build_period_report
from functions.reporting.html.page import render_page
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain.report import Report
from shared.platforms.embedded.object_store import LocalObjectStore
from tests.support.dataset import FINGERPRINT, RemoteStore, build_row, write_rows
from tests.support.reports import (
    DATE,
    THEMES,
    ReportBuilder,
    Row,
    get_date_before,
    make_daily_summary,
)

COMPLAINT = {"delivery": "negative"}


@pytest.fixture
def build_daily_report(tmp_path):
    def build_daily_report(rows):
        write_rows(store := LocalObjectStore(tmp_path), rows)
        with Dataset(store) as dataset:
            report = Report(date=DATE, revision=1, fingerprint=FINGERPRINT)
            return add_daily_metrics(report, dataset, THEMES, ())

    return build_daily_report


def build_history(day, first_days_before=400, daily_count=5, **columns):
    return [
        build_row(get_date_before(days_before), day=day, **columns)
        for days_before in range(1, first_days_before)
        for _ in range(daily_count)
    ]


def test_day_that_adds_months_shows_its_period():
    rows = [Row("Fine", date=get_date_before(days_before)) for days_before in range(200)]
    report = ReportBuilder().add_file("a.csv", rows).build_report()
    assert report.period.unit == "week"
    assert sum(bucket.totals.review_count for bucket in report.period.timeline) == 200
    assert "200 reviews (14 August 2026 to 1 March 2027)" in build_outcome(report, None).headline
    assert "one point per week" in render_page(report)


def test_history_of_bulk_load_follows_review_dates(build_daily_report):
    report = build_daily_report([*build_history(get_date_before(1)), build_row(DATE)])
    assert [day.totals.review_count for day in report.history] == [5] * 29
    assert report.usual_review_count == 5


def test_week_late_reviews_are_covered_and_raise_alert(build_daily_report):
    late_rows = [build_row(get_date_before(7), day=DATE, themes=COMPLAINT) for _ in range(30)]
    report = build_daily_report([*build_history(get_date_before(1), 40), *late_rows])
    assert report.period is None
    assert report.recent is None
    assert report.alerts


def test_older_reviews_enter_history_and_not_page():
    rows = [Row("Fine", "positive", date=DATE)] * 9 + [
        Row("Bad", "negative", date=get_date_before(20))
    ]
    report = ReportBuilder().add_file("a.csv", rows).build_report([make_daily_summary(1)])
    assert report.totals.by_sentiment["negative"] == 1
    assert report.summary.startswith("Of 9 new reviews, 100% are positive")
    assert report.history[0].date == get_date_before(20)
    assert f"veille export {DATE} --from {get_date_before(14)}" in render_page(report)


def test_weekly_export_has_no_usual_review_count(build_daily_report):
    rows = [*build_history(get_date_before(7), 40), *build_history(DATE, 7)]
    assert build_daily_report(rows).usual_review_count is None


def test_other_labels_in_history_give_warning_that_names_relabel(build_daily_report):
    rows = [*build_history(get_date_before(1), 4, fingerprint="other"), build_row(DATE)]
    (warning,) = build_daily_report(rows).warnings
    assert warning.parameters["count"] == 15
    assert warning.message.endswith(f"veille relabel --from {get_date_before(3)}")


def test_period_report_counts_other_labels_and_warns(tmp_path):
    rows = [build_row(), build_row(themes={"old": "negative"}, fingerprint="other")]
    write_rows(store := LocalObjectStore(tmp_path), rows)
    with Dataset(store) as dataset:
        report = build_period_report(
            dataset, Query(), themes=THEMES, fingerprint=FINGERPRINT, language="fr", today=DATE
        )
    assert report.totals.by_theme["old"]["negative"] == 1
    assert "veille relabel" in render_page(report)


def test_average_rating_includes_ratings_without_text(build_daily_report):
    report = build_daily_report([build_row(DATE, rating=1), build_row(DATE, text=None, rating=5)])
    assert report.rating.average == 3


def test_masked_review_is_not_quoted(build_daily_report):
    assert build_daily_report([build_row(DATE, masked_hashes=["hash"])]).quotes == ()


def test_summary_compares_dimension_values_that_differ():
    rows = [
        Row(f"Text {n}", themes=COMPLAINT if n < count else {}, dimensions={"app_version": version})
        for version, count in (("5.1", 9), ("5.2", 31), (None, 90))
        for n in range(100)
    ]
    summary = ReportBuilder().add_file("a.csv", rows).build_report().summary
    assert "Complaints about Delivery, by app version: 31% on 5.2, 9% on 5.1." in summary


def test_daily_report_opens_no_file_of_old_history(tmp_path):
    store = RemoteStore(tmp_path)
    write_rows(store, [build_row(get_date_before(days)) for days in (0, 1, 200, 1000)])
    for _ in range(2):  # The first report indexes the files' dates.
        store.opened_names.clear()
        with Dataset(store) as dataset:
            report = Report(date=DATE, revision=1, fingerprint=FINGERPRINT)
            add_daily_metrics(report, dataset, THEMES, ())
            dataset.save_date_index()
    opened_days = {name.split("/")[1] for name in store.opened_names if name.endswith(".parquet")}
    assert opened_days == {DATE, get_date_before(1)}
