"""The overlay that removes from a day the reviews that a later day has edited."""

import datetime as dt
import functools
from collections import defaultdict

import msgspec

from shared.dataset.identity.index import DayIndex
from shared.dataset.selection import format_keys
from shared.dataset.write_parts import RowTransform, drop_keys
from shared.storage import paths
from shared.storage.ports import ObjectStore, Platform


def list_superseded_keys(index: DayIndex) -> defaultdict[str, set[str]]:
    """Return the keys that the edits in `index` remove from each earlier day."""
    edits = index.entries[index.entries["replaced_day"] != 0]
    keys_by_day = defaultdict[str, set[str]](set)
    for ordinal, key in zip(edits["replaced_day"].tolist(), format_keys(edits["key"]), strict=True):
        keys_by_day[str(dt.date.fromordinal(ordinal))].add(key)
    return keys_by_day


def load_superseded_keys(object_store: ObjectStore, date: str) -> set[str]:
    """Return the keys that later days have removed from the day `date`."""
    names = object_store.list_children(paths.get_superseded_prefix(date))
    return {
        key
        for data in object_store.read_many(names)
        for key in msgspec.json.decode(data or b"[]", type=list[str])
    }


def load_superseded_overlay(platform: Platform, date: str) -> RowTransform | None:
    keys = load_superseded_keys(platform.object_store, date)
    return functools.partial(drop_keys, keys=keys) if keys else None
