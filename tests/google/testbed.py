"""A local deployment whose names, sources, variables and subscriptions come from a dry run."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path

import pytest

from cli.deployment.staging import get_deployed_settings, get_secrets
from shared.platforms.google import names, object_store
from shared.platforms.google.platform import GooglePlatform
from shared.settings.root import load_settings
from tests.google import emulators as emulator_processes
from tests.google.deploy_script import ROOT, Plan
from tests.google.pubsub import PubSub
from tests.google.services import FunctionService
from tests.google.virtual_environments import create_virtual_environment
from tests.support.fakes.cloud_run import FakeCloudRun
from tests.support.fakes.loopback import LoopbackServer, forward_request
from tests.support.fakes.model import ModelServer
from tests.support.waiting import wait_until

# An unexpired token is never refreshed, so the clients do not contact Google.
CREDENTIALS = dict.fromkeys(("client_id", "client_secret", "refresh_token", "token"), "fake")
CREDENTIALS |= {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z"}


class Testbed(contextlib.ExitStack):
    """In `config`, `{webhook}` becomes a URL that records its requests in `webhook_requests`."""

    __test__ = False

    def start(self, emulators, project, directory, config):
        self.directory = directory
        self.webhook_requests = []
        self._messages_by_topic = defaultdict(list)
        self.on_webhook_request = self.on_listing_storage_request = lambda request: None
        webhook = self.enter_context(LoopbackServer(self._record_webhook_request))
        webhook_url = webhook.url.replace("http", "json")
        config = f'platform = "google"\n{config}\n[google]\nproject = "{project}"'
        self.plan = Plan(directory, config=config.replace("{webhook}", webhook_url), PROJECT="")
        self.settings = get_deployed_settings(load_settings(directory / "veille.toml"))
        self.model = self.enter_context(ModelServer())
        self._start_storage(emulators, project)
        self._start_job(project)
        endpoints = self._start_functions()
        self.pubsub = PubSub(emulators.pubsub.address, project, self.plan, endpoints)
        self.callback(self.pubsub.close)
        return self

    def upload_input(self, name, data):
        self.bucket.blob(self.settings.input.prefix + name).upload_from_string(data)

    def trigger_schedule(self, schedule):
        """Publish the message of the Cloud Scheduler job `veille-<schedule>`."""
        job = self.plan.get_command(f"scheduler jobs create pubsub veille-{schedule}")
        return self.pubsub.publish(job["topic"], job["message-body"].encode())

    @contextlib.contextmanager
    def run_sweeps(self):
        """Trigger the sweep every second instead of every minute."""
        stop = threading.Event()

        def trigger_sweeps():
            while not stop.wait(1):
                self.trigger_schedule("sweep")

        (thread := threading.Thread(target=trigger_sweeps)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def list_messages(self, topic):
        self._messages_by_topic[topic] += self.pubsub.pull_messages(names.get_resource_name(topic))
        return list(self._messages_by_topic[topic])

    def list_outcomes(self, date):
        outcomes = (json.loads(message.data) for message in self.list_messages("outcomes"))
        return [outcome for outcome in outcomes if outcome["date"] == date]

    def read_json(self, name):
        return json.loads(self.platform.object_store.read(name))

    def wait_until(self, condition):
        return wait_until(condition, 90, self._read_log_tails)

    def wait_until_idle(self):
        """Wait until no execution is running and every message is handled or dead-lettered."""
        # Count twice, because a message may be published to a topic that was already checked.
        self.wait_until(
            lambda: (
                (count := self._count_handled_messages()) is not None
                and count == self._count_handled_messages()
            )
        )

    def run_cli(self, *arguments):
        """Run `veille` in a subprocess, from the directory of the deployed veille.toml."""
        env = os.environ | self.cloud_run.get_env() | self._common_env | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-m", "cli.main", *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(command, cwd=self.directory, env=env, **options)

    def _count_handled_messages(self):
        """Return the number of handled messages, or None if any work is pending."""
        count, dead_letters = 0, {message.data for message in self.list_messages("dead-letters")}
        for name, service in self.services.items():
            published = {
                message.message_id
                for message in self.list_messages(name)
                if message.data not in dead_letters
            }
            if published - {
                delivery.message_id for delivery in service.deliveries if delivery.status == 204
            }:
                return None
            count += len(published)
        return None if self.cloud_run.running_executions else count

    def _read_log_tails(self):
        logs = sorted(self.directory.glob("*.log"))
        return "\n".join(f"{log.name}:\n{log.read_text()[-1500:]}" for log in logs)

    def _record_webhook_request(self, request):
        self.webhook_requests.append(request)
        return self.on_webhook_request(request) or (200, {}, b"")

    def _start_storage(self, emulators, project):
        ((uri, notification),) = self.plan.find_commands("storage buckets notifications create")
        events = {
            "bucket": (bucket := uri.removeprefix("gs://")),
            "list": notification["event-types"].removeprefix("OBJECT_").lower(),
            "object-prefix": notification["object-prefix"],
            "pubsub-project-id": project,
            "pubsub-topic": notification["topic"],
        }
        command = emulator_processes.build_storage_command() + [
            f"-event.{key}={value}" for key, value in events.items()
        ]
        env = {"PUBSUB_EMULATOR_HOST": emulators.pubsub.address}
        storage = emulator_processes.ServerProcess(command, self.directory / "storage.log", env)
        self._storage = self.enter_context(storage).wait_until_ready()
        (credentials := self.directory / "credentials.json").write_text(json.dumps(CREDENTIALS))
        self.emulator_env = emulator_processes.build_emulator_env(emulators, storage)
        self._common_env = self.emulator_env | {
            "NO_GCE_CHECK": "true",
            "GOOGLE_APPLICATION_CREDENTIALS": str(credentials),
            "VEILLE_MODEL__BASE_URL": self.model.url,
        }
        self.platform = GooglePlatform(self.settings)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.emulator_env.items():
                patch.setenv(name, value)
            self.bucket = object_store.create_bucket_client(bucket)
            self.bucket.create(project=project)
            self.state_store, _ = self.platform.state_store, self.platform.object_store

    def _start_job(self, project):
        # The region check is also a build, but has no source.
        (source,) = (source for source, _ in self.plan.find_commands("builds submit") if source)
        ((name, job),) = self.plan.find_commands("run jobs deploy")
        dockerfile = Path(source, "Dockerfile").read_text()
        _, *arguments = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.MULTILINE)[1])
        python = create_virtual_environment(
            Path(source, "requirements.txt"), self.directory / "job-python"
        )
        path = f"projects/{project}/locations/{job['region']}/jobs/{name}"
        log = self.directory / "job.log"
        self.cloud_run = FakeCloudRun(path, [python, *arguments], log, self._build_env(job), source)
        self.enter_context(self.cloud_run)
        for _, grant in self.plan.find_commands("run jobs add-iam-policy-binding"):
            self.cloud_run.roles.add(
                (_parse_account_name(grant["member"]), grant["role"].partition("/")[2])
            )
        self.cloud_run.on_end = self._route_log_entry

    def _start_functions(self):
        (source,) = {service["source"] for _, service in self.plan.find_commands("run deploy")}
        python = create_virtual_environment(
            Path(source, "requirements.txt"), self.directory / "functions-python"
        )
        self.services, endpoints = {}, {}
        for name, service in self.plan.find_commands("run deploy"):
            env = self._build_env(service) | self.cloud_run.get_env(
                _parse_account_name(service["service-account"])
            )
            env |= {"K_SERVICE": name, "THREADS": service["concurrency"]}
            if (target := service["function"]) == "listing":
                env["STORAGE_EMULATOR_HOST"] = self.enter_context(
                    LoopbackServer(self._intercept_storage_request)
                ).url
            function_service = FunctionService(
                python, target, source, env, self.directory / f"{target}.log"
            )
            self.services[target] = self.enter_context(function_service)
            endpoints[f"https://{name}-PROJECT_NUMBER.{service['region']}.run.app"] = (
                function_service.url
            )
        return endpoints

    def _intercept_storage_request(self, request):
        return self.on_listing_storage_request(request) or forward_request(
            request, self._storage.port
        )

    def _build_env(self, command):
        env = json.loads(Path(command["env-vars-file"]).read_text())
        for pair in filter(None, command.get("set-secrets", "").split(",")):
            variable = pair.partition("=")[0]
            env[variable] = get_secrets(self.settings)[
                variable.removeprefix("VEILLE_").lower().replace("__", ".")
            ]
        return env | self._common_env | {"HOME": str(self.directory)}

    def _route_log_entry(self, entry):
        sink = self.plan.get_command("logging sinks create")
        if all(_matches_filter_term(entry, term) for term in sink["log-filter"].split(" AND ")):
            self.pubsub.publish(sink.positionals[-1].rpartition("/")[2], json.dumps(entry).encode())


def _parse_account_name(member):
    return re.search(r"([\w-]+)@", member)[1]


def _matches_filter_term(entry, term):
    if log := re.fullmatch(r'log_id\("(.*)"\)', term):
        return entry["logName"].endswith("/logs/" + log[1].replace("/", "%2F"))
    path, _, expected = term.partition("=")
    for key in path.split("."):
        entry = entry.get(key, {})
    return entry == json.loads(expected)
