"""Measures the speed and the peak memory of the file reader in each format.

Run `python -m benchmarks.reader PATH [--rows ROW_COUNT]`, where PATH holds files of reviews.
"""

import argparse
import csv
import datetime as dt
import json
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

from benchmarks.corpus import Corpus
from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Review
from shared.settings.input import InputSettings

HEADER = ("id", "date", "rating", "country", "text")
COUNTRIES = ("FR", "US", "GB", "CA", "BE", "CH", "IE")
START_TIME = dt.datetime.fromisoformat("2026-01-01 00:00:00")


def generate_rows(texts):
    for index, text in enumerate(texts):
        timestamp = START_TIME + dt.timedelta(seconds=29 * index)
        yield f"review-{index}", timestamp, index * 7 % 5 + 1, COUNTRIES[index % 7], text


def encode_object(row):
    return json.dumps(dict(zip(HEADER, row, strict=True)), default=str, ensure_ascii=False)


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows((HEADER, *rows))


def write_json_lines(path, rows):
    path.write_text("".join(f"{encode_object(row)}\n" for row in rows), "utf-8")


def write_json_document(path, rows):
    path.write_text('{"reviews": [\n' + ",\n".join(map(encode_object, rows)) + "]}", "utf-8")


def write_parquet(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table(dict(zip(HEADER, zip(*rows, strict=True), strict=True))), path)


def write_xlsx(path, rows):
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(path, options | {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate((HEADER, *rows)):
            sheet.write_row(index, 0, row)


FORMATS = {
    "CSV": ("reviews.csv", write_csv),
    "JSON Lines": ("reviews.jsonl", write_json_lines),
    "JSON document": ("reviews.json", write_json_document),
    "Parquet": ("reviews.parquet", write_parquet),
    "xlsx": ("reviews.xlsx", write_xlsx),
}


def measure_reader(path):
    """Return the review count of `path`, the CPU seconds, and the process's peak memory in MB."""
    started_at = time.process_time()
    review_count = sum(
        type(row) is Review for row in ReviewReader(path, path.name, InputSettings())
    )
    cpu_seconds = time.process_time() - started_at
    # Unlike `ru_maxrss`, VmHWM excludes the memory of the parent process.
    peak_kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return review_count, cpu_seconds, int(peak_kilobytes) / 1024


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reader")
    parser.add_argument("path", type=Path, help="a review file or directory")
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows per file")
    arguments = parser.parse_args()
    rows = list(generate_rows(Corpus(arguments.path).generate_unique_texts(arguments.rows)))
    print("| Format | File size | Rows per CPU second | Peak memory |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory(prefix="veille-bench-") as directory,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for format_name, (file_name, write_file) in FORMATS.items():
            write_file(path := Path(directory, file_name), rows)
            review_count, cpu_seconds, peak_megabytes = pool.apply(measure_reader, (path,))
            assert review_count == len(rows), f"{file_name} gave {review_count:,} reviews"
            print(
                f"| {format_name} | {path.stat().st_size / 1e6:.0f} MB "
                f"| {round(review_count / cpu_seconds, -3):,.0f} | {peak_megabytes:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
