import json

import pytest

from cli.commands.export import export_reviews
from job.classification.examples import load_examples
from shared.domain.errors import UsageError
from shared.domain.labels import Example
from tests.support.embedding import THEMES
from tests.support.reports import DATE, ReportBuilder, Row

EXPECTED_EXAMPLES = [
    Example('Livré vite,\nmais "cher"', {"delivery": "positive", "price": "negative"}, "mixed"),
    Example("- too slow", {"delivery": "negative"}, "negative"),
    Example("=1+1", {}, "neutral"),
    Example("Bad\n@support", {}, "negative"),
]


def write_jsonl(path, *rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


@pytest.fixture
def report_builder():
    return ReportBuilder(THEMES).add_file(
        "a.csv",
        [Row(example.text, example.sentiment, example.themes) for example in EXPECTED_EXAMPLES],
    )


def test_load_examples_reads_dataset_file(report_builder, tmp_path):
    report_builder.save_dataset(tmp_path)
    (path,) = tmp_path.glob("dataset/*/*.parquet")
    assert load_examples(path, THEMES) == EXPECTED_EXAMPLES


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_load_examples_reads_export(report_builder, tmp_path, name):
    report_builder.save_dataset(tmp_path)
    export_reviews(DATE, tmp_path / name, tmp_path)
    assert load_examples(tmp_path / name, THEMES) == EXPECTED_EXAMPLES


def test_load_examples_reads_french_spreadsheet_csv(tmp_path):
    lines = 'Text;Sentiment;Themes\r\nTrès cher;Négatif;"Price : négatif; support"\r\nBof;;\r\n'
    (path := tmp_path / "corrigé.csv").write_bytes(lines.encode("cp1252"))
    assert load_examples(path, THEMES) == [
        Example("Très cher", {"price": "negative", "support": None}, "negative"),
        Example("Bof", {}),
    ]


@pytest.mark.parametrize(
    ("value", "themes"),
    [
        (["price", "support"], {"price": None, "support": None}),
        ({"price": "negative"}, {"price": "negative"}),
        ([{"theme": "price", "sentiment": "neutral"}], {"price": "neutral"}),
        ("price:positive; price:negative", {"price": "mixed"}),
        ("help, returns:negative, price", {"help, returns": "negative", "price": None}),
        ([], {}),
        (None, {}),
    ],
)
def test_load_examples_parses_themes_as_list_object_or_string(tmp_path, value, themes):
    path = write_jsonl(tmp_path / "a.jsonl", {"text": "A review", "themes": value})
    assert load_examples(path, THEMES | {"help, returns": ""}) == [Example("A review", themes)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            {"text": "a", "themes": ["prices"]},
            'row 1: unknown theme "prices"; did you mean "price"',
        ),
        ({"text": "a", "themes": ["food"]}, "add it to .themes.*delivery, price, support"),
        ({"text": "a", "themes": [], "sentiment": "good"}, 'unknown sentiment "good"; use one of'),
        ({"text": "a", "topics": []}, 'no column "themes"'),
        ({"review": "a", "themes": []}, 'no column "text"'),
        ({"text": " ", "themes": []}, "no review"),
    ],
)
def test_load_examples_rejects_invalid_label_or_column_with_hint(tmp_path, row, message):
    with pytest.raises(UsageError, match=f"a.jsonl: .*{message}"):
        load_examples(write_jsonl(tmp_path / "a.jsonl", row), THEMES)


def test_load_examples_rejects_invalid_json_line(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a", "themes": []}\n{"text": \n')
    with pytest.raises(UsageError, match="row 2"):
        load_examples(path, THEMES)
