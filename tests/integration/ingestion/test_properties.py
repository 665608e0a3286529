"""Seeded property tests of the reader."""

import csv
import datetime as dt
import gzip
import os
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from shared.domain.errors import InvalidFileError
from tests.support.input_files import ENCODERS, encode_csv, read_file

seeded_settings = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("READER_EXAMPLES", "300")),
)

HEADER = ["id", "date", "note", "text"]
TEXT_FRAGMENTS = [*'abé€ ,;\t|"\\\n=5', "avis", "note", "N/A", '""', "2027-01-03", "sep=;"]
special_texts = st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=12).map("".join)
letters = st.characters(categories=["L", "M", "N", "P", "S", "Zs"], exclude_characters="#")
unicode_texts = st.text(letters, max_size=20)
dates = st.dates(dt.date(2020, 1, 1), dt.date(2030, 1, 1))


@st.composite
def tables(draw, texts=special_texts):
    rows = draw(st.lists(st.tuples(dates, st.integers(1, 5), texts), min_size=1, max_size=8))
    order = draw(st.permutations(range(4)))
    table = [HEADER, *([f"r{index}", *row] for index, row in enumerate(rows))]
    return [[row[index] for index in order] for row in table], rows


def assert_reviews_match(result, rows):
    texts = [unicodedata.normalize("NFC", text.strip()) for _, _, text in rows]
    expected = [(text, row[1], row[0]) for text, row in zip(texts, rows, strict=True) if text]

    assert [(review.text, review.rating, review.date) for review in result.reviews] == expected
    assert result.without_text_count == len(rows) - len(expected)
    assert result.rejected == {}


@seeded_settings
@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\r\n", "\r\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([[], [["Avis"]], [["Export du", "04/01/2027", "", ""], []]]),
)
def test_reader_round_trips_any_csv_dialect(example, delimiter, end, quoting, encoding, titles):
    table, rows = example
    content = encode_csv(titles + table, delimiter=delimiter, lineterminator=end, quoting=quoting)

    assert_reviews_match(read_file(content.encode(encoding)), rows)


@seeded_settings
@given(tables(special_texts | unicode_texts), st.sampled_from(list(ENCODERS)), st.booleans())
def test_every_format_yields_same_reviews_and_identities(example, name, is_gzipped):
    table, rows = example
    content = ENCODERS[name](table)
    content = content.encode() if isinstance(content, str) else content
    result = read_file(gzip.compress(content) if is_gzipped else content, name)

    assert_reviews_match(result, rows)
    assert result.identities == read_file(encode_csv(table)).identities


@seeded_settings
@given(st.text('ab1 ,;"\\{}', max_size=12), st.integers(0, 4), st.sampled_from(["", '"']))
def test_arbitrary_line_does_not_affect_other_rows(line, index, quote):
    lines = [f"{index},{index + 1},{quote}Avis {index}{quote}" for index in range(4)]
    lines.insert(index, line)
    result = read_file("\n".join(["id,note,text", *lines, ""]))

    assert [review.text for review in result.reviews if review.row != index + 2] == [
        f"Avis {index}" for index in range(4)
    ]


@seeded_settings
@given(tables(), st.sampled_from(list(ENCODERS)), st.data())
def test_corrupt_file_yields_valid_rows_or_named_error(example, name, data):
    content = ENCODERS[name](example[0])
    content = content.encode() if isinstance(content, str) else content
    start = data.draw(st.integers(0, 10_000)) % len(content)
    end = start + data.draw(st.sampled_from([0, 1, 5, len(content)]))
    try:
        result = read_file(content[:start] + data.draw(st.binary(max_size=4)) + content[end:], name)
    except InvalidFileError as error:
        assert str(error).startswith(f"{name}: ")
    else:
        row_numbers = [row.row for row in result.rows]
        assert row_numbers == sorted(set(row_numbers))
        assert all(text.encode() for text in result.texts)
        assert all(rating is None or 0 <= rating <= 5 for rating in result.ratings)
