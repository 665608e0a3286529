"""Estimates the model usage of a run without calling the model."""

import datetime as dt
import itertools
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from cli.runtime.inputs import find_inputs
from job.classification.examples import load_configured_examples
from job.classification.llm.cost_estimator import CostEstimator
from job.ingestion.fields.text_selection import AmbiguousTextError
from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Rejected, Review
from shared.domain.errors import InvalidFileError
from shared.domain.labels import Usage
from shared.privacy.redaction import redact_text
from shared.settings.model import Tier
from shared.settings.root import Settings
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.prediction_cache import PredictionCache
from shared.storage.processing_config import build_processing_config
from shared.storage.usage import read_today_cost

_LOOKUP_BATCH_SIZE = 10_000


class FirstReview(Struct):
    text: str
    rating: float | None
    date: dt.date | None
    dimensions: dict[str, str]


class FilePreview(Struct, kw_only=True):
    """How a run would read one file."""

    name: str
    columns: dict[str, str] = {}
    """The column of each review field and dimension."""
    first_review: FirstReview | None = None
    warnings: list[str] = field(default_factory=list, name="notes")
    text_candidates: dict[str, str] = {}
    """A sample of each column that may hold the text, if the choice is ambiguous."""


class Estimate(Struct, kw_only=True):
    model: str
    tier: Tier = "standard"
    file_count: int = field(default=0, name="files")
    row_count: int = field(default=0, name="rows")
    without_text_count: int = field(default=0, name="without_text")
    rejected_count: int = field(default=0, name="rejected")
    repeated_count: int = field(default=0, name="repeated")
    """Rows with the same text as an earlier row."""
    cached_count: int = field(default=0, name="saved")
    uncached_count: int = field(default=0, name="to_ask")
    usage: Usage = Usage()
    is_price_known: bool = field(default=True, name="price_known")
    remaining_budget_usd: float | None = field(default=None, name="left_today")
    """`model.daily_cap` minus today's cost, or None if no budget applies."""
    skipped_files: list[str] = field(default_factory=list, name="skipped")
    file_errors: list[str] = field(default_factory=list, name="unreadable")
    previews: list[FilePreview] = []


def estimate_files(
    platform: Platform, input_paths: Sequence[Path], *, force: bool = False
) -> Estimate:
    """Estimate a run of the files under `input_paths`. `force` ignores the prediction cache."""
    settings, model = platform.settings, platform.settings.model
    inputs = find_inputs(input_paths, settings.home)
    config = build_processing_config(settings, platform.object_store)
    estimate = Estimate(model=config.model, tier=model.tier)
    cache = PredictionCache(platform.cache_backend, config.fingerprint)
    # Reading the state of a missing home directory would create it.
    has_state = settings.platform == "google" or (settings.home / ".state").exists()
    estimator = None
    if model.is_llm:
        estimator = CostEstimator(config, load_configured_examples(settings), settings)
        estimate.is_price_known = estimator.price.is_known
        if estimator.price.is_billable and math.isfinite(model.daily_cap):
            today_cost_usd = read_today_cost(platform) if has_state else 0
            estimate.remaining_budget_usd = max(0, model.daily_cap - today_cost_usd)
    texts = _read_texts(inputs, settings, estimate)
    if settings.privacy.redact:
        texts = _redact_uncached_texts(texts, cache if has_state and not force else None)
    texts = _deduplicate_texts(texts, cache, estimate)
    for batch in itertools.batched(texts, _LOOKUP_BATCH_SIZE, strict=False):
        cached_predictions = cache.get_predictions(batch) if has_state and not force else {}
        uncached_texts = [text for text in batch if text not in cached_predictions]
        estimate.cached_count += len(cached_predictions)
        estimate.uncached_count += len(uncached_texts)
        if estimator:
            estimate.usage += estimator.estimate_usage(uncached_texts)
    if estimator and estimate.cached_count + estimate.uncached_count:
        estimate.usage += estimator.estimate_report_usage(estimate.uncached_count)
    return estimate


def _read_texts(
    inputs: Mapping[str, Path], settings: Settings, estimate: Estimate
) -> Iterator[str]:
    """Yield the review texts of `inputs`, and count the files and rows in `estimate`."""
    for name, path in inputs.items():
        if paths.get_format_suffix(name) is None:
            estimate.skipped_files.append(name)
            continue
        estimate.file_count += 1
        estimate.previews.append(preview := FilePreview(name=name))
        reader = ReviewReader(path, name, settings.input, settings.schedule.get_today(time.time()))
        try:
            for row in reader:
                estimate.row_count += 1
                if isinstance(row, Review):
                    if preview.first_review is None:
                        text = _redact_preview(row.text, settings)
                        preview.first_review = FirstReview(
                            text, row.rating, row.date, row.dimensions
                        )
                    yield row.text
                elif isinstance(row, Rejected):
                    estimate.rejected_count += 1
                else:
                    estimate.without_text_count += 1
        except InvalidFileError as error:
            estimate.file_errors.append(str(error))
            if isinstance(error, AmbiguousTextError):
                preview.text_candidates = {
                    column: _redact_preview(text, settings)
                    for column, text in error.samples.items()
                }
        preview.columns = reader.columns | reader.dimension_columns
        preview.warnings = list(map(str, reader.warnings))


def _redact_preview(text: str, settings: Settings) -> str:
    return redact_text(text).text if settings.privacy.redact else text


def _redact_uncached_texts(texts: Iterable[str], cache: PredictionCache | None) -> Iterator[str]:
    """Yield each text redacted, unless a run would reuse the prediction of the original."""
    for text in texts:
        redaction = redact_text(text)
        is_cached = redaction.values and cache and cache.get_predictions([text])
        yield text if is_cached else redaction.text


def _deduplicate_texts(
    texts: Iterable[str], cache: PredictionCache, estimate: Estimate
) -> Iterator[str]:
    """Yield the first of `texts` for each cache key, and count the others in `estimate`."""
    seen_keys: set[bytes] = set()
    for text in texts:
        if (key := cache.compute_key(text)) in seen_keys:
            estimate.repeated_count += 1
        else:
            seen_keys.add(key)
            yield text
