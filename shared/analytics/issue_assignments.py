"""The issue of each review, stored by key so that it outlives a rebuild of the day's dataset."""

import zlib
from collections.abc import Collection, Container, Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from shared.analytics.issue_catalog import CATALOG_PATH, read_catalog
from shared.dataset.write_parts import RowTransform, rewrite_parts
from shared.domain.errors import NotFoundError
from shared.storage.migrations import check_format_version, get_format_version
from shared.storage.ports import ObjectStore, Platform
from shared.storage.transactions import retry_on_conflict

_ARTIFACT = "issue_assignments"
_SCHEMA = pa.schema(
    [("key", pa.string()), ("text_checksum", pa.uint32()), ("issue", pa.string())],
    metadata={"format": str(get_format_version(_ARTIFACT))},
)


class Assignment(NamedTuple):
    text_checksum: int
    """An edited review keeps its key, and must be clustered again."""
    issue_id: str | None
    """None if the review was clustered and belongs to no issue."""

    def matches(self, text: str | None) -> bool:
        """Return whether it applies to a review with `text`, which retention sets to None."""
        return text is None or compute_checksum(text) == self.text_checksum


def compute_checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def read_assignments(object_store: ObjectStore, day: str) -> dict[str, Assignment]:
    try:
        table = pq.ParquetFile(pa.py_buffer(object_store.read(_get_path(day)))).read()
    except NotFoundError:
        return {}
    version = int(table.schema.metadata[b"format"])
    check_format_version(_ARTIFACT, version, get_format_version(_ARTIFACT))
    keys, checksums, issue_ids = (column.to_pylist() for column in table.columns)
    return dict(zip(keys, map(Assignment, checksums, issue_ids, strict=True), strict=True))


@retry_on_conflict
def save_assignments(
    object_store: ObjectStore,
    day: str,
    assignments: Mapping[str, Assignment],
    moved_keys: Container[str] = (),
) -> None:
    """Add `assignments` to those of `day`.

    An unchanged review that has an issue keeps it, unless its key is in `moved_keys`.
    """
    stored_object = object_store.stat(_get_path(day))
    merged = read_assignments(object_store, day)
    for key, assignment in assignments.items():
        stored = None if key in moved_keys else merged.get(key)
        if not (stored and stored.issue_id and stored.text_checksum == assignment.text_checksum):
            merged[key] = assignment
    columns = [list(merged), *map(list, zip(*merged.values(), strict=True))]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, schema=_SCHEMA), sink, compression="zstd")
    generation = stored_object.generation if stored_object else 0
    object_store.write(_get_path(day), bytes(sink.getvalue()), generation)


def load_issue_overlay(platform: Platform, day: str) -> RowTransform | None:
    object_store = platform.object_store
    return _load_transform(object_store, day) if object_store.stat(_get_path(day)) else None


def materialize_assignments(object_store: ObjectStore, days: Collection[str]) -> None:
    """Make the `issue` column of `days` agree with their assignments and with merged issues."""
    for day in days:
        rewrite_parts(object_store, _TransformLoader(object_store, day), days=[day])


class _TransformLoader:
    """Loads a day's transform again only if the assignments or the catalog have changed."""

    def __init__(self, object_store: ObjectStore, day: str) -> None:
        self._object_store, self._day = object_store, day
        self._cached: tuple[object, RowTransform] | None = None

    def __call__(self) -> RowTransform:
        version = [self._object_store.stat(name) for name in (_get_path(self._day), CATALOG_PATH)]
        if self._cached is None or self._cached[0] != version:
            self._cached = version, _load_transform(self._object_store, self._day)
        return self._cached[1]


def _load_transform(object_store: ObjectStore, day: str) -> RowTransform:
    assignments = read_assignments(object_store, day)
    target_ids = read_catalog(object_store).get_target_ids()

    def get_issue_id(key: str, text: str | None, issue_id: str | None) -> str | None:
        if (assignment := assignments.get(key)) and assignment.matches(text):
            issue_id = assignment.issue_id
        return issue_id and target_ids.get(issue_id, issue_id)

    def apply_assignments(table: pa.Table) -> pa.Table:
        columns = (table[name].to_pylist() for name in ("key", "text", "issue"))
        issue_ids = pa.array(map(get_issue_id, *columns, strict=True), pa.string())
        return table.set_column(table.schema.get_field_index("issue"), "issue", issue_ids)

    return apply_assignments


def _get_path(day: str) -> str:
    return f"issues/assignments/{day}.parquet"
