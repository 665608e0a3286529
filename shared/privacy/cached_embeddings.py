"""Removes embeddings from the prediction cache. The labels stay, so that none is paid for again."""

import functools
from collections.abc import Collection

from shared.storage.feature_cache import FeatureCache
from shared.storage.ports import Platform
from shared.storage.prediction_cache import PredictionCache
from shared.storage.processing_config import list_processing_configs


class EmbeddingRemover:
    """A cache key is derived from the text, so call it before the text is removed."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def remove_embeddings(self, texts: Collection[str]) -> None:
        if not texts:
            return
        FeatureCache(self._platform.cache_backend).remove_features(texts)
        for fingerprint in self._fingerprints:
            PredictionCache(self._platform.cache_backend, fingerprint).remove_embeddings(texts)

    @functools.cached_property
    def _fingerprints(self) -> list[str]:
        configs = list_processing_configs(self._platform.object_store)
        return sorted({config.fingerprint for config in configs})
