"""Records how much of its work each task has completed, for the commands that show progress."""

import logging
from collections.abc import Callable

from shared.domain.progress import RateEstimator
from shared.domain.records import Claim, Patch, TaskProgress
from shared.storage.ports import Platform, StateStore

WRITE_INTERVAL_SECONDS = 2

log = logging.getLogger(__name__)


class ProgressRecorder:
    """The work is `total_size` units, in consecutive steps. A short task writes no record."""

    def __init__(self, platform: Platform, claim_id: str, task_index: int, total_size: int) -> None:
        self._platform = platform
        self._record_id = _build_record_id(claim_id, task_index)
        self._total_size = max(1, total_size)
        self._started_size = 0.0
        self._written_at = platform.clock.now()
        self._estimator = RateEstimator(self._written_at)
        self._has_record = False

    def start_step(self, size: float) -> Callable[[float], None]:
        """Return a callback that takes the completed fraction of a step of `size` units."""
        offset = self._started_size
        self._started_size += size
        return lambda fraction: self._write_if_due((offset + fraction * size) / self._total_size)

    def record_completion(self) -> None:
        if self._has_record:
            self._write_record(1)

    def _write_if_due(self, fraction: float) -> None:
        if self._platform.clock.now() >= self._written_at + WRITE_INTERVAL_SECONDS:
            self._write_record(min(1, fraction))

    def _write_record(self, fraction: float) -> None:
        self._written_at, self._has_record = self._platform.clock.now(), True
        values = {
            "fraction": fraction,
            "rate": self._estimator.update_rate(self._written_at, fraction),
        }
        try:
            self._platform.state_store.commit(Patch(TaskProgress, self._record_id, values))
        except Exception as error:  # Progress is informational, so it must not fail the task.
            log.warning("The progress of task %s was not recorded: %s", self._record_id, error)


def read_task_progress(state_store: StateStore, claim: Claim) -> list[TaskProgress]:
    """Return the records of the tasks of `claim` that have written one."""
    ids = [_build_record_id(claim.id, index) for index in range(claim.task_count)]
    return state_store.get_many(TaskProgress, ids)


def _build_record_id(claim_id: str, task_index: int) -> str:
    return f"{claim_id}-{task_index}"
