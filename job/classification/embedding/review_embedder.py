"""Computes the embedding of the problem or request that a review states.

It is a weighted mean of the clauses. Praise and boilerplate ("please fix this") get a low weight,
and the directions in which boilerplate varies are attenuated, so that reviews are not clustered by
tone, device or language.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from job.classification.embedding.batch_math import ExactMatrix
from job.classification.embedding.batching import map_texts
from job.classification.embedding.cache import Arrays, load_or_build
from job.classification.embedding.clauses import split_clauses
from job.classification.embedding.encoder import Encoder
from job.classification.embedding.features import (
    EncodedClauses,
    FeatureExtractor,
    compute_kernel,
    fit_whitening,
)
from job.classification.embedding.hub import fetch_model
from shared.analytics.vectors import (
    ENCODER_ID_SIZE,
    EmbeddingHeader,
    FloatArray,
    encode_embedding,
    normalize_vectors,
)
from shared.domain.hashing import compute_hash
from shared.i18n.text import collapse_whitespace

EMBEDDING_VERSION = 1
"""Part of the encoder id. Increment it when a change makes stored vectors incomparable."""
PHRASE_RIDGE_PENALTY = 1.5
BOILERPLATE_RIDGE_PENALTY = 0.5
WHITENING_REGULARIZATION = 1.0
MIN_CLAUSE_SCORE = 0.05
MAX_POOLED_CLAUSES = 4
"""The mean of all the clauses of a long review is close to that of any other long review."""
MAX_ENCODED_CLAUSES = 16
"""Bounds the time that `embed_texts` spends on one review."""


class ReviewEmbedder:
    def __init__(self, extractor: FeatureExtractor) -> None:
        encoder = extractor.encoder
        self.extractor = extractor
        # The last layer is the one in which languages are aligned.
        self._last_layer = slice(-encoder.hidden_size, None)
        encoder_hash = compute_hash(encoder.fingerprint, EMBEDDING_VERSION)
        self._encoder_id = bytes.fromhex(encoder_hash)[:ENCODER_ID_SIZE]
        parameters = load_or_build("boilerplate", encoder.fingerprint, self._fit_parameters)
        self._boilerplate_matrix = ExactMatrix(parameters["vectors"].T)
        self._whitening_matrix = ExactMatrix(parameters["whitening"])
        self._generic_weights = parameters["weights"]

    def embed_texts(self, texts: Sequence[str]) -> list[bytes]:
        def embed_batch(batch: list[str]) -> list[bytes]:
            clause_lists = [split_clauses(text)[:MAX_ENCODED_CLAUSES] for text in batch]
            return self.embed_clauses(batch, self.extractor.encode_clauses(clause_lists))

        return map_texts(embed_batch, texts)

    def embed_clauses(self, texts: Sequence[str], clauses: EncodedClauses) -> list[bytes]:
        """Return the embedding of each of `texts`, given their `clauses`."""
        non_positive_scores = np.clip(1 - clauses.polarity_scores[:, 0], MIN_CLAUSE_SCORE, 1)
        scores = self.compute_specificity(clauses) * non_positive_scores
        weights = scores**2 * np.sqrt(clauses.token_counts)
        last_states = normalize_vectors(clauses.vectors[:, self._last_layer])
        vectors = normalize_vectors(self._whitening_matrix.multiply_rows(last_states))
        return [
            self._pool_clauses(
                text, clauses.texts[rows], vectors[rows], weights[rows], scores[rows]
            )
            for text, rows in zip(texts, clauses.groups.list_slices(), strict=True)
        ]

    def compute_specificity(self, clauses: EncodedClauses) -> FloatArray:
        """Return a score per clause: near 0 for a verdict or boilerplate, near 1 for a topic."""
        boilerplate_kernel = compute_kernel(self._boilerplate_matrix.multiply_rows(clauses.vectors))
        kernel = np.hstack([clauses.phrase_kernel, boilerplate_kernel])
        return np.clip(1 - np.vecdot(kernel, self._generic_weights), MIN_CLAUSE_SCORE, 1)

    def _pool_clauses(
        self,
        text: str,
        clauses: list[str],
        vectors: FloatArray,
        weights: FloatArray,
        scores: FloatArray,
    ) -> bytes:
        indexes = np.argsort(-weights, kind="stable")[:MAX_POOLED_CLAUSES]
        vector = normalize_vectors(weights[indexes] @ vectors[indexes])
        similarities = vectors[indexes] @ vector
        key_clause = clauses[indexes[similarities.argmax()]]
        header = EmbeddingHeader(
            encoder_id=self._encoder_id,
            clause_start=max(0, collapse_whitespace(text).find(key_clause)),
            clause_length=len(key_clause),
            specificity=float(scores.max()),
            clause_similarity=float(similarities.max()),
        )
        return encode_embedding(vector, header)

    def _fit_parameters(self) -> Arrays:
        """Fit the whitening, and a kernel ridge regression that detects generic clauses."""
        extractor = self.extractor
        vectors = extractor.encode_clauses([_load_boilerplate_phrases()]).vectors
        residuals = normalize_vectors(vectors[:, self._last_layer])
        residuals -= residuals.mean(axis=0)

        samples = np.concatenate([extractor.phrase_vectors, vectors])
        targets = np.concatenate([1 - extractor.phrase_topics.sum(axis=1), np.ones(len(vectors))])
        penalties = [PHRASE_RIDGE_PENALTY] * len(extractor.phrase_vectors)
        penalties += [BOILERPLATE_RIDGE_PENALTY] * len(vectors)
        kernel = compute_kernel(samples @ samples.T)
        kernel[np.diag_indices_from(kernel)] += penalties
        return {
            "vectors": vectors,
            "whitening": fit_whitening(residuals, WHITENING_REGULARIZATION),
            "weights": np.linalg.solve(kernel, targets.astype(np.float32)),
        }


def load_review_embedder(encoder_name: str) -> ReviewEmbedder:
    # BLAS threads busy-wait, and their count affects floating-point summation order.
    threadpool_limits(1)
    return ReviewEmbedder(FeatureExtractor(Encoder(fetch_model(encoder_name))))


def _load_boilerplate_phrases() -> list[str]:
    lines = (Path(__file__).parent / "data" / "boilerplate.txt").read_text("utf-8").splitlines()
    return [phrase for line in lines if not line.startswith("#") for phrase in line.split(" | ")]
