"""Measures the duration of the commands that run the embedded model, each in a new process."""

from benchmarks.corpus import write_reviews
from benchmarks.timings import SMALL_ROW_COUNT, write_examples
from benchmarks.veille import VeilleRunner

LARGE_ROW_COUNT = 1_000


def run_benchmark(corpus, output_directory, results):
    texts = list(corpus.generate_unique_texts(LARGE_ROW_COUNT))
    # The warm-up excludes the model's one-time download and preparation.
    _time_commands(VeilleRunner(output_directory / "warm-up"), texts[:SMALL_ROW_COUNT])
    small_timings = _time_commands(VeilleRunner(output_directory / "few"), texts[:SMALL_ROW_COUNT])
    large_timings = _time_commands(VeilleRunner(output_directory / "large"), texts)
    results.metrics["embedded_timings"] = {"few": small_timings, "large": large_timings}
    for name, seconds in small_timings.items():
        results.add_row("embedded_timings", name, f"{seconds:.2f}", f"{large_timings[name]:.2f}")


def _time_commands(runner, texts):
    input_path = write_reviews(runner.directory / "reviews.jsonl", texts)
    examples_path = write_examples(runner.directory, texts)
    return {
        "`veille run`, embedded model": runner.time_run(input_path),
        "`veille eval`, embedded model": runner.time_command("eval", examples_path),
        "`veille discover`": runner.time_command("discover", input_path),
    }
