"""Embeds the complaints and requests whose label has no embedding, as with an LLM provider."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence

from msgspec import structs

from shared.analytics.issue_candidates import is_complaint_or_request
from shared.domain.errors import VeilleError
from shared.domain.labels import Label, Prediction
from shared.settings.model import get_encoder_name
from shared.settings.root import Settings
from shared.storage.processing_config import ProcessingConfig

type EmbedFunction = Callable[[Sequence[str]], list[bytes]]
type EmbedderFactory = Callable[[str], EmbedFunction]
"""Loads an encoder by name or path."""

log = logging.getLogger(__name__)


def resolve_encoder_name(config: ProcessingConfig, settings: Settings) -> str:
    return settings.resolve_model_name(get_encoder_name(config.provider, config.model))


def create_embedder(encoder_name: str) -> EmbedFunction:
    from job.classification.embedding.review_embedder import load_review_embedder

    return load_review_embedder(encoder_name).embed_texts


class EmbeddingService:
    def __init__(
        self, config: ProcessingConfig, settings: Settings, embedder_factory: EmbedderFactory
    ) -> None:
        self._encoder_name = resolve_encoder_name(config, settings)
        self._embedder_factory = embedder_factory

    def embed_labels(self, predictions: Mapping[str, Prediction]) -> dict[str, Label]:
        """Return, by text, each label in `predictions` that needed an embedding, with it."""
        labels = {
            text: label
            for text, label in predictions.items()
            if isinstance(label, Label)
            and label.embedding is None
            and is_complaint_or_request(text, [label.sentiment, *label.themes.values()])
        }
        if not labels or self._embed_texts is None:
            return {}
        embeddings = self._embed_texts(list(labels))
        return {
            text: structs.replace(label, embedding=embedding)
            for (text, label), embedding in zip(labels.items(), embeddings, strict=True)
        }

    @functools.cached_property
    def _embed_texts(self) -> EmbedFunction | None:
        """None if the encoder cannot be loaded. The report then has a warning."""
        try:
            return self._embedder_factory(self._encoder_name)
        except (VeilleError, OSError, ImportError) as error:
            log.warning("Reviews are not grouped into issues, for lack of the encoder: %s", error)
            return None
