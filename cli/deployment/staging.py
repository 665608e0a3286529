"""Builds the source directories and the shell variables that `deploy.sh` uses.

Secrets are never written to a file: `deploy.sh` pipes each one to Secret Manager.
"""

import datetime as dt
import json
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow.parquet as pq
from pydantic import SecretStr

from cli.deployment.alert_policies import OUTCOMES_METRIC, build_alert_policies
from cli.deployment.explorer import stage_explorer
from cli.deployment.smoke import find_outcome, write_sample
from shared.dataset.schema import DATASET_SCHEMA
from shared.domain.errors import UsageError, VeilleError
from shared.llm.location import get_vertex_location, is_in_eu
from shared.platforms.google import names
from shared.settings.model import INCOMPLETE_OPENAI_SETTINGS, get_encoder_name
from shared.settings.root import CONFIG_NAME, Settings, find_config, load_settings
from shared.settings.sources import LOOPBACK_HOSTS, SourceSettings
from shared.storage.paths import SOURCE_STATE_PREFIX
from shared.storage.processing_config import build_processing_config

ROOT_DIRECTORY = Path(__file__).parents[2]
STANDALONE_TIMEOUT_SECONDS = 3600
"""The job's default task timeout. An execution that dispatch starts has its claim's timeout."""
MAX_SUMMARY_SECONDS = 480
"""The Pub/Sub acknowledgement deadline is 600 s, and synthesis must load the day first."""
MAX_VARIABLE_BYTES = 32_000
SECRET_SETTINGS = ("notify.readers", "notify.operators", "model.api_key", "model.base_url")


def get_deployed_settings(settings: Settings) -> Settings:
    """Return `settings` as deployed: on Google Cloud, with Gemini unless a provider is set."""
    model = settings.model.apply_deployment_defaults()
    return settings.model_copy(update={"platform": "google", "model": model})


def get_secrets(settings: Settings) -> dict[str, str]:
    """Return the value of each configured secret, keyed by its dotted setting name."""
    secrets = {}
    for setting in SECRET_SETTINGS:
        match attrgetter(setting)(settings):
            case SecretStr() as secret if secret:
                secrets[setting] = secret.get_secret_value()
            case [_, *_] as urls:
                secrets[setting] = json.dumps([url.get_secret_value() for url in urls])
            # A plain URL is a secret only if it has credentials or a query string.
            case str(url) if "@" in url or "?" in url:
                secrets[setting] = url
    for source in settings.sources:
        if not source.credentials_secret and (credentials := source.read_credentials()):
            secrets[_get_credentials_setting(source)] = credentials
    return secrets


def _get_credentials_setting(source: SourceSettings) -> str:
    return f"credentials.{source.normalized_name}"


def get_variable_name(setting: str) -> str:
    """Return the environment variable for a dotted `setting` name."""
    return "VEILLE_" + setting.upper().replace(".", "__")


def build_environment(settings: Settings, examples_name: str | None) -> dict[str, str]:
    """Return the environment variables for `settings`, excluding secrets.

    `examples_name` is the file name of the uploaded copy of `model.examples`.
    """
    values = settings.model_dump(mode="json", exclude={"home"}, exclude_defaults=True)
    values["explorer"] = settings.explorer.model_dump(include={"url"}, exclude_none=True)
    values["google"] = settings.google.model_dump(
        exclude={"alert_email", "report_readers"}, exclude_none=True
    )
    values["model"] = {**values.get("model", {}), "provider": settings.model.provider}
    values["model"]["examples"] = examples_name
    for source_values in values.get("sources", ()):
        source_values.pop("credentials_file", None)
    for name in get_secrets(settings.model_copy(update={"sources": ()})):
        section, field = name.split(".")
        del values[section][field]
    variables = {get_variable_name(name): _encode_variable(value) for name, value in values.items()}
    for name, value in variables.items():
        if (size_bytes := len(value.encode())) > MAX_VARIABLE_BYTES:
            section = name.removeprefix("VEILLE_").lower()
            raise UsageError(
                f"{section}: {size_bytes} bytes exceeds Cloud Run's 32 kB limit for an "
                "environment variable. Shorten this section."
            )
    # The storage client would otherwise request bucket metadata, which no granted role allows.
    return {**variables, "DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA": "true"}


def check_deployable(settings: Settings) -> None:
    """Raise `UsageError` for `settings` that would fail only after deployment."""
    model = settings.model
    build_processing_config(settings)
    if model.provider == "openai" and not model.base_url:
        raise UsageError(INCOMPLETE_OPENAI_SETTINGS)
    model_path = settings.resolve_model_name(model.resolved_name)
    if not model.is_llm and model_path.startswith(("/", ".", "~")):
        raise UsageError(
            f"model.name: Cloud Run cannot read the local directory {model_path}. "
            "Use a hosted model."
        )
    if (host := urlsplit(model.base_url or "").hostname) in LOOPBACK_HOSTS:
        raise UsageError(f"model.base_url: Cloud Run cannot reach {host}. Use a public URL.")
    for source in settings.sources:
        # Google Play needs no key, because it can authorize the fetch job's service account.
        if source.type != "google_play" and not (
            source.credentials_secret or source.read_credentials()
        ):
            raise UsageError(
                f"sources: {source.name} has no credentials. Set its credentials_file or "
                f"credentials_secret, or {source.credentials_variable}."
            )
    if model.summary_seconds > MAX_SUMMARY_SECONDS:
        raise UsageError(
            f"model.summary_seconds: {model.summary_seconds:g} would exceed the function timeout. "
            f"The maximum is {MAX_SUMMARY_SECONDS}."
        )
    if set("\"\\'") & set(settings.input.prefix) or not settings.input.prefix.isprintable():
        raise UsageError(
            f"input.prefix: {settings.input.prefix!r} must not contain quotes, backslashes "
            "or control characters."
        )


def stage_sources(settings: Settings, output_directory: Path) -> None:
    shutil.rmtree(output_directory, ignore_errors=True)
    functions_directory = _copy_package("functions", output_directory)
    job_directory = _copy_package("job", output_directory)
    if settings.explorer.readers:
        _copy_package("explorer", output_directory, ("cli", "functions", "job"))
    # The buildpack and Docker expect these files at the root of the source directory.
    for name in ("main.py", "requirements.txt"):
        (functions_directory / "functions" / name).rename(functions_directory / name)
    for name in ("Dockerfile", "requirements.txt"):
        (job_directory / "job" / name).rename(job_directory / name)
    examples_name = None
    if settings.model.examples:
        examples_name = "examples" + "".join(settings.model.examples.suffixes)
        shutil.copyfile(settings.model.examples, functions_directory / examples_name)
    pq.write_table(DATASET_SCHEMA.empty_table(), output_directory / "empty.parquet")
    files = {
        "functions-env.json": build_environment(settings, examples_name),
        "job-env.json": build_environment(settings, None),
        **{
            f"{name}.json": policy
            for name, policy in build_alert_policies(settings, time.time()).items()
        },
    }
    for name, content in files.items():
        (output_directory / name).write_text(json.dumps(content, indent=2))


def build_shell_variables(settings: Settings) -> dict[str, object]:
    google, model, schedule = settings.google, settings.model, settings.schedule
    location = get_vertex_location(settings) if model.provider == "gemini" else None
    stored_credentials = [
        _get_credentials_setting(source)
        for source in settings.sources
        if not source.credentials_secret
    ]
    return {
        **_build_fetch_variables(settings),
        "NAME_PREFIX": names.get_resource_name(""),
        "FUNCTIONS": " ".join(names.FUNCTIONS),
        "DATABASE": names.DATABASE,
        "JOB": names.JOB,
        "TASK_TIMEOUT_SECONDS": STANDALONE_TIMEOUT_SECONDS + round(settings.flex_window_seconds),
        "JOB_BINDINGS": " ".join(f"{account}:{role}" for account, role in names.JOB_ROLES),
        "DEAD_LETTERS": names.DEAD_LETTERS,
        "OUTCOMES_METRIC": OUTCOMES_METRIC,
        "ALERT_POLICIES": " ".join(build_alert_policies(settings, time.time())),
        "ALL_SECRETS": _format_secrets([*SECRET_SETTINGS, *stored_credentials]),
        "PROJECT": google.resolved_project,
        "REGION": google.region,
        "MULTI_REGION": "eu" if is_in_eu(google.region) else google.region.partition("-")[0],
        "BUCKET": google.resolved_bucket,
        "INPUT_PREFIX": settings.input.prefix,
        "ALERT_EMAIL": google.alert_email or "",
        "REPORT_READERS": " ".join(google.report_readers),
        "RETENTION_DAYS": settings.privacy.retention_days or "",
        "CRON": f"{schedule.time.minute} {schedule.time.hour} * * *",
        "CLOSE_TIME": f"{schedule.time:%H:%M}",
        "TIME_ZONE": schedule.zone.key,
        "OFFSET_DAYS": schedule.offset_days,
        "MODEL": model.resolved_name,
        "ENCODER": get_encoder_name(model.provider, model.resolved_name)
        if settings.issues.enabled or not model.is_llm
        else "",
        "VERTEX_LOCATION": location or "",
        "SECRETS": _format_secrets(get_secrets(settings)),
        "TARGET_COUNT": len(settings.notify.readers + settings.notify.operators),
        "MAX_TASK_COUNT": settings.max_jobs * settings.jobs.max_tasks,
        "SETTINGS_SOURCE": find_config() or "the defaults",
    }


def _build_fetch_variables(settings: Settings) -> dict[str, object]:
    schedule, sources = settings.schedule, settings.sources
    fetch_time = dt.datetime.combine(dt.date(2000, 1, 2), schedule.time) - dt.timedelta(
        minutes=schedule.fetch_minutes
    )
    return {
        "FETCH_JOB": names.FETCH_JOB,
        "FETCH_CRON": f"{fetch_time.minute} {fetch_time.hour} * * *",
        "FETCH_TIME": f"{fetch_time:%H:%M}",
        "SOURCE_COUNT": len(sources),
        "PLAY_SOURCE_COUNT": sum(source.type == "google_play" for source in sources),
        "SOURCE_STATE_PREFIX": SOURCE_STATE_PREFIX,
        "EXTERNAL_SECRETS": " ".join(
            f"{_get_credentials_setting(source)}:{secret_name}:{source.credentials_variable}"
            for source in sources
            if (secret_name := source.credentials_secret)
        ),
    }


def _format_secrets(setting_names: Iterable[str]) -> str:
    """Return a space-separated `SETTING:SECRET_NAME:VARIABLE` item for each setting."""
    items = []
    for setting in setting_names:
        secret_name = names.get_resource_name(setting.replace(".", "-").replace("_", "-"))
        items.append(f"{setting}:{secret_name}:{get_variable_name(setting)}")
    return " ".join(items)


def _encode_variable(value: Any) -> str:
    # Escape to ASCII: gcloud parses the file as YAML, which folds or rejects some characters.
    return value if isinstance(value, str) else json.dumps(value)


def _copy_package(package: str, output_directory: Path, sources: Sequence[str] = ()) -> Path:
    """Copy `shared` and `sources`, by default `package` itself, to the directory `package`."""
    config_path = find_config()
    ignore_files = shutil.ignore_patterns(
        ".*", "__pycache__", CONFIG_NAME, config_path.name if config_path else ""
    )
    for name in (*(sources or [package]), "shared"):
        shutil.copytree(
            ROOT_DIRECTORY / name, output_directory / package / name, ignore=ignore_files
        )
    return output_directory / package


def main(action: str, argument: str = "", project_number: str = "") -> None:
    settings = get_deployed_settings(load_settings())
    if action == "variables":
        for name, value in build_shell_variables(settings).items():
            print(f"{name}={shlex.quote(str(value))}")
    elif action == "stage":
        check_deployable(settings)
        stage_sources(settings, Path(argument))
    elif action == "explorer" and settings.explorer.readers:
        print(stage_explorer(settings, Path(argument), project_number))
    elif action == "secret":
        sys.stdout.buffer.write(get_secrets(settings)[argument].encode())
    elif action == "sample":
        print(write_sample(settings, Path(argument)))
    elif action == "outcome":
        print(find_outcome(sys.stdin.buffer.read(), argument))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except VeilleError as error:
        print(f"deploy.sh: {error}", file=sys.stderr)
        sys.exit(2)
