"""A simulated deployment: the real handlers and the real task, wired to faulty ports."""

import contextlib
import functools
import logging
from collections import Counter
from types import SimpleNamespace
from unittest import mock

from job.worker import relabel
from job.worker.components import TaskComponents
from shared.domain.events import FileChanged, RemoveFile, Sweep
from shared.domain.records import SweepCheckpoint
from shared.settings.root import Settings
from tests.simulation import ports, reviews
from tests.simulation.fakes import (
    FakeClassifier,
    FakeHandlerComponents,
    FakeReader,
    run_simulated_operation,
)
from tests.simulation.guards import GUARD_REMOVERS
from tests.simulation.invariants import InvariantChecker, InvariantViolation
from tests.simulation.memory import (
    MemoryCacheBackend,
    MemoryObjectStore,
    MemoryStateStore,
    compute_content_hash,
)
from tests.simulation.runner import SimulatedRunner
from tests.simulation.scheduler import Scheduler

SWEEP_SECONDS = 60
MAX_SWEEP_INTERVAL_SECONDS = 2 * 3600


@functools.cache
def build_settings(
    themes=("delivery", "price"),
    provider="gemini",
    megabytes=reviews.LARGE_FILE_BYTES / 1.2e6,
    weekly=None,
):
    return Settings(
        themes={theme: theme for theme in themes},
        model={"provider": provider},
        issues={"enabled": False},
        jobs={"task_megabytes": megabytes, "max_tasks": 2},
        schedule={"deadline_minutes": 15, "weekly": weekly},
        notify={"readers": "json://localhost/readers"},
    )


class Simulation:
    def __init__(self, seed, start_time, settings, removed_guard=None):
        self.scheduler, self.settings = Scheduler(seed, start_time), settings
        self.records, self.objects = MemoryStateStore(), MemoryObjectStore()
        self.contents_by_hash, self.upload_counts = {}, Counter()
        self.checker = InvariantChecker(self)
        self.state_store = ports.SimulatedStateStore(self, self.records)
        self.object_store = ports.SimulatedObjectStore(self, self.objects)
        self.cache_backend = ports.SimulatedCacheBackend(self, MemoryCacheBackend())
        self.bus, self.runner = ports.SimulatedBus(self), SimulatedRunner(self)
        self._sweep_interval_seconds, self._next_sweep_at = SWEEP_SECONDS, None
        self.handler_components = FakeHandlerComponents(self)
        self.task_components = TaskComponents(
            create_reader=FakeReader,
            run_operation=functools.partial(run_simulated_operation, self),
            create_classifier=functools.partial(FakeClassifier, self),
        )
        if removed_guard:
            GUARD_REMOVERS[removed_guard](self)

    def create_platform(self):
        """A process keeps the settings that it started with."""
        return SimpleNamespace(
            settings=self.settings,
            clock=self.scheduler,
            state_store=self.state_store,
            object_store=self.object_store,
            cache_backend=self.cache_backend,
            bus=self.bus,
            runner=self.runner,
            handler_components=self.handler_components,
        )

    @contextlib.contextmanager
    def activate(self):
        """Start the sweeps and disable logging. On exit, kill the remaining processes."""
        self._schedule_sweep(0)
        logging.disable()
        try:
            with mock.patch.object(
                relabel, "create_classifier", self.task_components.create_classifier
            ):
                yield self
        finally:
            for process in list(self.scheduler.processes):
                with contextlib.suppress(InvariantViolation, Exception):
                    self.scheduler.kill(process)
            self.scheduler.stop_idle_workers()
            logging.disable(logging.NOTSET)

    def upload(self, name, data):
        self.scheduler.record_trace("upload", name, data)
        self.contents_by_hash[compute_content_hash(data)] = data
        self.upload_counts[name] += 1
        self.objects.write(name, data)
        self.bus.send(FileChanged(name=name))

    def delete(self, name):
        """A bucket sends no event for this."""
        self.scheduler.record_trace("delete", name)
        self.objects.delete(name)

    def remove(self, name):
        """The effects of `veille remove`, without its retries. `commands.py` runs the command."""
        self.delete(name)
        self.checker.removed_names.add(name)
        _, date, file_name = name.split("/", 2)
        self.bus.send(RemoveFile(date=date, name=file_name))

    def on_write(self, writes):
        """Reset the sweep interval, which grows while idle, as if sweeps were lost."""
        if self._sweep_interval_seconds > SWEEP_SECONDS and not isinstance(
            writes[0], SweepCheckpoint
        ):
            self._sweep_interval_seconds = SWEEP_SECONDS
            if self._next_sweep_at > self.scheduler.time + SWEEP_SECONDS:
                self._schedule_sweep(SWEEP_SECONDS * self.scheduler.random.random())

    def _schedule_sweep(self, delay_seconds):
        due_at = self._next_sweep_at = self.scheduler.time + delay_seconds

        def send_sweep():
            if due_at == self._next_sweep_at:
                self.bus.send(Sweep())
                self._schedule_sweep(self._sweep_interval_seconds)
                self._sweep_interval_seconds = min(
                    4 * self._sweep_interval_seconds, MAX_SWEEP_INTERVAL_SECONDS
                )

        self.scheduler.call_at(due_at, send_sweep)
