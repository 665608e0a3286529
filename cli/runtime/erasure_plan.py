"""Determines what `veille forget` erases, and which input files hold it."""

import contextlib
import datetime as dt
import itertools
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from msgspec import Struct

from cli.runtime.callbacks import ignore_call
from cli.runtime.progress import Completion, Progress, ProgressCallback
from job.classification.examples import load_examples
from job.classification.stored_examples import convert_stored_examples
from job.ingestion.fields.ids import normalize_id
from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Review
from shared.dataset.identity.rows import compute_row_identity
from shared.dataset.results import BATCH_ROWS
from shared.domain.errors import InvalidFileError, NotFoundError, PermanentError
from shared.domain.records import File
from shared.privacy.masking import hash_values, read_hash_key
from shared.privacy.redaction import redact_text
from shared.privacy.search import CopySearch, Match, compute_text_hash
from shared.privacy.selector import Selector
from shared.privacy.tombstones import IdentityMatcher, Tombstone, load_tombstones
from shared.storage import paths
from shared.storage.ports import Platform, StoredObject


class ErasurePlan(Struct, frozen=True, kw_only=True):
    matches: list[Match]
    tombstone: Tombstone
    unsearched_objects: list[str]
    """The inputs and copies of `model.examples` that could not be parsed."""
    is_in_configured_examples: bool


def plan_erasure(
    platform: Platform,
    keys: Sequence[str] = (),
    *,
    source_id: str | None = None,
    search: str | None = None,
    on_progress: ProgressCallback = ignore_call,
) -> ErasurePlan:
    """Find the reviews that meet every given condition. No review is changed."""
    source_id = source_id and normalize_id(source_id)
    selector = Selector(keys, source_id, search, read_hash_key(platform.state_store))
    unsearched_objects = convert_stored_examples(platform)
    copies = CopySearch(
        platform,
        selector,
        lambda fraction: on_progress(Progress("Searching the reviews", Completion(fraction))),
    )
    copies.find_copies()
    on_progress(Progress("Searching the input files"))
    input_search = _InputSearch(platform, selector, copies)
    input_search.find_inputs()
    return ErasurePlan(
        matches=copies.matches,
        tombstone=Tombstone(
            id=uuid.uuid4().hex,
            keys=tuple(sorted(copies.keys)),
            identities=tuple(sorted(copies.identities)),
            text_hashes=tuple(sorted(copies.text_hashes)),
            locations=tuple(sorted(copies.locations)),
            issue_ids=tuple(copies.issue_ids),
            counting_days=tuple(sorted(copies.counting_days)),
            inputs=input_search.content_hashes,
        ),
        unsearched_objects=unsearched_objects + input_search.unsearched_names,
        is_in_configured_examples=_search_configured_examples(platform, copies.text_hashes),
    )


def _search_configured_examples(platform: Platform, text_hashes: set[int]) -> bool:
    if path := platform.settings.model.examples:
        with contextlib.suppress(PermanentError, OSError):
            examples = load_examples(path, platform.settings.resolved_themes, redact=False)
            return any(compute_text_hash(example.text) in text_hashes for example in examples)
    return False


class _InputSearch:
    """Parses only the inputs whose results cannot tell whether they hold a review."""

    def __init__(self, platform: Platform, selector: Selector, copies: CopySearch) -> None:
        self._platform, self._selector, self._copies = platform, selector, copies
        self._matcher = IdentityMatcher(list(copies.identities))
        self._tombstones = load_tombstones(platform.object_store)
        self.content_hashes: dict[str, str] = {}
        self.unsearched_names: list[str] = []

    def find_inputs(self) -> None:
        files = {file.object_name: file for file in self._platform.state_store.find(File)}
        matched_results = {location.result_id for location in self._copies.locations}
        prefixes = (self._platform.settings.input.prefix, paths.REMOVED_INPUTS_PREFIX)
        for stored in itertools.chain(*map(self._platform.object_store.walk, prefixes)):
            file = files.get(stored.name)
            is_processed = False
            if file and file.stats and file.content_hash == stored.content_hash:
                if file.result_id in matched_results:
                    self.content_hashes[stored.name] = stored.content_hash
                    continue
                is_processed = not file.stats.unlabelled_count
                if is_processed and file.result_id not in self._copies.textless_results:
                    continue
            try:
                self._search_input(stored, file, is_processed=is_processed)
            except InvalidFileError, PermanentError, NotFoundError:
                if not paths.is_ignored(stored.name):
                    self.unsearched_names.append(stored.name)

    def _search_input(self, stored: StoredObject, file: File | None, *, is_processed: bool) -> None:
        selector = self._selector
        for reviews in itertools.batched(
            self._read_reviews(stored, file), BATCH_ROWS, strict=False
        ):
            identities = [review.identity for review in reviews]
            redactions = [redact_text(review.text) for review in reviews]
            hashes = [hash_values(selector.hash_key, item.values) for item in redactions]
            table = pa.table(
                {
                    "text": [review.text for review in reviews],
                    "masked_hashes": pa.array(hashes, pa.list_(pa.string())),
                    "identity": identities,
                }
            )
            is_copy = self._matcher.match_rows(identities)
            is_match = selector.match_rows(table, None)
            if selector.source_id and (is_processed or self._copies.keys):
                is_match[:] = False  # The results have decided which review the id denotes.
            if (is_copy | is_match).any():
                self.content_hashes[stored.name] = stored.content_hash
            is_new = is_match & ~is_copy & ~self._tombstones.match_identities(identities)
            is_awaited = not is_processed and not stored.name.startswith(
                paths.REMOVED_INPUTS_PREFIX
            )
            for index in (is_new & is_awaited).nonzero()[0]:
                review, text = reviews[index], redactions[index].text
                location = f"{stored.name}, row {review.row}"
                match = Match(key=None, date=str(review.date or ""), location=location, text=text)
                self._copies.add_unstored_row(match, review.identity, text)

    def _read_reviews(self, stored: StoredObject, file: File | None) -> Iterator[Review]:
        day = dt.date.fromisoformat(file.day) if file else None
        name = stored.name.removeprefix(self._platform.settings.input.prefix)
        name = name.removeprefix(paths.REMOVED_INPUTS_PREFIX)
        with tempfile.TemporaryDirectory(prefix="veille-") as directory:
            path = Path(directory, "input")
            self._platform.object_store.download(stored.name, stored.generation, path)
            settings = self._platform.settings.input
            for row in ReviewReader(path, name.partition("/")[2] or name, settings, day):
                if isinstance(row, Review):
                    row.identity = compute_row_identity(
                        row.text, row.rating, row.date, row.time, row.source_id, row.dimensions
                    )
                    yield row
