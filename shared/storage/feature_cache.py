"""The embedded model's features of each text, which let it relabel without running the encoder."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from shared.storage.ports import CacheBackend

MAX_CLAUSE_BYTES = 200_000
"""Larger features are not stored, since a Firestore document holds at most 1 MiB."""


class ReviewFeatures(NamedTuple):
    embedding: bytes
    """The value of the dataset's `embedding` column."""
    clauses: bytes


_decode_entry = msgspec.msgpack.Decoder(tuple[str, ReviewFeatures]).decode


class FeatureCache:
    """Has one entry per text, so that an erasure finds it whichever model wrote it.

    `version` identifies the encoder and the format. An entry of another version is a cache miss.
    """

    def __init__(self, backend: CacheBackend) -> None:
        self._backend = backend

    def get_features(self, texts: Iterable[str], version: str) -> dict[str, ReviewFeatures]:
        entries = {text: _decode_entry(entry) for text, entry in self._read_entries(texts).items()}
        return {text: entry[1] for text, entry in entries.items() if entry[0] == version}

    def save_features(self, features_by_text: Mapping[str, ReviewFeatures], version: str) -> None:
        self._write_entries(
            {
                text: msgspec.msgpack.encode((version, features))
                for text, features in features_by_text.items()
                if len(features.clauses) <= MAX_CLAUSE_BYTES
            }
        )

    def remove_features(self, texts: Iterable[str]) -> None:
        self._write_entries(dict.fromkeys(self._read_entries(texts), b""))

    def _read_entries(self, texts: Iterable[str]) -> dict[str, bytes]:
        texts_by_key = {_compute_key(text): text for text in texts}
        entries = self._backend.get_many(list(texts_by_key)) if texts_by_key else {}
        return {texts_by_key[key]: entry for key, entry in entries.items() if entry}

    def _write_entries(self, entries: Mapping[str, bytes]) -> None:
        if entries:
            self._backend.put_many({_compute_key(text): entry for text, entry in entries.items()})


def _compute_key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16, person=b"features").digest()
