"""The summary and the outcome, in both languages."""

import pytest
from msgspec import structs

from functions.notifications.outcome import build_late_outcome, build_outcome
from functions.reporting.number_check import find_unsupported_numbers
from functions.reporting.summary import build_summary_facts, select_summary_quotes
from shared.i18n import translator
from tests.support.reports import DATE, ReportBuilder, Row, make_report_with_alerts


def test_compose_summary_reports_changes_from_baseline():
    assert make_report_with_alerts().summary == (
        "Of 200 new reviews, 60% are positive and 30% negative, against 15% negative on the 7 "
        "previous days. New alerts: more complaints about Delivery, more negative reviews and more "
        "reviews than usual. Customers complain most "
        "about Delivery (50 reviews) and Price (10). Praise goes mostly to Customer care (120 "
        "reviews). Fixing the complaints about Delivery would raise the average rating most, by "
        "about 0.05."
    )


@pytest.mark.parametrize("language", ["en", "fr"])
def test_template_summary_numbers_are_in_summary_facts(language):
    report = make_report_with_alerts(language)
    assert find_unsupported_numbers(report.summary, build_summary_facts(report)) == []
    assert select_summary_quotes(report)[0].startswith("The parcel came late")


def test_empty_report_states_its_reason():
    assert ReportBuilder().build_report().summary == "No readable file has arrived."
    builder = ReportBuilder().add_file(
        "a.csv", [Row("Seen", counted=False)] * 2, without_text_count=1
    )
    assert build_outcome(builder.build_report(language="fr"), None).headline == (
        "1er mars 2027\xa0: Aucun nouvel avis, seulement 2 lignes déjà comptées et 1 ligne sans "
        "texte."
    )


def test_build_outcome_lists_missing_source_first():
    outcome = build_outcome(make_report_with_alerts(), "link")
    assert outcome.id == f"{DATE}-1"
    assert outcome.headline == (
        "1 March 2027: 1 source missing, 200 reviews, 30% negative (15% on previous days), "
        "rated 3.65/5."
    )
    assert outcome.alerts == (
        "No file from “app”, last seen on 28 February 2027. Its reviews are missing from these "
        "figures.",
        "New: more complaints about Delivery, on 1 Mar: 25% of reviews (50 of 200), against 5% "
        "usually.",
        "New: more negative reviews, on 1 Mar: 30% of reviews (60 of 200), against 15% usually.",
        "New: more reviews than usual, on 1 Mar: 200 reviews, against about 100.",
    )


def test_failed_outcome_has_error_and_no_alerts():
    outcome = build_outcome(
        structs.replace(make_report_with_alerts(), status="failed", error="why"), None
    )
    assert outcome.status == "failed"
    assert outcome.error == "why"
    assert outcome.alerts == ()
    assert build_late_outcome(DATE, 1, "en").id != outcome.id


def test_format_percent_never_rounds_nonzero_ratio_to_zero():
    percentages = [
        translator.Translator("en").format_percent(ratio)
        for ratio in (0, 0.0002, 0.074, 0.255001, 0.9962)
    ]
    assert percentages == ["0%", "<0.1%", "7.4%", "26%", "99.6%"]


def test_summary_omits_praise_of_defect_theme_and_single_reviews():
    themes = dict.fromkeys(("app_bugs", "delivery", "price", "qualite"), "A description")
    rows = [
        *[Row("No more crashes", "positive", {"app_bugs": "positive"})] * 5,
        *[Row("Solid", "positive", {"qualite": "positive"})] * 2,
        *[Row("On time", "positive", {"delivery": "positive"})] * 3,
        *[Row("Late", "negative", {"delivery": "negative"})] * 4,
        Row("Expensive", "negative", {"price": "negative"}),
    ]
    summary = ReportBuilder(themes).add_file("shop.csv", rows).build_report().summary
    assert summary.endswith(
        "Customers complain most about Delivery (4 reviews). "
        "Praise goes mostly to Qualité (2 reviews)."
    )
