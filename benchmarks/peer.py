"""Runs a comparable tool (a peer) in its own environment."""

import json
import subprocess
from pathlib import Path

from benchmarks.environments import OFFLINE_VARIABLES, build_isolated_environment, install_peer
from benchmarks.provider import THEMES, format_peer_label
from shared.settings.model import ModelSettings

PEER_NAMES = {"docetl": "DocETL", "openaivec": "openaivec"}

_TIMEOUT_SECONDS = 300
_FIELD_INSTRUCTIONS = (
    "its sentiment (positive, negative, neutral or mixed) and each theme it discusses, "
    "followed by that theme's mark"
)
_COMPACT_INSTRUCTIONS = (
    "any theme it discusses, then its overall mark; if a theme's mark differs, put the overall "
    "mark first and mark each theme"
)


class PeerError(Exception):
    """A peer's process exited with a non-zero code."""


def run_peer(name, texts, server, output_directory, *, is_compact=False):
    """Label `texts` with the peer `name`, and return the number of wrong or missing labels.

    If `is_compact` is true, the peer is prompted to use Veille's notation.
    """
    theme_lines = "\n".join(f"{theme}: {description}" for theme, description in THEMES.items())
    instructions = _COMPACT_INSTRUCTIONS if is_compact else _FIELD_INSTRUCTIONS
    task = {
        "texts": texts,
        "is_compact": is_compact,
        "url": f"{server.url}/v1",
        "batch_size": ModelSettings().pack_reviews,
        "instructions": f"For each review, in order, give {instructions}: + positive, "
        f"- negative, ~ neutral, * mixed.\nThemes:\n{theme_lines}",
    }
    output_directory.mkdir()
    (output_directory / "task.json").write_text(json.dumps(task))
    peer_variables = {
        "OPENAI_API_KEY": "none",
        "OPENAI_BASE_URL": task["url"],
        "DOCETL_HOME_DIR": str(output_directory),
    }
    process = subprocess.run(
        (install_peer(name), Path(__file__).parent / f"peers/with_{name}.py"),
        cwd=output_directory,
        env=build_isolated_environment() | OFFLINE_VARIABLES | peer_variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_TIMEOUT_SECONDS,
    )
    if process.returncode:
        raise PeerError(f"{name} exited with code {process.returncode}: {process.stderr[-2000:]}")
    labels = json.loads((output_directory / "labels.json").read_text())
    return sum(
        label != format_peer_label(text, is_compact)
        for text, label in zip(texts, labels, strict=True)
    )
