"""Appends tables to a config file, which preserves its comments. A missing file is created."""

import glob
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w

from cli.runtime.config_template import create_config_file
from shared.domain.errors import UsageError
from shared.i18n.messages import build_message
from shared.platforms.embedded.home import create_home_directory
from shared.settings.themes import Language

MAX_THEME_COUNT = 100


def add_themes(path: Path, language: Language, themes: Mapping[str, str]) -> None:
    if len(themes) > MAX_THEME_COUNT:
        raise UsageError(f"There are {len(themes)} themes, and the maximum is {MAX_THEME_COUNT}.")
    if path.exists():
        _append_table(path, "[themes]", themes)
    else:
        create_config_file(path, language, themes)


def add_text_columns(path: Path, file_name: str, columns: Sequence[str]) -> None:
    """Set the text columns of the input files called `file_name`."""
    values = {"pattern": glob.escape(file_name), "source": Path(file_name).stem, "text": columns}
    _append_table(path, "[[input.files]]", values)


def _append_table(path: Path, header: str, values: Mapping[str, object]) -> None:
    try:
        create_home_directory(path.parent)
        path.touch(mode=0o600)  # Users may add API keys and webhook URLs to it.
        text = f"{path.read_text('utf-8-sig')}\n{header}\n{tomli_w.dumps(values)}"
        tomllib.loads(text)
        path.write_text(text, "utf-8")
    except tomllib.TOMLDecodeError:
        message = build_message("explorer_upload_table_exists", path=str(path), table=header)
        raise UsageError(message) from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name another file with --config") from None
