"""The root settings model, and its loading from the config file and the environment."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from shared.domain.errors import UsageError
from shared.settings.explorer import ExplorerSettings
from shared.settings.input import InputSettings
from shared.settings.model import INCOMPLETE_OPENAI_SETTINGS, ModelSettings
from shared.settings.sections import (
    GoogleSettings,
    IssueSettings,
    JobSettings,
    NotifySettings,
    PrivacySettings,
    ScheduleSettings,
)
from shared.settings.sources import SourceSettings
from shared.settings.themes import DEFAULT_THEMES, Language

NonEmptyString = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

CONFIG_NAME = "veille.toml"
CONFIG_VARIABLE = "VEILLE_CONFIG"
CLAIM_VARIABLE = "VEILLE_CLAIM"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="VEILLE_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    language: Language = "en"
    platform: Literal["embedded", "google"] = "embedded"
    home: Path = Path("veille-home")
    max_jobs: int = Field(2, ge=1, le=16)
    themes: dict[NonEmptyString, NonEmptyString] = Field({}, max_length=100)
    model: ModelSettings = ModelSettings()
    input: InputSettings = InputSettings()
    issues: IssueSettings = IssueSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    jobs: JobSettings = JobSettings()
    notify: NotifySettings = NotifySettings()
    privacy: PrivacySettings = PrivacySettings()
    explorer: ExplorerSettings = ExplorerSettings()
    google: GoogleSettings = GoogleSettings()
    sources: tuple[SourceSettings, ...] = ()

    _model_base_directory: Path = Path()

    @field_validator("model")
    @classmethod
    def _apply_platform_defaults(cls, model: ModelSettings, info: ValidationInfo) -> ModelSettings:
        return model.apply_deployment_defaults() if info.data.get("platform") == "google" else model

    @field_validator("sources")
    @classmethod
    def _require_unique_names(
        cls, sources: tuple[SourceSettings, ...]
    ) -> tuple[SourceSettings, ...]:
        if len({source.normalized_name for source in sources}) < len(sources):
            raise ValueError("each source needs a different name")
        return sources

    @model_validator(mode="after")
    def _require_base_url(self) -> Self:
        # On Google Cloud the URL may be a secret, which only services that call the model can read.
        if (
            self.platform != "google"
            and self.model.provider == "openai"
            and not self.model.base_url
        ):
            raise ValueError(INCOMPLETE_OPENAI_SETTINGS)
        return self

    @model_validator(mode="after")
    def _validate_flex_tier(self) -> Self:
        if self.model.tier != "flex":
            return self
        # Without a `provider`, the same file may be deployed, where the default is Gemini.
        if not self.model.is_llm and "provider" in self.model.model_fields_set:
            raise ValueError('model.tier = "flex" needs model.provider = "gemini" or "openai"')
        if self.flex_window_seconds <= self.model.flex_request_seconds:
            raise ValueError(
                'model.tier = "flex" needs schedule.deadline_minutes above '
                f"{self.model.flex_request_seconds / 30:g}, twice model.flex_request_seconds"
            )
        return self

    @property
    def flex_window_seconds(self) -> float:
        """How long a job may wait for the flex tier: half of the day's deadline, or 0."""
        return 60 * self.schedule.deadline_minutes / 2 if self.model.tier == "flex" else 0

    def resolve_model_name(self, name: str) -> str:
        """Return the directory that `name` denotes relative to the config file, else `name`.

        The fingerprint keeps the unresolved name, so that it does not depend on the location.
        """
        directory = self._model_base_directory / name
        return str(directory.absolute()) if directory.is_dir() else name

    @property
    def resolved_themes(self) -> dict[str, str]:
        return self.themes or DEFAULT_THEMES[self.language]

    @property
    def resolved_jobs(self) -> JobSettings:
        """`jobs`, with the default `max_tasks` limited to the CPU count on the embedded platform.

        Each task reads the whole file, so more tasks than cores only add work.
        """
        if self.platform != "embedded" or "max_tasks" in self.jobs.model_fields_set:
            return self.jobs
        max_tasks = min(self.jobs.max_tasks, os.cpu_count() or 1)
        return self.jobs.model_copy(update={"max_tasks": max_tasks})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The config file's values are the init arguments, which the environment overrides.
        return env_settings, init_settings


def find_config(config: Path | None = None, home: Path | None = None) -> Path | None:
    """Return `config`, else `VEILLE_CONFIG`, else `veille.toml` in `.` or `home`, else None."""
    if explicit_path := config or os.environ.get(CONFIG_VARIABLE):
        return Path(explicit_path).absolute()
    candidates = (Path(directory, CONFIG_NAME) for directory in (".", home) if directory)
    return next((path.absolute() for path in candidates if path.is_file()), None)


def load_settings(config: Path | None = None, home: Path | None = None) -> Settings:
    """Load the config file and the environment. The argument `home` overrides both."""
    config = find_config(config, home)
    return build_settings(_read_config_file(config) if config else {}, config, home)


def build_settings(file_values: dict[str, Any], config: Path | None, home: Path | None) -> Settings:
    """Return the settings for `file_values`, read from `config`, and for the environment."""
    _validate_variable_names()
    if "VEILLE_THEMES" in map(str.upper, os.environ):
        file_values.pop("themes", None)  # pydantic-settings would merge the two tables.
    try:
        settings = Settings(**file_values)
    except ValidationError as error:
        messages = "; ".join(_format_validation_error(details) for details in error.errors())
        raise UsageError(f"{config or 'environment'}: {messages}") from None
    except SettingsError as error:
        raise UsageError(f"environment: {error}; write a list or a table as JSON") from None
    if config and settings.model.name == file_values.get("model", {}).get("name"):
        settings._model_base_directory = config.parent
    return settings.model_copy(update={"home": (home or settings.home).expanduser().absolute()})


def _read_config_file(config: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(config.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{config}: {error.strerror}; check --config") from None
    except ValueError as error:
        raise UsageError(f"{config}: {error}; it must be TOML, saved as UTF-8") from None
    path_settings = [(values, "home"), (values.get("model"), "examples")]
    if isinstance(sources := values.get("sources"), list):
        path_settings += [(source, "credentials_file") for source in sources]
    for table, name in path_settings:
        if isinstance(table, dict) and isinstance(table.get(name), str):
            table[name] = config.parent / Path(table[name]).expanduser()
    return values


def _validate_variable_names() -> None:
    """Reject an unknown `VEILLE_` variable if it resembles a setting."""
    known_variables = [f"VEILLE_{name.upper()}" for name in Settings.model_fields]
    known_variables += [CONFIG_VARIABLE, CLAIM_VARIABLE]
    for variable in os.environ:
        top_level_name = variable.partition("__")[0]
        if top_level_name.startswith("VEILLE_") and top_level_name not in known_variables:
            all_variables = [
                f"VEILLE_{name.replace('.', '__').upper()}"
                for name in _list_setting_names(Settings)
            ]
            if suggestions := difflib.get_close_matches(variable, all_variables, 1, cutoff=0.9):
                raise UsageError(
                    f"environment: no setting {variable}; did you mean {suggestions[0]}?"
                )


def _list_setting_names(section: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in section.model_fields.items():
        names.append(prefix + name)
        if isinstance(field.default, BaseModel):
            names += _list_setting_names(type(field.default), f"{prefix}{name}.")
    return names


def _format_validation_error(details: ErrorDetails) -> str:
    """Format `details` without the input value, which may be a secret."""
    name = ".".join(str(part) for part in details["loc"])
    if details["type"] != "extra_forbidden":
        return f"{name}: {details['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    suggestions = difflib.get_close_matches(name, _list_setting_names(Settings), 1)
    hint = f"did you mean {suggestions[0]}?" if suggestions else "remove it"
    return f"no setting {name}; {hint}"
