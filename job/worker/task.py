"""Runs one task of an execution, which processes one shard of each file in the claim."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence

from job.classification.stored_examples import convert_stored_examples, load_stored_examples
from job.classification.usage import UsageTracker
from job.worker.batches import BatchProcessor
from job.worker.components import DEFAULT_COMPONENTS, TaskComponents
from job.worker.operations import read_claimed_operation, record_operation_result
from job.worker.shard import ShardSpec
from shared.domain.errors import InvalidFileError, NotFoundError, PermanentError, VeilleError
from shared.domain.records import Claim, File
from shared.domain.results import TaskFailure
from shared.i18n.messages import build_message, build_text_message
from shared.storage import paths
from shared.storage.ports import Platform
from shared.storage.processing_config import load_processing_config
from shared.storage.progress import ProgressRecorder
from shared.storage.serialization import encode_artifact
from shared.storage.transactions import bind_execution, read_day

log = logging.getLogger(__name__)


def run_task(
    platform: Platform,
    claim_id: str,
    execution_name: str,
    task_index: int,
    stop_event: threading.Event,
    components: TaskComponents = DEFAULT_COMPONENTS,
) -> bool:
    """Run the task, unless its claim has ended or is bound to another execution.

    Returns False if a shard failed for a reason other than a missing input.
    """
    claim = bind_execution(platform.state_store, claim_id, execution_name)
    if claim is None:
        log.warning(
            "Execution %s cannot bind to claim %s, and exits",
            execution_name,
            claim_id,
            extra={"claim": claim_id},
        )
        return True
    if claim.operation:
        return _run_operation_task(platform, claim, stop_event, components)
    return Task(platform, claim, task_index, stop_event, components).run()


def _run_operation_task(
    platform: Platform, claim: Claim, stop_event: threading.Event, components: TaskComponents
) -> bool:
    if (operation := read_claimed_operation(platform, claim)) is None:
        return True
    try:
        components.run_operation(platform, operation, stop_event)
    except Exception as error:
        _log_unexpected_error(error, claim)
        record_operation_result(platform, claim, failure=_build_task_failure(error))
        return False
    record_operation_result(platform, claim, is_complete=True)
    return True


class Task:
    def __init__(
        self,
        platform: Platform,
        claim: Claim,
        task_index: int,
        stop_event: threading.Event,
        components: TaskComponents,
    ) -> None:
        self._platform = platform
        self._claim = claim
        self._task_index = task_index
        self._components = components
        self._usage_tracker = UsageTracker(platform, claim.day, stop_event)
        self._pending_shards: dict[str, ShardSpec] = {}
        self._is_successful = True

    def run(self) -> bool:
        specs_by_config = defaultdict(list)
        for file in self._list_unfinished_files():
            self._pending_shards[file.name] = self._build_shard_spec(file)
            specs_by_config[file.config_id, file.cache_cutoff_time].append(
                self._pending_shards[file.name]
            )
        total_bytes = sum(spec.estimated_size_bytes for spec in self._pending_shards.values())
        progress = ProgressRecorder(self._platform, self._claim.id, self._task_index, total_bytes)
        try:
            for (config_id, cache_cutoff_time), specs in specs_by_config.items():
                self._process_shards(config_id, cache_cutoff_time, specs, progress)
            progress.record_completion()
            self._usage_tracker.record_task_end()
        except Exception as error:
            _log_unexpected_error(error, self._claim)
            for spec in list(self._pending_shards.values()):
                self._record_failure(spec, _build_task_failure(error))
        return self._is_successful

    def _list_unfinished_files(self) -> list[File]:
        files = self._platform.state_store.get_many(File, self._claim.files)
        files = [
            file
            for file in files
            if file.claim == self._claim.id and self._task_index < file.task_count
        ]
        stats_paths = [
            paths.list_task_prefixes(file)[self._task_index] + paths.STATS_FILE for file in files
        ]
        stored_stats = self._platform.object_store.read_many(stats_paths)
        return [file for file, stats in zip(files, stored_stats, strict=True) if stats is None]

    def _build_shard_spec(self, file: File) -> ShardSpec:
        return ShardSpec(
            date=file.day,
            file_name=file.name,
            result_id=file.result_id,
            task_index=self._task_index,
            task_count=file.task_count,
            input_store=self._platform.object_store,
            object_name=file.object_name,
            generation=file.generation,
            output_prefix=paths.list_task_prefixes(file)[self._task_index],
            stored_result=file.stored_result if file.reads_stored_result else None,
            estimated_size_bytes=file.estimated_size_bytes,
        )

    def _process_shards(
        self,
        config_id: str,
        cache_cutoff_time: float,
        specs: Sequence[ShardSpec],
        progress: ProgressRecorder,
    ) -> None:
        platform = self._platform
        config = load_processing_config(config_id, platform.object_store)
        if config.examples:
            convert_stored_examples(platform)
        BatchProcessor(
            platform,
            config,
            output_store=platform.object_store,
            usage_tracker=self._usage_tracker,
            load_examples=lambda: load_stored_examples(config, platform),
            on_shard_end=self._handle_shard_end,
            reservation=self._components.create_reservation(
                platform, self._claim.id, self._task_index
            ),
            cache_cutoff_time=cache_cutoff_time,
            flex_start_time=self._get_flex_start_time(),
            progress=progress,
            components=self._components,
        ).process_shards(specs)

    def _get_flex_start_time(self) -> float:
        """Return the start of the task's timeout or of the day's deadline, whichever is earlier."""
        settings, claim = self._platform.settings, self._claim
        if settings.model.tier != "flex":
            return claim.acquired_at
        day = read_day(self._platform.state_store, claim.day)
        close_time = settings.schedule.get_close_time(day.id)
        return min(claim.acquired_at, day.get_deadline_start_time(close_time))

    def _handle_shard_end(self, spec: ShardSpec, error: Exception | None) -> None:
        if isinstance(error, NotFoundError):
            self._record_failure(
                spec,
                TaskFailure("input_missing", build_message("task_input_missing")),
            )
        elif error:
            _log_unexpected_error(error, self._claim)
            self._record_failure(spec, _build_task_failure(error))
        else:
            del self._pending_shards[spec.file_name]

    def _record_failure(self, spec: ShardSpec, failure: TaskFailure) -> None:
        log_fields = {"day": spec.date, "file": spec.file_name, "claim": self._claim.id}
        log.warning("%s: %s", spec.file_name, failure.message, extra=log_fields)
        failure_path = paths.get_failure_path(spec.output_prefix, self._claim.id)
        self._platform.object_store.write(failure_path, encode_artifact(failure))
        self._is_successful &= failure.kind == "input_missing"
        del self._pending_shards[spec.file_name]


def _log_unexpected_error(error: Exception, claim: Claim) -> None:
    if not isinstance(error, VeilleError | OSError):
        log.error("Unexpected error in a task", exc_info=error, extra={"claim": claim.id})


def _build_task_failure(error: Exception) -> TaskFailure:
    error_type = type(error).__name__
    if isinstance(error, OSError):
        return TaskFailure("transient", build_text_message(f"{error_type}: {error}"))
    if not isinstance(error, VeilleError):
        # The message of an arbitrary exception can quote a review, and failures are notified.
        return TaskFailure(
            "transient", build_message("task_unexpected_error", error_type=error_type)
        )
    return TaskFailure(
        "permanent" if isinstance(error, PermanentError) else "transient",
        error.reason,
        is_input_error=isinstance(error, InvalidFileError),
    )
