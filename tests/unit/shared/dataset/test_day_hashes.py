import numpy as np
import pytest

from shared.dataset.identity import day_hashes
from shared.dataset.identity.day_hashes import iter_matching_prefixes, save_day_hashes
from shared.domain.dates import build_date_range
from shared.platforms.embedded.object_store import LocalObjectStore
from shared.storage import paths

DAY = "2026-04-03"


class RecordingStore(LocalObjectStore):
    def read(self, name):
        self.read_names.append(name)
        return super().read(name)


@pytest.fixture
def store(tmp_path):
    return RecordingStore(tmp_path)


@pytest.fixture
def prefixes(store):
    """The days from 1 February to 2 April. The day at index `n` has the hash `n`."""
    dates = build_date_range(DAY, -61, -1)
    return [save_day(store, date, "first", index) for index, date in enumerate(dates)]


def save_day(store, date, content_hash, value):
    prefix = paths.get_identity_prefix(date, content_hash)
    save_day_hashes(store, prefix, np.array([value], np.uint64))
    return prefix


def find_prefixes(store, prefixes, *values):
    store.read_names = []
    return list(iter_matching_prefixes(store, DAY, prefixes, np.array(values, np.uint64)))


def test_lookup_finds_the_same_days_before_and_after_merging(store, prefixes):
    expected = [prefixes[0], prefixes[40], prefixes[60]]
    assert find_prefixes(store, prefixes, 0, 40, 60, 999) == expected
    assert find_prefixes(store, prefixes, 0, 40, 60, 999) == expected


def test_lookup_reads_one_object_per_complete_month_without_a_match(store, prefixes):
    find_prefixes(store, prefixes, 999)
    assert find_prefixes(store, prefixes, 999) == []
    assert len(store.read_names) == 4  # February, March and two days of April


def test_lookup_follows_a_revised_day(store, prefixes):
    find_prefixes(store, prefixes, 999)
    prefixes[3] = save_day(store, "2026-02-04", "second", 999)
    assert find_prefixes(store, prefixes, 999) == [prefixes[3]]
    assert find_prefixes(store, prefixes, 999) == [prefixes[3]]
    assert find_prefixes(store, prefixes, 3) == []


def test_lookup_does_not_merge_a_large_month(store, prefixes, monkeypatch):
    monkeypatch.setattr(day_hashes, "MAX_MERGED_HASH_COUNT", 30)
    find_prefixes(store, prefixes, 999)
    assert store.stat(paths.get_month_hashes_path("2026-03")) is None
    assert find_prefixes(store, prefixes, 58) == [prefixes[58]]
