"""Creates a commented `veille.toml`."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import tomli_w

from shared.domain.errors import UsageError
from shared.platforms.embedded.home import create_home_directory
from shared.settings.themes import DEFAULT_THEMES, Language


def check_config_is_absent(path: Path) -> None:
    if path.exists():
        raise UsageError(f"{path} already exists; edit it, or name a new file with --config")


def create_config_file(
    path: Path, language: Language, themes: Mapping[str, str] | None = None
) -> None:
    """Write the template for `language` to `path`, which must not exist."""
    check_config_is_absent(path)
    try:
        create_home_directory(path.parent)
        path.touch(mode=0o600, exist_ok=False)  # Users may add API keys and webhook URLs to it.
        path.write_text(render_config_template(language, themes), "utf-8")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name another file with --config") from None


def render_config_template(language: Language, themes: Mapping[str, str] | None = None) -> str:
    template = resources.files(__package__).joinpath("veille.toml.in").read_text("utf-8")
    themes_table = tomli_w.dumps(themes or DEFAULT_THEMES[language]).rstrip()
    return template.format(language=language, themes=themes_table)
