"""The page, in headless Chromium."""

import pytest
from msgspec import structs

from functions.reporting.html.charts import build_line
from functions.reporting.html.page import render_page
from shared.domain.labels import SENTIMENTS
from shared.domain.report import SkippedFile
from shared.domain.results import RejectedRows
from shared.i18n.messages import build_text_message
from tests.support.browser import launch_browser
from tests.support.reports import ReportBuilder, Row, make_daily_summary, make_report_with_alerts

MARKUP = "\"'></title></svg><script>alert(1)</script><img src=x>{{7*7}}&lt;"


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def open_report(tab, tmp_path):
    """Return a function that opens a report. Any console message, dialog or request fails."""
    path, unexpected_events = tmp_path / "report.html", []

    def record_event(event):
        if getattr(event, "url", None) != path.as_uri():
            unexpected_events.append(event)

    def open_report(report, width=1200, media="screen", color_scheme="light"):
        path.write_text(render_page(report), "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media=media, color_scheme=color_scheme)
        tab.goto(path.as_uri())
        return tab

    event_types = ("console", "pageerror", "dialog", "request")
    for name in event_types:
        tab.on(name, record_event)
    yield open_report
    for name in event_types:
        tab.remove_listener(name, record_event)
    assert unexpected_events == []


def get_text(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def make_report_with_markup():
    themes = {MARKUP: MARKUP, "w" * 300: "w" * 300}
    rows = [Row(MARKUP, "negative", {MARKUP: "negative"}), Row("w" * 900)] * 150
    builder = ReportBuilder(themes).add_file(
        f"{MARKUP}.csv",
        rows,
        rejections=(RejectedRows(build_text_message(MARKUP), 1, (1,)),),
        columns={"text": MARKUP},
        warnings=(build_text_message(MARKUP),),
        models=(MARKUP,),
    )
    history = [make_daily_summary(n, sources=[MARKUP], themes=themes) for n in range(1, 9)]
    report = builder.build_report(history, skipped=[SkippedFile(MARKUP, "type")])
    return structs.replace(report, summary=MARKUP)


def test_page_renders_sections_in_order_with_baseline_comparison(open_report):
    page = open_report(make_report_with_alerts())
    order = page.locator("main > *").evaluate_all("parts => parts.map(part => part.id)")
    assert order == [
        "first-alert",
        "missing",
        "summary",
        "figures",
        "alerts",
        "fix-first",
        "themes",
        "sources",
        "quality",
    ]
    assert "No file from “app”" in get_text(page, "#missing")
    assert get_text(page, ".tiles") == (
        "New reviews 200 +100% from 100 a day Negative 30% +15 pts from 15% "
        "Positive 60% −25 pts from 85% Average rating 3.65 / 5 −0.35 from 4.00"
    )
    assert get_text(page, ".has-alert summary") == "Delivery rising 50 25% 5%"
    assert (
        get_text(page, "#sources tbody")
        == "shop 1 file 200 30% 3.65 Delivery app No file for this day"
    )
    assert (
        get_text(page, "#quality tbody") == "shop.csv text: Comment · rating: Stars 202 200 0 0 2"
    )
    assert (
        get_text(page, "#quality li")
        == "2 × a quotation mark is not closed shop.csv, rows 301, 302"
    )
    assert get_text(page, ".usage") == "Model a-model Tokens 12,345 in, 678 out Cost $0.25"


def test_charts_are_drawn_to_scale(open_report):
    page = open_report(make_report_with_alerts())

    def measure_elements(selector, side):
        measure = f"all => all.map(shape => shape.getBoundingClientRect().{side})"
        return page.locator(selector).evaluate_all(measure)

    *baseline_heights, today = measure_elements("#alerts rect", "height")
    assert baseline_heights == pytest.approx([today / 5] * 29, rel=0.05)
    assert today > 50
    delivery, price, care = measure_elements("#themes .sentiment-bar rect", "width")
    assert (delivery / price, care / price) == pytest.approx((5, 12), rel=0.02)
    lines = measure_elements(".sparkline path:not(.last-point)", "width")
    assert len(lines) == 4 + 3
    assert min(lines) > 80


@pytest.mark.parametrize(
    ("part", "expected_text"),
    [
        (".theme.has-alert", "The parcel came late"),
        ("#without-theme", "I wish it came in green"),
        (".more-quotes", "The parcel came late"),
    ],
)
def test_click_expands_quotes_with_file_and_row(open_report, part, expected_text):
    page = open_report(make_report_with_alerts())
    quote = page.locator(f"{part} .quote").first
    assert not quote.is_visible()
    page.click(f"{part} summary")
    assert quote.is_visible()
    assert quote.inner_text().startswith(expected_text)
    assert "shop.csv, row " in quote.inner_text()


def test_page_escapes_user_text(open_report):
    page = open_report(make_report_with_markup())
    assert page.locator("script, img").count() == 0
    assert get_text(page, "#summary") == MARKUP
    assert set(page.locator("#alerts blockquote").all_text_contents()) == {MARKUP}
    for part in ("#missing", ".theme .theme-overview", ".file-warning", "#quality li", ".usage"):
        assert MARKUP in page.locator(part).first.text_content()


@pytest.mark.parametrize("width", [320, 830])
@pytest.mark.parametrize(
    "make_report", [lambda: make_report_with_alerts("fr"), make_report_with_markup]
)
def test_page_does_not_overflow_narrow_viewport(open_report, make_report, width):
    page = open_report(make_report(), width)
    page.locator("details").evaluate_all("all => all.forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_theme_metrics_share_one_line_on_mobile(open_report):
    first_day = ReportBuilder().add_file(
        "a.csv", [Row("Late", themes={"delivery": "negative"}, rating=1)]
    )
    for report in (make_report_with_alerts(), first_day.build_report()):
        figures = open_report(report, 360).locator(".theme").first.locator("[data-label]").all()
        assert len({figure.bounding_box()["y"] for figure in figures}) == 1


def test_print_uses_light_scheme_and_expands_quotes(open_report):
    background = "getComputedStyle(document.body).backgroundColor"
    assert (
        open_report(make_report_with_alerts(), color_scheme="dark").evaluate(background)
        == "rgb(20, 23, 27)"
    )
    page = open_report(make_report_with_alerts(), media="print", color_scheme="dark")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert "Far too dear" in get_text(page, "#themes")


def test_page_renders_in_french(open_report):
    page = open_report(make_report_with_alerts("fr"))
    assert page.get_attribute("html", "lang") == "fr"
    assert get_text(page, "h1") == "Lundi 1er mars 2027"
    assert "Note moyenne 3,65 / 5 −0,35 contre 4,00" in get_text(page, ".tiles")
    assert "un guillemet n’est pas refermé" in get_text(page, "#quality li")


def test_page_without_history_shows_top_complaints_and_no_trend(open_report):
    late = Row("Late", "negative", {"delivery": "negative"})
    page = open_report(ReportBuilder().add_file("a.csv", [late]).build_report())
    assert get_text(page, "#leading article") == "Delivery 1 complaint Late Negative · a.csv, row 2"
    assert "no earlier day" in get_text(page, "#figures")
    assert page.locator(".sparkline, .chart, #fix-first").count() == 0


def test_tile_is_not_coloured_within_error_margin(open_report):
    rows = [Row("Bad", "negative", rating=1)] * 4 + [Row("Good", "positive", rating=5)] * 16
    page = open_report(
        ReportBuilder().add_file("a.csv", rows).build_report([make_daily_summary(1)])
    )
    assert "+5 pts" in get_text(page, ".tiles")
    assert page.locator(".tiles .bad, .tiles .good").count() == 0


def test_empty_page_names_missing_source(open_report):
    page = open_report(
        ReportBuilder().build_report([make_daily_summary(n, sources=["app"]) for n in (1, 2, 3)])
    )
    assert "No file from “app”" in get_text(page, "#missing")
    assert get_text(page, "#summary") == "No readable file has arrived."


def test_page_is_under_2_mb_at_maximum_report_size():
    themes = {f"theme {number} " + "&" * 60: "&" * 500 for number in range(100)}
    rows = [
        Row(f"{n} {sentiment} " + "&" * 700, sentiment, {name: sentiment}, 3, "2027-02-27")
        for name in themes
        for sentiment in SENTIMENTS
        for n in range(4)
    ]
    columns = dict.fromkeys(("text", "title", "rating", "date", "id"), "&" * 99)
    builder = ReportBuilder(themes).add_file(
        "&" * 200, rows, columns=columns, warnings=(build_text_message("&" * 300),) * 5
    )
    report = builder.build_report(
        [make_daily_summary(n, 10, 0, themes=themes) for n in range(1, 35)], "fr"
    )
    names = [f"source {number} {'&' * 99}/{'&' * 99}.csv" for number in range(625)]
    report = structs.replace(
        report,
        files=tuple(structs.replace(report.files[0], name=name) for name in names),
        sources=tuple(structs.replace(report.sources[0], name=name) for name in names[:41]),
    )
    assert len(report.quotes) == 800
    assert len(render_page(report).encode()) < 2_000_000


def test_first_alert_fits_first_phone_screen(open_report):
    page = open_report(make_report_with_alerts(), width=360)
    box = page.locator("main > :first-child").bounding_box()
    assert "25% of reviews (50 of 200)" in get_text(page, "main > :first-child")
    assert box["y"] + box["height"] < 400


def test_theme_quotes_state_sample_size_and_link_to_explorer():
    page = render_page(make_report_with_alerts(), "https://explorer.example/")
    url = "https://explorer.example/reviews?day=2027-03-01&amp;theme=delivery"
    assert f'A sample: 4 of 50 reviews. <a href="{url}">' in page


def test_printed_headings_are_repeatable_header_groups(open_report):
    page = open_report(make_report_with_alerts(), media="print")
    styles = page.locator("thead, .grid-head").evaluate_all(
        "heads => heads.map(getComputedStyle).map(style => style.display + ' ' + style.breakInside)"
    )
    assert set(styles) == {"table-header-group avoid"}


def test_trend_line_breaks_at_day_without_data():
    assert build_line([0, 1, None, 1, 0], 1).path == "M0.0 100h0L25.0 0M75.0 0h0L100.0 100"
