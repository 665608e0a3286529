"""A loaded dataset that caches its aggregates, since consecutive pages repeat most of them."""

import functools
from collections.abc import Mapping
from typing import Any, override

from cli.runtime.findings import compute_findings
from shared.dataset.query import Query
from shared.dataset.query_engine import INTERACTIVE_MEGABYTES, Dataset
from shared.storage.ports import ObjectStore

MAX_CACHED_RESULT_COUNT = 256
MAX_CACHED_FINDINGS_COUNT = 16


class CachedDataset(Dataset):
    def __init__(self, store: ObjectStore) -> None:
        super().__init__(store, memory_megabytes=INTERACTIVE_MEGABYTES)
        self._reset_cache()
        self.load()

    @override
    def refresh(self) -> bool:
        if has_changed := super().refresh():
            self._reset_cache()
        return has_changed

    @override
    def execute(
        self, query: Query, statement: str, parameters: Mapping[str, Any] | None = None
    ) -> list[tuple[Any, ...]]:
        return list(self._execute_cached(query, statement, **parameters or {}))

    def _reset_cache(self) -> None:
        """Replace the cache, so that a statement in flight stores its result in the old one."""
        self._execute_cached = functools.lru_cache(MAX_CACHED_RESULT_COUNT)(self._execute_uncached)
        self.compute_findings = functools.lru_cache(MAX_CACHED_FINDINGS_COUNT)(
            functools.partial(compute_findings, self)
        )

    def _execute_uncached(
        self, query: Query, statement: str, /, **parameters: Any
    ) -> list[tuple[Any, ...]]:
        return super().execute(query, statement, parameters)
