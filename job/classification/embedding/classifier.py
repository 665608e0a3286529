"""Classifies each review independently with a small multilingual sentence encoder."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from job.classification.embedding import sentiments, themes
from job.classification.embedding.batching import map_batches, map_texts, split_batches
from job.classification.embedding.cache import Arrays, load_or_build
from job.classification.embedding.features import ClauseFeatures
from job.classification.embedding.label_selection import select_labels, select_theme_clauses
from job.classification.embedding.review_embedder import load_review_embedder
from job.classification.embedding.review_features import FeatureCodec
from shared.analytics.vectors import FloatArray
from shared.domain.hashing import compute_hash
from shared.domain.labels import SENTIMENTS, BatchResult, Example, Label, Sentiment
from shared.settings.model import CLASSIFIER_VERSIONS
from shared.storage.feature_cache import FeatureCache, ReviewFeatures
from shared.storage.processing_config import ProcessingConfig

MAX_TRAINING_CHARACTERS = 1_500_000
"""Total length of the training examples. Bounds training time and memory."""

type _SentimentModel = Literal["overall", "theme_sentiments"]
type _FeaturesByText = dict[str, ReviewFeatures]

logger = logging.getLogger(__name__)


class EmbeddingClassifier:
    """`feature_cache` receives the features of the classified texts, but not of `examples`."""

    def __init__(
        self,
        config: ProcessingConfig,
        examples: Sequence[Example],
        model_path: str | None = None,
        feature_cache: FeatureCache | None = None,
    ) -> None:
        self._model_name = config.model
        self._themes = dict(sorted(config.themes.items()))
        self._examples_by_text = {example.text: example for example in examples}
        self._feature_cache = feature_cache
        self._codec = FeatureCodec(load_review_embedder(model_path or config.model))
        self._extractor = self._codec.embedder.extractor
        self._encoder = self._extractor.encoder
        self._feature_version = compute_hash(
            self._encoder.fingerprint, CLASSIFIER_VERSIONS["embedded"]
        )
        cache_key = [self._encoder.fingerprint, self._themes]
        self._theme_weights = load_or_build("themes", cache_key, self._fit_descriptions)["weights"]
        self._trained_weights: Arrays = {}
        if examples:
            self._trained_weights = load_or_build(
                "examples", [cache_key, msgspec.to_builtins(examples)], self._fit_examples
            )

    def classify(
        self, texts: Sequence[str], should_continue: Callable[[], bool]
    ) -> Iterator[BatchResult]:
        batches = itertools.takewhile(lambda _: should_continue(), split_batches(texts))
        inputs = ((batch, self._read_features(batch)) for batch in batches)
        indexes = itertools.count()
        for labels, new_features in map_batches(lambda item: self._predict_labels(*item), inputs):
            if self._feature_cache:
                self._feature_cache.save_features(new_features, self._feature_version)
            yield BatchResult({next(indexes): label for label in labels})

    def compute_sentiment_logits(self, text: str) -> dict[Sentiment, float]:
        """Return the unnormalized logit of each overall sentiment for `text`."""
        clauses = self._codec.decode_clauses([text], self._codec.encode_reviews([text]))
        (logits,) = self._score_sentiments("overall", clauses).tolist()
        return dict(zip(SENTIMENTS, logits, strict=True))

    def _read_features(self, texts: Sequence[str]) -> _FeaturesByText:
        cache = self._feature_cache
        return cache.get_features(texts, self._feature_version) if cache else {}

    def _predict_labels(
        self, texts: list[str], stored_features: _FeaturesByText
    ) -> tuple[list[Label], _FeaturesByText]:
        """Return the labels of `texts`, and the features that `stored_features` lacked."""
        new_texts = [text for text in texts if text not in stored_features]
        new_features = dict(zip(new_texts, self._codec.encode_reviews(new_texts), strict=True))
        features = [stored_features.get(text) or new_features[text] for text in texts]
        clauses = self._codec.decode_clauses(texts, features)
        selections = select_labels(
            clauses,
            list(self._themes),
            self._score_themes(clauses),
            self._score_sentiments("overall", clauses),
            functools.partial(self._score_sentiments, "theme_sentiments"),
            [self._examples_by_text.get(text) for text in texts],
        )
        labels = [
            Label(*unrated, self._model_name, item.embedding, by_rating)
            for (unrated, by_rating), item in zip(selections, features, strict=True)
        ]
        return labels, new_features

    def _score_themes(self, clauses: ClauseFeatures) -> FloatArray:
        """Return logits of shape (clause count, theme count)."""
        logits = themes.compute_logits(clauses, self._theme_weights, self._themes)
        if "themes" not in self._trained_weights:
            return logits
        from job.classification.embedding.training import build_theme_features

        features = build_theme_features(clauses, logits, self._encoder)
        return features.compute_logits(self._trained_weights["themes"])

    def _score_sentiments(self, model: _SentimentModel, clauses: ClauseFeatures) -> FloatArray:
        """Return logits with one row per group of `clauses`, and one column per sentiment."""
        logits = sentiments.compute_logits(clauses)
        if model not in self._trained_weights:
            return logits
        from job.classification.embedding.training import build_sentiment_features

        features = build_sentiment_features(clauses, logits, self._encoder)
        return features.compute_logits(self._trained_weights[model])

    def _fit_descriptions(self) -> Arrays:
        return {"weights": themes.fit_theme_weights(self._themes, self._extractor)}

    def _fit_examples(self) -> Arrays:
        from job.classification.embedding import training

        examples = _sample_examples(list(self._examples_by_text.values()))
        texts = [example.text for example in examples]
        features = self._read_features(texts)
        new_texts = [text for text in texts if text not in features]
        features.update(
            zip(new_texts, map_texts(self._codec.encode_reviews, new_texts), strict=True)
        )
        reviews = self._codec.decode_clauses(texts, [features[text] for text in texts])
        targets = np.array([[name in item.themes for name in self._themes] for item in examples])
        # Set first, because the sentiment samples are selected with the trained theme weights.
        self._trained_weights["themes"] = training.fit_themes(
            training.build_theme_features(reviews, self._score_themes(reviews), self._encoder),
            reviews.groups,
            targets,
        )
        # An infinite logit selects every clause of a review.
        self._fit_sentiments(
            "overall",
            reviews,
            np.full((len(reviews.texts), 1), np.inf),
            [[example.sentiment] for example in examples],
        )
        self._fit_sentiments(
            "theme_sentiments",
            reviews,
            self._score_themes(reviews),
            [[example.themes.get(name) for name in self._themes] for example in examples],
        )
        return self._trained_weights

    def _fit_sentiments(
        self,
        model: _SentimentModel,
        reviews: ClauseFeatures,
        theme_logits: FloatArray,
        expected: list[list[Sentiment | None]],
    ) -> None:
        """`expected` has one row per review, and the columns of `theme_logits`."""
        from job.classification.embedding import training

        targets = np.array(
            [[SENTIMENTS.index(name) if name else -1 for name in row] for row in expected]
        )
        if (has_target := targets >= 0).any():
            clauses = select_theme_clauses(reviews, theme_logits, has_target)
            logits = sentiments.compute_logits(clauses)
            features = training.build_sentiment_features(clauses, logits, self._encoder)
            if (weights := training.fit_sentiments(features, targets.T[has_target.T])) is not None:
                self._trained_weights[model] = weights


def _sample_examples(examples: list[Example]) -> list[Example]:
    """Return `examples` up to `MAX_TRAINING_CHARACTERS`, in an order independent of the file's."""
    examples.sort(key=lambda example: compute_hash(example.text))
    cumulative_lengths = np.cumsum([len(example.text) for example in examples])
    sample_size = max(1, int((cumulative_lengths <= MAX_TRAINING_CHARACTERS).sum()))
    if sample_size < len(examples):
        logger.warning(
            "model.examples: training on a sample of %d of %d examples", sample_size, len(examples)
        )
    return examples[:sample_size]
