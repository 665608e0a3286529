"""Runs the `veille` command in an isolated directory."""

import contextlib
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.environments import build_isolated_environment
from benchmarks.provider import THEMES
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.settings.root import Settings
from shared.storage import paths
from tests.support.fakes.model_labels import compute_fake_labels

DATE = "2027-01-03"
TIMEOUT_SECONDS = 600

EXECUTABLE = Path(sys.executable).with_name("veille")


class VeilleRunner:
    """Runs commands with the Gemini client against `server`, or else with the embedded model."""

    def __init__(self, directory, server=None, **variables):
        self.directory = directory
        self.home = directory / "home"
        self._stdout_path = directory / "stdout.txt"
        self._stderr_path = directory / "stderr.txt"
        self._memory_directory = directory / "memory"
        self._memory_directory.mkdir(parents=True)
        self.environment = {
            **build_isolated_environment(),
            **(server.get_environment() if server else {}),
            **variables,
            "VEILLE_HOME": str(self.home),
            "VEILLE_MODEL__DAILY_CAP": "1000",
            # Issue detection runs the local encoder, which `benchmarks.issues` measures.
            "VEILLE_ISSUES__ENABLED": "false",
            "PYTHONPATH": str(Path(__file__).parent / "probe"),
            "BENCH_MEMORY_DIRECTORY": str(self._memory_directory),
        }

    @contextlib.contextmanager
    def start_command(self, *arguments):
        """Yield the running process, and terminate it on exit."""
        with self._stdout_path.open("w") as stdout, self._stderr_path.open("w") as stderr:
            process = subprocess.Popen(
                (EXECUTABLE, *arguments),
                cwd=self.directory,
                env=self.environment,
                stdout=stdout,
                stderr=stderr,
            )
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

    def time_command(self, *arguments):
        """Run `veille` with `arguments`, and return its duration in seconds."""
        started_at = time.monotonic()
        with self.start_command(*arguments) as process, contextlib.ExitStack() as exit_stack:
            # `wait` with a timeout polls, which would add up to 50 ms to the measure.
            (timer := threading.Timer(TIMEOUT_SECONDS, process.terminate)).start()
            exit_stack.callback(timer.cancel)
            if exit_code := process.wait():
                raise RuntimeError(
                    f"veille {arguments[0]} exited with code {exit_code}: "
                    f"{self._stderr_path.read_text()}"
                )
        return time.monotonic() - started_at

    def time_run(self, input_path, date=DATE):
        return self.time_command("run", input_path, "--date", date)

    def open_platform(self):
        return EmbeddedPlatform(Settings.model_construct(home=self.home))

    def read_output(self):
        """Return the standard output of the last command."""
        return self._stdout_path.read_text()

    def read_json_output(self):
        return json.loads(self.read_output())

    def read_peak_megabytes(self, kind="task"):
        """Return the highest peak memory of any finished process of `kind`: task or command."""
        return max(int(path.read_text()) for path in self._memory_directory.glob(f"{kind}-*")) / 1e6

    def read_review_count(self, date=DATE):
        report = json.loads((self.home / paths.get_report_json_path(date)).read_text())
        return report["totals"]["reviews"]

    def count_wrong_labels(self, expected_count):
        """Return the difference between `expected_count` and the number of correct labels."""
        correct_count = 0
        for path in (self.home / "results").rglob(paths.REVIEWS_FILE):
            for row in pq.read_table(path, columns=["text", "sentiment", "themes"]).to_pylist():
                themes = {entry["theme"]: entry["sentiment"] for entry in row["themes"]}
                expected = compute_fake_labels(row["text"], THEMES)
                correct_count += (row["sentiment"], themes) == expected
        return abs(expected_count - correct_count)
