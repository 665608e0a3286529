import pytest
from msgspec import structs

from shared.domain.report import MissingSource, RatingSummary, Rejection
from shared.domain.results import RejectedRows
from shared.i18n.messages import build_text_message
from tests.support.reports import ReportBuilder, Row, get_date_before, make_daily_summary

NEGATIVE_ROW = Row("The parcel came late", "negative", {"delivery": "negative"}, 1, "2027-02-27")
MIXED_ROW = Row(
    "Fast but dear", "mixed", {"delivery": "positive", "price": "negative"}, 3, "2027-03-01"
)
POSITIVE_ROW = Row("Lovely colour", "positive", {}, 5)


def test_build_report_counts_every_row_per_file_and_in_totals():
    builder = ReportBuilder().add_file(
        "a.csv",
        [NEGATIVE_ROW, MIXED_ROW, NEGATIVE_ROW._replace(counted=False)],
        without_text_count=4,
    )
    builder.add_file(
        "b.csv", [POSITIVE_ROW], rejections=(RejectedRows(build_text_message("bad"), 2, (7, 9)),)
    )
    report = builder.build_report()
    counts = [
        (
            line.row_count,
            line.review_count,
            line.without_text_count,
            line.duplicate_count,
            line.rejected_count,
        )
        for line in (*report.files, report.totals)
    ]
    assert counts == [(7, 2, 4, 1, 0), (3, 1, 0, 0, 2), (10, 3, 4, 1, 2)]
    assert report.files[1].rejections == (Rejection("bad", 2, (7, 9), "text"),)
    assert report.totals.by_sentiment == {"positive": 1, "negative": 1, "neutral": 0, "mixed": 1}
    delivery = {"reviews": 2, "positive": 1, "negative": 1, "neutral": 0, "mixed": 0}
    assert report.totals.by_theme["delivery"] == delivery
    assert report.without_theme_count == 1
    assert report.date_range == ("2027-02-27", "2027-03-01")


def test_rating_effect_is_difference_from_average_without_theme():
    report = (
        ReportBuilder()
        .add_file(
            "a.csv", [NEGATIVE_ROW, MIXED_ROW, POSITIVE_ROW, NEGATIVE_ROW._replace(rating=None)]
        )
        .build_report()
    )
    assert report.rating == RatingSummary(3, 3.0)
    effects = {theme.name: theme.rating_effect for theme in report.themes}
    assert effects == {"delivery": 3 - 5, "price": 0, "customer_care": None}


def test_build_report_returns_zero_counts_without_files():
    report = ReportBuilder().build_report()
    assert report.totals.row_count == 0
    assert report.quotes == ()
    assert report.rating == RatingSummary()
    assert report.totals.by_theme["price"]["reviews"] == 0


def test_build_report_excludes_history_with_different_fingerprint():
    builder = ReportBuilder().add_file("a.csv", [NEGATIVE_ROW] * 300)
    history = [make_daily_summary(n, 300) for n in range(1, 10)]
    assert builder.build_report(history).alerts
    report = builder.build_report([structs.replace(old, fingerprint="other") for old in history])
    assert report.alerts == ()
    assert report.history == ()
    assert report.incomparable_day_count == 9


@pytest.mark.parametrize(
    ("name", "detected_source", "source"),
    [
        ("reviews_com.shop_202703.csv", "Google Play", "Google Play"),
        ("germany/export.csv", "Trustpilot", "germany"),
        ("2027-03-01/survey.csv", None, "survey"),
        ("Survey 2027-03-01 (2).CSV.gz", None, "survey"),
        ("avis_février_2027.xlsx", None, "avis"),
        ("marketplace-monday.csv", None, "marketplace"),
        ("folder/x.csv", "Named", "Named"),
        ("20270301.csv", None, ""),
    ],
)
def test_source_name_ignores_variable_parts_of_file_name(name, detected_source, source):
    builder = ReportBuilder(files=[{"pattern": "*/x.csv", "source": "Named"}])
    assert (
        builder.add_file(name, [POSITIVE_ROW], source=detected_source)
        .build_report()
        .files[0]
        .source
        == source
    )


def test_source_metrics_sum_their_files():
    builder = (
        ReportBuilder()
        .add_file("shop/a.csv", [NEGATIVE_ROW])
        .add_file("shop/b.csv", [MIXED_ROW])
        .add_file("app.csv", [POSITIVE_ROW])
    )
    metrics = [
        (s.name, s.file_count, s.review_count, s.rating.average)
        for s in builder.build_report().sources
    ]
    assert metrics == [("shop", 2, 2, 2.0), ("app", 1, 1, 5.0)]


@pytest.mark.parametrize(
    ("days_present", "is_missing"),
    [
        pytest.param(range(1, 29), True, id="daily"),
        pytest.param(range(4, 29), True, id="daily, and missing for three days"),
        pytest.param([1, 2], True, id="new"),
        pytest.param([7, 14, 21, 28], True, id="weekly, on its day"),
        pytest.param([3, 10, 17, 24], False, id="weekly, on another day"),
        pytest.param([n for n in range(1, 29) if n % 7], False, id="skips this weekday"),
        pytest.param([1], False, id="present once"),
        pytest.param(range(22, 29), False, id="stopped three weeks ago"),
    ],
)
def test_source_is_missing_only_when_expected(days_present, is_missing):
    history = [
        make_daily_summary(n, sources=["app"] + ["shop"] * (n in days_present))
        for n in range(1, 29)
    ]
    report = ReportBuilder().add_file("app.csv", [POSITIVE_ROW]).build_report(history)
    assert report.missing_sources == (
        (MissingSource("shop", get_date_before(min(days_present))),) if is_missing else ()
    )


def test_quotes_match_their_file_and_row_and_exclude_duplicates():
    rows = [
        template._replace(text=f"{template.text} {n}", counted=n % 5 > 0)
        for n, template in enumerate([NEGATIVE_ROW, MIXED_ROW, POSITIVE_ROW] * 900)
    ]
    quotes = (
        ReportBuilder()
        .add_file("b.csv", [POSITIVE_ROW])
        .add_file("a.csv", rows)
        .build_report()
        .quotes
    )
    assert {quote.theme for quote in quotes} == {"delivery", "price", None}
    for quote in (quote for quote in quotes if quote.file == "a.csv"):
        row = rows[quote.row - 2]
        assert quote.text == row.text
        assert quote.rating == row.rating
        assert row.counted
        assert quote.sentiment == row.themes.get(quote.theme, row.sentiment)


def test_select_quotes_ranks_detailed_review_first_and_deduplicates_text():
    detailed_text = (
        "Late again\nThe parcel came nine days late, and nobody at the carrier knew where it was."
    )
    rows = [NEGATIVE_ROW._replace(text="Bad")] * 5 + [NEGATIVE_ROW._replace(text=detailed_text)]
    assert [q.text for q in ReportBuilder().add_file("a.csv", rows).build_report().quotes] == [
        detailed_text,
        "Bad",
    ]
