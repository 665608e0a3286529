"""Prints the tables of docs/reference/benchmarks.md, sections "Alerts" and "Fix first"."""

import tempfile
from pathlib import Path
from statistics import mean
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from benchmarks.alerts.new_issues import (
    measure_new_issues,
    remove_similar_reviews,
    select_incidents,
)
from benchmarks.alerts.reviews import label_reviews
from benchmarks.alerts.streams import (
    LabelSampler,
    print_detection_rates,
    print_false_alert_rates,
    print_new_issue_rates,
)
from benchmarks.corpus import read_records
from shared.dataset.query_engine import Dataset
from shared.platforms.embedded.object_store import LocalObjectStore
from tests.support.rating_simulation import measure_rating_impact


def main(
    clusters: list[Path],
    corpus: Annotated[list[Path], typer.Option()],
    review_count: Annotated[int, typer.Option(help="Reviews read from each corpus.")] = 3400,
    stream_count: int = 3,
    repeat_count: Annotated[int, typer.Option(help="Trials of each incident.")] = 3,
    trial_count: int = 600,
) -> None:
    """Read JSON Lines with `text` and `rating`. The rows of CLUSTERS also have a `cluster`."""
    threadpool_limits(1)
    incidents = [label_reviews(item) for item in select_incidents(map(read_records, clusters))]
    inserted_texts = {review["text"] for incident in incidents for review in incident}
    reviews = []
    for path in corpus:
        others = [review for review in read_records(path) if review["text"] not in inserted_texts]
        reviews += label_reviews(others[:review_count])
    with tempfile.TemporaryDirectory(prefix="veille-bench-") as directory:
        results = []
        for seed in range(stream_count * repeat_count):
            group = incidents[seed % stream_count :: stream_count]
            stream = remove_similar_reviews(reviews, group)
            results.append(measure_new_issues(stream, group, Path(directory, str(seed)), seed))
            print(f"Stream {seed}:", *(f"{sum(x)} of {len(x)};" for x in results[-1]), flush=True)
        names = ("Ordinary days with an alert", "Flagged incidents", "0.1.0, with any alert")
        for name, streams in zip(names, zip(*results, strict=True), strict=True):
            flags = [flag for stream in streams for flag in stream]
            print(f"{name}: {sum(flags)} of {len(flags)} ({mean(flags):.0%})", flush=True)
        with Dataset(LocalObjectStore(Path(directory, "0", "ordinary"))) as dataset:
            sampler = LabelSampler(dataset)
    print_new_issue_rates(sampler, trial_count)
    print_false_alert_rates(sampler, trial_count)
    print_detection_rates(sampler, trial_count)
    print_rating_impact(trial_count)


def print_rating_impact(trial_count):
    print("\n| Reviews | Bias | Error in stars | Separate means | Coverage: themes | Issues |")
    print("|---" * 6 + "|")
    for review_count in (200, 1000, 10_000):
        result = measure_rating_impact(review_count, trial_count)
        print(
            f"| {review_count:,} | {result.relative_bias:+.1%} | {result.error:.3f} "
            f"| {result.separate_error:.3f} | {result.theme_coverage:.1%} "
            f"| {result.issue_coverage:.1%} |"
        )


if __name__ == "__main__":
    typer.run(main)
