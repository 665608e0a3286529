"""Encodes test input files in each supported format, and reads them with `ReviewReader`."""

import csv
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Rejected, Review
from shared.dataset.identity.resolution import FileRows, resolve_day
from shared.dataset.identity.rows import IDENTITY_DTYPE, compute_row_identity
from shared.settings.input import InputSettings


def read_file(content, name="avis.csv", day=None, **settings):
    """Read `content` (text or bytes) as a file called `name`, with the `[input]` `settings`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ReadResult(ReviewReader(path, name, InputSettings(**settings), day))


class ReadResult:
    def __init__(self, reader):
        self.rows = list(reader)
        self.columns = reader.columns
        self.source = reader.source
        self.warnings = tuple(map(str, reader.warnings))
        self.reviews = [row for row in self.rows if isinstance(row, Review)]
        self.rejected = {row.row: row.reason for row in self.rows if isinstance(row, Rejected)}
        self.texts = [review.text for review in self.reviews]
        self.ratings = [review.rating for review in self.reviews]
        self.dates = [review.date and str(review.date) for review in self.reviews]
        self.identities = [compute_identity(review) for review in self.reviews]
        self.without_text_count = len(self.rows) - len(self.reviews) - len(self.rejected)


def compute_identity(review):
    return compute_row_identity(
        review.text, review.rating, review.date, review.time, review.source_id, review.dimensions
    )


def resolve_keys(*results):
    """Deduplicate the reviews of `results` as one day's files, and return each review's key."""
    files = [
        FileRows(
            name=f"avis-2027-01-{index + 1:02}.csv",
            source=result.source or "avis",
            content_hash=repr(result.rows),
            row_count=len(result.rows),
            identities=np.frombuffer(bytearray().join(result.identities), IDENTITY_DTYPE),
            row_numbers=np.array([review.row for review in result.reviews]),
        )
        for index, result in enumerate(results)
    ]
    return resolve_day(None, "2027-02-03", files, (), ()).keys.tolist()


def encode_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def convert_to_objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def encode_json_lines(objects):
    return "".join(json.dumps(item, default=str, ensure_ascii=False) + "\n" for item in objects)


def encode_parquet(objects):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(objects), file)
    return file.getvalue()


def encode_xlsx(rows=None, *, origin=(0, 0), edit_last_sheet=None, **sheets):
    file = io.BytesIO()
    options = {
        "in_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "default_date_format": "dd/mm/yyyy hh:mm",
    }
    with xlsxwriter.Workbook(file, options) as workbook:
        for name, sheet_rows in (sheets or {"Feuil1": rows}).items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(sheet_rows, origin[0]):
                sheet.write_row(row_index, origin[1], row)
        if edit_last_sheet:
            edit_last_sheet(sheet)
    return file.getvalue()


ENCODERS = {
    "a.csv": encode_csv,
    "a.tsv": lambda rows: encode_csv(rows, delimiter="\t").encode("utf-16"),
    "a.json": lambda rows: json.dumps(convert_to_objects(rows), default=str, indent=2),
    "a.jsonl": lambda rows: encode_json_lines(convert_to_objects(rows)),
    "a.xlsx": encode_xlsx,
    "a.parquet": lambda rows: encode_parquet(convert_to_objects(rows)),
}
