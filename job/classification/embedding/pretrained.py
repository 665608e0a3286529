"""Loads data/weights.npz, which `python -m benchmarks.fit_weights` writes.

They are fitted on Mini-BAR's app reviews (data/LICENSE.mini-bar) and on the phrases in data/.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from job.classification.embedding.encoder import Encoder
from shared.analytics.vectors import FloatArray

WEIGHTS_PATH = Path(__file__).parent / "data" / "weights.npz"


class PretrainedWeights(NamedTuple):
    ngram_weights: FloatArray
    """The log-odds of positive against negative, per hash bucket of character n-grams."""
    polarity_weights: FloatArray
    """The log-odds per unit of a clause's positive score, of its negative score, and the bias."""
    vector_weights: FloatArray
    """The log-odds per unit of each dimension of `EncodedClauses.vectors`."""
    topic_weights: FloatArray
    """One column per item of `themes.PRETRAINED_TOPICS`. It applies to the same vectors."""
    encoder_sample: FloatArray

    def matches_encoder(self, encoder: Encoder) -> bool:
        """Return whether `vector_weights` and `topic_weights` are valid for `encoder`."""
        return bool(np.array_equal(self.encoder_sample, encoder.weight_sample))


@functools.cache
def load_pretrained_weights() -> PretrainedWeights:
    with np.load(WEIGHTS_PATH) as archive:
        return PretrainedWeights(**{name: archive[name].astype(np.float32) for name in archive})
