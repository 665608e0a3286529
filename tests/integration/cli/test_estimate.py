import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cli.main import build_app
from shared.domain.errors import PermanentError
from tests.support.llm import make_reviews


@pytest.fixture
def input_directory(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    prices = {"VEILLE_MODEL__PRICE_IN": "100", "VEILLE_MODEL__PRICE_OUT": "1000"}
    for name, value in (server.get_environment("openai") | prices).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def write_reviews(path, texts):
    path.write_text("".join(json.dumps({"text": text, "rating": 5}) + "\n" for text in texts))


def invoke_estimate(*arguments):
    return CliRunner().invoke(build_app("estimate"), ["estimate", "in", *arguments])


def get_estimate(*arguments):
    result = invoke_estimate("--json", *arguments)
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def test_estimate_includes_title_requests_if_issues_are_enabled(input_directory, monkeypatch):
    write_reviews(input_directory / "a.jsonl", make_reviews(100))
    without_titles = get_estimate()["usage"]
    monkeypatch.setenv("VEILLE_ISSUES__ENABLED", "true")
    with_titles = get_estimate()["usage"]
    assert with_titles["requests"] == without_titles["requests"] + 1
    assert with_titles["cost"] > without_titles["cost"]


def test_estimate_counts_every_row_without_side_effects(input_directory, server):
    write_reviews(input_directory / "a.jsonl", [*make_reviews(30), ""])
    write_reviews(input_directory / "b.jsonl", make_reviews(40))
    with (input_directory / "b.jsonl").open("a") as file:
        file.write('{"text": "broken\n')
    (input_directory / "notes.pdf").write_text("x")
    estimate = get_estimate()
    assert estimate["files"] == 2
    assert estimate["rows"] == 72
    assert estimate["without_text"] == 1
    assert estimate["rejected"] == 1
    assert estimate["repeated"] == 30
    assert estimate["saved"] == 0
    assert estimate["to_ask"] == 40
    assert estimate["skipped"] == ["notes.pdf"]
    assert not server.calls
    assert list(input_directory.parent.iterdir()) == [input_directory]


def test_estimate_predicts_usage_and_excludes_cached_reviews(input_directory, server):
    server.count_tokens = lambda text: len(re.findall(r"\w+|[^\w\s]+", text))
    texts = [
        f"{text} The parcel came late, though the price was fair." for text in make_reviews(1010)
    ]
    write_reviews(input_directory / "a.jsonl", texts[:1000])
    estimated = get_estimate()["usage"]
    command = [sys.executable, "-m", "cli.main", "run", "in", "--date", "2027-01-03"]
    subprocess.run(command, check=True, capture_output=True)
    report = json.loads(
        (input_directory.parent / "veille-home/reports/2027-01-03/report.json").read_text()
    )
    assert estimated["requests"] == report["usage"]["requests"] == len(server.calls)
    assert estimated["tokens_in"] == pytest.approx(report["usage"]["tokens_in"], rel=0.25)
    # The output length is a fixed assumption. The benchmark checks it with a real tokenizer.
    assert (
        report["usage"]["tokens_out"] <= estimated["tokens_out"] < 2 * report["usage"]["tokens_out"]
    )
    expected_cost = (100 * estimated["tokens_in"] + 1000 * estimated["tokens_out"]) / 1e6
    assert estimated["cost"] == pytest.approx(expected_cost)

    write_reviews(input_directory / "a.jsonl", texts)
    estimate = get_estimate()
    assert estimate["saved"] == 1000
    assert estimate["to_ask"] == 10
    assert estimate["usage"]["requests"] == 2
    assert estimate["left_today"] == pytest.approx(20 - report["usage"]["cost"])
    assert get_estimate("--force")["to_ask"] == 1010


def test_estimate_warns_when_cost_exceeds_daily_cap(input_directory, monkeypatch):
    write_reviews(input_directory / "a.jsonl", make_reviews(10))
    assert "daily cap" not in invoke_estimate().stdout
    monkeypatch.setenv("VEILLE_MODEL__DAILY_CAP", "0.1")
    assert "The daily cap leaves $0.10 today" in invoke_estimate().stdout
    monkeypatch.setenv("VEILLE_MODEL__DAILY_CAP", "inf")
    assert get_estimate()["left_today"] is None


def test_estimate_reports_unknown_price(input_directory, monkeypatch):
    write_reviews(input_directory / "a.jsonl", make_reviews(10))
    monkeypatch.delenv("VEILLE_MODEL__PRICE_IN")
    monkeypatch.delenv("VEILLE_MODEL__PRICE_OUT")
    monkeypatch.setenv("VEILLE_MODEL__NAME", "unlisted-cloud")
    output = invoke_estimate().stdout
    assert "price is unknown" in output
    assert "unknown cost, counted as $0.0" in output
    monkeypatch.setenv("VEILLE_MODEL__PROVIDER", "embedded")
    estimate = get_estimate()
    assert estimate["price_known"] is True
    assert estimate["to_ask"] == 10
    assert estimate["usage"]["cost"] == 0


def test_estimate_reports_unreadable_file_and_counts_others(input_directory):
    write_reviews(input_directory / "b.jsonl", make_reviews(10))
    (input_directory / "a.csv").write_text("id,note\n1,5\n")
    result = invoke_estimate("--json")
    assert json.loads(result.stdout)["to_ask"] == 10
    assert isinstance(result.exception, PermanentError)
    assert "a.csv" in str(result.exception)


def test_estimate_shows_columns_and_first_review(input_directory):
    (input_directory / "a.csv").write_text("Datum;Sterne;Fazit\n02.01.2027;4;Alles kam heil an.\n")
    output = invoke_estimate().stdout

    assert 'Columns: text = "Fazit", rating = "Sterne", date = "Datum"' in output
    assert "First review (2027-01-02, 4/5): Alles kam heil an." in output


def test_estimate_shows_sample_of_each_ambiguous_column(input_directory):
    (input_directory / "a.csv").write_text("n,aa,bb\n1,The lid cracked.,It arrived early.\n")
    result = invoke_estimate()

    assert isinstance(result.exception, PermanentError)
    assert 'Possible text in "bb": It arrived early.' in result.stdout
