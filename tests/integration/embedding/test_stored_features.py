import datetime as dt

import pytest

from job.classification.embedding.classifier import EmbeddingClassifier
from job.classification.embedding.review_features import FeatureCodec
from shared.domain.labels import Example
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.settings.model import CLASSIFIER_VERSIONS
from shared.settings.root import Settings
from shared.storage.feature_cache import FeatureCache
from shared.storage.processing_config import build_processing_config
from tests.support.embedding import THEMES, classify_texts

pytestmark = pytest.mark.xdist_group("embedded")

TEXTS = ["The parcel was late, but the price is great.", "Il a fait un temps froid et pluvieux."]
OTHER_THEMES = {"weather": "The climate during the stay", "price": THEMES["price"]}


@pytest.fixture
def platform(tmp_path):
    return EmbeddedPlatform(Settings(home=tmp_path))


@pytest.fixture
def encoded_texts(monkeypatch):
    recorded_texts, encode_reviews = [], FeatureCodec.encode_reviews

    def record_texts(codec, texts):
        recorded_texts.extend(texts)
        return encode_reviews(codec, texts)

    monkeypatch.setattr(FeatureCodec, "encode_reviews", record_texts)
    return recorded_texts


def create_classifier(platform, themes, examples=()):
    config = build_processing_config(Settings(themes=themes))
    return EmbeddingClassifier(config, examples, None, FeatureCache(platform.cache_backend))


def test_stored_features_yield_same_labels_without_encoding(platform, encoded_texts):
    classifier = create_classifier(platform, OTHER_THEMES)
    expected = classify_texts(classifier, TEXTS)
    encoded_texts.clear()
    assert classify_texts(classifier, TEXTS) == expected
    assert encoded_texts == []


def test_features_are_reused_after_change_of_themes(platform, encoded_texts):
    classify_texts(create_classifier(platform, THEMES), TEXTS)
    labels = classify_texts(create_classifier(platform, OTHER_THEMES), TEXTS)
    assert [list(label.themes) for label in labels] == [["price"], ["weather"]]
    assert sorted(encoded_texts) == sorted(TEXTS)


def test_features_of_other_classifier_version_are_ignored(platform, encoded_texts, monkeypatch):
    classify_texts(create_classifier(platform, THEMES), TEXTS)
    monkeypatch.setitem(CLASSIFIER_VERSIONS, "embedded", 0)
    classify_texts(create_classifier(platform, THEMES), TEXTS)
    assert sorted(encoded_texts) == sorted(2 * TEXTS)


def test_features_of_examples_are_not_stored(platform, encoded_texts):
    # The text is unique, because trained weights are cached on disk.
    example = Example(f"Far too expensive on {dt.datetime.now(dt.UTC)}", {"price": None})
    classify_texts(create_classifier(platform, THEMES, [example]), [example.text])
    assert encoded_texts == 2 * [example.text]
