"""Hashes the character n-grams of a text, ignoring case and accents."""

import re

import numpy as np
from numpy.typing import NDArray

from shared.i18n.text import fold_accents

BUCKET_COUNT = 65_521
"""A prime."""
NGRAM_LENGTHS = range(3, 7)


def fold_text(text: str) -> str:
    """Return `text` in lower case, without accents."""
    return fold_accents(text.casefold())


def hash_ngrams(text: str) -> NDArray[np.uint64]:
    """Return the distinct hash buckets of the n-grams of `text`. There is at least one."""
    tokens = re.findall(r"\w+|[^\w\s]", fold_text(text).replace("’", "'"))
    codes = np.array([ord(character) for character in f" {' '.join(tokens):1} "], np.uint64)
    hashes, buckets = codes, []
    for length in range(2, NGRAM_LENGTHS.stop):
        hashes = hashes[:-1] * np.uint64(1_000_003) + codes[length - 1 :]
        if length in NGRAM_LENGTHS:
            buckets.append(hashes % np.uint64(BUCKET_COUNT))
    return np.unique(np.concatenate(buckets))
