"""Tests that a review's identity is stable across exports and unique to that review."""

import datetime as dt
import gzip

import pytest

from tests.support.input_files import ENCODERS, encode_csv, read_file, resolve_keys


def read_identity(name, cell, text="Parfait"):
    return read_file(encode_csv([[name, "text"], [cell, text]])).identities[0]


@pytest.mark.parametrize("id", ["id", "other"])
@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"]
)
def test_cumulative_exports_have_same_keys_as_daily_files(id, date_format):
    days = [
        dt.datetime.fromisoformat("2027-01-20 09:30") + dt.timedelta(index) for index in range(14)
    ]
    daily_files, cumulative_files, month_rows = [], [], []
    for day in days:
        new_rows = [
            [f"{day:%j}-{index}", day.strftime(date_format), 5, "Parfait"] for index in range(3)
        ]
        month_rows = new_rows + (month_rows if day.day > 1 else [])
        daily_files.append(read_file(encode_csv([[id, "date", "note", "text"], *new_rows])))
        cumulative_files.append(read_file(encode_csv([[id, "date", "note", "text"], *month_rows])))
    daily_keys = set(resolve_keys(*daily_files))

    assert len(daily_keys) == 42
    assert set(resolve_keys(*cumulative_files)) == daily_keys


@pytest.mark.parametrize("id_column", ["id", "other"])
def test_identity_is_independent_of_file_format(id_column):
    timestamp = dt.datetime.fromisoformat("2027-01-03 21:30:00")
    table = [[id_column, "date", "note", "text"], [12, timestamp, 4.0, "Très\r\nbien "]]

    assert (
        len({read_file(encode(table), name).identities[0] for name, encode in ENCODERS.items()})
        == 1
    )


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-13T21:30:45Z",
        "13/01/2027 21:30",
        "1/13/2027 9:30:45 PM",
        "13 janvier 2027 à 21h30",
        "1799875845000",
        "46400.895833333",
    ],
)
def test_identity_is_independent_of_date_format(cell):
    assert read_identity("date", cell) == read_identity("date", "2027-01-13 21:30:00")


def test_identity_depends_on_time_of_day():
    assert read_identity("date", "2027-01-03 09:30") != read_identity("date", "2027-01-03 18:05")
    assert read_identity("date", "2027-01-03") == read_identity("date", "2027-01-03 00:00:00")


def test_key_is_independent_of_how_date_order_is_inferred():
    first_export = "date,text\n01/03/2027,Bien\n"
    keys = resolve_keys(
        read_file(first_export, day=dt.date(2027, 1, 4)),
        read_file(first_export + "01/13/2027,Nul\n"),
    )

    assert keys[0] == keys[1]


def test_identity_is_independent_of_whitespace_type():
    assert read_identity("id", "1", "Top\xa0!\nMerci") == read_identity("id", "1", "Top ! Merci")


def test_identity_is_independent_of_id_formatting():
    assert (
        read_identity("id", "007") == read_identity("id", "7.0") != read_identity("id", "7", "Nul")
    )
    assert read_identity(
        "Review Link", "https://a.example/?reviewId=gp%3A1&corpus=X"
    ) == read_identity("id", "gp:1")


@pytest.mark.parametrize("id", ["", "N/A", "1,23457E+15"])
def test_null_id_does_not_merge_reviews(id):
    assert len(set(resolve_keys(read_file(f"id;text\n{id};Parfait\n{id};Parfait\n")))) == 2


def test_reviews_without_id_or_date_are_duplicates_in_a_copied_file():
    content = b"text\nParfait\nParfait\n"
    keys = resolve_keys(read_file(content), read_file(gzip.compress(content), "b.csv.gz"))

    assert keys[0] != keys[1]
    assert keys[2:] == keys[:2]


def test_identities_match_stored_values():
    cells = [("id", "1"), ("date", "2027-01-03 09:30"), ("other", "x")]

    assert [read_identity(name, cell).hex() for name, cell in cells] == [
        "bc23b9134214f4957637ba9f0342fcf600000000000000000100000000000000000000000100",
        "bc23b9134214f49500000000000000000000000000000000ffffffff904a0b003a0200000000",
        "bc23b9134214f49500000000000000000000000000000000ffffffff00000000000000000000",
    ]
