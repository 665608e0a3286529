import numpy as np
import pytest

from job.classification.embedding.ngrams import hash_ngrams
from job.classification.embedding.sentiments import select_overall_sentiments
from shared.domain.labels import SENTIMENTS


@pytest.mark.parametrize(
    ("log_odds", "star_count", "expected"),
    [
        (0.1, 3, "positive"),
        (2, 1, "negative"),
        (4, 1, "mixed"),
        (6, 1, "positive"),
        (-2, 5, "positive"),
        (-4, 5, "mixed"),
        (-6, 5, "negative"),
        (-2, 4, "negative"),
    ],
)
def test_select_overall_sentiments_weighs_text_against_rating(log_odds, star_count, expected):
    logits = np.array([[min(log_odds, 0), min(-log_odds, 0), -3, -3]])
    assert SENTIMENTS[select_overall_sentiments(logits)[0, star_count - 1]] == expected


def test_hash_ngrams_ignores_case_and_accents():
    assert hash_ngrams("DÉÇU, c’est tout").tolist() == hash_ngrams("decu , c'est tout").tolist()


@pytest.mark.parametrize("text", ["", " ", "a", "\u0301", "👍"])
def test_hash_ngrams_returns_a_bucket_for_degenerate_text(text):
    assert len(hash_ngrams(text)) > 0
