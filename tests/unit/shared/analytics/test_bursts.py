import numpy as np
import pytest

from shared.analytics.bursts import find_bursts
from shared.analytics.vectors import normalize_vectors

DIMENSION_COUNT = 128
TOPICS = np.random.default_rng(0).normal(size=(41, DIMENSION_COUNT))
NEW_TOPIC = 40


def sample_vectors(random, topic_indexes):
    noise = random.normal(0, 1.2, (len(topic_indexes), DIMENSION_COUNT))
    return normalize_vectors((TOPICS[topic_indexes] + noise).astype(np.float32))


def find_sample_bursts(seed, inserted_count, baseline_size=1000):
    random = np.random.default_rng(seed)
    recent_topics = [*[NEW_TOPIC] * inserted_count, *random.integers(NEW_TOPIC, size=100)]
    baseline = sample_vectors(random, random.integers(NEW_TOPIC, size=baseline_size))
    return find_bursts(sample_vectors(random, recent_topics), baseline)


@pytest.mark.parametrize("seed", range(3))
def test_find_bursts_returns_reviews_of_new_topic(seed):
    (members,) = find_sample_bursts(seed, 8)
    assert set(range(8)) <= set(members.tolist())
    assert len(members) <= 12


def test_find_bursts_ignores_usual_topics():
    assert [find_sample_bursts(seed, 0) for seed in range(20)] == [[]] * 20


def test_find_bursts_ignores_three_similar_reviews():
    assert find_sample_bursts(0, 3) == []


def test_find_bursts_requires_baseline():
    assert find_sample_bursts(0, 8, baseline_size=150) == []


def test_find_bursts_accepts_identical_vectors():
    vectors = normalize_vectors(np.ones((300, DIMENSION_COUNT), np.float32))
    assert find_bursts(vectors[:20], vectors[20:]) == []
