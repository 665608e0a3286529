"""Measures the duration of each command and function in a new process."""

import csv
import itertools
import json
import subprocess
import sys
import time
from collections import defaultdict
from typing import NamedTuple

from benchmarks.corpus import write_reviews
from benchmarks.environments import BUILD_DIRECTORY
from benchmarks.provider import THEMES
from benchmarks.veille import DATE, TIMEOUT_SECONDS, VeilleRunner
from shared.domain.events import CloseDay, ExecutionEnded
from shared.platforms.clock import SystemClock
from shared.settings.sources import SourceSettings
from shared.storage import paths
from shared.storage.transactions import read_slots
from tests.support.fakes.model import ModelServer
from tests.support.fakes.model_labels import compute_fake_labels
from tests.support.fakes.review_stores import FakeTrustpilot, StoreReview
from tests.support.waiting import wait_until

SMALL_ROW_COUNT = 10
MEDIUM_ROW_COUNT = 10_000
LARGE_ROW_COUNT = 100_000
MAX_SAMPLE_ROW_COUNT = 10_000
"""The limit for `veille eval` and `veille fetch`."""
CORRECTION_COUNT = 5

_MANY_THEMES = {
    f"{prefix}{suffix}": f"What customers say about {prefix}{suffix}"
    for prefix, suffix in itertools.product(
        ["back", "day", "fire", "foot", "hand", "home", "life", "night", "side", "water"],
        ["board", "book", "house", "light", "line", "mark", "room", "stone", "time", "work"],
    )
}


class Workload(NamedTuple):
    texts: list[str]
    themes: dict[str, str] = THEMES
    file_count: int = 1

    def write_files(self, directory):
        for index in range(self.file_count):
            write_reviews(directory / f"{index}.jsonl", self.texts[index :: self.file_count])
        return directory


def run_benchmark(corpus, output_directory, results):
    timings = {}
    for name, workload in build_workloads(corpus).items():
        variables = {"VEILLE_THEMES": json.dumps(workload.themes), "VEILLE_EXPLORER__PORT": "0"}
        with ModelServer() as server:
            command_runner, function_runner = (
                VeilleRunner(output_directory / name / kind, server, **variables)
                for kind in ("commands", "functions")
            )
            timings[name] = dict(time_commands(command_runner, workload))
            timings[name] |= _time_functions(function_runner, workload)
    results.metrics["timings"] = timings
    for measure in timings["few"]:
        cells = (f"{column[measure]:.2f}" for column in timings.values())
        results.add_row("timings", measure, *cells)


def build_workloads(corpus):
    texts = list(corpus.generate_unique_texts(LARGE_ROW_COUNT))
    long_texts = itertools.cycle(corpus.long_texts or corpus.short_texts)
    return {
        "few": Workload(texts[:SMALL_ROW_COUNT]),
        "large": Workload(texts),
        "long": Workload([f"{next(long_texts)} #{index}" for index in range(MEDIUM_ROW_COUNT)]),
        "themes": Workload(texts[:MEDIUM_ROW_COUNT], _MANY_THEMES),
        "files": Workload(texts[:MEDIUM_ROW_COUNT], file_count=1000),
    }


def time_commands(runner, workload):
    """Yield each measure with its seconds. Each command acts on the state of the previous ones."""

    def time_command(name, *arguments, note=""):
        return f"`veille {name}`{note}", runner.time_command(name, *arguments)

    input_path = workload.write_files(runner.directory / "in")
    sample_texts = workload.texts[:MAX_SAMPLE_ROW_COUNT]
    yield time_command("--help")
    yield time_command("doctor")
    yield time_command("estimate", input_path)
    yield time_command("run", input_path, "--date", DATE)
    yield time_command("run", input_path, "--date", DATE, note=", already done")
    yield time_command("replay", DATE, note=", already done")
    yield time_command("status")
    yield "`veille status DATE`", runner.time_command("status", DATE)
    yield time_command("report")
    yield time_command("issues")
    yield "`veille explore`, until it listens", _time_startup(runner, "explore")
    yield time_command("export", "--output", export_path := runner.directory / "export.csv")
    key = _edit_export(export_path)
    yield time_command("correct", export_path)
    yield time_command("train", "--yes")
    runner.environment["VEILLE_THEMES"] = json.dumps(
        {name: f"{description}." for name, description in workload.themes.items()}
    )
    yield time_command("relabel", "--yes")
    yield time_command("eval", write_examples(runner.directory, sample_texts, workload.themes))
    yield time_command("forget", key, "--yes")
    yield time_command("remove", DATE, "0.jsonl")
    yield time_command("cancel", DATE)
    yield time_command("dead-letters")
    yield "`veille fetch`", _time_fetch(runner, sample_texts)
    yield time_command("init")


def _time_startup(runner, command):
    started_at = time.monotonic()
    with runner.start_command(command):
        wait_until(lambda: "http://" in runner.read_output(), TIMEOUT_SECONDS)
        return time.monotonic() - started_at


def _edit_export(path):
    """Change the sentiment of the first rows of the export at `path`, and return the last key."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[:CORRECTION_COUNT]:
        row["sentiment"] = "negative" if row["sentiment"] == "positive" else "positive"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows[-1]["key"]


def _time_fetch(runner, texts):
    with FakeTrustpilot(SystemClock()) as store:
        now, source = time.time(), store.source | {"base_url": store.url}
        store.reviews = [StoreReview(f"r{n}", text, now - 60 - n) for n, text in enumerate(texts)]
        store.page_size = 100
        runner.environment["VEILLE_SOURCES"] = json.dumps([source])
        runner.environment[SourceSettings(**source).credentials_variable] = (
            store.build_credentials()
        )
        return runner.time_command("fetch")


def write_examples(output_directory, texts, theme_names=THEMES):
    with (path := output_directory / "labelled.jsonl").open("w") as file:
        for text in texts:
            sentiment, themes = compute_fake_labels(text, theme_names)
            example = {"text": text, "themes": [*themes], "sentiment": sentiment}
            print(json.dumps(example), file=file)
    return path


def _time_functions(runner, workload):
    """Handle each message in a new process, and return each function's maximum duration."""
    workload.write_files(runner.home / f"incoming/{DATE}")
    platform, timings = runner.open_platform(), defaultdict(float)
    platform.bus.publish(CloseDay(date=DATE, request_id="benchmark"))
    command = (sys.executable, "-m", "benchmarks.step")
    while not (runner.home / paths.get_done_marker_path(DATE)).exists():
        started_at = time.monotonic()
        output = subprocess.check_output(
            command, cwd=BUILD_DIRECTORY.parent, env=runner.environment
        )
        process_seconds = time.monotonic() - started_at
        if not output:
            raise RuntimeError(f"The bus is empty, but day {DATE} has no done.json.")
        topic, handler_seconds = json.loads(output)
        for name, seconds in (("cold", process_seconds), ("handler only", handler_seconds)):
            timings[f"{topic}, {name}"] = max(timings[f"{topic}, {name}"], seconds)
        if topic == "dispatch":
            for claim in read_slots(platform.state_store).claims:
                wait_until(
                    lambda name=claim.execution: platform.runner.inspect(name).ended,
                    TIMEOUT_SECONDS,
                )
                timings["job, cold"] = max(timings["job, cold"], time.time() - claim.acquired_at)
                platform.bus.publish(ExecutionEnded(execution=claim.execution))
    return timings
