"""Uses each screen in Chromium. A console error, a dialog or a foreign request fails the test."""

import contextlib
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from cli.explorer.context import Workspace
from cli.explorer.server import run_server
from cli.runtime import first_import
from cli.runtime.discovery import DiscoveredTheme, Discovery
from shared.platforms.factory import open_platform
from shared.settings.root import load_settings
from tests.integration.explorer.sample import MARKUP, write_sample
from tests.support.browser import launch_browser
from tests.support.pipeline import InProcessPipeline

PHONE_VIEWPORT = {"width": 360, "height": 740}
TIMEOUT_MILLISECONDS = 30_000


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with launch_browser(allowed_host="127.0.0.1") as browser:
        yield browser


@pytest.fixture(scope="module")
def sample_url(sample_workspace):
    with run_server(Workspace(sample_workspace.platform), 0) as url:
        yield url


@pytest.fixture
def open_page(browser):
    """Return a function that opens a tab on a base URL, or on a new server for a workspace."""
    unexpected_events = []
    with contextlib.ExitStack() as stack:

        def create_page(target, **options):
            is_url = isinstance(target, str)
            url = target if is_url else stack.enter_context(run_server(target, 0))
            page = stack.enter_context(browser.new_context(base_url=url, **options)).new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, unexpected_events.append)
            page.on("request", lambda r: r.url.startswith(url) or unexpected_events.append(r))
            return page

        yield create_page
    assert unexpected_events == []


@pytest.fixture
def page(open_page, sample_url):
    return open_page(sample_url)


@pytest.fixture
def editable_page(open_page, make_workspace):
    workspace = make_workspace()
    write_sample(workspace.platform.object_store)
    return open_page(workspace)


@pytest.mark.parametrize(
    ("path", "parameters", "expected_title", "chart_count"),
    [
        ("/", {}, "Synthèse", 3),
        ("/themes", {}, "Thèmes", 0),
        ("/theme", {"theme": MARKUP, "by": "page"}, MARKUP[:40], 3),
        ("/issues", {}, "Sujets", 0),
        ("/issue", {"issue": "markup"}, MARKUP, 3),
        ("/compare", {"by": "source", "a": MARKUP}, "Comparer", 2),
        ("/reviews", {"q": MARKUP}, "Avis", 0),
    ],
)
def test_screen_renders_markup_as_text_on_dark_french_phone(
    open_page, sample_url, path, parameters, expected_title, chart_count
):
    page = open_page(sample_url, viewport=PHONE_VIEWPORT, color_scheme="dark")
    page.goto(f"{path}?{urlencode(parameters | {'lang': 'fr'})}")
    assert expected_title in page.inner_text("h1")
    assert "<script>alert(1)</script>" in page.inner_text("main")
    assert page.locator("main :is(img, script)").count() == 0
    assert page.evaluate("Object.keys(window.Chart?.instances ?? {}).length") == chart_count
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]


def test_chart_bar_opens_its_reviews_and_back_button_returns(page):
    page.goto("/")
    canvas = page.locator("canvas").first
    position, count = canvas.evaluate("""canvas => {
        const chart = Chart.getChart(canvas);
        return [chart.getDatasetMeta(0).data[29].getCenterPoint(), chart.data.datasets[0].data[29]];
    }""")
    canvas.click(position=position)
    expect(page.locator("#review-count")).to_have_text(f"{count} reviews")
    assert page.url.endswith("from=2026-12-29&to=2026-12-29&sentiment=negative")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Overview")


def test_overview_shows_incident_and_alert_opens_its_reviews(page):
    page.goto("/")
    assert "Crash at checkout" in page.inner_text("#new-issues")
    assert "Crash at checkout" in page.inner_text("#fix-first tbody tr")
    page.locator("#alerts a", has_text="Crash at checkout").click()
    expect(page.locator("#review-count")).to_have_text("20 reviews")


def test_keyboard_searches_filters_and_opens_similar_reviews(page):
    page.goto("/themes")
    page.keyboard.press("/")
    page.keyboard.type("abime a l'arrivee\n")
    expect(page.locator("mark").first).to_have_text("ABÎMÉ à l’arrivée")
    page.locator(".filter-bar summary", has_text="Country").press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("details[open]")).to_have_count(0)
    page.keyboard.press("Enter")
    page.locator(".filter-bar a", has_text="France").press("Enter")
    expect(page).to_have_url(re.compile("q=abime.*&country=FR"))
    page.get_by_role("link", name="Similar reviews").first.press("Enter")
    expect(page.locator("#similar .review-text").first).to_have_text("Colis ABÎMÉ à l’arrivée")


def test_period_form_keeps_filters(page):
    page.goto("/theme?theme=delivery&country=FR")
    page.click(".period summary")
    page.fill("[name=from]", "2026-11-01")
    page.get_by_role("button", name="Apply").click()
    expect(page).to_have_url(re.compile("country=FR&theme=delivery&from=2026-11-01&to=2026-12-29"))


def test_issue_is_renamed_muted_and_merged(editable_page):
    page = editable_page
    page.goto("/issue?issue=crash")
    page.locator("summary", has_text="Rename").click()
    page.fill("[name=title]", "Checkout <crash>")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("Checkout <crash>")

    page.get_by_role("button", name="Mute").click()
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()
    page.goto("/issues?show=muted")
    page.get_by_role("link", name="Checkout <crash>").click()

    page.locator("summary", has_text="Merge").click()
    page.select_option("[name=target]", label="Late parcels")
    page.get_by_role("button", name="Merge the issues").click()
    expect(page.locator("h1")).to_have_text("Late parcels")
    page.goto("/issue?issue=crash")
    expect(page.locator("h1")).to_have_text("Late parcels")


def test_label_is_corrected_in_place_and_undone(editable_page):
    page = editable_page
    page.goto("/reviews?issue=crash&q=crashes")
    card = page.locator(".review").first

    def export_corrected_reviews():
        return page.request.get("/reviews.csv?issue=crash&theme=price").text().splitlines()[1:]

    card.get_by_role("link", name="Correct").click()
    card.get_by_label("Overall sentiment").select_option("mixed")
    card.get_by_role("combobox", name="Price").select_option("positive")
    card.get_by_role("button", name="Save").click()
    expect(card.locator("[data-sentiment]")).to_have_text("Mixed")
    expect(card.locator("mark")).to_have_text("crashes")
    assert page.url.endswith("/reviews?issue=crash&q=crashes")
    assert len(export_corrected_reviews()) == 1

    card.get_by_role("button", name="Undo").click()
    expect(card.locator("[data-sentiment]")).to_have_text("Negative")
    expect(card).not_to_contain_text("Corrected")
    assert export_corrected_reviews() == []


def test_day_shows_files_warnings_and_report(open_page, make_workspace, make_settings):
    workspace = make_workspace(model=make_settings().model)
    pipeline = InProcessPipeline(workspace.platform)
    lines = [f'{{"text": "Review number {index}"}}' for index in range(20)]
    pipeline.upload("2027-01-03", "<img src=x>.jsonl", "\n".join(["{invalid", *lines]).encode())
    pipeline.upload("2027-01-03", "notes.pdf", b"%PDF")
    pipeline.close_day("2027-01-03")
    page = open_page(workspace, viewport=PHONE_VIEWPORT)
    page.goto("/days")
    page.get_by_role("link", name="3 Jan 2027").click()
    expect(page.locator(".files")).to_contain_text("<img src=x>.jsonl")
    expect(page.locator(".files")).to_contain_text("1 row rejected")
    expect(page.locator("main")).to_contain_text("notes.pdf was skipped")
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator("#summary")).to_contain_text("Customers wrote")


def test_first_import_saves_themes_and_shows_overview(open_page, server, tmp_path, monkeypatch):
    for name, value in server.get_environment("openai").items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    themes = [DiscoveredTheme("lost_parcels", "A parcel that is lost")]
    discovery = Discovery(review_count=12, themes=themes, issues=[], skipped_files=[])
    monkeypatch.setattr(first_import, "discover_topics", lambda *_, **__: discovery)
    config_path = tmp_path / "veille.toml"
    page = open_page(Workspace(open_platform(load_settings()), config_path))
    page.goto("/")

    def upload_file(content):
        file = {"name": "avis.csv", "mimeType": "text/csv", "buffer": content.encode()}
        page.set_input_files("[type=file]", file)

    upload_file("a;b\n1;2\n")
    expect(page.get_by_role("alert")).to_contain_text("avis.csv")
    rows = (f"1;Mon colis numéro {n} est perdu;Le site {n} est bien trop lent\n" for n in range(12))
    upload_file("Note;Alpha;Beta\n" + "".join(rows))
    page.get_by_label("Mon colis").check()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".columns")).to_contain_text("Alpha")
    page.locator("[name=name]").last.fill("packaging")
    page.get_by_role("button", name="Analyse 12 reviews").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".metric .value").first).to_have_text("12")
    assert [*load_settings().themes] == ["lost_parcels", "packaging"]
