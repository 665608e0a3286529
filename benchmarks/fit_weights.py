"""Fits the embedded model's pretrained weights: `python -m benchmarks.fit_weights --help`.

docs/reference/embedded-model.md names the data of the shipped weights. Only use data whose licence
permits redistribution. If the weights change, increment the embedded provider's entry in
`CLASSIFIER_VERSIONS`.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy import sparse, special
from scipy.optimize import minimize

from benchmarks.corpus import read_records
from job.classification.embedding import ngrams
from job.classification.embedding.batching import map_batches, split_batches
from job.classification.embedding.clauses import split_clauses
from job.classification.embedding.encoder import Encoder
from job.classification.embedding.features import FeatureExtractor, load_seed_phrases
from job.classification.embedding.hub import fetch_model
from job.classification.embedding.pretrained import WEIGHTS_PATH
from job.classification.embedding.sentiments import POOLING_EXPONENT, build_polarity_features
from job.classification.embedding.themes import PRETRAINED_TOPICS
from shared.analytics.vectors import normalize_vectors
from shared.settings.root import Settings

TOPIC_BY_THEME = {"bug": "bugs", "feature_request": "requests", "demande": "requests"}
TARGET_BY_POLARITY = {"+": 1.0, "=": 0.5, "-": 0.0}

# Sample weights, relative to a review.
POLARITY_PHRASE_WEIGHT = 0.5
OPINION_WORD_WEIGHT = 12.0
TOPIC_PHRASE_WEIGHT = 2.0

# The standard deviations of the Gaussian priors on the polarity weights.
NGRAM_PRIOR_SCALE = 2.0
POLARITY_PRIOR_SCALE = 3.0
VECTOR_PRIOR_SCALE = 1.0
TOPIC_RIDGE_PENALTY = 3.0
TOPIC_BASE_RATE = 0.2


def main(
    sets: Annotated[list[Path], typer.Argument(exists=True, file_okay=False)],
    corpus: Annotated[list[Path], typer.Option(help="JSON Lines with `text` and `rating`.")],
) -> None:
    """Fit the topics on the training rows of SETS, and the polarity on the ratings of the corpus.

    Texts that are in a test file of SETS are excluded.
    """
    test_texts = {record["text"] for path in sets for record in read_records(path / "test.jsonl")}

    def read_training_records(paths):
        records = {record["text"]: record for path in paths for record in read_records(path)}
        return [record for text, record in records.items() if text not in test_texts]

    extractor = FeatureExtractor(Encoder(fetch_model(Settings().model.resolved_name)))
    ngram_weights, polarity_weights, vector_weights = fit_polarity(
        read_training_records(corpus), extractor
    )
    topic_records = read_training_records(path / "train.jsonl" for path in sets)
    np.savez_compressed(
        WEIGHTS_PATH,
        ngram_weights=ngram_weights.astype(np.float16),
        polarity_weights=polarity_weights.astype(np.float32),
        vector_weights=vector_weights.astype(np.float32),
        topic_weights=fit_topics(topic_records, extractor).astype(np.float32),
        encoder_sample=extractor.encoder.weight_sample,
    )


def transform_reviews(transform, texts, extractor):
    """Return the list of `transform(clauses)` for the encoded clauses of each batch of `texts`."""

    def transform_batch(batch):
        return transform(extractor.encode_clauses([split_clauses(text) for text in batch]))

    return list(map_batches(transform_batch, split_batches(texts)))


def fit_polarity(records, extractor):
    """Return the n-gram, polarity and vector weights of a logistic regression on the stars."""
    samples = [
        (record["text"], float(record["rating"] > 3), 1.0)
        for record in records
        if record["rating"] != 3
    ]
    samples += [
        (text, TARGET_BY_POLARITY[polarity], POLARITY_PHRASE_WEIGHT)
        for _, polarity, text in load_seed_phrases()
    ]
    samples += [
        (text, TARGET_BY_POLARITY[line[0]], OPINION_WORD_WEIGHT)
        for line in WEIGHTS_PATH.with_name("opinion_words.txt").read_text("utf-8").splitlines()
        if not line.startswith("#")
        for text in line[2:].split(" | ")
    ]
    texts, targets, sample_weights = zip(*samples, strict=True)
    targets, sample_weights = np.array(targets), np.array(sample_weights)
    batches = transform_reviews(build_polarity_matrices, texts, extractor)
    ngram_features = sparse.vstack([matrix for matrix, _ in batches], format="csr")
    dense_features = np.concatenate([matrix for _, matrix in batches])

    # An n-gram that is more frequent in one class gets a wider prior (Wang and Manning, 2012).
    class_weights = sample_weights[:, None] * np.column_stack([targets, 1 - targets])
    counts = (ngram_features > 0).T @ class_weights + 2
    frequencies = counts / counts.sum(axis=0)
    log_ratios = np.abs(np.log(frequencies[:, 0] / frequencies[:, 1]))
    dense_scales = np.full(dense_features.shape[1], VECTOR_PRIOR_SCALE)
    dense_scales[:3] = POLARITY_PRIOR_SCALE
    scales = np.concatenate([NGRAM_PRIOR_SCALE * (0.5 + log_ratios), dense_scales])

    def compute_objective(variables):
        ngram_weights, dense_weights = np.split(scales * variables, [ngrams.BUCKET_COUNT])
        logits = ngram_features @ ngram_weights + dense_features @ dense_weights
        loss = sample_weights @ (np.logaddexp(0, logits) - targets * logits)
        residuals = sample_weights * (special.expit(logits) - targets)
        gradient = np.concatenate([residuals @ ngram_features, residuals @ dense_features])
        return loss + variables @ variables / 2, scales * gradient + variables

    result = minimize(compute_objective, np.zeros(len(scales)), method="L-BFGS-B", jac=True)
    return np.split(scales * result.x, [ngrams.BUCKET_COUNT, ngrams.BUCKET_COUNT + 3])


def build_polarity_matrices(clauses):
    """Return the pooled n-gram features and dense features, with one row per review."""
    buckets = [ngrams.hash_ngrams(text) for text in clauses.texts]
    ngram_matrix = build_pooling_matrix(buckets, 0.5, ngrams.BUCKET_COUNT)
    dense_matrix = np.hstack([build_polarity_features(clauses), clauses.vectors])
    clause_indexes = np.split(np.arange(len(buckets)), clauses.groups.offsets[1:])
    pooling_matrix = build_pooling_matrix(clause_indexes, POOLING_EXPONENT, len(buckets))
    return pooling_matrix @ ngram_matrix, pooling_matrix @ dense_matrix


def build_pooling_matrix(rows, exponent, column_count):
    """Return a sparse matrix with `len(row) ** -exponent` at the column indexes of each row."""
    lengths = np.array([len(row) for row in rows])
    values = np.repeat(lengths**-exponent, lengths)
    csr_arrays = values, np.concatenate(rows).astype(int), np.cumsum([0, *lengths])
    return sparse.csr_array(csr_arrays, shape=(len(rows), column_count))


def fit_topics(records, extractor):
    """Return ridge regression weights. The seed phrases add negatives from other domains."""

    def sum_embeddings(clauses):
        return clauses.groups.compute_sums(extractor.compute_embeddings(clauses.vectors))

    sums = transform_reviews(sum_embeddings, [record["text"] for record in records], extractor)
    embeddings = normalize_vectors(np.concatenate(sums))
    samples = np.concatenate([embeddings, extractor.phrase_embeddings])
    sample_topics = [{TOPIC_BY_THEME[name] for name in record["themes"]} for record in records]
    sample_topics += [{topic} for topic, _, _ in load_seed_phrases()]
    targets = np.array([[name in topics for name in PRETRAINED_TOPICS] for topics in sample_topics])
    weighted_samples = samples.copy()
    weighted_samples[len(records) :] *= TOPIC_PHRASE_WEIGHT
    gram_matrix = weighted_samples.T @ samples + TOPIC_RIDGE_PENALTY * np.eye(samples.shape[1])
    weights = np.linalg.solve(gram_matrix, weighted_samples.T @ (targets - TOPIC_BASE_RATE))
    # The whitening is fitted on each machine, so the weights apply to the encoder's output.
    return extractor.whitening @ weights


if __name__ == "__main__":
    typer.run(main)
