"""Runs the benchmarks: `python -m benchmarks.run --reviews PATH`."""

import argparse
import importlib
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.corpus import Corpus
from benchmarks.environments import BUILD_DIRECTORY
from benchmarks.results import Results
from shared.domain.errors import VeilleError

TIMED_BENCHMARKS = (
    "topics",
    "quota",
    "small_files",
    "scale",
    "history",
    "closing",
    "timings",
    "embedded_timings",
    "queries",
)
"""These measure wall-clock time, so they require an idle machine."""
ALL_BENCHMARKS = ("cost", "faults", *TIMED_BENCHMARKS)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run")
    parser.add_argument("--reviews", type=Path, required=True, help="a review file or directory")
    parser.add_argument(
        "--only", nargs="+", choices=(*ALL_BENCHMARKS, "timed"), help="benchmarks to run"
    )
    parser.add_argument("--update", type=Path, metavar="PAGE", help="Markdown page to update")
    arguments = parser.parse_args()
    # A background job ignores SIGINT, and so would the explorer, which is stopped with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        corpus = Corpus(arguments.reviews)
    except VeilleError as error:
        parser.error(str(error))
    selected_names, results = arguments.only or ALL_BENCHMARKS, Results()
    for name in ALL_BENCHMARKS:
        if name in selected_names or (name in TIMED_BENCHMARKS and "timed" in selected_names):
            _run_module(name, corpus, results)
    results.print_tables()
    for line in results.update_page(arguments.update) if arguments.update else ():
        print(f"{arguments.update} has no row that matches: {line}", file=sys.stderr)


def _run_module(name, corpus, results):
    print(f"{name}...", end=" ", file=sys.stderr, flush=True)
    started_at = time.monotonic()
    module = importlib.import_module(f"benchmarks.{name}")
    with tempfile.TemporaryDirectory(prefix="veille-bench-") as output_directory:
        module.run_benchmark(corpus, Path(output_directory), results)
    results.save_metrics(BUILD_DIRECTORY / "bench.json")
    print(f"{time.monotonic() - started_at:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
