import json
import random
from pathlib import Path

import pytest

from job.classification.embedding.batching import split_batches
from shared.domain.labels import SENTIMENTS, Example
from shared.settings.themes import DEFAULT_THEMES
from tests.support.embedding import THEMES, classify_texts, make_classifier

pytestmark = pytest.mark.xdist_group("embedded")

SURVEY_PATH = Path(__file__).parents[3] / "examples" / "reviews" / "survey.jsonl"


@pytest.mark.parametrize(
    ("text", "sentiment", "themes"),
    [
        ("My order turned up two weeks late.", "negative", {"delivery": "negative"}),
        ("Merci pour cette livraison si rapide !", "positive", {"delivery": "positive"}),
        ("Die Lieferung war sehr schnell.", "positive", {"delivery": "positive"}),
        ("Demasiado caro para lo que es.", "negative", {"price": "negative"}),
        ("Absolutely wonderful!", "positive", {}),
        ("Je l'ai acheté pour ma tante.", "neutral", {}),
        (
            "The shipping was wonderfully quick, but it is far too expensive.",
            "mixed",
            {"delivery": "positive", "price": "negative"},
        ),
    ],
)
def test_classify_predicts_themes_and_sentiments_without_examples(
    classify_zero_shot, text, sentiment, themes
):
    [label] = classify_zero_shot([text])
    assert label.sentiment == sentiment
    assert label.themes == themes


def test_classify_detects_theme_without_shared_words():
    themes = {"pets": "Whether animals are welcome", "weather": "The climate during the stay"}
    texts = ["Ils ont accepté notre chien.", "Il a fait un temps froid et pluvieux."]
    labels = classify_texts(make_classifier(themes), texts)
    assert [list(label.themes) for label in labels] == [["pets"], ["weather"]]


@pytest.mark.parametrize("language", DEFAULT_THEMES)
def test_classify_detects_default_themes_in_retail_reviews(language):
    delivery, price, *_, bugs = themes = DEFAULT_THEMES[language]
    texts = [
        "Mon colis s'est perdu en route.",
        "It costs a fortune.",
        "L'appli crashe au lancement.",
    ]
    labels = classify_texts(make_classifier(themes), texts)
    assert [list(label.themes) for label in labels] == [[delivery], [price], [bugs]]


def test_classify_is_independent_of_batch_composition(classify_zero_shot):
    rows = map(json.loads, SURVEY_PATH.read_bytes().splitlines()[:40])
    texts = sorted({max(map(str, row.values()), key=len) for row in rows})
    individual_labels = {text: classify_zero_shot([text])[0] for text in texts}
    shuffled_texts = random.Random(1).choices(texts, k=130)
    assert len(texts) > 30
    assert classify_zero_shot(shuffled_texts) == [
        individual_labels[text] for text in shuffled_texts
    ]


@pytest.mark.parametrize("filler", ["We went there on a Tuesday. ", "and then we went on "])
def test_classify_does_not_truncate_long_review(classify_zero_shot, filler):
    prefix = filler * 150
    prefix_label, full_label = classify_zero_shot(
        [prefix, prefix + "the parcel was lost by the carrier " * 20]
    )
    assert "delivery" not in prefix_label.themes
    assert full_label.themes["delivery"] == "negative"


def test_classify_returns_valid_label_for_degenerate_text(classify_zero_shot):
    texts = ["👍", "...", "\u200b", "0", "<s></s><mask>", "x" * 3000, "好" * 300, "\ufffd"]
    labels = classify_zero_shot(texts)
    assert len(labels) == len(texts)
    for label in labels:
        assert label.sentiment in SENTIMENTS
        assert label.themes.keys() <= THEMES.keys()


def test_classify_stops_when_should_continue_returns_false():
    continue_flags, texts = iter([True, False]), ["Good"] * 5000
    results = list(make_classifier().classify(texts, lambda: next(continue_flags)))
    first_batch, *other_batches = split_batches(texts)
    assert other_batches
    assert [list(result.predictions) for result in results] == [list(range(len(first_batch)))]


@pytest.mark.parametrize(
    "text", ["Service client exécrable", "Nulle depuis la mise à jour, elle plante sans arrêt."]
)
def test_classify_labels_french_complaint_negative_without_rating(classify_zero_shot, text):
    assert classify_zero_shot([text])[0].sentiment == "negative"


def test_rating_determines_sentiments_of_ambiguous_text(classify_zero_shot):
    [label] = classify_zero_shot(["The parcel was delivered on Tuesday."])
    assert label.apply_rating(1).sentiment == "negative"
    assert label.apply_rating(1).themes == {"delivery": "negative"}
    assert label.apply_rating(5).sentiment == "positive"
    assert label.apply_rating(5).themes == {"delivery": "positive"}


@pytest.mark.parametrize(
    ("text", "rating", "expected"),
    [
        ("Excellent, I love it!", 1, "positive"),
        ("Terrible, a useless waste of money.", 5, "negative"),
    ],
)
def test_clear_text_overrides_rating(classify_zero_shot, text, rating, expected):
    assert classify_zero_shot([text])[0].apply_rating(rating).sentiment == expected


def test_rating_preserves_opposite_sentiment_of_one_theme(classify_zero_shot):
    [label] = classify_zero_shot(
        ["The shipping was wonderfully quick, but it is far too expensive."]
    )
    assert label.apply_rating(5).themes == {"delivery": "positive", "price": "negative"}


def test_rating_does_not_change_example_sentiments():
    example = Example("It came on Tuesday", {"delivery": "positive"}, "positive")
    [label] = classify_texts(make_classifier(examples=[example]), [example.text])
    assert label.apply_rating(1) == label
