"""Previews uploaded review files and then runs them, each in a background thread."""

import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct

from cli.runtime.discovery import discover_topics
from cli.runtime.inputs import list_replaced_names
from cli.runtime.progress import ProgressListener, RunProgress
from cli.runtime.replay import run_files
from job.ingestion.fields.text_selection import AmbiguousTextError
from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Rejected, Review
from shared.domain.errors import InvalidFileError, UsageError, VeilleError
from shared.i18n.messages import Message, build_message, build_text_message
from shared.i18n.text import strip_control_characters, truncate_text
from shared.privacy.redaction import redact_text
from shared.settings.root import Settings
from shared.storage import paths
from shared.storage.ports import Platform

MAX_NAME_BYTES = 200
MAX_SAMPLE_LENGTH = 240

type Phase = Literal["analysing", "ambiguous", "ready", "running", "finished", "failed"]

logger = logging.getLogger(__name__)


class UploadPreview(Struct, kw_only=True):
    name: str
    source: str | None = None
    columns: dict[str, str] = {}
    first_text: str = ""
    review_count: int = 0
    without_text_count: int = 0
    rejected_count: int = 0
    warnings: tuple[Message, ...] = ()


class TextCandidates(Struct, frozen=True):
    file_name: str
    samples: dict[str, str]
    """One value of each column that may hold the review text."""


class FirstImport:
    """Holds uploaded files in a temporary directory until they are run or discarded."""

    def __init__(self, uploads: Sequence[tuple[str, IO[bytes]]]) -> None:
        """Copy each (file name, stream) of `uploads`. Raises `UsageError` for an unusable name."""
        names = [_validate_file_name(name) for name, _ in uploads]
        if not names or len({name.casefold() for name in names}) < len(names):
            raise UsageError(build_message("explorer_upload_names"))
        self._directory = tempfile.TemporaryDirectory(prefix="veille-upload-")
        self._paths = [Path(self._directory.name, name) for name in names]
        for path, (_, stream) in zip(self._paths, uploads, strict=True):
            with path.open("wb") as file:
                shutil.copyfileobj(stream, file)
        self.phase: Phase = "analysing"
        self.files: list[UploadPreview] = []
        self.themes: Mapping[str, str] = {}
        self.text_candidates: TextCandidates | None = None
        self.progress = RunProgress({})
        self.date: str | None = None
        self.error: Message | None = None
        self._thread: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return self.phase in ("analysing", "running")

    def start_analysis(self, platform: Platform, *, is_configurable: bool) -> None:
        """Fill `files` and `themes`.

        If `is_configurable` is true, themes are proposed unless the settings have some, and a file
        with an ambiguous text column fills `text_candidates` instead of failing.
        """
        settings = platform.settings
        self.phase = "analysing"

        def record_progress(encoded_count: int, text_count: int) -> None:
            self.progress = RunProgress({}, text_count, encoded_count)

        def analyse_files() -> Phase:
            try:
                self.files = [_preview_file(path, settings) for path in self._paths]
            except AmbiguousTextError as error:
                if not is_configurable:
                    raise
                samples = {
                    name: _format_sample(text, settings) for name, text in error.samples.items()
                }
                self.text_candidates = TextCandidates(error.file_name or "", samples)
                return "ambiguous"
            if not any(file.review_count for file in self.files):
                raise UsageError(build_message("explorer_upload_no_reviews"))
            self.themes = settings.resolved_themes
            if is_configurable and not settings.themes:
                discovery = discover_topics(
                    self._paths, platform, with_issues=False, on_progress=record_progress
                )
                self.themes = discovery.get_theme_descriptions() or self.themes
            return "ready"

        self._start_thread(analyse_files)

    def start_run(self, platform: Platform) -> None:
        """Process the files as today's day, without notifying `notify.readers`."""
        self.phase, self.progress = "running", RunProgress({})
        self.date = date = str(platform.settings.schedule.get_today(platform.clock.now()))

        def run_day() -> Phase:
            # The explorer's service account on Cloud Run can create inputs, but not replace them.
            inputs = {path.name: path for path in self._paths}
            if platform.settings.explorer.iap_audience and (
                names := list_replaced_names(platform, inputs, date)
            ):
                raise UsageError(build_message("explorer_upload_exists", name=names[0], date=date))
            listener = ProgressListener(lambda progress: setattr(self, "progress", progress), 0.5)
            result = run_files(
                platform, self._paths, date, notify_recipients=False, progress_listener=listener
            )
            if result.status == "failed":
                raise VeilleError(result.error or result.status)
            self.delete_files()
            return "finished"

        self._start_thread(run_day)

    def wait_until_idle(self, timeout_seconds: float) -> None:
        if self._thread:
            self._thread.join(timeout_seconds)

    def delete_files(self) -> None:
        self._directory.cleanup()

    def _start_thread(self, action: Callable[[], Phase]) -> None:
        def run_action() -> None:
            try:
                self.phase = action()
            except Exception as error:  # The page that polls `phase` must always see an end.
                if isinstance(error, VeilleError):
                    self.error = _get_error_message(error)
                else:
                    logger.exception("the import of uploaded files failed")
                    self.error = build_message("explorer_error_500_help")
                self.delete_files()
                self.phase = "failed"

        thread = threading.Thread(target=run_action, name="first-import", daemon=True)
        thread.start()
        self._thread = thread


def _validate_file_name(upload_name: str) -> str:
    """Return the last path component of `upload_name`, if it can name an input file."""
    name = upload_name.replace("\\", "/").rpartition("/")[2]
    name = " ".join(strip_control_characters(name).split())
    if paths.get_format_suffix(name) is None:
        raise UsageError(build_message("explorer_upload_format", name=name, formats=paths.SUFFIXES))
    if paths.is_ignored(name) or len(name.encode()) > MAX_NAME_BYTES:
        raise UsageError(build_message("explorer_upload_name", name=name, limit=MAX_NAME_BYTES))
    return name


def _preview_file(path: Path, settings: Settings) -> UploadPreview:
    preview = UploadPreview(name=path.name)
    reader = ReviewReader(path, path.name, settings.input, settings.schedule.get_today(time.time()))
    for row in reader:
        if isinstance(row, Review):
            preview.review_count += 1
            preview.first_text = preview.first_text or row.text
        elif isinstance(row, Rejected):
            preview.rejected_count += 1
        else:
            preview.without_text_count += 1
    preview.source, preview.warnings = reader.source, reader.warnings
    preview.columns = reader.columns | reader.dimension_columns
    preview.first_text = _format_sample(preview.first_text, settings)
    return preview


def _format_sample(text: str, settings: Settings) -> str:
    return truncate_text(
        redact_text(text)[0] if settings.privacy.redact else text, MAX_SAMPLE_LENGTH
    )


def _get_error_message(error: VeilleError) -> Message:
    if isinstance(error, InvalidFileError) and error.file_name:
        file_name = build_text_message(error.file_name)
        return build_message("explorer_key_value", key=file_name, value=error.reason)
    return error.reason
