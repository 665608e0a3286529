"""Compares files in real export formats with the results in expected.json."""

import json
from collections import Counter
from pathlib import Path

import pytest

from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Rejected, Review, WithoutText
from shared.domain.errors import InvalidFileError
from shared.i18n.messages import build_message
from shared.settings.input import InputSettings
from tests.support.input_files import ReadResult, resolve_keys

EXPORTS_DIRECTORY = Path(__file__).parents[3] / "fixtures" / "exports"
EXPECTED = json.loads((EXPORTS_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
MORE_EXPORTS_DIRECTORY = EXPORTS_DIRECTORY.with_name("more_exports")
MORE_EXPECTED = json.loads((MORE_EXPORTS_DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def create_reader(name):
    return ReviewReader(EXPORTS_DIRECTORY / name, name, InputSettings())


@pytest.mark.parametrize("name", [name for name in EXPECTED if "texts" in EXPECTED[name]])
def test_export_yields_expected_rows(name):
    expected = EXPECTED[name]
    result = ReadResult(create_reader(name))
    rows, reviews = result.rows, result.reviews
    unique_reviews = list(dict(zip(resolve_keys(result), reviews, strict=True)).values())

    assert [review.text for review in unique_reviews] == expected["texts"]
    assert len(unique_reviews) == expected["reviews"]
    assert len(reviews) - len(unique_reviews) == expected["duplicates"]
    assert sum(isinstance(row, WithoutText) for row in rows) == expected["without_text"]
    assert sum(isinstance(row, Rejected) for row in rows) == expected["rejected"]
    if "ratings" in expected:
        assert [review.rating for review in unique_reviews] == expected["ratings"]


@pytest.mark.parametrize("name", MORE_EXPECTED)
def test_export_of_other_tool_or_language_yields_expected_values(name):
    expected = dict(MORE_EXPECTED[name])
    settings = InputSettings(**expected.pop("settings", {}))
    rows = list(ReviewReader(MORE_EXPORTS_DIRECTORY / name, name, settings))
    reviews = [row for row in rows if isinstance(row, Review)]
    actual = {
        "rows": len(rows),
        "reviews": len(reviews),
        "first_text": reviews[0].text,
        "last_text": reviews[-1].text,
        "first_date": reviews[0].date and str(reviews[0].date),
        "first_rating": reviews[0].rating,
    }

    assert {key: actual[key] for key in expected} == expected


@pytest.mark.parametrize("name", ["cut_short.csv.gz", "no_text_column.csv"])
def test_invalid_export_error_names_cause(name):
    with pytest.raises(InvalidFileError, match=EXPECTED[name]["fails_naming"]):
        list(create_reader(name))


def test_unterminated_quote_rejects_only_its_row():
    first_row, *other_rows = create_reader("unclosed_quote.csv")

    assert first_row == Rejected(2, build_message("unterminated_quote"))
    assert [row.text for row in other_rows] == [
        f"Commande {index} livrée à temps" for index in range(19)
    ]


@pytest.mark.parametrize(
    ("name", "source", "text", "id"),
    [
        (
            "reviews_com.example.shop_202701.csv",
            "Google Play (com.example.shop)",
            "Review Text",
            "Review Link",
        ),
        ("app_store.json", "App Store", "attributes.body", "id"),
        ("trustpilot.csv", "Trustpilot", "Review Content", "Review Id"),
    ],
)
def test_known_export_is_detected_without_settings(name, source, text, id):
    reader = create_reader(name)
    dates = {str(row.date) for row in reader if isinstance(row, Review)}

    assert dates == {"2027-01-03"}
    assert reader.source == source
    assert reader.columns["text"] == text
    assert reader.columns["id"] == id
    assert reader.warnings == ()


def test_example_files_have_expected_row_counts():
    paths = sorted((Path(__file__).parents[4] / "examples" / "reviews").iterdir())
    results = [ReadResult(ReviewReader(path, path.name, InputSettings())) for path in paths]
    rows = [row for result in results for row in result.rows]

    assert Counter(map(type, rows)) == {Review: 273, WithoutText: 5, Rejected: 2}
    assert len(set(resolve_keys(*results))) == 269


def test_invalid_parquet_column_metadata_does_not_abort_process():
    with pytest.raises(InvalidFileError, match="corrupt"):
        list(create_reader("corrupt_metadata.parquet"))
