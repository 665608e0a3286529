import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from job.classification.llm.prompt import Prompt
from shared.domain.labels import Example, Usage
from shared.llm.completion import Completion
from tests.support.fakes.model_labels import (
    apply_drift,
    compute_fake_labels,
    format_response,
    parse_batch,
    write_entries,
)

THEMES = {"delivery": "Parcels", "price": "Prices"}
PROMPT = Prompt(THEMES, [])
# Each of these texts is its own key.
TEXTS = ["late", "love", "slow"]
TEXT_GENERATORS = {
    "same_prefix": lambda rng: (
        f"Great app, I love it {rng.choice(['so', 'very'])} much" + "!" * rng.randrange(99)
    ),
    "short": lambda rng: rng.choice(
        ["ok", "Ok.", "A", "5", "+", "price", "Price-", "labels", "top"]
    ),
    "japanese": lambda rng: "とても" + "".join(rng.choices("良悪配送遅早高安いです。", k=5)),
    "emoji": lambda rng: "".join(rng.choices("👍👎😡😍🔥", k=3)),
    "other_scripts": lambda rng: " ".join(
        rng.choices(["ΟΔΟΣ", "İyi", "Плохо", "جيد", "अच्छा", "ｐｒｉｃｅ", "ééé"], k=3)
    ),
}


def parse_response(response, texts=TEXTS, finish_reason="stop", prompt=PROMPT):
    labels = prompt.parse_response(Completion(response, finish_reason, "m", Usage()), texts)
    return {index: (label.sentiment, label.themes) for index, label in labels.items()}


def generate_entries(texts, groups=None, prompt=PROMPT, **drift_options):
    batch = parse_batch(prompt.build_request(texts).text)
    if groups is not None:
        batch = apply_drift(batch, groups, **drift_options)
    return write_entries(prompt.instructions, batch)


def get_expected_labels(texts, themes=THEMES):
    return {index: compute_fake_labels(text, themes) for index, text in enumerate(texts)}


def generate_drift(rng, review_count):
    groups = [(index,) for index in range(review_count)]
    for _ in range(rng.randrange(3)):
        index = rng.randrange(len(groups) - 1)
        groups[index : index + 2] = [(groups[index] + groups[index + 1])[:: rng.choice([1, -1])]]
    for fault in rng.choices(["skip", "repeat", "swap"], k=rng.randrange(1, 5)):
        index, other = rng.sample(range(len(groups)), 2)
        other = rng.choice([other, max(0, index - 1)])
        if fault == "skip":
            del groups[index]
        elif fault == "repeat":
            groups.insert(other, groups[index])
        else:
            groups[index], groups[other] = groups[other], groups[index]
    return groups


@pytest.mark.parametrize("kind", TEXT_GENERATORS)
def test_parse_response_returns_no_wrong_label_under_random_drift(kind):
    label_count = 0
    for seed in range(200):
        rng = random.Random(seed)
        texts = [TEXT_GENERATORS[kind](rng) for _ in range(rng.randrange(8, 40))]
        entries = generate_entries(texts, generate_drift(rng, len(texts)))
        labels = parse_response(format_response(entries), texts)
        expected = get_expected_labels(texts)
        assert labels == {index: expected[index] for index in labels}, f"seed {seed}"
        label_count += len(labels)
    assert label_count > 1500


@pytest.mark.parametrize("kind", TEXT_GENERATORS)
def test_parse_response_returns_every_label_of_aligned_response(kind):
    rng = random.Random(0)
    texts = [TEXT_GENERATORS[kind](rng) for _ in range(300)]
    response = json.dumps({"labels": ",".join(generate_entries(texts))})
    assert parse_response(response, texts) == get_expected_labels(texts)


@pytest.mark.parametrize("indexes", [[0, 2, 3, 4], [0, 1, 1, 2, 3, 4]], ids=["skip", "repeat"])
def test_parse_response_rejects_shifted_labels_under_keys_copied_in_order(indexes):
    texts = [*TEXTS, "fine", "poor"]
    entries = generate_entries(texts, [(index,) for index in indexes], copies_in_order=True)
    assert parse_response(format_response(entries), texts) == {}


def test_parse_response_rejects_one_label_written_for_two_keys():
    assert parse_response("late, love price-, slow+") == {2: ("positive", {})}


def test_build_request_takes_keys_from_text_that_adjacent_reviews_lack():
    text = PROMPT.build_request(["Good app, fast", "Good app, slow", "配送が遅い"]).text
    assert [key for key, _ in parse_batch(text)] == ["fast", "slow", "配送"]


@pytest.mark.parametrize(
    ("entry", "label"),
    [
        ("late+", ("positive", {})),
        ("late price-", ("negative", {"price": "negative"})),
        ("late- price-", ("negative", {"price": "negative"})),
        ("late+ price-", ("positive", {"price": "negative"})),
        ("Late ~ Price~", ("neutral", {"price": "neutral"})),
        ("late price- delivery+", ("mixed", {"price": "negative", "delivery": "positive"})),
        ("late price-, delivery-", ("negative", {"price": "negative", "delivery": "negative"})),
        ("late price delivery-", ("negative", {"price": "negative", "delivery": "negative"})),
        ("late price weather-", None),
        ("late price delivery", None),
        ("late- price delivery+", None),
        ("late price- delivery", None),
        ("late price~ delivery+", None),
        ("late+ price", None),
        ("late+ price+ price-", None),
        ("late+ price+, weather-", None),
        ("late - price+", None),
        ("late+-", None),
    ],
)
def test_parse_response_parses_entry_completely_or_omits_it(entry, label):
    assert parse_response(f'{{"labels": "{entry},love-,slow+,"}}').get(0) == label


def split_key(entry):
    return re.match(r"(\w+) ?(.*)", entry).groups()


RESPONSE_FORMATS = {
    "bare": ", ".join,
    "spaces": " ".join,
    "semicolons": ";".join,
    "lines": "\r\n".join,
    "spaces_in_json": lambda entries: json.dumps({"labels": " ".join(entries)}),
    "lines_in_json": lambda entries: json.dumps({"labels": "\n".join(entries)}),
    "fence": lambda entries: "```text\n" + "\n".join(entries) + "\n```",
    "fenced_json": lambda entries: f"```json\n{format_response(entries)}\n```",
    "list": json.dumps,
    "list_in_json": lambda entries: json.dumps({"labels": entries}, indent=2),
    "mapping": lambda entries: json.dumps(dict(map(split_key, entries)), indent=2),
    "objects": lambda entries: json.dumps(
        [{"id": key, "marks": marks} for key, marks in map(split_key, entries)], indent=2
    ),
    "colons": lambda entries: "\n".join(": ".join(split_key(entry)) for entry in entries),
    "numbered": lambda entries: "\n".join(f"{n}: {entry}" for n, entry in enumerate(entries, 1)),
    "bullets": lambda entries: "\n".join(f"- {entry}" for entry in entries),
    "prose": lambda entries: f"I love per-review labels:\n{','.join(entries)}\nAnything else?",
}


@pytest.mark.parametrize("format_name", RESPONSE_FORMATS)
def test_parse_response_accepts_response_that_ignores_schema(format_name):
    texts = [*TEXTS, "配送が遅い", *(f"Review {number}" for number in range(60))]
    response = RESPONSE_FORMATS[format_name](generate_entries(texts))
    assert parse_response(response, texts) == get_expected_labels(texts)


@pytest.mark.parametrize("prefix", ['{"labels": "', ""])
def test_parse_response_omits_last_entry_of_truncated_response(prefix):
    labels = parse_response(f"{prefix}late+, love price-", finish_reason="truncated")
    assert labels == {0: ("positive", {})}


@pytest.mark.parametrize("labels", ["0+,1-,2~,", "1+,2-,3~,", "2+,3-,4~,"])
def test_parse_response_rejects_numbers_instead_of_keys(labels):
    assert parse_response(f'{{"labels": "{labels}"}}') == {}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(["prix", "Prix", "prix2", "价格", "a|b"]) | st.text(), min_size=1))
def test_theme_names_round_trip(names):
    themes = dict.fromkeys(names, "About\nthis")
    prompt = Prompt(themes, [])
    texts = [f"Review {number} prix" for number in range(20)]
    response = format_response(generate_entries(texts, prompt=prompt))
    pattern = prompt.schema["properties"]["labels"]["pattern"]
    assert re.fullmatch(pattern, json.loads(response)["labels"])
    assert parse_response(response, texts, prompt=prompt) == get_expected_labels(texts, themes)


@pytest.mark.parametrize(
    ("labels", "is_allowed"),
    [
        ("late price delivery-, love+, slow* price+ delivery-,", True),
        ("late price- delivery+,", True),
        ("late,", False),
        ("late price,", False),
        ("late+ price,", False),
        ("late weather-,", False),
    ],
)
def test_schema_requires_known_themes_and_final_mark(labels, is_allowed):
    pattern = PROMPT.schema["properties"]["labels"]["pattern"]
    assert bool(re.fullmatch(pattern, labels)) == is_allowed


def test_sample_in_instructions_is_valid_response():
    sample = re.search("JSON format: (.*)", PROMPT.instructions)[1]
    assert len(parse_response(sample)) == 3


def test_examples_cover_themes_without_inventing_sentiments():
    examples = [Example(f"Dear {n}", {"price": "negative"}, "negative") for n in range(500)]
    examples += [Example("Late\nagain", {"delivery": None}), Example("Bravo", {}, "positive")]
    example_lines = Prompt(THEMES, examples).instructions.partition("Examples:\n")[2].splitlines()
    assert len(example_lines) == 6
    assert {"Dear 0 => price-", "Late again => (about delivery)", "Bravo => +"} <= set(
        example_lines
    )
