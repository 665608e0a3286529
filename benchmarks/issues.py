"""Scores issue clustering and theme discovery: `python -m benchmarks.issues --help`.

docs/reference/issues.md describes the data and the method.
"""

import datetime as dt
import math
import resource
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from scipy.optimize import linear_sum_assignment

from benchmarks.corpus import read_records
from cli.runtime.discovery import discover_topics
from job.classification.embedding.classifier import EmbeddingClassifier
from job.classification.embedding.review_embedder import load_review_embedder
from shared.analytics.issue_catalog import read_catalog
from shared.analytics.issue_updates import update_day_issues
from shared.analytics.vectors import decode_header, decode_vectors, encode_embedding
from shared.dataset.schema import DATASET_SCHEMA, get_day_prefix
from shared.platforms.embedded.object_store import LocalObjectStore
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.settings.model import DEFAULT_MODEL_NAMES
from shared.settings.root import Settings
from shared.storage.processing_config import build_processing_config

MIN_SCORED_CLUSTER_SIZE = 5
ARI_BASELINES = "UMAP and HDBSCAN: 0.15; BERTopic's defaults: 0.04"
KMEANS_F1_BY_SET = {"hotels-en": 0.62, "shop-fr": 0.31}
SCALE_DAY = dt.date(2027, 1, 1)
SCALE_PART_SIZE = 10_000
SCALE_NOISE = 0.03
"""The standard deviation, per dimension, of the noise that makes copies of a review distinct."""

app = typer.Typer(add_completion=False)


@app.command("clusters")
def score_clusters(paths: list[Path]) -> None:
    """Print the adjusted Rand index of JSON Lines files that have `text` and `cluster`."""
    scores = []
    for path in paths:
        expected = [record["cluster"] for record in read_records(path)]
        issues = discover_topics([path], create_platform()).issues
        labels = {row: index for index, issue in enumerate(issues) for row in issue.rows}
        sizes = Counter(expected)
        pairs = [
            (cluster, labels.get(row, -row))
            for row, cluster in enumerate(expected, 1)
            if sizes[cluster] >= MIN_SCORED_CLUSTER_SIZE
        ]
        scores.append(compute_ari(pairs))
        print(f"{path.stem}: ARI {scores[-1]:.3f}, {len(issues)} issues")
    print(f"Mean ARI: {statistics.mean(scores):.3f} (on the four Mini-BAR files, {ARI_BASELINES})")


@app.command("themes")
def score_themes(directories: list[Path]) -> None:
    """Discover themes in each set's test.jsonl, label it with them, and print the matched F1."""
    for directory in directories:
        path = directory / "test.jsonl"
        themes = discover_topics([path], create_platform(), with_issues=False)
        score = compute_matched_f1(themes.get_theme_descriptions(), read_records(path))
        print(
            f"{directory.name}: matched F1 {score:.3f} with {len(themes.themes)} themes "
            f"(k-means: {KMEANS_F1_BY_SET.get(directory.name, 'not measured')})"
        )


@app.command("scale")
def measure_scale(path: Path, review_count: int = 100_000, sample_size: int = 1000) -> None:
    """Cluster one day of noisy copies of the first reviews of a JSON Lines file."""
    embedder = load_review_embedder(DEFAULT_MODEL_NAMES["embedded"])
    texts = [record["text"] for record in read_records(path)[:sample_size]]
    started_at = time.process_time()
    embeddings = embedder.embed_texts(texts)
    print(f"Encoding: {1000 * (time.process_time() - started_at) / len(texts):.1f} CPU ms a review")
    with tempfile.TemporaryDirectory() as directory:
        store = LocalObjectStore(Path(directory))
        write_noisy_copies(store, texts, embeddings, review_count)
        started_at = time.process_time()
        update = update_day_issues(store, str(SCALE_DAY), themes=["bugs"], language="en")
        print(
            f"{update.clustered_count:,} of {review_count:,} reviews are candidates, and form "
            f"{len(read_catalog(store).issues)} issues in {time.process_time() - started_at:.0f} "
            f"CPU seconds. Peak memory, with the encoder: "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB "
            "(BERTopic: 1,900 MB for 6,000 reviews)"
        )


def create_platform():
    return EmbeddedPlatform(Settings())


def compute_ari(pairs):
    """Return the adjusted Rand index of (expected, predicted) `pairs`."""
    joint_count, expected_count, predicted_count = (
        sum(math.comb(size, 2) for size in Counter(labels).values())
        for labels in (pairs, *zip(*pairs, strict=True))
    )
    chance_count = expected_count * predicted_count / math.comb(len(pairs), 2)
    return (joint_count - chance_count) / ((expected_count + predicted_count) / 2 - chance_count)


def compute_matched_f1(themes, records):
    """Match `themes` one to one with the true themes, and average the F1 over the true ones."""
    classifier = EmbeddingClassifier(build_processing_config(Settings(themes=themes)), [])
    results = classifier.classify([record["text"] for record in records], lambda: True)
    labels = [label for result in results for label in result.predictions.values()]
    true_names = sorted({name for record in records for name in record["themes"]})
    expected = np.array([[name in row["themes"] for name in true_names] for row in records], float)
    predicted = np.array([[name in label.themes for name in themes] for label in labels], float)
    scores = 2 * expected.T @ predicted / (expected.sum(axis=0)[:, None] + predicted.sum(axis=0))
    return scores[linear_sum_assignment(scores, maximize=True)].sum() / len(true_names)


def write_noisy_copies(store, texts, embeddings, review_count):
    vectors, random = decode_vectors(embeddings), np.random.default_rng(0)
    for start in range(0, review_count, SCALE_PART_SIZE):
        indexes = random.integers(len(texts), size=min(SCALE_PART_SIZE, review_count - start))
        rows = [
            {
                "key": random.bytes(8).hex(),
                "date": SCALE_DAY,
                "text": texts[index],
                "sentiment": "negative",
                "embedding": encode_embedding(
                    random.normal(vectors[index], SCALE_NOISE), decode_header(embeddings[index])
                ),
            }
            for index in indexes
        ]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, DATASET_SCHEMA), sink)
        store.write(f"{get_day_prefix(str(SCALE_DAY))}part-{start}.parquet", bytes(sink.getvalue()))


if __name__ == "__main__":
    app()
