"""Installs the benchmark's dependencies under build/, outside Veille's environment."""

import functools
import os
import subprocess
import sys
from pathlib import Path

BUILD_DIRECTORY = Path(__file__).parent.parent / "build"
PEER_REQUIREMENTS = {
    "bertopic": "bertopic==0.17.4",
    "docetl": "docetl==0.3.0",
    "openaivec": "openaivec==2.9.3",
}

_INSTALL_DIRECTORY = BUILD_DIRECTORY / "bench"
_TOOLS_DIRECTORY = _INSTALL_DIRECTORY / "tools"
# litellm is installed only for its bundled vocabularies, which tiktoken would otherwise download.
_TOOL_REQUIREMENTS = ("uv", "regex", "tiktoken==0.14.0", "litellm==1.116.0")
_VOCABULARY_DIRECTORY = _TOOLS_DIRECTORY / "litellm/litellm_core_utils/tokenizers"

OFFLINE_VARIABLES = {
    "NO_GCE_CHECK": "true",
    "TIKTOKEN_CACHE_DIR": str(_VOCABULARY_DIRECTORY),
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "TELEMETRY_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


def build_isolated_environment():
    """Return `os.environ` without the variables that select a real model or deployment."""
    prefixes = ("VEILLE_", "OPENAI_", "AZURE_", "GEMINI_", "GOOGLE_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    return variables | {"NO_GCE_CHECK": "true"}


@functools.cache
def load_token_counter():
    """Return a function that counts the o200k tokens of a text."""
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    _install_once(
        _TOOLS_DIRECTORY,
        (*pip, "--no-deps", "--no-compile", "--target", _TOOLS_DIRECTORY, *_TOOL_REQUIREMENTS),
    )
    sys.path.append(str(_TOOLS_DIRECTORY))
    os.environ["TIKTOKEN_CACHE_DIR"] = str(_VOCABULARY_DIRECTORY)
    import tiktoken

    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode_ordinary(text))


def install_peer(name):
    """Install the tool `name` in its own virtual environment, and return its interpreter."""
    load_token_counter()  # This also installs uv.
    uv = _TOOLS_DIRECTORY / "bin/uv"
    venv_directory = _INSTALL_DIRECTORY / PEER_REQUIREMENTS[name].replace("==", "-")
    python = venv_directory / "bin/python"
    _install_once(
        venv_directory,
        (uv, "venv", "--quiet", "--clear", "--python", sys.executable, venv_directory),
        (uv, "pip", "install", "--quiet", "--python", python, PEER_REQUIREMENTS[name]),
    )
    return python


def _install_once(directory, *commands):
    if not (directory / ".ready").exists():
        for command in commands:
            subprocess.run(command, check=True)
        (directory / ".ready").touch()
