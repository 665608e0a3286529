"""Measures the duration and memory of a small day on five years of days, against an empty home."""

import datetime as dt
import json
import statistics

from benchmarks.generated_home import (
    generate_cached_predictions,
    generate_home,
    generate_identity_indexes,
)
from benchmarks.generated_reviews import COUNTRIES, LAST_DATE, HistoryShape
from benchmarks.veille import VeilleRunner
from tests.support.fakes.model import ModelServer

STORED_COUNT = 5_000_000
DAY_REVIEW_COUNT = 1000
RUN_COUNT = 3


def run_benchmark(corpus, output_directory, results):
    with ModelServer() as server:
        runner = VeilleRunner(output_directory / "full", server)
        days = generate_home(runner, corpus.short_texts, HistoryShape(STORED_COUNT))
        generate_identity_indexes(runner, days, STORED_COUNT)
        generate_cached_predictions(runner, STORED_COUNT)
        # The first run only creates the merged hashes and the monthly pages of the history.
        _, *runs = (_measure_day(runner, corpus, index) for index in range(RUN_COUNT + 1))
        themes = {"VEILLE_THEMES": runner.environment["VEILLE_THEMES"]}
        empty_runs = [
            _measure_day(VeilleRunner(output_directory / str(index), server, **themes), corpus, 0)
            for index in range(RUN_COUNT)
        ]
    seconds, empty_seconds = (
        statistics.median(seconds for seconds, _ in items) for items in (runs, empty_runs)
    )
    megabytes = max(megabytes for _, megabytes in runs)
    results.metrics["history"] = {
        "seconds": seconds,
        "empty_seconds": empty_seconds,
        "peak_megabytes": megabytes,
    }
    results.add_row(
        "pipeline",
        f"{DAY_REVIEW_COUNT:,} reviews on {STORED_COUNT:,} stored",
        f"{seconds:.1f} s ({empty_seconds:.1f} s on none), {megabytes:.0f} MB",
    )


def _measure_day(runner, corpus, day_index):
    """Return the duration of `veille run`, and the sum of its processes' peak megabytes."""
    date, path = str(LAST_DATE + dt.timedelta(day_index + 1)), runner.directory / "reviews.jsonl"
    rows = (
        {
            "id": f"{date}-{index}",
            "text": f"{text} {date}",
            "rating": index % 5 + 1,
            "date": date,
            "country": COUNTRIES[index % len(COUNTRIES)],
        }
        for index, text in enumerate(corpus.generate_unique_texts(DAY_REVIEW_COUNT))
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    seconds = runner.time_run(path, date)
    if (review_count := runner.read_review_count(date)) != DAY_REVIEW_COUNT:
        raise RuntimeError(f"Expected {DAY_REVIEW_COUNT} reviews on {date}, got {review_count}.")
    return seconds, runner.read_peak_megabytes() + runner.read_peak_megabytes("command")
