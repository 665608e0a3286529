"""Tokenizes short texts and computes their embeddings with ONNX Runtime."""

import functools
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from job.classification.embedding.batch_math import RowGroups
from job.classification.embedding.cache import Arrays, load_or_build
from shared.analytics.vectors import FloatArray, IndexArray, normalize_vectors
from shared.domain.errors import UsageError
from shared.i18n.messages import build_message

type TokenIds = tuple[int, ...]

MAX_SEQUENCE_TOKENS = 128
"""The sequence length that the model was trained on."""
MAX_BATCH_TOKENS = 512

# The fused operator is slower than the separate ones.
_DISABLED_OPTIMIZERS = ["SkipLayerNormFusion"]


class Encoder:
    """A BERT sentence encoder. Thread-safe; each call uses one core."""

    def __init__(self, model_directory: Path) -> None:
        weights_path = model_directory / "model.safetensors"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        try:
            self._word_embeddings = _WordEmbeddings(weights_path)
            self._tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json")).compile()
            self.hidden_size = self._word_embeddings.hidden_size
            # Samples the weights, because container images do not preserve modification times.
            sampled_ids = np.arange(0, self._word_embeddings.token_count, 1000)
            self.weight_sample = self._word_embeddings.read_rows(sampled_ids)[:, 0]
            self.fingerprint = [weights_path.stat().st_size, self.weight_sample.tolist()]
            entry = load_or_build("graph", self.fingerprint, lambda: _build_entry(model_directory))
            self._session = onnxruntime.InferenceSession(
                entry["graph"].tobytes(),
                options,
                ["CPUExecutionProvider"],
                disabled_optimizers=_DISABLED_OPTIMIZERS,
            )
        except Exception as error:  # Two of the three parsers raise a bare Exception.
            message = build_message("model_files_invalid", directory=str(model_directory))
            raise UsageError(message) from error

    def tokenize_texts(self, texts: Sequence[str]) -> list[TokenIds]:
        """Return the tokens of each of `texts`, between a start and an end token."""
        encode = functools.partial(
            self._tokenizer.encode, encode_special_tokens=True, padding=None, truncation=None
        )
        return [tuple(encode(text).ids) for text in texts]

    def encode_tokens(self, token_ids: Sequence[TokenIds]) -> FloatArray:
        """Return one unit vector per item of `token_ids`, independent of the other items."""
        chunk_lists = [_split_tokens(item) for item in token_ids]
        chunks = [chunk for chunk_list in chunk_lists for chunk in chunk_list]
        states = RowGroups(map(len, chunk_lists)).compute_sums(self._encode_sequences(chunks))
        return normalize_vectors(normalize_vectors(states).reshape(len(token_ids), -1))

    def _encode_sequences(self, sequences: list[TokenIds]) -> FloatArray:
        """Return the mean hidden states of each sequence, of shape (sequence, layer, dimension)."""
        token_ids = np.unique(np.concatenate(sequences))
        embeddings = self._word_embeddings.read_rows(token_ids)
        states: dict[TokenIds, FloatArray] = {}
        # Sequences of equal length need no padding and no attention mask.
        for length, group in itertools.groupby(sorted(set(sequences), key=len), len):
            for batch in itertools.batched(group, MAX_BATCH_TOKENS // length, strict=False):
                inputs = {"word_embeddings": embeddings[token_ids.searchsorted(batch)]}
                states.update(zip(batch, self._session.run(None, inputs)[0], strict=True))
        return np.array([states[sequence] for sequence in sequences])


def _split_tokens(token_ids: TokenIds) -> list[TokenIds]:
    """Split `token_ids` into evenly sized sequences of at most `MAX_SEQUENCE_TOKENS`."""
    if len(token_ids) <= MAX_SEQUENCE_TOKENS:
        return [token_ids]
    start_id, *body_ids, end_id = token_ids
    chunks = np.array_split(body_ids, len(body_ids) // (MAX_SEQUENCE_TOKENS - 2) + 1)
    return [(start_id, *chunk.tolist(), end_id) for chunk in chunks]


def _build_entry(model_directory: Path) -> Arrays:
    from job.classification.embedding.graph import build_graph

    return {"graph": np.frombuffer(build_graph(model_directory), np.uint8)}


class _WordEmbeddings:
    """Reads rows of the table on demand. A memory map would keep most of its 380 MB resident."""

    def __init__(self, weights_path: Path) -> None:
        with weights_path.open("rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            tensor = json.loads(file.read(header_size))["embeddings.word_embeddings.weight"]
        if tensor["dtype"] != "F32":
            raise ValueError(f"word embeddings have dtype {tensor['dtype']}, expected F32")
        self._path, self._offset = weights_path, 8 + header_size + tensor["data_offsets"][0]
        self.token_count, self.hidden_size = tensor["shape"]

    def read_rows(self, token_ids: IndexArray) -> FloatArray:
        rows = np.empty((len(token_ids), self.hidden_size), np.float32)
        with self._path.open("rb", buffering=0) as file:
            for token_id, row in zip(token_ids.tolist(), rows, strict=True):
                file.seek(self._offset + token_id * row.nbytes)
                if file.readinto(row) != row.nbytes:
                    raise ValueError(f"{self._path} has no embedding for token {token_id}")
        return rows
