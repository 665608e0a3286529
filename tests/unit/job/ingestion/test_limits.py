"""Tests size limits and unsupported files."""

import gzip
import io
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from job.ingestion import limits
from job.ingestion.formats import parquet_limits
from job.ingestion.reader import ReviewReader
from job.ingestion.record_reader import read_records
from shared.domain.errors import InvalidFileError
from shared.i18n.messages import render_message
from shared.settings.input import InputSettings
from tests.support.input_files import ENCODERS, encode_parquet, encode_xlsx, read_file

TABLE = [["id", "text"], *([index, "Bien " * 200] for index in range(20))]
XLS_PATH = Path(__file__).parents[3] / "fixtures" / "exports" / "excel_97.xls"


@pytest.mark.parametrize(
    ("limit", "name", "content", "unit"),
    [
        ("MAX_FILE_BYTES", "a.csv", b"x" * 10_001, "bytes"),
        ("MAX_FILE_BYTES", "a.csv.gz", gzip.compress(b"x" * 10_001), "decompressed bytes"),
        ("MAX_FILE_BYTES", "a.parquet", ENCODERS["a.parquet"](TABLE), "decompressed bytes"),
        ("MAX_WORKBOOK_BYTES", "a.xlsx", encode_xlsx(TABLE), "decompressed bytes for a workbook"),
        ("MAX_PARQUET_ROWS", "a.parquet", encode_parquet([{"text": "a"}] * 10_001), "rows"),
        ("MAX_COLUMNS", "a.csv", b"text,id" + b",x" * 10_000 + b"\na\n", "columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reader_fails_when_file_exceeds_limit(limit, name, content, unit, monkeypatch):
    monkeypatch.setattr(limits, limit, 10_000)

    with pytest.raises(InvalidFileError, match=f"{name}: over the limit of 10,000 {unit}"):
        read_file(content, name)


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        ('{"x": [' + "1000000, " * 50_000 + "1]}", "over the limit of 10,000 characters"),
        ('[{"text": "' + "x" * 3_000_000 + '"}]', "a string of over 5,000 characters"),
        ('[{"a":' * 10_000, "nested more than 32 levels"),
    ],
    ids=["buffered_values", "string_length", "nesting"],
)
def test_reader_fails_when_streamed_json_exceeds_limit(content, expected_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 5000)
    monkeypatch.setattr(limits, "MAX_JSON_BUFFERED_CHARACTERS", 10_000)

    with pytest.raises(InvalidFileError, match=expected_error):
        read_file(content, "a.json")


def test_file_error_is_translated_with_nested_message():
    with pytest.raises(InvalidFileError) as raised:
        read_file(",".join(f"c{index}" for index in range(32)) + "\n")

    assert '"c29" et 2 de plus' in render_message(raised.value.reason, "fr")


def test_reader_fails_on_oversized_sheet_before_loading():
    content = encode_xlsx(TABLE, edit_last_sheet=lambda sheet: sheet.write("XFD1048576", "x"))

    with pytest.raises(InvalidFileError, match="a sheet reaches cell XFD1048576"):
        read_file(content, "a.xlsx")


def encode_ods(last_row, empty_row_count=1_000_000):
    """Encode one review, the empty styled cells that LibreOffice writes, and `last_row`."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    empty_cells = '<table:table-cell table:number-columns-repeated="60"/>'
    rows = [(1, cell.format("text")), (1, cell.format("Bien")), (empty_row_count, empty_cells)]
    table = "".join(
        f'<table:table-row table:number-rows-repeated="{repeat_count}">{cells}</table:table-row>'
        for repeat_count, cells in [*rows, (1, empty_cells + "".join(map(cell.format, last_row)))]
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    return file.getvalue()


def test_ods_cell_limit_counts_only_non_empty_cells():
    assert read_file(encode_ods([]), "a.ods").texts == ["Bien"]
    with pytest.raises(InvalidFileError, match="a sheet reaches cell BI1000003"):
        read_file(encode_ods(["x"]), "a.ods")


def test_reader_fails_on_deeply_nested_document():
    with pytest.raises(InvalidFileError, match="nested more than 32 levels"):
        read_file('[{"a":' * 100_000, "a.json")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("length", "reason"),
    [(50_001, limits.REVIEW_TOO_LONG), (limits.MAX_ROW_CHARACTERS, limits.ROW_TOO_LONG)],
)
def test_oversized_review_rejects_only_its_row(name, length, reason):
    table = [["id", "text"], [1, "x" * length], [2, "y" * 50_000]]
    result = read_file(ENCODERS[name](table), name)

    assert list(result.rejected.values()) == [reason]
    assert result.texts == ["y" * 50_000]


@pytest.mark.parametrize("content", [b"", gzip.compress(b"text\nBien\n")[:-4]])
def test_truncated_gzip_fails_before_first_row(content, tmp_path):
    (path := tmp_path / "input").write_bytes(content)

    with pytest.raises(InvalidFileError, match=r"a\.csv\.gz: corrupt, truncated"):
        next(iter(ReviewReader(path, "a.csv.gz", InputSettings())))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.7", "unsupported file format"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text in UTF-8"),
        ("a.csv", b"<!DOCTYPE html>\n<title>Sign in</title>\n", "no column of review text"),
    ],
)
def test_reader_fails_on_unsupported_content(name, content, cause):
    with pytest.raises(InvalidFileError, match=f"{name}: {cause}"):
        read_file(content, name)


def test_read_records_yields_raw_values_and_fails_on_invalid_row(tmp_path):
    (path := tmp_path / "input").write_text('{"text": "a", "themes": ["prix"]}\nnot json\n')
    records = read_records(path, "a.jsonl")

    assert next(records) == (1, {"text": "a", "themes": ["prix"]})
    with pytest.raises(InvalidFileError, match=r"a\.jsonl: row 2: the line is not valid JSON"):
        next(records)


def encode_repeated_parquet_value(row_count, is_list):
    values = pa.DictionaryArray.from_arrays(pa.array([0] * row_count), pa.array(["a" * 1_000_000]))
    file = io.BytesIO()
    column = pa.ListArray.from_arrays([0, row_count], values) if is_list else values
    pq.write_table(pa.table({"text": column}), file, compression="zstd", store_schema=False)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("a.parquet", lambda: encode_repeated_parquet_value(1500, is_list=False)),
        ("a.parquet", lambda: encode_repeated_parquet_value(200, is_list=True)),
        ("a.xlsx", lambda: encode_xlsx([["text"], *[["a" * 32_000]] * 4000])),
        ("a.ods", lambda: encode_ods(['<text:s text:c="2000000000"/>'], empty_row_count=1)),
    ],
)
def test_small_file_that_expands_fails_before_first_row(name, encode, tmp_path):
    (path := tmp_path / "input").write_bytes(encode())

    with pytest.raises(InvalidFileError, match="its content expands to over"):
        next(iter(ReviewReader(path, name, InputSettings())))


def encode_archive(*member_names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in member_names:
            archive.writestr(name, "")
    return file.getvalue()


def test_binary_workbook_fails_before_loading():
    content = encode_archive("xl/workbook.bin", "xl/worksheets/sheet1.bin")

    with pytest.raises(InvalidFileError, match=r"a\.xlsx: .* \.xlsb format; save it as \.xlsx"):
        read_file(content, "a.xlsx")


def test_xls_with_embedded_archive_is_measured(monkeypatch):
    content = XLS_PATH.read_bytes() + encode_archive("theme/theme/theme1.xml")

    assert read_file(content, "a.xls").texts == ["Très bien", "Déçue"]
    monkeypatch.setattr(limits, "MIN_EXPANSION_LIMIT_BYTES", 10)
    monkeypatch.setattr(limits, "MAX_EXPANSION_RATIO", 0)
    with pytest.raises(InvalidFileError, match="its content expands to over 10 bytes"):
        read_file(content, "a.xls")


def test_parquet_expansion_after_partial_scan_fails_while_decoding(monkeypatch):
    monkeypatch.setattr(parquet_limits, "_SCAN_BATCH_ROWS", 1)
    monkeypatch.setattr(parquet_limits, "_MAX_SCAN_DICTIONARY_BYTES", 0)
    monkeypatch.setattr(limits, "MIN_EXPANSION_LIMIT_BYTES", 2_000_000)

    with pytest.raises(InvalidFileError, match="its content expands to over 20,000,000 bytes"):
        read_file(encode_repeated_parquet_value(100, is_list=False), "a.parquet")
