"""The invariants that are checked at each step. Messages start with the guarantee's number."""

import json
from collections import defaultdict

import msgspec

from shared.domain.events import Outcome
from shared.domain.records import Day, File, Patch
from shared.domain.results import TaskFailure
from shared.i18n.messages import build_message
from shared.storage import paths
from shared.storage.serialization import decode_artifact
from tests.simulation import reviews
from tests.simulation.fakes import CORRUPT_FILE_ERROR, MODEL_ERROR
from tests.simulation.reviews import TEXT_MARKER
from tests.simulation.scheduler import get_current_process

MIN_RESERVATION_SECONDS = 400
"""The 840 s that a reservation has left before a request, less the longest injected stall."""
_MARKER_BYTES = TEXT_MARKER.encode()
_EXPECTED_TASK_ERRORS = (
    MODEL_ERROR,
    CORRUPT_FILE_ERROR,
    build_message("task_input_missing"),
    build_message("task_stopped"),
    build_message("task_unexpected_error", error_type="InjectedError"),
)


class InvariantViolation(BaseException):
    """Derives from `BaseException`, so that no handler can catch it and continue."""


def require(condition, description, *details):
    if not condition:
        raise InvariantViolation(" ".join(map(str, (f"guarantee {description}", *details))))


class InvariantChecker:
    def __init__(self, simulation):
        self._simulation, self._state_store = simulation, simulation.records
        self._active_executions, self._launched_claim_ids, self._written_revisions = [], set(), {}
        self._in_flight, self._saved_at, self._cache_cutoff_time = {}, {}, 0
        self.outcomes, self.notified_outcome_ids = {}, set()
        self.retried_files = []
        self.revision_states = defaultdict(dict)
        """For each day and revision, the Day and its Files at the moment of the commit."""
        self.new_versions = {}
        """For each day, the review versions that its last valid revision was the first to have."""
        self.removed_names = set()
        self._notified_revisions = defaultdict(list)
        self._dataset_files = defaultdict(set)

    def on_launch(self, claim):
        require(claim.id not in self._launched_claim_ids, "1: a claim is launched twice", claim.id)
        self._launched_claim_ids.add(claim.id)

    def on_model_request(self, themes, texts):
        self._check_concurrency()
        process, now = get_current_process(), self._simulation.scheduler.time
        for text in texts:
            key = (themes, text)
            require(
                self._saved_at.get(key, 0) <= self._cache_cutoff_time,
                "4: requested a cached text:",
                text,
            )
            other, sent_at = self._in_flight.get(key, (None, 0))
            has_expired = now - sent_at >= MIN_RESERVATION_SECONDS
            is_available = not other or other.has_exited or other is process or has_expired
            require(is_available, "4: concurrent requests for:", text)
            self._in_flight[key] = process, now

    def on_operation_start(self):
        self._check_concurrency()

    def on_cache_write(self, arrived_at):
        for key in self._end_requests():
            self._saved_at[key] = arrived_at

    def on_cache_write_error(self):
        """The task fails and loses the response, as in a crash, but may take time to exit."""
        self._end_requests()

    def _end_requests(self):
        process = get_current_process()
        keys = [key for key, (owner, _) in self._in_flight.items() if owner is process]
        for key in keys:
            del self._in_flight[key]
        return keys

    def on_read(self, name):
        if name.startswith("incoming/"):
            process = get_current_process()
            require(process.execution or process.is_command, "8: a function reads", name)

    def on_commit(self, writes):
        for write in writes:
            if isinstance(write, Patch):
                continue
            require(
                _MARKER_BYTES not in msgspec.json.encode(write),
                "8: the state store contains a review",
            )
            if isinstance(write, File) and write.state == "waiting" and write.error:
                self.retried_files.append(write)
            if isinstance(write, Day):
                self._cache_cutoff_time = max(self._cache_cutoff_time, write.cache_cutoff_time)
                self._check_day_commit(write)

    def on_publish(self, event, data):
        require(_MARKER_BYTES not in data, "8: a message contains a review")
        if isinstance(event, Outcome):
            first_outcome = self.outcomes.setdefault(event.id, event)
            require(first_outcome == event, "6: one id has two outcomes", first_outcome, event)
            require(event.status != "failed" or event.error, "7: a failure has no cause")
            if event.kind == "weekly":
                name = paths.get_digest_prefix(event.date) + paths.PAGE_FILE
                has_page = event.status == "late" or self._simulation.objects.stat(name)
                require(has_page, "6: notified before its report", event.id)
            elif event.status in ("ok", "empty"):
                for name in (
                    paths.get_report_json_path(event.date),
                    paths.get_report_html_path(event.date),
                ):
                    written_revision = self._written_revisions.get(name, 0)
                    require(
                        written_revision >= event.revision,
                        "6: notified before its report",
                        event.id,
                    )

    def on_notification(self, outcome):
        require(outcome.id in self.outcomes, "6: sent before it was published", outcome.id)
        self.notified_outcome_ids.add(outcome.id)

    def on_object_write(self, name, data):
        root, _, suffix = name.partition("/")
        require(root != "incoming", "3: an input is changed", name)
        date, _, suffix = suffix.partition("/")
        if root == "results" and get_current_process().execution:  # Else it is a cleanup.
            self._check_concurrency()
            if "/failure-" in name:
                message = decode_artifact(data, TaskFailure).message
                require(message in _EXPECTED_TASK_ERRORS, "2: unexpected task error:", message)
        elif name.startswith(paths.DIGESTS_PREFIX) and name.endswith(paths.DONE_MARKER_FILE):
            outcome_id = f"{suffix.partition('/')[0]}-weekly"
            require(outcome_id in self.outcomes, "6: done before its notification", name)
        elif suffix in ("report.json", "report.html", "done.json"):
            revision = int(data) if suffix == "report.html" else json.loads(data)["revision"]
            require(
                revision >= self._written_revisions.get(name, 0),
                "6: an older revision replaces",
                name,
            )
            self._written_revisions[name] = revision
            is_notified = f"{date}-{revision}" in self.outcomes
            require(suffix != "done.json" or is_notified, "6: done before its notification", name)

    def prepare_postcondition_check(self, event):
        """Return a function that checks the postconditions of the handler of `event`."""
        if event.topic != "collect":
            return lambda: None
        deadline_cutoff = (
            self._simulation.scheduler.time
            - 60 * self._simulation.settings.schedule.deadline_minutes
        )
        overdue_days = [
            day
            for day in self._state_store.find(Day, active=True)
            if 0 < day.closed_at < deadline_cutoff
        ]

        def check_postconditions():
            for day in overdue_days:
                current_day = self._state_store.get(Day, day.id)
                is_exempt = current_day.status or current_day.closed_at != day.closed_at
                require(
                    is_exempt or current_day.late_notified_revision,
                    "7: no late notification:",
                    day.id,
                )

        return check_postconditions

    def _check_concurrency(self):
        execution = get_current_process().execution
        self._active_executions = [
            other for other in self._active_executions if other.tasks and other is not execution
        ] + [execution]
        names = [other.name for other in self._active_executions]
        require(len(names) <= self._simulation.settings.max_jobs, "1: too many executions:", *names)

    def _check_day_commit(self, day):
        late = [
            notification.revision
            for notification in day.notifications
            if notification.status == "late"
        ]
        require(len(late) == len(set(late)), "7: late twice", day.id)
        if day.revision and day.revision not in self.revision_states[day.id]:
            files = [
                file for file in self._state_store.find(File, day=day.id) if file.state != "deleted"
            ]
            self.revision_states[day.id][day.revision] = (day, files)
            require(not any(file.pending for file in files), "3: ended with a file pending", day.id)
            config_ids = {file.config_id for file in files if file.state == "done"}
            require(config_ids <= {day.config_id}, "3: one report has two configs", day.id)
            for revision in self._notified_revisions[day.id]:
                outcome_id = f"{day.id}-{revision}"
                require(outcome_id in self.outcomes, "6: never notified:", outcome_id)
            if not day.pending_revision.is_silent:
                self._notified_revisions[day.id].append(day.revision)
            if day.dataset_revision == day.revision:
                self._check_valid_revision(day, files)

    def list_notified_revisions(self, date):
        return self._notified_revisions[date]

    def list_earlier_versions(self, date):
        days = sorted(self.new_versions.items())
        return [version for other, versions in days if other < date for version in versions]

    def list_file_contents(self, date, revision):
        files = sorted(self.revision_states[date][revision][1], key=lambda file: file.name)
        contents = self._simulation.contents_by_hash
        return [contents[file.content_hash] for file in files if file.state != "skipped"]

    def _check_valid_revision(self, day, files):
        names = {file.object_name for file in files if file.state == "done"}
        lost_names = self._dataset_files[day.id] - names - self.removed_names
        require(not lost_names, "10: reviews are removed without a command:", lost_names)
        self._dataset_files[day.id] = names
        self.new_versions[day.id] = reviews.list_new_versions(
            self.list_file_contents(day.id, day.revision), self.list_earlier_versions(day.id)
        )
