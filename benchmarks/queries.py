"""Times `veille report` and the explorer's views on five years of generated reviews."""

import datetime as dt
import itertools
import random
import re
import signal
import statistics
import time
from urllib.parse import urlencode
from urllib.request import urlopen

import pyarrow.parquet as pq

from benchmarks.generated_home import generate_home
from benchmarks.generated_reviews import (
    COUNTRIES,
    DATE_COUNT,
    LAST_DATE,
    SOURCES,
    HistoryShape,
)
from benchmarks.veille import TIMEOUT_SECONDS, VeilleRunner
from shared.dataset.schema import DATASET_PREFIX
from tests.support.fakes.model import ModelServer
from tests.support.waiting import wait_until

SHAPES = {
    "100,000 reviews": HistoryShape(100_000, issue_count=1000),
    "1,000,000 reviews": HistoryShape(1_000_000, issue_count=1000),
    "1,000,000, loaded in one day": HistoryShape(1_000_000, day_count=1, issue_count=1000),
    "1,000,000, 100 themes, 10,000 issues": HistoryShape(
        1_000_000, theme_count=100, issue_count=10_000
    ),
}
REPORT_ARGUMENTS = {
    "everything": (),
    "quarter": ("--from", "2026-10-01", "--to", "2026-12-31"),
}
REPORT_RUN_COUNT = 3
PERIOD_DAY_COUNTS = (7, 30, 90, 365, DATE_COUNT)
VIEW_TARGET_SECONDS = 0.5


def run_benchmark(corpus, output_directory, results):
    metrics = results.metrics["queries"] = {}
    for index, (name, shape) in enumerate(SHAPES.items()):
        with ModelServer() as server:
            runner = VeilleRunner(output_directory / str(index), server)
            generate_home(runner, corpus.short_texts, shape)
        values = metrics[name] = measure_reports(runner, shape) | measure_explorer(runner, shape)
        results.add_row(
            "queries",
            name,
            *(f"{values[f'{key}_seconds']:.1f}" for key in (*REPORT_ARGUMENTS, "first_view")),
            *(f"{values[f'{key}_view_seconds']:.2f}" for key in ("median", "p95")),
            f"{values['fast_view_share']:.0%}",
            f"{values['explorer_megabytes']:,.0f}",
        )
    small, large, *_ = metrics.values()
    report_ratio, view_ratio = (
        large[key] / small[key] for key in ("everything_seconds", "mean_view_seconds")
    )
    results.add_row(
        "pipeline",
        "Queries on 1,000,000 reviews, relative to 100,000",
        f"{report_ratio:.1f} times for a report, {view_ratio:.1f} times for a view",
    )


def measure_reports(runner, shape):
    runner.time_command("report", "--json")
    if (review_count := runner.read_json_output()["totals"]["reviews"]) != shape.review_count:
        raise RuntimeError(f"Expected {shape.review_count} reviews, got {review_count}.")
    return {
        f"{name}_seconds": statistics.median(
            runner.time_command("report", *arguments) for _ in range(REPORT_RUN_COUNT)
        )
        for name, arguments in REPORT_ARGUMENTS.items()
    }


def measure_explorer(runner, shape):
    paths, started_at = list(_iter_view_paths(runner, shape)), time.monotonic()
    with runner.start_command("explore", "--port", "0") as process:
        match = wait_until(lambda: re.search(r"http://\S+(?=/)", runner.read_output()))
        _time_request(match[0])
        first_view_seconds = time.monotonic() - started_at
        seconds_by_path = {path: _time_request(match[0] + path) for path in paths}
        process.send_signal(signal.SIGINT)
        process.wait()
    seconds = list(seconds_by_path.values())
    return {
        "first_view_seconds": first_view_seconds,
        "mean_view_seconds": statistics.mean(seconds),
        "median_view_seconds": statistics.median(seconds),
        "p95_view_seconds": statistics.quantiles(seconds, n=20)[-1],
        "fast_view_share": statistics.mean(value < VIEW_TARGET_SECONDS for value in seconds),
        "explorer_megabytes": runner.read_peak_megabytes("command"),
        "view_seconds": seconds_by_path,
    }


def _iter_view_paths(runner, shape):
    """Yield each view for each period length, without a filter and with one.

    The requests of one length have different dates, so that none reuses a cached result.
    """
    generator, offsets = random.Random(0), itertools.count(1)
    last_part = max(runner.home.glob(f"{DATASET_PREFIX}*/*.parquet"))
    reviews = pq.read_table(last_part, columns=["key", "day", "issue", "text"]).to_pylist()
    complaints = [review for review in reviews[-1000:] if review["issue"]]
    for day_count, has_filter in itertools.product(PERIOD_DAY_COUNTS, (False, True)):
        review, theme = generator.choice(complaints), generator.choice(list(shape.themes))
        segments = {"source": SOURCES, "country": COUNTRIES, "rating": "12345"}
        for path, parameters in (
            ("/", {}),
            ("/themes", {}),
            ("/theme", {"theme": theme}),
            ("/issues", {}),
            ("/issue", {"issue": review["issue"]}),
            ("/compare", {"by": generator.choice(["source", "country", "app_version"])}),
            ("/reviews", {"order": generator.choice(["newest", "lowest_rating"])}),
            ("/reviews", {"theme": theme, "sentiment": "negative", "page": 3}),
            ("/reviews", {"q": max(review["text"].split()[:-1], key=len)}),
        ):
            end_date = LAST_DATE - dt.timedelta(next(offsets) % 18)
            parameters |= {"from": end_date - dt.timedelta(day_count - 1), "to": end_date}
            if has_filter:
                key = generator.choice(list(segments))
                parameters[key] = generator.choice(segments[key])
            yield f"{path}?{urlencode(parameters)}"
    review = complaints[0]
    yield from (f"{path}?key={review['key']}" for path in ("/review", "/review/labels"))
    yield from ("/days", f"/days/{review['day']}", f"/reports/{review['day']}/report.html")


def _time_request(url):
    started_at = time.monotonic()
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        response.read()
    return time.monotonic() - started_at
