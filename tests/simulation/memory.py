"""In-memory ports without faults. They pass the adapters' contract suites."""

import bisect
import hashlib
import io
import itertools
import operator
import threading
from collections import defaultdict

from msgspec import structs

from shared.domain.errors import ConflictError, NotFoundError
from shared.domain.records import Patch
from shared.storage.ports import StoredObject


class RecordIndex:
    def __init__(self, fields, records):
        self._get_key, self._sorted_ids = operator.attrgetter(*fields), defaultdict(list)
        for record in records:
            self.replace_record(None, record)

    def get_ids(self, *values):
        return self._sorted_ids[values if len(values) > 1 else values[0]]

    def replace_record(self, old_record, new_record):
        if old_record:
            ids = self._sorted_ids[self._get_key(old_record)]
            del ids[bisect.bisect_left(ids, old_record.id)]
        bisect.insort(self._sorted_ids[self._get_key(new_record)], new_record.id)


class MemoryStateStore:
    def __init__(self):
        self._tables = defaultdict(dict)
        self._indexes = defaultdict(dict)
        """For each record type and queried fields, the ids of the records by their values."""
        self._versions = map(str, itertools.count(1))
        self._lock = threading.Lock()

    def get(self, record_type, record_id):
        return self._tables[record_type].get(record_id)

    def get_many(self, record_type, ids):
        table = self._tables[record_type]
        return [table[record_id] for record_id in ids if record_id in table]

    def find(self, record_type, limit=None, **filters):
        table, indexes, fields = self._tables[record_type], self._indexes[record_type], (*filters,)
        if not filters:
            return [table[record_id] for record_id in sorted(table)[:limit]]
        with self._lock:
            if fields not in indexes:
                indexes[fields] = RecordIndex(fields, table.values())
            return [table[item] for item in indexes[fields].get_ids(*filters.values())[:limit]]

    def commit(self, *writes):
        with self._lock:
            records = [self.apply_write(write) for write in writes]
            for record in records:
                table = self._tables[type(record)]
                for index in self._indexes[type(record)].values():
                    index.replace_record(table.get(record.id), record)
                table[record.id] = record

    def apply_write(self, write):
        if isinstance(write, Patch):
            stored = self.get(write.record_type, write.id) or write.record_type(id=write.id)
            sums = {name: getattr(stored, name) + amount for name, amount in write.add.items()}
            return structs.replace(stored, **write.set, **sums, version=next(self._versions))
        stored = self.get(type(write), write.id)
        if write.version != (stored.version if stored else ""):
            raise ConflictError(write.id)
        return structs.replace(write, version=next(self._versions))


class MemoryCacheBackend(dict):
    def get_many(self, keys):
        return {key: self[key] for key in keys if key in self}

    def put_many(self, entries):
        self.update(entries)


class MemoryObjectStore:
    def __init__(self):
        self._objects, self._sorted_names = {}, []
        self._generations = itertools.count(1)

    def stat(self, name):
        return self._objects[name][0] if name in self._objects else None

    def walk(self, prefix):
        return [self._objects[name][0] for name in self._list_names(prefix)]

    def list_children(self, prefix):
        suffixes = (name.removeprefix(prefix) for name in self._list_names(prefix))
        return sorted({prefix + "".join(name.partition("/")[:2]) for name in suffixes})

    def read(self, name):
        if name not in self._objects:
            raise NotFoundError(name)
        return self._objects[name][1]

    def read_many(self, names):
        return (self.read(name) if name in self._objects else None for name in names)

    def open(self, name):
        return io.BytesIO(self.read(name))

    def download(self, name, generation, path):
        data = self.read(name)
        if self.stat(name).generation != generation:
            raise NotFoundError(name)
        path.write_bytes(data)

    def write(self, name, data, if_generation=None):
        stored = self.stat(name)
        if if_generation not in (None, stored.generation if stored else 0):
            raise ConflictError(name)
        data = data if isinstance(data, bytes) else data.read_bytes()
        result = StoredObject(name, next(self._generations), len(data), compute_content_hash(data))
        if not stored:
            bisect.insort(self._sorted_names, name)
        self._objects[name] = (result, data)

    def delete(self, name, if_generation=None):
        if (stored := self.stat(name)) and if_generation not in (None, stored.generation):
            raise ConflictError(name)
        if stored:
            del self._objects[name]
            self._sorted_names.remove(name)

    def get_location(self, name):
        return name

    def _list_names(self, prefix):
        names = self._sorted_names
        start = bisect.bisect_left(names, prefix)
        return names[start : bisect.bisect_left(names, prefix + "\U0010ffff", start)]


def compute_content_hash(data):
    return hashlib.md5(data).hexdigest()
