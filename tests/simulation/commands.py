"""Runs `veille relabel` and `veille remove` as simulated processes, against a deployment."""

import contextlib
from types import SimpleNamespace
from unittest import mock

from cli.runtime import day_runner, relabel, remove
from cli.runtime.corrections import list_affected_dates
from shared.dataset.query import Query
from shared.domain.errors import ConflictError, NotFoundError, PermanentError, TransientError
from shared.domain.records import Day
from shared.storage.processing_config import build_processing_config
from tests.simulation.fakes import read_dataset_rows
from tests.simulation.scheduler import InjectedError, Process, ProcessKilled

POLL_INTERVAL_SECONDS = 20
_EXPECTED_ERRORS = (
    ProcessKilled,
    InjectedError,
    ConflictError,
    NotFoundError,
    PermanentError,
    TransientError,
)


class Command(Process):
    """After its exit, `is_successful` is whether it raised no error."""

    is_command, is_successful, error = True, False, None

    def __init__(self, simulation, name, target):
        super().__init__(name, lambda: target(simulation.create_platform()), self._record_exit)

    def _record_exit(self, error):
        if error and not isinstance(error, _EXPECTED_ERRORS):
            raise error
        self.is_successful, self.error = error is None, error


@contextlib.contextmanager
def patch_commands(simulation):
    """Give the commands the virtual clock, seeded request ids, no file lock and no DuckDB."""
    scheduler = simulation.scheduler
    request_ids = SimpleNamespace(
        uuid4=lambda: SimpleNamespace(hex=f"{scheduler.random.getrandbits(64):x}")
    )
    with (
        mock.patch.multiple(
            day_runner, time=scheduler, POLL_INTERVAL_SECONDS=POLL_INTERVAL_SECONDS
        ),
        mock.patch.multiple(
            remove, uuid=request_ids, lock_days=lambda *_: contextlib.nullcontext()
        ),
        mock.patch.object(relabel, "plan_relabel", plan_relabel),
    ):
        yield


def start_relabel(simulation, delay_seconds=0):
    def run_command(platform):
        plan = plan_relabel(platform, Query())
        if plan.review_count or relabel.is_relabel_unfinished(platform):
            relabel.run_relabel(platform, plan)

    command = Command(simulation, "veille relabel", run_command)
    simulation.scheduler.spawn(command, delay_seconds)
    return command


def start_remove(simulation, object_name, delay_seconds=0):
    def run_command(platform):
        _, date, name = object_name.split("/", 2)
        simulation.checker.removed_names.add(object_name)
        remove.remove_file(platform, date, name)

    command = Command(simulation, "veille remove", run_command)
    simulation.scheduler.spawn(command, delay_seconds)
    return command


def plan_relabel(platform, period):
    """Compute the fields of the plan that `run_relabel` reads."""
    config = build_processing_config(platform.settings)
    rows = read_dataset_rows(platform.object_store, ["day", "date", "fingerprint"])
    rows = [row for row in rows if row["fingerprint"] != config.fingerprint]
    dates = list_affected_dates({(str(row["day"]), str(row["date"])) for row in rows})
    return relabel.RelabelPlan(
        period=period,
        model=config.model,
        review_count=len(rows),
        report_dates=[day.id for day in platform.state_store.find(Day) if day.id in dates],
    )
