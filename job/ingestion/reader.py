"""Reads an input file as `Review`, `WithoutText` and `Rejected` rows."""

import datetime as dt
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from job.ingestion.errors import attach_file_name
from job.ingestion.fields.columns import resolve_column_settings
from job.ingestion.fields.dates import parse_date, parse_minute_of_day
from job.ingestion.fields.dimensions import DimensionParser
from job.ingestion.fields.extractor import FieldExtractor
from job.ingestion.fields.format_inference import FormatInference
from job.ingestion.fields.ids import normalize_id
from job.ingestion.fields.ratings import parse_rating
from job.ingestion.fields.texts import InvalidTextError, build_review_text, sanitize_text
from job.ingestion.record_reader import RecordReader
from job.ingestion.rows import RawReview, Rejected, Review, Row, WithoutText
from job.ingestion.sampling import take_sample
from shared.i18n.messages import Message, build_message
from shared.settings.input import InputSettings
from shared.storage.source_names import get_source_stem

_INFERENCE_SAMPLE_ROWS = 2000
_MAX_WARNINGS = 10
_MINUTES_PER_DAY = 1440


class ReviewReader:
    """Iterates over the rows of the file at `path`.

    `name` is the file's name relative to its date directory; it selects the format and the
    settings. `day` is the date of that directory. `columns`, `source` and `warnings` are final
    after one complete iteration.
    """

    def __init__(
        self, path: Path, name: str, settings: InputSettings, day: dt.date | None = None
    ) -> None:
        self._day = day
        self._dimension_parser = DimensionParser(name)
        self._name = name
        column_settings, pattern = resolve_column_settings(name, settings)
        self._date_order = column_settings.date_order
        self._record_reader = RecordReader(path, name, column_settings)
        self._extractor = FieldExtractor(self._record_reader)
        self._configured_source = (pattern.source or pattern.pattern) if pattern else None
        self.columns = self._extractor.columns
        self.dimension_columns = self._extractor.dimension_columns
        self.warnings: tuple[Message, ...] = ()

    @property
    def source(self) -> str | None:
        """The configured source name, or else the export type with its app or brand."""
        export_name, brand = self._extractor.export_name, self._dimension_parser.brand
        if self._configured_source or not brand:
            return self._configured_source or export_name
        prefix = export_name or get_source_stem(self._name)
        return f"{prefix} ({brand})" if prefix else brand

    def count_rows(self) -> int:
        """Return the number of rows, from a pass over the file that parses no field."""
        with attach_file_name(self._name):
            return sum(1 for _ in self._record_reader)

    def __iter__(self) -> Iterator[Row]:
        with attach_file_name(self._name):
            raw_rows = iter(self._extractor)
            sample, is_complete = take_sample(raw_rows, _INFERENCE_SAMPLE_ROWS)
            inference = FormatInference(self._date_order, sample, self._day)
            if inference.needs_full_scan and not is_complete:
                inference = FormatInference(self._date_order, self._extractor, self._day)
            yield from _parse_rows(chain(sample, raw_rows), inference, self._dimension_parser)
        warnings = [] if sample else [build_message("file_has_no_rows")]
        warnings += [*self._extractor.warnings, *inference.warnings, *self._record_reader.warnings]
        self.warnings = tuple(warnings[:_MAX_WARNINGS])


def _parse_rows(
    raw_rows: Iterable[RawReview | Rejected],
    inference: FormatInference,
    dimension_parser: DimensionParser,
) -> Iterator[Row]:
    for raw in raw_rows:
        if not isinstance(raw, RawReview):
            yield raw
            continue
        try:
            text = build_review_text(raw.title, raw.text)
        except InvalidTextError as error:
            yield Rejected(raw.row, error.reason)
            continue
        date = parse_date(raw.date)
        minute = parse_minute_of_day(raw.date) if date else 0
        source_id = "" if raw.id is None else normalize_id(raw.id)
        names = raw.dimension_names
        review = Review(
            raw.row,
            text,
            inference.resolve_rating(raw, parse_rating(raw.rating)),
            inference.resolve_date(raw, date),
            (source_id if source_id.isascii() else sanitize_text(source_id)) or None,
            minute if 0 < minute < _MINUTES_PER_DAY else None,
            dimension_parser.parse_dimensions(names, raw.dimension_values) if names else {},
        )
        yield review if text else _drop_text(review)


def _drop_text(review: Review) -> WithoutText:
    return WithoutText(
        review.row, review.rating, review.date, review.source_id, review.time, review.dimensions
    )
