"""The contract of each port. A platform's tests inherit these classes and provide fixtures."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.domain.errors import ConflictError, NotFoundError
from shared.domain.events import SynthesisRequested
from shared.domain.records import (
    Claim,
    Day,
    File,
    Patch,
    PendingNotification,
    ReservationTable,
    Slots,
    TaskProgress,
    UsageRecord,
    build_dirty_patch,
)
from shared.domain.results import RejectedRows, ShardStats
from shared.i18n.messages import build_message
from tests.support.waiting import wait_until


def make_file(number, day="2027-01-03", **fields):
    name = f"{number:04}.csv"
    return File(id=f"{day}_{number:04}", day=day, name=name, object_name=f"in/{name}", **fields)


def make_claim(name="1-abc", task_count=1):
    return Claim(
        id=name,
        slot=0,
        day="2027-01-03",
        files=("f",),
        task_count=task_count,
        timeout_seconds=60,
        acquired_at=1,
    )


class StateStoreContract:
    """Requires an empty `state_store` fixture."""

    def test_get_returns_none_for_missing_record(self, state_store):
        assert state_store.get(Day, "2027-01-03") is None
        assert state_store.get_many(Day, []) == []

    @pytest.mark.parametrize(
        "record",
        [
            make_file(
                1,
                generation=2**60 + 1,
                stats=ShardStats(
                    columns={"a.b/é`": "x"},
                    rejections=(RejectedRows(build_message("row_too_long", limit=9), 2, (1, 2)),),
                ),
            ),
            Day(
                id="2027-01-03",
                last_upload_at=1.5,
                notifications=(PendingNotification(status="ok", revision=1),),
            ),
            Slots(claims=(make_claim(),)),
            TaskProgress(id="1-abc-0", fraction=0.25, rate=0.01),
            ReservationTable(tasks={"1-abc/0": bytes(range(256))}),
        ],
        ids=lambda record: record.artifact,
    )
    def test_commit_round_trips_record_and_sets_version(self, state_store, record):
        state_store.commit(record)
        stored_record = state_store.get(type(record), record.id)
        assert stored_record.version
        assert stored_record.copy_with(version="") == record.copy_with()

    def test_commit_rejects_second_creation(self, state_store):
        state_store.commit(make_file(1))
        with pytest.raises(ConflictError):
            state_store.commit(make_file(1))

    def test_commit_writes_nothing_when_one_record_is_stale(self, state_store):
        state_store.commit(make_file(1))
        stored_record = state_store.get(File, make_file(1).id)
        state_store.commit(stored_record.copy_with(attempt_count=1))
        with pytest.raises(ConflictError):
            state_store.commit(
                make_file(2),
                build_dirty_patch("2027-01-03"),
                stored_record.copy_with(attempt_count=2),
            )
        assert [file.attempt_count for file in state_store.find(File)] == [1]
        assert state_store.get(Day, "2027-01-03") is None

    def test_commit_changes_version_of_unchanged_record(self, state_store):
        state_store.commit(make_file(1))
        stored_record = state_store.get(File, make_file(1).id)
        state_store.commit(stored_record)
        with pytest.raises(ConflictError):
            state_store.commit(stored_record)

    def test_patch_merges_fields_and_changes_version(self, state_store):
        state_store.commit(build_dirty_patch("2027-01-03", last_upload_at=5))
        state_store.commit(state_store.get(Day, "2027-01-03").copy_with(revision=3))
        stored_record = state_store.get(Day, "2027-01-03")
        state_store.commit(build_dirty_patch("2027-01-03"))
        (day,) = state_store.find(Day, active=True)
        assert day.dirty
        assert day.revision == 3
        assert day.last_upload_at == 5
        with pytest.raises(ConflictError):
            state_store.commit(stored_record.copy_with(dirty=False))

    def test_concurrent_patches_sum_increments(self, state_store):
        patch = Patch(UsageRecord, "b", add={"requests": 1, "cost": 0.25})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: state_store.commit(patch), range(12)))
        usage_record = state_store.get(UsageRecord, "b")
        assert usage_record.requests == 12
        assert usage_record.cost == 3

    def test_concurrent_commits_have_one_winner(self, state_store):
        state_store.commit(Slots())
        stored_record, barrier = state_store.get(Slots, "slots"), threading.Barrier(8)

        def try_commit(number):
            barrier.wait()
            try:
                state_store.commit(stored_record.copy_with(claim_sequence=number))
            except ConflictError:
                return None
            return number

        with ThreadPoolExecutor(8) as pool:
            winners = list(filter(None, pool.map(try_commit, range(1, 9))))
        assert winners == [state_store.get(Slots, "slots").claim_sequence]

    def test_find_applies_filters_and_limit_in_id_order(self, state_store):
        files = [make_file(n, pending=n % 2 == 0) for n in (5, 2, 4, 1, 6)]
        state_store.commit(*files, make_file(0, day="2027-01-04"))
        result = state_store.find(File, 2, day="2027-01-03", pending=True)
        assert [file.name for file in result] == ["0002.csv", "0004.csv"]
        assert len(state_store.find(File, state="queued")) == 6
        assert state_store.find(File, state="done") == []

    def test_get_many_preserves_id_order(self, state_store):
        state_store.commit(*(make_file(n) for n in range(200)), build_dirty_patch("2027-01-03"))
        ids = [make_file(n).id for n in range(205, 0, -1)]
        assert [file.id for file in state_store.get_many(File, ids)] == ids[6:]


class CacheBackendContract:
    """Requires an empty `cache_backend` fixture."""

    def test_get_many_returns_only_stored_entries(self, cache_backend):
        entries = {n.to_bytes(16): b"\x00\xff" * (n % 5 + 1) for n in range(600)}
        cache_backend.put_many(entries)
        assert cache_backend.get_many([*entries, b"?" * 16]) == entries
        assert cache_backend.get_many([]) == {}

    def test_put_many_overwrites_entry(self, cache_backend):
        cache_backend.put_many({b"k" * 16: b"old"})
        cache_backend.put_many({b"k" * 16: b"new"})
        assert cache_backend.get_many([b"k" * 16]) == {b"k" * 16: b"new"}


class ObjectStoreContract:
    """Requires an empty `object_store` fixture."""

    def test_missing_object_raises_not_found(self, object_store, tmp_path):
        assert object_store.stat("a/b") is None
        assert list(object_store.walk("a/")) == []
        assert object_store.list_children("a/") == []
        with pytest.raises(NotFoundError):
            object_store.read("a/b")
        with pytest.raises(NotFoundError):
            object_store.download("a/b", 1, tmp_path / "copy")

    def test_delete_is_idempotent(self, object_store):
        object_store.write("a/b", b"x")
        object_store.delete("a/b", object_store.stat("a/b").generation)
        object_store.delete("a/b")
        object_store.delete("missing/b")
        assert object_store.stat("a/b") is None

    def test_write_changes_generation_and_hashes_content(self, object_store):
        stored_objects = []
        for data in (b"one", b"two", b"one"):
            object_store.write("a/avis été #1?.csv", data)
            stored_objects.append(object_store.stat("a/avis été #1?.csv"))
        assert len({result.generation for result in stored_objects} - {0}) == 3
        assert (
            stored_objects[0].content_hash
            == stored_objects[2].content_hash
            != stored_objects[1].content_hash
        )
        assert stored_objects[0].size == 3

    def test_write_checks_generation_precondition(self, object_store):
        object_store.write("r", b"1", if_generation=0)
        first = object_store.stat("r").generation
        object_store.write("r", b"2", if_generation=first)
        for stale in (0, first):
            with pytest.raises(ConflictError):
                object_store.write("r", b"3", if_generation=stale)
        assert object_store.read("r") == b"2"

    def test_download_rejects_replaced_generation(self, object_store, tmp_path):
        (source := tmp_path / "source").write_bytes(b"\x1f\x8b first")
        object_store.write("f.gz", source)
        generation = object_store.stat("f.gz").generation
        object_store.download("f.gz", generation, tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == b"\x1f\x8b first"
        object_store.write("f.gz", b"second")
        with pytest.raises(NotFoundError):
            object_store.download("f.gz", generation, tmp_path / "copy")

    def test_listings_are_sorted_and_limited_to_prefix(self, object_store):
        for name in ("in/b/2", "in/a", "in/b/1", "inside", "in/b/c/3"):
            object_store.write(name, b"x")
        assert list(object_store.walk("in/b/")) == [
            object_store.stat(f"in/b/{n}") for n in ("1", "2", "c/3")
        ]
        assert object_store.list_children("in/") == ["in/a", "in/b/"]

    def test_read_many_yields_none_for_missing_object(self, object_store):
        object_store.write("a", b"1")
        object_store.write("c", b"")
        assert list(object_store.read_many(["c", "b", "a"])) == [b"", None, b"1"]

    def test_open_returns_seekable_file(self, object_store):
        object_store.write("a", b"0123456789")
        with object_store.open("a") as file:
            file.seek(-3, 2)
            assert file.read(2) == b"78"


class BusContract:
    """Requires the fixtures `bus`, `receive_events` and `send_to_dead_letter_queue`."""

    EVENT = SynthesisRequested(date="2027-01-03")

    def test_publish_delivers_to_event_topic(self, bus, receive_events):
        bus.publish(self.EVENT)
        assert wait_until(lambda: receive_events("synthesis")) == [self.EVENT]

    def test_dead_letter_is_listed_until_republished(
        self, bus, receive_events, send_to_dead_letter_queue
    ):
        send_to_dead_letter_queue(self.EVENT)
        (letter,) = wait_until(bus.list_dead_letters)
        assert letter.topic == "synthesis"
        assert "2027-01-03" in letter.data
        assert [again.id for again in wait_until(bus.list_dead_letters)] == [letter.id]
        assert bus.remove_dead_letters([letter.id], republish=True) == 1
        assert wait_until(lambda: receive_events("synthesis")) == [self.EVENT]
        assert bus.list_dead_letters() == []

    def test_remove_dead_letters_drops_without_republishing(
        self, bus, receive_events, send_to_dead_letter_queue
    ):
        send_to_dead_letter_queue(self.EVENT)
        (letter,) = wait_until(bus.list_dead_letters)
        assert bus.remove_dead_letters([letter.id], republish=False) == 1
        assert bus.list_dead_letters() == []
        assert receive_events("synthesis") == []


class RunnerContract:
    """Requires a `runner` whose tasks run the `probe` fixture's command."""

    def test_launch_passes_claim_and_task_index(self, runner, probe):
        execution = runner.launch(make_claim(task_count=2))
        wait_until(lambda: len(probe.list_started_tasks()) == 2)
        assert probe.list_started_tasks() == [f"1-abc {execution} {task} 2" for task in (0, 1)]
        assert not runner.inspect(execution).ended
        probe.release()
        wait_until(lambda: runner.inspect(execution).ended)
        assert runner.inspect(execution).detail == ""

    def test_cancel_ends_execution_and_is_idempotent(self, runner, probe):
        execution = runner.launch(make_claim())
        wait_until(probe.list_started_tasks)
        runner.cancel(execution)
        wait_until(lambda: runner.inspect(execution).ended)
        runner.cancel(execution)
        assert runner.inspect(execution).ended

    def test_inspect_reports_unknown_execution_as_ended(self, runner):
        assert runner.inspect("no-such-execution").ended


class Probe:
    """A task command that records its environment variables, then blocks until released."""

    def __init__(self, directory):
        self._directory = directory
        variables = "$VEILLE_CLAIM $CLOUD_RUN_EXECUTION $CLOUD_RUN_TASK_INDEX $CLOUD_RUN_TASK_COUNT"
        script = f'cd "$0"; echo {variables} >> started; until [ -e released ]; do sleep 0.05; done'
        self.command = ["sh", "-c", script, str(directory)]

    def list_started_tasks(self):
        path = self._directory / "started"
        return sorted(path.read_text().splitlines()) if path.exists() else []

    def release(self):
        (self._directory / "released").touch()
