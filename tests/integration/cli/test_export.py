import csv
import datetime as dt
import io

import openpyxl
import pytest

from cli.commands.export import export_reviews
from shared.dataset import export
from shared.domain.errors import PermanentError, UsageError, VeilleError
from tests.support.reports import DATE, ReportBuilder, Row

MIXED_ROW = Row(
    'Livré vite,\nmais "cher" 😕', "mixed", {"delivery": "positive", "price": "negative"}, 3.5, DATE
)
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "{=1+1}", "a;=1+1", "a\n-SUM(1)"]


@pytest.fixture
def run_export(tmp_path, capsysbinary):
    def invoke_export(builder, name=None):
        builder.save_dataset(tmp_path)
        export_reviews(DATE, name and tmp_path / name, tmp_path)
        return tmp_path / name if name else capsysbinary.readouterr().out.decode()

    return invoke_export


def parse_csv(text, **options):
    return list(csv.reader(io.StringIO(text, newline=""), **options))


def test_export_writes_csv_to_stdout_without_duplicates(run_export):
    builder = ReportBuilder().add_file(
        "a.csv", [MIXED_ROW, MIXED_ROW._replace(counted=False), Row("Plain")]
    )
    themes = "delivery:positive; price:negative"
    assert parse_csv(run_export(builder)) == [
        [
            "file",
            "row",
            "key",
            "date",
            "rating",
            "text",
            "sentiment",
            "themes",
            "source",
            "source_id",
            "issue",
        ],
        ["a.csv", "2", f"{2:016x}", DATE, "3.5", MIXED_ROW.text, "mixed", themes, "shop", "", ""],
        ["a.csv", "4", f"{4:016x}", "", "", "Plain", "neutral", "", "shop", "", ""],
    ]


def test_export_writes_only_header_for_empty_day(run_export):
    assert len(parse_csv(run_export(ReportBuilder()))) == 1


@pytest.mark.parametrize("separator", ",;")
def test_export_csv_escapes_formulas_for_either_separator(run_export, separator):
    builder = ReportBuilder().add_file("=a\x1b[2J.csv", [Row(text) for text in FORMULAS])
    text = run_export(builder, "out.csv").read_text("utf-8-sig")
    first_characters = {
        cell.strip()[:1] for line in parse_csv(text, delimiter=separator) for cell in line
    }
    assert not first_characters & set("=+-@")
    assert "\x1b" not in text
    assert [line[5].replace("'", "") for line in parse_csv(text)[1:]] == FORMULAS


def test_export_csv_does_not_escape_bullet_lists(run_export):
    text = "Pros:\n- quick\n+ cheap; 2+2=4 @ home"
    assert parse_csv(run_export(ReportBuilder().add_file("a.csv", [Row(text)])))[1][5] == text


def test_export_xlsx_preserves_numbers_dates_and_text(run_export):
    texts = [*FORMULAS, "https://example.com", "007", "<r><t>a</t></r>", "<r>&</r>"]
    builder = ReportBuilder().add_file("a.csv", [MIXED_ROW, *map(Row, texts)])
    _, first_row, *other_rows = openpyxl.load_workbook(run_export(builder, "out.XLSX")).active.rows
    assert [cell.value for cell in first_row[1:6]] == [
        *(2, f"{2:016x}", dt.datetime.fromisoformat(DATE), 3.5, MIXED_ROW.text)
    ]
    text_cells = [(row[5].value, row[5].data_type, row[5].hyperlink) for row in other_rows]
    assert text_cells == [(text, "s", None) for text in texts]


def test_export_xlsx_splits_sheets_and_warns_about_truncated_text(
    run_export, monkeypatch, capsysbinary
):
    monkeypatch.setattr(export, "MAX_SHEET_ROWS", 2)
    builder = ReportBuilder().add_file("a.csv", [MIXED_ROW] * 4 + [Row("long " * 8000)])
    workbook = openpyxl.load_workbook(run_export(builder, "out.xlsx"))
    assert [[cell.value for cell in sheet["B"][1:]] for sheet in workbook] == [[2, 3], [4, 5], [6]]
    assert b"a.csv, row 6: truncated" in capsysbinary.readouterr().err


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_export_keeps_existing_file_on_failure(run_export, tmp_path, name):
    path = run_export(ReportBuilder().add_file("a.csv", [MIXED_ROW]), name)
    previous_content = path.read_bytes()
    (tmp_path / "dataset" / DATE / "part-1.parquet").write_bytes(b"corrupt")
    with pytest.raises(VeilleError, match="could not be read"):
        export_reviews(DATE, path, tmp_path)
    assert path.read_bytes() == previous_content


@pytest.mark.parametrize(
    ("date", "name", "error", "expected_message"),
    [
        ("01/03/2027", "out.csv", UsageError, "YYYY-MM-DD"),
        (DATE, "out.pdf", UsageError, ".csv or .xlsx"),
        (DATE, "missing/out.csv", UsageError, "no such directory"),
        (DATE, "out.csv", PermanentError, "has no report"),
    ],
)
def test_export_rejects_invalid_arguments(tmp_path, date, name, error, expected_message):
    with pytest.raises(error, match=expected_message):
        export_reviews(date, tmp_path / name, tmp_path)
    assert not (tmp_path / name).exists()
