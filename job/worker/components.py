"""The collaborators of a task that a test can replace."""

import datetime as dt
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from job.classification.embedding_service import EmbedderFactory, create_embedder
from job.classification.factory import ClassifierFactory, create_classifier
from job.classification.reservations import TextReservation
from job.ingestion.reader import ReviewReader
from job.ingestion.rows import Row
from job.worker.operations import run_operation
from shared.domain.records import Operation
from shared.i18n.messages import Message
from shared.settings.input import InputSettings
from shared.storage.ports import Platform


class RowReader(Protocol):
    """The rows of one file. The properties are final once the iteration has ended."""

    def __iter__(self) -> Iterator[Row]: ...
    def count_rows(self) -> int: ...
    @property
    def columns(self) -> Mapping[str, str]: ...
    @property
    def source(self) -> str | None: ...
    @property
    def warnings(self) -> tuple[Message, ...]: ...


@dataclass(frozen=True)
class TaskComponents:
    """Factories, whose defaults are the production implementations."""

    create_reader: Callable[[Path, str, InputSettings, dt.date], RowReader] = ReviewReader
    create_classifier: ClassifierFactory = create_classifier
    create_embedder: EmbedderFactory = create_embedder
    create_reservation: Callable[[Platform, str, int], TextReservation] = TextReservation
    run_operation: Callable[[Platform, Operation, threading.Event], None] = run_operation


DEFAULT_COMPONENTS = TaskComponents()
