"""Computes everything about a review that is independent of the themes, in a compact format.

The classifier reads only this format, so stored features yield the same labels as new ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from job.classification.embedding import sentiments
from job.classification.embedding.batch_math import RowGroups
from job.classification.embedding.clauses import split_clauses
from job.classification.embedding.features import ClauseFeatures, EncodedClauses
from job.classification.embedding.review_embedder import ReviewEmbedder
from shared.analytics.vectors import FloatArray
from shared.storage.feature_cache import ReviewFeatures

_MAX_LEVEL = 7.5
"""Each dimension of an embedding has 4 bits, for the levels from -7.5 to 7.5."""
_LEVELS_BY_BYTE = np.stack(np.divmod(np.arange(256), 16), axis=1).astype(np.float32) - _MAX_LEVEL


class FeatureCodec(NamedTuple):
    embedder: ReviewEmbedder

    def encode_reviews(self, texts: Sequence[str]) -> list[ReviewFeatures]:
        """Run the encoder on `texts`."""
        if not texts:
            return []
        clause_lists = [split_clauses(text) for text in texts]
        return self.pack_reviews(texts, self.embedder.extractor.encode_clauses(clause_lists))

    def pack_reviews(self, texts: Sequence[str], clauses: EncodedClauses) -> list[ReviewFeatures]:
        extractor = self.embedder.extractor
        embeddings = extractor.compute_embeddings(clauses.vectors)
        rows = np.empty(len(embeddings), self._row_type)
        rows["polarity_scores"] = clauses.polarity_scores
        rows["log_odds"] = sentiments.compute_clause_log_odds(clauses, extractor)
        steps = np.abs(embeddings).max(axis=1, keepdims=True) / _MAX_LEVEL
        levels = np.rint(embeddings / steps + _MAX_LEVEL).astype(np.uint8)
        rows["step"], rows["levels"] = steps, levels[:, ::2] << 4 | levels[:, 1::2]
        return [
            ReviewFeatures(embedding, rows[review_rows].tobytes())
            for embedding, review_rows in zip(
                self.embedder.embed_clauses(texts, clauses),
                clauses.groups.list_slices(),
                strict=True,
            )
        ]

    def decode_clauses(
        self, texts: Sequence[str], features: Sequence[ReviewFeatures]
    ) -> ClauseFeatures:
        """Return the clauses of `texts`, given the result of `encode_reviews` for each."""
        clause_lists = [split_clauses(text) for text in texts]
        rows = np.frombuffer(b"".join(item.clauses for item in features), self._row_type)
        embeddings: FloatArray = _LEVELS_BY_BYTE.take(rows["levels"], axis=0).reshape(len(rows), -1)
        embeddings *= rows["step"].astype(np.float32)
        return ClauseFeatures(
            RowGroups(map(len, clause_lists)),
            [clause for clauses in clause_lists for clause in clauses],
            embeddings,
            rows["polarity_scores"].astype(np.float32),
            rows["log_odds"].astype(np.float32),
        )

    @property
    def _row_type(self) -> np.dtype[np.void]:
        byte_count = len(self.embedder.extractor.whitening) // 2
        return np.dtype(
            [
                ("polarity_scores", "<f2", 2),
                ("log_odds", "<f2", 2),
                ("step", "<f2", (1,)),
                ("levels", "u1", byte_count),
            ]
        )
