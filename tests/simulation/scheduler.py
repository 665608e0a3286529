"""Processes as greenlets over a virtual clock. One seed decides every delay and every fault."""

import heapq
import itertools
import random
from collections import Counter
from functools import partial

from greenlet import getcurrent, greenlet


class ProcessKilled(BaseException):
    """Unwinds a killed process. Any further port call raises it again."""


class InjectedError(Exception):
    """An injected transient error."""


class Process:
    is_command = False

    def __init__(self, name, target, on_exit, execution=None, event=None):
        self.name, self.execution, self.event = name, execution, event
        self.target, self.on_exit = target, on_exit
        self.killed = self.has_exited = False
        self.worker = None
        """The greenlet that runs the process, from its start to its exit."""


def get_current_process():
    return getcurrent().process


class Scheduler:
    """The discrete-event scheduler. It also implements the `Clock` port."""

    def __init__(self, seed, start_time):
        self.random = random.Random(seed)
        self.time = start_time
        self.max_call_seconds = 0.02
        """The maximum duration of a port call that does not stall."""
        self.fault_rates = {}
        """The probability of each fault type at each injection point."""
        self.fault_counts = Counter()
        self.trace = None
        self.processes = {}
        self._event_queue, self._sequence_numbers = [], itertools.count()
        self._main_greenlet = getcurrent()
        self._idle_workers = []
        """Greenlets are reused, because each new one maps and unmaps a frame stack."""

    def now(self):
        return self.time

    def sleep(self, seconds):
        wake_time = self.time + seconds
        worker = getcurrent()
        if worker.process.killed:
            raise ProcessKilled
        if self._event_queue and self._event_queue[0][0] <= wake_time:
            self.call_at(wake_time, partial(self._resume_process, worker.process))
            self._main_greenlet.switch()
        else:
            self.time = wake_time

    def call_at(self, time, action):
        heapq.heappush(self._event_queue, (time, next(self._sequence_numbers), action))

    def call_later(self, seconds, action):
        self.call_at(self.time + seconds, action)

    def spawn(self, process, delay):
        self.processes[process] = None
        self.call_later(delay, partial(self._start_process, process))

    def kill(self, process):
        process.killed = True
        if process.worker:
            process.worker.throw(ProcessKilled)

    def stop_idle_workers(self):
        while self._idle_workers:
            self._idle_workers.pop().throw()

    def run_until(self, time):
        self.call_at(time, None)
        while True:
            self.time, _, action = heapq.heappop(self._event_queue)
            if action is None:
                return
            action()

    def should_inject_fault(self, fault_type):
        is_injected = (
            fault_type in self.fault_rates and self.random.random() < self.fault_rates[fault_type]
        )
        if is_injected:
            self.fault_counts[fault_type] += 1
            self.record_trace("FAULT", fault_type)
        return is_injected

    def before_call(self, *details):
        """Yield to other processes, then possibly inject a stall, a crash or an error."""
        self.sleep(self.max_call_seconds * self.random.random())
        if self.fault_rates and self.random.random() < self.fault_rates["call"]:
            self._inject_fault(
                self.random.choice(("stall", "stall", "crash before", "error before"))
            )
        if self.trace is not None:
            self.record_trace(*details)

    def after_effect(self):
        if self.fault_rates and self.random.random() < self.fault_rates["effect"]:
            self._inject_fault(self.random.choice(("stall", "crash after", "error after")))

    def crash_process(self):
        get_current_process().killed = True
        raise ProcessKilled

    def hang_process(self):
        self._main_greenlet.switch()

    def record_trace(self, *details):
        if self.trace is not None:
            process = getattr(getcurrent(), "process", None)
            self.trace.append((self.time, process.name if process else "external", *details))

    def _start_process(self, process):
        worker = self._idle_workers.pop() if self._idle_workers else greenlet(self._run_processes)
        worker.process, process.worker = process, worker
        worker.switch()

    def _resume_process(self, process):
        if process.worker:
            process.worker.switch()

    def _run_processes(self):
        worker = getcurrent()
        while True:
            self._run_process(worker.process)
            self._idle_workers.append(worker)
            self._main_greenlet.switch()

    def _run_process(self, process):
        try:
            try:
                if process.killed:
                    raise ProcessKilled
                process.target()
            finally:
                process.worker, process.has_exited = None, True
                del self.processes[process]
        except (ProcessKilled, Exception) as error:
            process.on_exit(error)
        else:
            process.on_exit(None)

    def _inject_fault(self, fault_type):
        self.fault_counts[fault_type] += 1
        self.record_trace("FAULT", fault_type)
        if fault_type == "stall":
            self.sleep(self.random.choice((3, 30, 400)) * self.random.random())
        elif fault_type.startswith("error"):
            raise InjectedError(fault_type)
        else:
            self.crash_process()
