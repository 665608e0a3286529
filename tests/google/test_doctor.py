import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from google.cloud import run_v2
from google.iam.v1.policy_pb2 import Policy
from typer.testing import CliRunner

from cli.main import build_app
from shared.domain.records import Patch, SweepCheckpoint
from shared.platforms.google import names
from tests.support.fakes.loopback import LoopbackServer
from tests.support.fakes.model import ModelServer


def collect_problems(output):
    """Return the warnings and failures in `output`, keyed by check name."""
    results = output["findings"]
    assert output["ok"] == all(result["level"] != "fault" for result in results)
    return {
        result["check"]: f"{result['level']}: {result['text']}"
        for result in results
        if result["level"] != "ok"
    }


class TestEmbeddedPlatform:
    @pytest.fixture
    def model(self, monkeypatch):
        with ModelServer() as server:
            for name, value in server.get_environment().items():
                monkeypatch.setenv(name, value)
            yield server

    @pytest.fixture
    def run_doctor(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

        def run_doctor(config="", *options):
            (tmp_path / "veille.toml").write_text(config)
            arguments = ["doctor", "--json", *options]
            result = CliRunner().invoke(build_app("doctor"), arguments, catch_exceptions=False)
            output = json.loads(result.stdout)
            assert result.exit_code == (0 if output["ok"] else 1)
            return collect_problems(output)

        return run_doctor

    def test_doctor_sends_one_request_and_writes_no_file(self, run_doctor, model, tmp_path):
        assert run_doctor() == {}
        assert len(model.calls) == 1
        assert [path.name for path in tmp_path.iterdir()] == ["veille.toml"]

    @pytest.mark.parametrize(
        ("config", "check", "hint"),
        [
            ('langage = "fr"', "settings", "did you mean language?"),
            ('[model]\nexamples = "gone.jsonl"', "examples", "Cannot read model.examples"),
            ('[notify]\nreaders = ["slak://s3cr3t"]', "targets", "notify.readers[0] (slak)"),
            ('home = "veille.toml/home"', "home", "set --home"),
            ('[model]\nprovider = "gemini"\nname = "new"', "price", "set model.price_in"),
            ('platform = "google"\n[notify]\nreaders = "json://a"', "project", "google.project"),
        ],
    )
    def test_doctor_gives_hint_for_invalid_setting(self, run_doctor, config, check, hint):
        problems = run_doctor(config, "--no-model")
        assert list(problems) == [check], problems
        assert hint in problems[check], problems
        assert "s3cr3t" not in problems[check]

    @pytest.mark.parametrize(("status", "hint"), [(403, "model.api_key"), (404, "model.name")])
    def test_doctor_names_setting_when_model_rejects_request(self, run_doctor, model, status, hint):
        model.status = status
        assert hint in run_doctor()["model"]

    def test_doctor_fails_when_model_returns_no_labels(self, run_doctor, model):
        model.format_response = lambda entries: "OK"
        assert "labelled 0 of 3 sample reviews" in run_doctor()["model"]

    def test_doctor_sends_schema_and_examples(self, run_doctor, model, tmp_path):
        (tmp_path / "examples.jsonl").write_text('{"text": "Too dear", "themes": ["price"]}')
        assert run_doctor('[model]\nexamples = "examples.jsonl"') == {}
        assert model.calls[0].request.schema
        assert "Too dear" in model.calls[0].request.instructions


class TestGooglePlatform:
    @pytest.fixture
    def cloud(self, testbed, invoke_cli, monkeypatch):
        """The Cloud Run and bucket resources that the commands of the dry run would create."""
        path, deploy = testbed.cloud_run.job, testbed.plan.get_command("run jobs deploy")
        env = json.loads(Path(deploy["env-vars-file"]).read_text())
        container = {"env": [{"name": name, "value": value} for name, value in env.items()]}
        task = {"containers": [container], "max_retries": int(deploy["max-retries"])}
        grants = [
            grant for _, grant in testbed.plan.find_commands("run jobs add-iam-policy-binding")
        ]
        notify = testbed.plan.get_command("storage buckets notifications create")
        topic = f"//pubsub.googleapis.com/projects/my-project/topics/{notify['topic']}"
        # A checkpoint that starts in the far future makes no day due.
        cloud = SimpleNamespace(
            job=run_v2.Job.pb()(template={"template": task}),
            policy=Policy(
                bindings=[{"role": grant["role"], "members": [grant["member"]]} for grant in grants]
            ),
            notifications=[{"topic": topic, "object_name_prefix": notify["object-prefix"]}],
            set_sweep_time=lambda timestamp: testbed.state_store.commit(
                Patch(SweepCheckpoint, "watch", {"started_at": 4e9, "last_listed_at": timestamp})
            ),
        )
        cloud.resources = {path: cloud.job, f"{path}:getIamPolicy": cloud.policy}
        for name, service in testbed.services.items():
            service_message = run_v2.Service.pb()(uri=service.url)
            setattr(cloud, name, service_message)
            cloud.resources[path.replace(f"jobs/{names.JOB}", f"services/veille-{name}")] = (
                service_message
            )
        monkeypatch.setattr(testbed.cloud_run, "resources", cloud.resources)
        cloud.set_sweep_time(time.time())

        def list_notifications(request):
            return 200, {}, json.dumps({"items": cloud.notifications}).encode()

        with LoopbackServer(list_notifications) as server:
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
            yield cloud

    def test_doctor_passes_on_new_deployment(self, cloud, invoke_cli):
        output = invoke_cli("doctor", "--no-model")
        assert collect_problems(output) == {}
        checked = {finding["check"] for finding in output["findings"]}
        assert checked >= {*names.FUNCTIONS, "bucket", "job", "roles", "sweep", "dead letters"}

    @pytest.mark.parametrize(
        ("inject_fault", "check", "expected_text"),
        [
            (lambda cloud: cloud.notifications.clear(), "bucket", "No bucket notification"),
            (lambda cloud: cloud.policy.bindings.pop(1), "roles", "lacks roles/run.viewer"),
            (
                lambda cloud: cloud.set_sweep_time(time.time() - 5 * 3600),
                "sweep",
                "for 5 hours. Resume",
            ),
            (lambda cloud: cloud.resources.popitem(), "listing", "404"),
            (lambda cloud: cloud.collect.ClearField("uri"), "collect", "does not push to"),
            (
                lambda cloud: setattr(
                    cloud.dispatch.terminal_condition, "state", "CONDITION_FAILED"
                ),
                "dispatch",
                "cannot start",
            ),
            (
                lambda cloud: setattr(cloud.job.template.template, "max_retries", 3),
                "job",
                "max_retries=3",
            ),
        ],
    )
    def test_doctor_reports_only_failing_check(
        self, cloud, invoke_cli, inject_fault, check, expected_text
    ):
        inject_fault(cloud)
        problems = collect_problems(invoke_cli("doctor", "--no-model"))
        assert list(problems) == [check], problems
        assert expected_text in problems[check], problems
        assert problems[check].startswith("fault")

    def test_doctor_warns_about_undeployed_settings(self, cloud, invoke_cli, monkeypatch):
        monkeypatch.setenv("VEILLE_LANGUAGE", "fr")
        problems = collect_problems(invoke_cli("doctor", "--no-model"))
        assert problems["job"].startswith("warning: The deployed settings differ (language)")
