"""The query layer, on local files, on a remote store and on a loaded table."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.dataset import query_engine, query_files
from shared.dataset.query import Query, parse_filters
from shared.dataset.query_engine import Dataset
from shared.dataset.query_filesystem import ObjectStoreFileSystem
from shared.domain.errors import UsageError
from shared.platforms.embedded.object_store import LocalObjectStore
from tests.support.dataset import RemoteStore, build_row, write_rows

ROWS = [
    build_row(
        "2027-01-04",
        key="a",
        text="Très  DÉÇU,\nl’œuf est cassé",
        themes={"Bugs": "negative", "Price": "positive"},
        sentiment="mixed",
        rating=2,
        country="FR",
    ),
    build_row("2027-01-05", key="b", text="100% fine", themes={"Bugs": "positive"}, rating=4.6),
    build_row("2026-12-01", key="c", day="2027-01-05", dimensions={"store's": "Lyon"}, source="x"),
    build_row("2027-01-05", key="d", text=None, rating=5),
]


@pytest.fixture(scope="module", params=["local", "downloaded", "byte_ranges", "loaded"])
def dataset(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("home") / "day=[x]*"
    store = LocalObjectStore(root) if request.param == "local" else RemoteStore(root)
    write_rows(store, ROWS)
    with pytest.MonkeyPatch.context() as patch, Dataset(store) as dataset:
        if request.param == "byte_ranges":
            patch.setattr(query_files, "MAX_DOWNLOAD_BYTES", 0)
        if request.param == "loaded":
            dataset.load()
        yield dataset


def build_query(*filters, **fields):
    return Query(filters=parse_filters(filters), **fields)


@pytest.mark.parametrize(
    ("query", "expected_keys"),
    [
        (build_query(), "bac"),
        (build_query(start_date="2027-01-04", end_date="2027-01-04"), "a"),
        (build_query(end_date="2026-12-31"), "c"),
        (build_query(day="2027-01-05"), "bc"),
        (build_query(day="2020-01-01"), ""),
        (build_query("sentiment=negative"), ""),
        (build_query("theme=Bugs", "sentiment=negative"), "a"),
        (build_query("theme=Price", "sentiment=negative"), ""),
        (build_query("theme=", "sentiment=neutral"), "c"),
        (build_query("rating=5", "rating=2"), "ba"),
        (build_query("country="), "bc"),
        (build_query("store's=Lyon", "source=x"), "c"),
        (build_query("source=x' OR true --"), ""),
        (build_query(search="tres decu, L'OEUF"), "a"),
        (build_query(search="%"), "b"),
        (build_query(keys=("a", "c")), "ac"),
        (build_query(keys=()), ""),
    ],
)
def test_list_reviews_selects_matching_rows(dataset, query, expected_keys):
    assert "".join(review["key"] for review in dataset.list_reviews(query)) == expected_keys


def test_count_includes_ratings_without_text_in_average(dataset):
    counts = dataset.count(Query())
    assert counts.review_count == 3
    assert counts.without_text_count == 1
    assert counts.average_rating == pytest.approx(11.6 / 3)


def test_count_by_theme_uses_theme_sentiment(dataset):
    counts = dataset.count_by(Query(), "week", "theme")
    assert {key: value.negative_count for key, value in counts.items()} == {
        ("2026-11-30", None): 0,
        ("2027-01-04", "Bugs"): 1,
        ("2027-01-04", "Price"): 0,
    }


def test_count_by_groups_by_custom_dimension(dataset):
    assert list(dataset.count_by(build_query("source=x"), "store's")) == [("Lyon",)]


def test_count_reviews_by_each_equals_separate_counts(dataset):
    assert dataset.count_reviews_by_each(Query(), ["country", "rating", "store's", "month"]) == {
        "country": {"FR": 1, None: 2},
        "rating": {2: 1, 5: 1, None: 1},
        "store's": {"Lyon": 1, None: 2},
        "month": {"2026-12-01": 1, "2027-01-01": 2},
    }


def test_list_dimensions_returns_those_with_values(dataset):
    assert dataset.list_dimensions(Query()) == ["country", "store's"]


def test_list_reviews_pages(dataset):
    (review,) = dataset.list_reviews(Query(), limit=1, offset=1)
    assert review["themes"] == {"Bugs": "negative", "Price": "positive"}


def test_iter_reviews_follows_input_order(dataset):
    assert [review["key"] for review in dataset.iter_reviews(Query())] == ["a", "b", "c"]


def test_refresh_reloads_replaced_file(tmp_path):
    store = LocalObjectStore(tmp_path)
    write_rows(store, ROWS)
    with Dataset(store) as dataset:
        dataset.load()
        assert not dataset.refresh()
        write_rows(store, [build_row("2027-01-05", key="e")])
        assert dataset.refresh()
        assert [review["key"] for review in dataset.list_reviews(Query())] == ["e", "a"]


def test_iter_batches_keeps_order_across_batches_and_files(tmp_path):
    store = LocalObjectStore(tmp_path)
    rows = [build_row(f"2027-01-0{1 + index // 5000}", row=index) for index in range(25_000)]
    write_rows(store, reversed(rows))
    with Dataset(store) as dataset:
        batches = dataset.iter_batches(Query(), "SELECT row FROM matches ORDER BY row")
        assert [row for batch in batches for row in batch["row"].to_pylist()] == [*range(25_000)]


def test_query_outside_loaded_scope_reads_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr(query_engine, "MIN_FRAGMENT_COUNT", 1)
    store = LocalObjectStore(tmp_path)
    write_rows(store, [build_row("2027-01-01"), build_row("2027-01-02")])
    with Dataset(store) as dataset:
        dataset.load_for_report(scope := Query(start_date="2027-01-02"))
        assert dataset.count(scope).review_count == 1
        assert dataset.count(Query()).review_count == 2
        assert [review["source_id"] for review in dataset.list_reviews(scope)] == [None]


def test_filesystem_keeps_one_position_per_thread(tmp_path):
    (store := RemoteStore(tmp_path)).write("object", b"0123456789")
    file = ObjectStoreFileSystem(store).open("veille://object")
    file.seek(2)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(file.seek, 7).result()
        assert file.read(2) == b"23"
        assert executor.submit(file.read, 2).result() == b"78"
    file.close()


def test_period_query_opens_only_overlapping_files(tmp_path):
    store, query = RemoteStore(tmp_path), Query(start_date="2027-01-09")
    write_rows(store, [build_row(f"2027-01-0{day}") for day in range(1, 10)])
    with Dataset(store) as dataset:
        dataset.count(query)
        dataset.save_date_index()
    write_rows(store, [build_row("2027-01-10", day="2027-01-01")])
    store.opened_names.clear()
    with Dataset(store) as dataset:
        assert dataset.count(query).review_count == 2
    assert {name.split("/")[1] for name in store.opened_names if "parquet" in name} == {
        "2027-01-01",
        "2027-01-09",
    }


@pytest.mark.parametrize("expression", ["theme", "=x", "sentiment=angry", "rating=4.5"])
def test_query_rejects_invalid_filter(expression):
    with pytest.raises(UsageError):
        build_query(expression)
