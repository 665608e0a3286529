"""Fills a home directory with years of ingestion days, without running each of them.

One small day is run, and its records, results and reports are copied to every other day. The
dataset, the identity indexes and the prediction cache are generated at their full size.
"""

import datetime as dt
import json
import os
import sqlite3

import msgspec
import numpy as np
import pyarrow.parquet as pq

from benchmarks.corpus import write_reviews
from benchmarks.generated_reviews import DATE_COUNT, FIRST_DATE, ReviewGenerator
from shared.analytics.issue_catalog import update_catalog
from shared.dataset.identity.index import ENTRY_DTYPE, FILE_DTYPE, DayIndex, save_index
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.dataset.schema import get_day_prefix
from shared.dataset.write_day import MAX_PART_ROWS
from shared.dataset.write_parts import ROW_GROUP_SIZE
from shared.domain.records import Day, File

_TEMPLATE_REVIEW_COUNT = 50


def generate_home(runner, texts, shape):
    """Store the reviews of `shape` in the empty home of `runner`, and return its days."""
    runner.environment["VEILLE_THEMES"] = json.dumps(shape.themes)
    path = write_reviews(runner.directory / "reviews.jsonl", texts[:_TEMPLATE_REVIEW_COUNT])
    last_date_indexes = np.arange(1, shape.day_count + 1) * DATE_COUNT // shape.day_count - 1
    dates = [FIRST_DATE + dt.timedelta(index) for index in last_date_indexes.tolist()]
    runner.time_run(path, str(dates[0]))
    platform = runner.open_platform()
    days = _copy_day(platform, str(dates[0]), map(str, dates[1:]))
    generator = ReviewGenerator(texts, shape, days[0].published_revision.summary.fingerprint)
    stop_rows = -(-(last_date_indexes + 1) * shape.review_count // DATE_COUNT)
    all_rows = np.split(np.arange(shape.review_count), stop_rows[:-1])
    for date, rows in zip(dates, all_rows, strict=True):
        (directory := runner.home / get_day_prefix(str(date))).mkdir(exist_ok=True)
        for index, start in enumerate(range(0, len(rows), MAX_PART_ROWS)):
            part = generator.build_part(date, rows[start : start + MAX_PART_ROWS])
            path = directory / f"part-{index:05}.parquet"
            pq.write_table(part, path, ROW_GROUP_SIZE, compression="zstd")
    if shape.issue_count:
        update_catalog(platform.object_store, lambda _: generator.build_catalog())
    with Dataset(platform.object_store) as dataset:  # Each daily report stores this index.
        dataset.get_date_range(Query(start_date=str(dates[-1])))
        dataset.save_date_index()
    return days


def generate_identity_indexes(runner, days, review_count):
    """Give `days` indexes of `review_count` reviews in total, with distinct ids and texts."""
    object_store, random = runner.open_platform().object_store, np.random.default_rng(0)
    for day in days:
        entries = np.zeros(-(-review_count // len(days)), ENTRY_DTYPE)
        for name in ("text_hash", "id_hash", "key"):
            entries[name] = random.integers(2**64, size=len(entries), dtype=np.uint64)
        entries["day"] = entries["date"] = dt.date.fromisoformat(day.id).toordinal()
        entries["id_number"], entries["id_length"], entries["is_distinctive"] = -1, 16, True
        save_index(object_store, day.identity_prefix, DayIndex(entries, np.zeros(1, FILE_DTYPE)))


def generate_cached_predictions(runner, count):
    """Add `count` copies of a cached prediction, under random keys."""
    database = sqlite3.connect(runner.home / ".state/answers.db")
    with database:
        database.execute(
            """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ?)
            INSERT INTO answers SELECT randomblob(16) AS key, (SELECT answer FROM answers LIMIT 1)
            FROM numbers ORDER BY key""",
            [count],
        )
    database.close()


def _copy_day(platform, source_date, dates):
    state_store, home = platform.state_store, platform.settings.home
    records = [state_store.get(Day, source_date), *state_store.find(File, day=source_date)]
    paths = [path for path in home.glob(f"*/{source_date}/**/*") if path.is_file()]
    copies = []
    for date in dates:
        for record in records:
            data = msgspec.json.encode(record.copy_with(version=""))
            data = data.replace(source_date.encode(), date.encode())
            copies.append(msgspec.json.decode(data, type=type(record)))
        for path in paths:
            copy = home / str(path.relative_to(home)).replace(source_date, date)
            if not copy.is_relative_to(home / "dataset"):
                copy.parent.mkdir(parents=True, exist_ok=True)
                os.link(path, copy)
    state_store.commit(*copies)
    return state_store.find(Day)
