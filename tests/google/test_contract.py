"""The port contracts on the Google adapters, and failures specific to Google's services."""

import datetime as dt
import gzip

import pytest

from shared.dataset import query_files
from shared.dataset.query import Query
from shared.dataset.query_engine import Dataset
from shared.domain import events
from shared.domain.errors import LaunchRejectedError, PermanentError, TransientError
from shared.platforms.google import bus as google_bus
from shared.platforms.google import names
from shared.platforms.google import object_store as google_store
from shared.platforms.google.messages import FIRST_PUBLISHED, PubSubMessage
from shared.platforms.google.runner import CloudRunRunner
from tests.contract import suites
from tests.support.dataset import build_row, write_rows
from tests.support.fakes.cloud_run import LOST_RESPONSE
from tests.support.fakes.loopback import LoopbackServer, forward_request
from tests.support.waiting import wait_until


class TestStateStore(suites.StateStoreContract):
    @pytest.fixture
    def state_store(self, platform):
        return platform.state_store


class TestCacheBackend(suites.CacheBackendContract):
    @pytest.fixture
    def cache_backend(self, platform):
        return platform.cache_backend


class TestObjectStore(suites.ObjectStoreContract):
    @pytest.fixture
    def object_store(self, platform):
        return platform.object_store

    @pytest.mark.parametrize("max_download_bytes", [0, query_files.MAX_DOWNLOAD_BYTES])
    def test_dataset_is_queried_in_bucket(self, object_store, monkeypatch, max_download_bytes):
        monkeypatch.setattr(query_files, "MAX_DOWNLOAD_BYTES", max_download_bytes)
        write_rows(object_store, [build_row(f"2027-01-0{day}") for day in (1, 2, 2, 3)])
        with Dataset(object_store) as dataset:
            assert dataset.count(Query(start_date="2027-01-02")).review_count == 3

    def test_write_succeeds_when_first_response_is_lost(self, platform, emulators, monkeypatch):
        statuses = []

        def drop_first_response(request):
            response = forward_request(request, emulators.storage.port)
            if request.method == "GET":
                return response
            statuses.append(response[0])
            return response if statuses[1:] else (503, {}, b"")

        with LoopbackServer(drop_first_response) as proxy:
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url)
            platform.object_store.write("r", b"1", if_generation=0)
        assert statuses == [200, 412]

    def test_download_does_not_decompress_gzip_encoded_object(self, platform, tmp_path):
        blob = google_store.create_bucket_client(platform.settings.google.resolved_bucket).blob(
            "avis.csv"
        )
        blob.content_encoding = "gzip"
        blob.upload_from_string(compressed := gzip.compress(b"text\nBien"))
        stored_object = platform.object_store.stat("avis.csv")
        platform.object_store.download("avis.csv", stored_object.generation, tmp_path / "copy")
        assert stored_object.is_gzipped
        assert (tmp_path / "copy").read_bytes() == compressed

    def test_permission_error_names_required_role(self, platform, monkeypatch):
        with LoopbackServer(lambda request: (403, {}, b"")) as server:
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
            with pytest.raises(PermanentError, match=r"/a: 403 unknown error; .*objectViewer"):
                platform.object_store.stat("a")
            with pytest.raises(PermanentError, match=r"gs://.*/a: .*roles/storage\.objectUser"):
                platform.object_store.write("a", b"")


class TestBus(suites.BusContract):
    @pytest.fixture
    def bus(self, platform, pubsub, nonblocking_pulls):
        return platform.bus

    @pytest.fixture
    def receive_events(self, pubsub):
        def pull_events(topic):
            messages = pubsub.pull_messages(names.get_resource_name(topic))
            return [events.decode_event(topic, message.data, "id", 0) for message in messages]

        return pull_events

    @pytest.fixture
    def send_to_dead_letter_queue(self, bus):
        return lambda event: bus.send_to_dead_letter_queue(
            event.topic, PubSubMessage(events.encode_event(event)), "no"
        )

    def test_republish_preserves_first_publish_time(self, bus, pubsub):
        published_at = dt.datetime(2027, 1, 4, 5, tzinfo=dt.UTC)
        bus.send_to_dead_letter_queue(
            "listing", PubSubMessage(b"{}", published_at=published_at), "no"
        )
        (dead_letter,) = wait_until(bus.list_dead_letters)
        bus.remove_dead_letters([dead_letter.id], republish=True)
        (message,) = pubsub.pull_messages("veille-listing")
        assert message.attributes[FIRST_PUBLISHED] == published_at.isoformat()

    def test_list_dead_letters_returns_empty_list_on_timeout(self, platform, pubsub, monkeypatch):
        monkeypatch.setattr(google_bus, "PULL_TIMEOUT_SECONDS", 0.2)
        assert platform.bus.list_dead_letters() == []

    def test_publish_to_missing_topic_suggests_deploying(self, platform):
        with pytest.raises(PermanentError, match=r"veille-synthesis: 404.*run deploy\.sh"):
            platform.bus.publish(self.EVENT)


class TestRunner(suites.RunnerContract):
    @pytest.fixture
    def runner(self, cloud_run, project):
        return CloudRunRunner(project, "europe-west1")

    def test_launch_uses_claim_timeout(self, runner, cloud_run):
        runner.launch(suites.make_claim())
        (execution,) = cloud_run.executions.values()
        assert execution.request.overrides.timeout == dt.timedelta(seconds=60)

    @pytest.mark.parametrize(("status", "permanent"), [(400, True), (404, True), (429, False)])
    def test_launch_rejection_is_classified_by_status(self, runner, cloud_run, status, permanent):
        cloud_run.launch_faults = [status]
        with pytest.raises(LaunchRejectedError) as exception_info:
            runner.launch(suites.make_claim())
        assert exception_info.value.permanent == permanent
        assert cloud_run.launch_count == 1

    @pytest.mark.parametrize("fault", [408, 499, 500, 503, 504, LOST_RESPONSE])
    def test_ambiguous_launch_raises_transient_error_without_retry(self, runner, cloud_run, fault):
        cloud_run.launch_faults = [fault]
        with pytest.raises(TransientError):
            runner.launch(suites.make_claim())
        assert cloud_run.launch_count == 1

    def test_inspect_returns_failure_detail(self, runner, cloud_run):
        cloud_run.command = ["/bin/sh", "-c", "exit 1"]
        execution = runner.launch(suites.make_claim())
        wait_until(lambda: runner.inspect(execution).ended)
        assert runner.inspect(execution).detail == "A task failed."

    def test_inspect_raises_when_permission_is_denied(self, cloud_run, project, monkeypatch):
        cloud_run.roles = {("dispatch", "run.jobsExecutorWithOverrides")}
        monkeypatch.setenv(*cloud_run.get_env("dispatch").popitem())
        runner = CloudRunRunner(project, "europe-west1")
        execution = runner.launch(suites.make_claim())
        with pytest.raises(PermanentError, match=r"needs roles/run\.viewer"):
            runner.inspect(execution)
