"""Tests the JSON and JSON Lines readers."""

import json

import pytest

from job.ingestion import limits
from job.ingestion.fields.extractor import MISSING_TEXT_FIELD
from job.ingestion.fields.texts import REVIEW_NOT_TEXT
from job.ingestion.formats.json_files import INVALID_JSON_LINE, NOT_A_JSON_OBJECT
from shared.domain.errors import InvalidFileError
from tests.support.input_files import encode_json_lines, read_file

POSITIVE, NEGATIVE = {"text": "Bien", "rating": 5}, {"text": "Nul", "rating": 1}
REPLY_PATTERN = {"text": "Merci"}
GOOGLE_PLAY_REVIEWS = [
    {
        "reviewId": item["text"],
        "comments": [
            {"userComment": {"text": item["text"], "starRating": item["rating"]}},
            {"developerComment": REPLY_PATTERN},
        ],
    }
    for item in (POSITIVE, NEGATIVE)
]
SHAPES = {
    "array": [POSITIVE, NEGATIVE],
    "page": {"total": 2, "reviews": [POSITIVE, NEGATIVE], "next": None},
    "page with a message": {"message": "success", "comments": [POSITIVE, NEGATIVE]},
    "page with replies": {"data": [POSITIVE, NEGATIVE], "included": [REPLY_PATTERN]},
    "pages": [{"data": []}, {"data": [POSITIVE]}, {"data": [NEGATIVE]}],
    "arrays": [[POSITIVE], [NEGATIVE]],
    "by language": {"fr": [POSITIVE], "en": [NEGATIVE], "products": [{"description": "Tasse"}]},
    "product": {"description": "Tasse", "rating": 3, "reviews": [POSITIVE, NEGATIVE]},
    "products": {"data": [{"description": "Tasse", "reviews": [POSITIVE, NEGATIVE]}]},
    "graph": {"data": {"shop": {"reviews": {"edges": [{"node": POSITIVE}, {"node": NEGATIVE}]}}}},
    "keyed": {"r1": POSITIVE, "r2": NEGATIVE},
    "keyed below": {"count": 2, "byId": {"r1": POSITIVE, "r2": NEGATIVE}},
    "pandas columns": {"text": {"0": "Bien", "1": "Nul"}, "rating": {"0": 5, "1": 1}},
    "pandas lists": {"text": ["Bien", "Nul"], "rating": [5, 1]},
    "pandas split": {"columns": ["text", "rating"], "data": [["Bien", 5], ["Nul", 1]]},
    "pandas table": {"schema": {"fields": [{"name": "text"}]}, "data": [POSITIVE, NEGATIVE]},
    "with comments": [
        {"comments": [REPLY_PATTERN, {"text": "+1"}], **item} for item in (POSITIVE, NEGATIVE)
    ],
    "with items": [{"items": [{"description": "Tasse"}], **item} for item in (POSITIVE, NEGATIVE)],
    "with a reply": [
        {"reply": REPLY_PATTERN, "author": {"id": 1}, **item} for item in (POSITIVE, NEGATIVE)
    ],
    "play": {"reviews": GOOGLE_PLAY_REVIEWS},
    "play array": GOOGLE_PLAY_REVIEWS,
    "business profile": {
        "reviews": [
            {"starRating": "FIVE", "comment": "Bien", "reviewReply": {"comment": "Merci"}},
            {"starRating": "ONE", "comment": "Nul"},
        ]
    },
    "feed": {
        "feed": {
            "title": {"label": "Avis"},
            "entry": [
                {"content": {"label": item["text"]}, "im:rating": {"label": str(item["rating"])}}
                for item in (POSITIVE, NEGATIVE)
            ],
        }
    },
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", ["compact", "indented", "lines"])
def test_reader_finds_reviews_in_common_shapes(shape, layout):
    value = SHAPES[shape]
    if layout == "lines":
        result = read_file(
            encode_json_lines(value if isinstance(value, list) else [value]), "a.jsonl"
        )
    else:
        result = read_file(json.dumps(value, indent=2 if layout == "indented" else None), "a.json")

    assert result.texts == ["Bien", "Nul"]
    assert result.ratings == [5, 1]
    assert [row.row for row in result.rows] == [1, 2]


MANY_REVIEWS = [{"id": index, "text": f"Avis {index} " + "x" * 100} for index in range(1500)]
LARGE_SHAPES = {
    "array": MANY_REVIEWS,
    "page": {"meta": {"n": 1}, "result": {"reviews": MANY_REVIEWS}, "included": MANY_REVIEWS},
    "pages": [{"data": MANY_REVIEWS[:1]}, {"data": MANY_REVIEWS[1:]}],
    "keyed": {f"r{item['id']}": item for item in MANY_REVIEWS},
    "columns": {name: {item["id"]: item[name] for item in MANY_REVIEWS} for name in ("id", "text")},
    "split": {"columns": ["id", "text"], "data": [list(item.values()) for item in MANY_REVIEWS]},
}


@pytest.mark.parametrize("shape", LARGE_SHAPES)
def test_large_document_yields_every_review(shape, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 5000)

    assert read_file(json.dumps(LARGE_SHAPES[shape]), "a.json").texts == [
        item["text"] for item in MANY_REVIEWS
    ]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"text": "cou', INVALID_JSON_LINE),
        ("[1, 2]", NOT_A_JSON_OBJECT),
        ("null", NOT_A_JSON_OBJECT),
        ('{"text": ["a", "b"]}', REVIEW_NOT_TEXT),
        ('{"text": {"fr": "a"}, "rating": 5}', MISSING_TEXT_FIELD),
        ('{"id": 7}', MISSING_TEXT_FIELD),
        ('{"rating": 5, "Eindruck": "Die Lieferung war sehr schnell"}', MISSING_TEXT_FIELD),
        ('{"text": "a", "x": ' + '{"x": ' * 40 + "1" + "}" * 41, limits.NESTING_TOO_DEEP),
        ("[" * 100_000, limits.NESTING_TOO_DEEP),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("index", [0, 1, 2])
def test_invalid_line_rejects_only_its_row(line, reason, index):
    lines = [json.dumps(POSITIVE), json.dumps(NEGATIVE)]
    lines.insert(index, line)
    result = read_file("\n".join(lines) + "\n", "a.jsonl")

    assert result.texts == ["Bien", "Nul"]
    assert result.rejected == {index + 1: reason}


def test_object_without_text_counts_as_without_text():
    product = {"description": "Une tasse en grès émaillé"}
    objects = [
        {"rating": 4, **product},
        {**POSITIVE, **product},
        {"text": None},
        {"text": float("nan")},
    ]
    result = read_file(encode_json_lines(objects), "a.jsonl")

    assert result.texts == ["Bien"]
    assert result.without_text_count == 3


def test_objects_can_use_different_text_keys():
    assert read_file(encode_json_lines([POSITIVE, {"commentaire": "Nul"}]), "a.jsonl").texts == [
        "Bien",
        "Nul",
    ]


def test_review_list_among_single_reviews_is_rejected():
    result = read_file(encode_json_lines([POSITIVE, {"reviews": [POSITIVE, NEGATIVE]}]), "a.jsonl")

    assert result.texts == ["Bien"]
    assert result.rejected == {2: REVIEW_NOT_TEXT}


def test_lone_surrogate_is_replaced():
    assert read_file(r'{"text": "Top \ud83d"}', "a.jsonl").texts == ["Top \ufffd"]


@pytest.mark.parametrize("content", ["[]", '{"data": [], "links": {"self": "x"}}', ""])
def test_empty_file_has_warning(content):
    result = read_file(content, "a.json")

    assert result.rows == []
    assert result.warnings == ("the file has no rows",)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps([POSITIVE, NEGATIVE])[:-1],
        json.dumps({"data": [POSITIVE, NEGATIVE]})[:-2],
        encode_json_lines([POSITIVE, NEGATIVE])[:-5],
    ],
)
def test_reader_fails_on_truncated_file(name, content):
    with pytest.raises(InvalidFileError, match="truncated"):
        read_file(content, name)


def test_document_preserves_text_across_chunk_boundaries(monkeypatch):
    monkeypatch.setattr("job.ingestion.formats.json_document._CHUNK_CHARACTERS", 61)
    objects = [{"text": "\ud83d a \udc00 😀, \\ud83d \ud83dé"}] * 100

    assert (
        read_file(json.dumps(objects), "a.json").texts
        == ["\ufffd a \ufffd 😀, \\ud83d \ufffdé"] * 100
    )


def test_document_numbers_give_same_identities_as_csv():
    content = json.dumps([{"id": 2**70, "text": 4.0}])

    assert read_file(content, "a.json").identities == read_file(f"id,text\n{2**70},4\n").identities


def test_document_can_hold_concatenated_pages():
    content = json.dumps([POSITIVE]) + "\n\ufeff" + json.dumps({"data": [NEGATIVE]})

    assert read_file(content, "a.json").texts == ["Bien", "Nul"]


def test_reader_fails_on_integer_with_too_many_digits():
    with pytest.raises(InvalidFileError, match="JSON is invalid"):
        read_file(f'[{{"text": "a", "id": {"1" * 5000}}}]', "a.json")


@pytest.mark.parametrize("max_row_characters", [5000, 4_000_000])
def test_document_of_any_size_accepts_nan_and_unescaped_tab(max_row_characters, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", max_row_characters)
    items = ",".join(['{"text": "a\tb", "rating": NaN}'] * 3000)

    assert read_file(f'{{"reviews": [{items}]}}', "a.json").texts == ["a\tb"] * 3000


def test_syntax_error_names_line():
    with pytest.raises(InvalidFileError, match="line 3: the JSON is invalid"):
        read_file('[\n{"text": "a"},\n{"text" "b"}]', "a.json")


def test_reader_fails_on_api_error_response():
    with pytest.raises(InvalidFileError, match="no column of review text"):
        read_file('{"error": {"code": 401, "message": "Unauthorized"}}', "a.json")
