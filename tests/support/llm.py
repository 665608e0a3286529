import pytest

from job.classification.llm import rate_limiter
from job.classification.llm.classifier import create_llm_classifier
from shared.domain.labels import Usage
from shared.settings.root import Settings
from shared.storage.processing_config import build_processing_config
from tests.support.fakes.model import ModelServer, compute_fake_labels

THEMES = {
    "Délai de livraison": "How long delivery takes",
    "prix": "Prices",
    "service client": "Customer service",
    "service après-vente": "Repairs",
}


def make_reviews(count):
    return [f"Review number {n}." for n in range(count)]


def build_expected_labels(texts):
    return {index: compute_fake_labels(text, THEMES) for index, text in enumerate(texts)}


class ClassificationRun:
    """Collects a classifier's results, including those yielded before an exception."""

    def __init__(self, settings, examples=()):
        self.classifier = create_llm_classifier(
            build_processing_config(settings),
            examples,
            settings,
            lambda: 0,
            settings.flex_window_seconds,
        )
        self.predictions, self.usage = {}, Usage()

    def classify(self, texts, should_continue=lambda: True):
        for result in self.classifier.classify(texts, should_continue):
            assert not self.predictions.keys() & result.predictions.keys(), (
                "a text has two predictions"
            )
            self.predictions |= result.predictions
            self.usage += result.usage
        return self

    @property
    def labels(self):
        labels = {
            index: label for index, label in self.predictions.items() if index not in self.failures
        }
        return {index: (label.sentiment, label.themes) for index, label in labels.items()}

    @property
    def failures(self):
        return {
            index: prediction
            for index, prediction in self.predictions.items()
            if hasattr(prediction, "reason")
        }


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def make_settings(server):
    def build_settings(provider="openai", root=None, **model):
        server_settings = {
            name.partition("__")[2].lower(): value
            for name, value in server.get_environment(provider).items()
        }
        return Settings(**{"themes": THEMES, "model": server_settings | model} | (root or {}))

    return build_settings


@pytest.fixture
def short_backoff(monkeypatch):
    """Reduce the rate limiter's delays to milliseconds."""
    for name, value in (
        ("_INITIAL_RATE", 500),
        ("_INITIAL_BACKOFF_SECONDS", 0.002),
        ("_MAX_BACKOFF_SECONDS", 0.01),
    ):
        monkeypatch.setattr(rate_limiter, name, value)
