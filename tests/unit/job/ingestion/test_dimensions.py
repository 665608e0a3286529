"""Tests dimensions, source names, and the fields of rows without text."""

import pytest
from pydantic import ValidationError

from shared.settings.input import InputSettings
from tests.support.input_files import ENCODERS, read_file

PLAY_HEADER = "Package Name,Star Rating,Review Text\n"


@pytest.mark.parametrize("name", ENCODERS)
def test_reader_copies_only_recognized_and_configured_dimensions(name):
    table = [
        ["text", "Author", "App Version", "Territory", "Sprache", "Team", "Device"],
        ["Bien", "Ada", "5.2", "FRA", "DE", "North", "pixel"],
    ]
    result = read_file(ENCODERS[name](table), name, dimensions={"team": "Team", "device": ""})

    assert result.reviews[0].dimensions == {
        "app_version": "5.2",
        "country": "FR",
        "language": "de",
        "team": "North",
    }


def test_row_without_text_keeps_its_other_fields():
    _, row = read_file("id,text,rating,date,country\n6,Bien,5,,\n007,,4,2027-01-03 09:30,fr\n").rows

    assert (row.source_id, row.rating, str(row.date), row.time) == ("7", 4, "2027-01-03", 570)
    assert row.dimensions == {"country": "FR"}


@pytest.mark.parametrize(
    ("name", "content", "source"),
    [
        ("a.csv", PLAY_HEADER + "com.a,5,Top\n", "Google Play (com.a)"),
        ("reviews_com.b_202701.csv", PLAY_HEADER + ",5,Top\n", "Google Play (com.b)"),
        ("a.csv", PLAY_HEADER + "com.a,5,Top\ncom.b,5,Top\n", "Google Play"),
        ("shop-2027-01-03.csv", "brand,text\nAcme,Top\n", "shop (Acme)"),
    ],
)
def test_source_name_includes_single_app_or_brand(name, content, source):
    assert read_file(content, name).source == source


@pytest.mark.parametrize("name", ["rating", "Store Name", 'a"b'])
def test_settings_reject_invalid_dimension_name(name):
    with pytest.raises(ValidationError):
        InputSettings(dimensions={name: "Column"})


def test_default_input_settings_add_nothing_to_processing_config():
    settings = InputSettings(files=[{"pattern": "a*"}])

    assert settings.model_dump(mode="json", exclude_defaults=True) == {"files": [{"pattern": "a*"}]}


def test_invalid_id_byte_and_time_do_not_reach_row():
    (row,) = read_file(b"id,text,date\na\xff,Bien,2027-01-03 99:30\n", encoding="utf-8").rows

    assert (row.source_id, row.time) == ("a\ufffd", None)


def test_composed_and_decomposed_accents_give_one_value():
    result = read_file("text,location\nBien,Orl\u00e9ans\nNul,Orle\u0301ans\n")

    assert [review.dimensions for review in result.reviews] == [{"location": "Orléans"}] * 2
