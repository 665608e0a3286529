"""A simulated Cloud Run job, whose processes run the real task."""

import threading

from job.worker.task import run_task
from shared.domain.errors import ConflictError, LaunchRejectedError
from shared.domain.events import ExecutionEnded
from shared.storage.ports import Execution
from tests.simulation.ports import SimulatedPort
from tests.simulation.scheduler import InjectedError, Process, ProcessKilled, get_current_process


class SimulatedExecution:
    def __init__(self, name, claim):
        self.name, self.claim = name, claim
        self.stop_event = threading.Event()
        self.tasks = []


class SimulatedRunner(SimulatedPort):
    bind_timeout_seconds = 180.0

    def __init__(self, simulation):
        super().__init__(simulation)
        self.executions = {}
        self.run_task = run_task

    def launch(self, claim):
        scheduler = self._scheduler
        scheduler.before_call("launch", claim.id)
        self._checker.on_launch(claim)
        if scheduler.should_inject_fault("launch rejection"):
            raise LaunchRejectedError(
                "refused", permanent=scheduler.should_inject_fault("permanent error")
            )
        name = self._start_execution(claim)
        if scheduler.should_inject_fault("duplicate execution"):
            self._start_execution(claim)
        if scheduler.should_inject_fault("lost response"):
            raise InjectedError("lost response")
        scheduler.after_effect()
        return name

    def inspect(self, execution_name):
        self._scheduler.before_call("inspect", execution_name)
        return Execution(ended=not self.executions[execution_name].tasks)

    def cancel(self, execution_name):
        self._scheduler.before_call("cancel", execution_name)
        execution = self.executions[execution_name]
        execution.stop_event.set()
        self._scheduler.call_later(
            10 * self._scheduler.random.random(), lambda: self._kill_execution(execution)
        )
        self._scheduler.after_effect()

    def _start_execution(self, claim):
        scheduler, draw_random = self._scheduler, self._scheduler.random.random
        execution = SimulatedExecution(f"job-{len(self.executions) + 1}", claim)
        self.executions[execution.name] = execution
        start_delay_seconds = (
            2 * self.bind_timeout_seconds if scheduler.should_inject_fault("late start") else 10
        ) * draw_random()
        for task_index in range(claim.task_count):
            execution.tasks.append(self._create_task_process(execution, task_index))
            scheduler.spawn(execution.tasks[-1], start_delay_seconds + 5 * draw_random())
        if scheduler.should_inject_fault("kill"):
            scheduler.call_later(
                start_delay_seconds + 60 * draw_random(), lambda: self._kill_execution(execution)
            )
        elif not scheduler.should_inject_fault("no timeout"):
            scheduler.call_later(
                start_delay_seconds + claim.timeout_seconds, lambda: self._kill_execution(execution)
            )
        return execution.name

    def _create_task_process(self, execution, task_index):
        def run_process():
            self.run_task(
                self._simulation.create_platform(),
                execution.claim.id,
                execution.name,
                task_index,
                execution.stop_event,
                self._simulation.task_components,
            )

        def on_exit(error):
            if error and not isinstance(error, ProcessKilled | InjectedError | ConflictError):
                raise error
            execution.tasks.remove(get_current_process())
            if not execution.tasks:
                self._simulation.bus.send(ExecutionEnded(execution=execution.name))

        return Process(f"{execution.name}/{task_index}", run_process, on_exit, execution=execution)

    def _kill_execution(self, execution):
        for task in list(execution.tasks):
            self._scheduler.kill(task)
