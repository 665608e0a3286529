import csv
import html
import io
import random
import re
from urllib.parse import urlencode

import openpyxl
import pytest
from typer.testing import CliRunner

from cli.explorer.app import create_app
from cli.explorer.formatting import highlight_matches
from cli.main import build_app
from shared.domain.labels import SENTIMENTS
from tests.integration.explorer.sample import (
    MARKUP,
    THEMES,
    list_count_links,
    parse_review_count,
    write_sample,
)
from tests.support.dataset import build_row, write_rows

FILTER_VALUES = {
    "theme": [*THEMES, ""],
    "sentiment": SENTIMENTS,
    "issue": ["late", "markup", ""],
    "source": ["App Store", "a&b=c #1", MARKUP],
    "rating": ["1", "3", "5", ""],
    "country": ["FR", "GB", ""],
    "page": ["home", MARKUP, ""],
}


@pytest.mark.parametrize("seed", range(12))
def test_review_list_equals_export_command_for_random_filters(
    client, sample_workspace, tmp_path, seed
):
    rng = random.Random(seed)
    filters = {key: rng.choice(FILTER_VALUES[key]) for key in rng.sample([*FILTER_VALUES], 2)}
    start_date, end_date = f"2026-10-{rng.randint(10, 31)}", f"2026-12-{rng.randint(10, 31)}"
    search = rng.choice(["", "", "abime", "COEUR CASSE", "%"])
    arguments = ["--from", start_date, "--to", end_date, "--search", search]
    arguments += [f"--filter={key}={value}" for key, value in filters.items()]
    arguments += ["--home", str(sample_workspace.platform.settings.home)]
    output_path = tmp_path / "reviews.csv"
    CliRunner().invoke(build_app("export"), ["export", *arguments, "--output", str(output_path)])
    expected = output_path.read_bytes()

    parameters = {key.replace("page", "dimension.page"): value for key, value in filters.items()}
    query_string = urlencode({"from": start_date, "to": end_date, "q": search} | parameters)
    page = client.get(f"/reviews?{query_string}").text
    assert parse_review_count(page) == len(list(csv.DictReader(io.StringIO(expected.decode()))))
    assert client.get(f"/reviews.csv?{query_string}").data == expected


@pytest.mark.parametrize(
    "url",
    [
        "/?from=2026-10-07&to=2026-12-23&by=week",
        "/themes?country=&rating=5",
        "/theme?theme=delivery&by=page",
        "/theme?theme=&source=App+Store",
        "/issues?dimension.page=home",
        "/issue?issue=late&by=country",
        "/compare?by=country&a=FR&b=",
        "/reviews?theme=price&sentiment=negative&sentiment=mixed",
    ],
)
def test_linked_count_equals_its_review_list(client, url):
    links = list_count_links(client.get(url).text)
    assert links
    # Tables follow the charts, so the last link belongs to a table.
    for reviews_url, count in {*random.Random(0).sample(links, min(3, len(links))), links[-1]}:
        assert parse_review_count(client.get(reviews_url).text) == count, reviews_url


def test_filter_menu_count_equals_filtered_list(client):
    page = client.get("/reviews?sentiment=negative&country=FR").text
    pattern = r'href="([^"]+theme=delivery)">(?:(?!</a>).)*<small>(\d+)</small>'
    url, count = re.search(pattern, page, re.DOTALL).groups()
    assert parse_review_count(client.get(html.unescape(url)).text) == int(count)


def test_pages_list_each_review_once(client):
    url = "/reviews?theme=price&sentiment=negative&order=lowest_rating"
    pages = [client.get(f"{url}&page={page}").text for page in (1, 2, 3)]
    keys = {key for page in pages for key in re.findall(r'id="review-([0-9a-f]{16})"', page)}
    assert len(keys) == parse_review_count(pages[0]) > 25


def test_xlsx_export_stores_formula_as_text(client):
    workbook = openpyxl.load_workbook(io.BytesIO(client.get("/reviews.xlsx?q==1").data))
    assert (workbook.active["F2"].value, workbook.active["F2"].data_type) == ("=1+1", "s")


def test_new_dataset_file_is_visible_on_next_request(make_workspace):
    workspace = make_workspace()
    write_sample(workspace.platform.object_store)
    client = create_app(workspace).test_client()
    initial_count = parse_review_count(client.get("/reviews").text)
    write_rows(workspace.platform.object_store, [build_row("2027-01-05")])
    assert parse_review_count(client.get("/reviews").text) == initial_count + 1


@pytest.mark.parametrize(
    ("text", "search", "expected"),
    [
        ("Colis ABÎMÉ !", "abime", "Colis <mark>ABÎMÉ</mark> !"),
        ("de\u0301c\u0327u, déçu", "DECU", "<mark>de\u0301c\u0327u</mark>, <mark>déçu</mark>"),
        ("Un cœur\n cassé", "coeur casse", "Un <mark>cœur\n cassé</mark>"),
        ("l’appli", "l'a", "<mark>l’a</mark>ppli"),
        ("a <b> & c", "<b>", "a <mark>&lt;b&gt;</mark> &amp; c"),
        ("a & b", "amp", "a &amp; b"),
        ("a.c abc", "a.c", "<mark>a.c</mark> abc"),
    ],
)
def test_highlight_matches_marks_folded_matches(text, search, expected):
    assert highlight_matches(text, search) == expected


@pytest.mark.parametrize(
    ("url", "expected_status"),
    [
        ("/?from=2026-12-01&to=2999-12-31", 200),
        ("/?from=2030-01-01", 200),
        ("/compare?to=2020-01-01", 200),
        ("/compare?a=unknown&b=5.2", 200),
        ("/reviews?page=99999999999999999999&order=x", 200),
        ("/days?page=-1", 200),
        ("/?from=2026-12-02&to=2026-12-01", 400),
        ("/reviews?from=yesterday", 400),
        ("/reviews?sentiment=angry", 400),
        ("/reviews?theme=a&theme=b", 400),
        ("/theme?theme=unknown", 404),
        ("/issue?issue=unknown", 404),
        ("/review?key=unknown", 404),
        ("/days/unknown", 404),
        ("/reports/2020-01-01/report.html", 404),
    ],
)
def test_unusual_url_gets_expected_status(client, url, expected_status):
    assert client.get(url).status_code == expected_status


def test_issue_pages_list_each_issue_once(client, monkeypatch):
    def list_issue_ids(page):
        text = client.get(f"/issues?from=2026-10-01&page={page}").text
        return re.findall(r'class="name"[^>]*issue=(\w+)', text), 'rel="next"' in text

    issue_ids, _ = list_issue_ids(1)
    monkeypatch.setattr("cli.explorer.views.issues.PAGE_SIZE", 2)
    assert list_issue_ids(1) == (issue_ids[:2], True)
    assert list_issue_ids(2) == (["crash"], False)
