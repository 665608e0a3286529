"""Unit vectors, and the binary format of the dataset's `embedding` column."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.i18n.text import collapse_whitespace

type FloatArray = NDArray[np.float32]
type IndexArray = NDArray[np.intp]

ENCODER_ID_SIZE = 4

# Fields: encoder id, key clause start, key clause length, specificity, key clause similarity.
# The vector follows, with one signed byte per dimension.
_HEADER = struct.Struct(f"<{ENCODER_ID_SIZE}sIHee")
_MAX_CLAUSE_LENGTH = 0xFFFF


class EmbeddingHeader(NamedTuple):
    encoder_id: bytes = bytes(ENCODER_ID_SIZE)
    """Vectors are comparable only if they have the same `encoder_id`."""
    clause_start: int = 0
    clause_length: int = _MAX_CLAUSE_LENGTH
    """The span of the key clause, which best states the problem, in `collapse_whitespace(text)`."""
    specificity: float = 1.0
    """From 0, for praise or a bare verdict, to 1, for a clause that names a problem."""
    clause_similarity: float = 1.0
    """The cosine similarity between the key clause and the whole review."""

    def extract_key_clause(self, text: str) -> str:
        return collapse_whitespace(text)[self.clause_start :][: self.clause_length]


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale `vectors` to unit L2 norm along the last axis."""
    norms = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    normalized: FloatArray = vectors / norms
    return normalized


def encode_embedding(vector: FloatArray, header: EmbeddingHeader | None = None) -> bytes:
    """Return `header`, followed by the quantized direction of `vector`."""
    header = header or EmbeddingHeader()
    header = header._replace(clause_length=min(header.clause_length, _MAX_CLAUSE_LENGTH))
    scale = 127 / max(float(np.abs(vector).max()), 1e-9)
    values: bytes = np.round(vector * scale).astype(np.int8).tobytes()
    return _HEADER.pack(*header) + values


def decode_header(embedding: bytes) -> EmbeddingHeader:
    return EmbeddingHeader(*_HEADER.unpack_from(embedding))


def decode_vectors(embeddings: Sequence[bytes]) -> FloatArray:
    """Return one unit row per item of `embeddings`: at least one, all from the same encoder."""
    values = np.frombuffer(b"".join(embeddings), np.int8).reshape(len(embeddings), -1)
    return normalize_vectors(values[:, _HEADER.size :].astype(np.float32))
