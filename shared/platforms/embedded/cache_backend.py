"""The prediction cache in SQLite. It has its own file, so that jobs never block a handler."""

import itertools
from collections.abc import Mapping, Sequence

from shared.platforms.embedded.database import Database

_KEYS_PER_QUERY = 500


class SqliteCacheBackend(Database):
    # With a rowid, values are appended and only the small key index is written at random.
    # A cache created before 0.3.0 is `WITHOUT ROWID`, and accepts the same statements.
    schema_migrations = ("CREATE TABLE answers (key BLOB PRIMARY KEY, answer BLOB NOT NULL)",)
    # Each hashed key dirties a separate page, so the default would sync every ten batches.
    checkpoint_pages = 20_000

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        entries: dict[bytes, bytes] = {}
        sorted_keys = sorted(keys)
        for chunk in itertools.batched(sorted_keys, _KEYS_PER_QUERY, strict=False):
            placeholders = ",".join("?" * len(chunk))
            query = f"SELECT key, answer FROM answers WHERE key IN ({placeholders})"
            entries.update(self._db.execute(query, chunk))
        return entries

    def put_many(self, entries: Mapping[bytes, bytes]) -> None:
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO answers VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET answer = excluded.answer",
                entries.items(),
            )
