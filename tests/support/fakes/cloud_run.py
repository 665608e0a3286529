"""A fake of the Cloud Run API that runs the tasks of one job as processes.

Requests and responses use the client library's types, so an unknown field is rejected.
"""

import datetime as dt
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field

from google.cloud import run_v2
from google.longrunning.operations_pb2 import Operation
from google.protobuf import json_format

from tests.support.fakes.loopback import LoopbackServer

LOST_RESPONSE = "lost"
"""A `launch_faults` item: the execution starts, but the caller receives no response."""

PERMISSIONS_BY_ROLE = {
    "run.invoker": {"run.jobs.run"},
    "run.jobsExecutor": {"run.jobs.run", "run.executions.cancel"},
    "run.jobsExecutorWithOverrides": {
        "run.jobs.run",
        "run.jobs.runWithOverrides",
        "run.executions.cancel",
    },
    "run.viewer": {"run.executions.get"},
}

_ROUTE_PATTERN = re.compile(r"/(?P<caller>[\w-]+)/v2/(?P<name>[^:?]+)(?::(?P<verb>\w+))?(\?.*)?")
_STATE = run_v2.Condition.State


@dataclass
class Execution:
    name: str
    request: run_v2.RunJobRequest
    tasks: list = field(default_factory=list)
    ended_at: dt.datetime | None = None

    @property
    def short_name(self):
        return self.name.rpartition("/")[2]

    @property
    def has_failed(self):
        return any(task.returncode for task in self.tasks)


class FakeCloudRun(LoopbackServer):
    """Identifies the caller by its endpoint (see `get_env`). "owner" has every permission."""

    def __init__(self, job, command, log_path, env=None, cwd=None):
        super().__init__(self._handle_request)
        self.job, self.command, self.log_path, self.task_env, self.cwd = (
            job,
            command,
            log_path,
            env,
            cwd,
        )
        self.roles = set()
        """The (caller, role) bindings on the job."""
        self.resources = {}
        """Other readable resources: protobuf messages keyed by path."""
        self.launch_faults = []
        """An HTTP status, or LOST_RESPONSE, for each of the next launches."""
        self.on_request = lambda verb: None
        """Called with "run", "get" or "cancel". Returning a status makes the request fail."""
        self.on_end = lambda entry: None
        """Called with the audit log entry of each execution that ends."""
        self.launch_count = 0
        """Includes rejected launches."""
        self.executions = {}
        self.max_concurrent_executions = 0
        self._lock = threading.Lock()

    def __exit__(self, *_):
        self.on_end = lambda entry: None
        for execution in self.running_executions:
            for task in execution.tasks:
                task.kill()
                task.wait()
        super().__exit__()

    def get_env(self, caller="owner"):
        return {"CLOUD_RUN_EMULATOR_HOST": f"{self.url}/{caller}"}

    @property
    def running_executions(self):
        return [execution for execution in list(self.executions.values()) if not execution.ended_at]

    def _handle_request(self, request):
        caller, name, verb = _ROUTE_PATTERN.fullmatch(request.path).group("caller", "name", "verb")
        if status := self.on_request(verb or "get"):
            return _build_error(status, "The fake rejected the request.")
        if resource := self.resources.get(f"{name}:{verb}" if verb else name):
            return _build_response(resource)
        with self._lock:
            if (name, verb) == (self.job, "run"):
                return self._run_job(caller, run_v2.RunJobRequest.from_json(request.body))
            if error_response := self._check_permission(caller, f"run.executions.{verb or 'get'}"):
                return error_response
            if (execution := self.executions.get(name)) is None:
                return _build_error(404, f"Resource '{name}' does not exist.")
            return (
                _cancel_execution(execution)
                if verb == "cancel"
                else _build_response(_describe_execution(execution))
            )

    def _check_permission(self, caller, permission):
        permission_sets = (
            PERMISSIONS_BY_ROLE[role] for member, role in self.roles if member == caller
        )
        if caller == "owner" or permission in set().union(*permission_sets):
            return None
        return _build_error(403, f"Permission '{permission}' denied on resource '{self.job}'.")

    def _run_job(self, caller, request):
        self.launch_count += 1
        permission = "run.jobs.runWithOverrides" if request.overrides else "run.jobs.run"
        if error_response := self._check_permission(caller, permission):
            return error_response
        fault = self.launch_faults.pop(0) if self.launch_faults else None
        if fault not in (None, LOST_RESPONSE):
            return _build_error(fault, "The fake rejected the launch.")
        short_name = f"{self.job.rpartition('/')[2]}-{self.launch_count:05}"
        execution = Execution(f"{self.job}/executions/{short_name}", request)
        self._start_tasks(execution)
        self.executions[execution.name] = execution
        self.max_concurrent_executions = max(
            self.max_concurrent_executions, len(self.running_executions)
        )
        threading.Thread(target=self._wait_for_tasks, args=(execution,), daemon=True).start()
        return None if fault else _build_operation(execution)

    def _start_tasks(self, execution):
        overrides = execution.request.overrides
        env = (self.task_env or {}) | {
            "CLOUD_RUN_JOB": self.job.rpartition("/")[2],
            "CLOUD_RUN_EXECUTION": execution.short_name,
            "CLOUD_RUN_TASK_COUNT": str(task_count := overrides.task_count or 1),
            "CLOUD_RUN_TASK_ATTEMPT": "0",
            **{
                variable.name: variable.value
                for container in overrides.container_overrides
                for variable in container.env
            },
        }
        with self.log_path.open("ab") as log_file:
            options = {"cwd": self.cwd, "stdout": log_file, "stderr": log_file}
            for task_index in range(task_count):
                task_env = env | {"CLOUD_RUN_TASK_INDEX": str(task_index)}
                execution.tasks.append(subprocess.Popen(self.command, env=task_env, **options))

    def _wait_for_tasks(self, execution):
        for task in execution.tasks:
            task.wait()
        execution.ended_at = dt.datetime.now(dt.UTC)
        self.on_end(make_log_entry(execution.short_name, failed=execution.has_failed))


def make_log_entry(execution_name, *, failed=False):
    """Return the audit log fields that the sink filter or a function reads."""
    return {
        "logName": "projects/p/logs/cloudaudit.googleapis.com%2Fsystem_event",
        "resource": {
            "type": "cloud_run_job",
            "labels": {"job_name": execution_name.rpartition("-")[0]},
        },
        "labels": {"run.googleapis.com/execution_name": execution_name},
        "protoPayload": {
            "methodName": "/Jobs.RunJob",
            "resourceName": f"namespaces/p/executions/{execution_name}",
            "status": {"code": 10} if failed else {},
        },
    }


def _describe_execution(execution):
    completed = {"type_": "Completed", "state": _STATE.CONDITION_RECONCILING}
    if execution.ended_at and execution.has_failed:
        completed |= {"state": _STATE.CONDITION_FAILED, "message": "A task failed."}
    elif execution.ended_at:
        completed |= {"state": _STATE.CONDITION_SUCCEEDED}
    message = run_v2.Execution(
        name=execution.name,
        conditions=[{"type_": "Started", "state": _STATE.CONDITION_SUCCEEDED}, completed],
        running_count=sum(task.returncode is None for task in execution.tasks),
        completion_time=execution.ended_at,
    )
    return run_v2.Execution.pb(message)


def _cancel_execution(execution):
    if execution.ended_at:
        return _build_error(400, "The execution cannot be cancelled because it is not running.")
    for task in execution.tasks:
        task.terminate()
    return _build_operation(execution)


def _build_operation(execution):
    operation = Operation(name="operations/never-to-be-polled")
    operation.metadata.Pack(_describe_execution(execution))
    return _build_response(operation)


def _build_response(message):
    return 200, {"Content-Type": "application/json"}, json_format.MessageToJson(message).encode()


def _build_error(status, message):
    body = json.dumps({"error": {"code": status, "message": message}})
    return status, {"Content-Type": "application/json"}, body.encode()
