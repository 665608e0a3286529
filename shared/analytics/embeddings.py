"""Nearest-neighbour search on the dataset's `embedding` column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shared.analytics.vectors import ENCODER_ID_SIZE, FloatArray, decode_vectors
from shared.dataset.query_engine import Dataset


def find_similar_reviews(dataset: Dataset, key: str, limit: int = 10) -> list[tuple[str, float]]:
    """Return the key and cosine similarity of the reviews nearest to review `key`, nearest first.

    Reviews without an embedding are ignored. The result is empty if review `key` has none.
    """
    if not (matches := [*filter(len, dataset.iter_embeddings(key))]):
        return []
    embedding = matches[0]["embedding"][0].as_py()
    (vector,) = decode_vectors([embedding])
    nearest: list[tuple[str, float]] = []
    for batch in dataset.iter_embeddings():
        encoder_ids = pc.binary_slice(batch["embedding"], 0, ENCODER_ID_SIZE)
        is_comparable = pc.equal(encoder_ids, embedding[:ENCODER_ID_SIZE])
        if len(batch := batch.filter(pc.and_(is_comparable, pc.not_equal(batch["key"], key)))):
            similarities = _compute_similarities(batch["embedding"], vector)
            indexes = np.argsort(-similarities, kind="stable")[:limit]
            keys = batch["key"].take(indexes).to_pylist()
            nearest += zip(keys, similarities[indexes].tolist(), strict=True)
    return sorted(nearest, key=lambda pair: (-pair[1], pair[0]))[:limit]


def _compute_similarities(embeddings: pa.Array, vector: FloatArray) -> FloatArray:
    """Equivalent to `decode_vectors(embeddings) @ vector`, without a Python object per row."""
    size = len(embeddings[0].as_py())
    rows = embeddings.cast(pa.binary(size))
    data = np.frombuffer(rows.buffers()[1], np.int8, len(rows) * size, rows.offset * size)
    values = data.reshape(-1, size)[:, -len(vector) :].astype(np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))
    similarities: FloatArray = values @ vector / np.maximum(norms, 1e-9)
    return similarities
