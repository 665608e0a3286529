"""Times the default run against BERTopic, and `veille relabel` against that run."""

import contextlib
import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.environments import build_isolated_environment, install_peer
from benchmarks.veille import DATE, EXECUTABLE
from shared.settings.model import DEFAULT_MODEL_NAMES
from shared.storage import paths

REVIEW_COUNT = 6000
WARM_UP_REVIEW_COUNT = 100
SAMPLE_INTERVAL_SECONDS = 0.1

_PEER_SCRIPT = Path(__file__).parent / "peers" / "with_bertopic.py"


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    """The highest sum of the resident sets of the process and its descendants."""
    stdout: bytes


def run_benchmark(corpus, output_directory, results):
    texts = list(dict.fromkeys(corpus.short_texts))
    warm_up_path = write_rated_reviews(
        output_directory / "warm-up.jsonl", corpus, texts[-WARM_UP_REVIEW_COUNT:]
    )
    path = write_rated_reviews(output_directory / "reviews.jsonl", corpus, texts[:REVIEW_COUNT])
    review_count = len(texts[:REVIEW_COUNT])

    # The first run of each tool downloads the model and fills its caches.
    measure_veille(output_directory / "warm-up", "run", warm_up_path, "--date", DATE)
    veille, relabel = measure_run_and_relabel(output_directory / "timed", path, review_count)
    peer_command = install_peer("bertopic"), _PEER_SCRIPT
    model_name = DEFAULT_MODEL_NAMES["embedded"]
    measure_command(output_directory, *peer_command, warm_up_path, model_name)
    peer = measure_command(output_directory, *peer_command, path, model_name)
    if json.loads(peer.stdout)["review_count"] != review_count:
        raise RuntimeError(f"BERTopic did not assign {review_count} reviews: {peer.stdout}")

    results.metrics["topics"] = {"review_count": review_count} | {
        name: {"seconds": item.seconds, "peak_megabytes": item.peak_megabytes}
        for name, item in {"run": veille, "bertopic": peer, "relabel": relabel}.items()
    }
    for name, item, comparison in (
        ("BERTopic: topics only", peer, ""),
        (
            "`veille run`: themes, sentiment, issues and report",
            veille,
            f"{peer.seconds / veille.seconds:.1f} times as fast as BERTopic, in "
            f"{veille.peak_megabytes / peer.peak_megabytes:.0%} of its memory",
        ),
        (
            "`veille relabel`, after a change of themes",
            relabel,
            f"{veille.seconds / relabel.seconds:.1f} times as fast as `veille run`",
        ),
    ):
        results.add_row(
            "topics", name, f"{item.seconds:.1f}", f"{item.peak_megabytes:,.0f}", comparison
        )


def write_rated_reviews(path, corpus, texts):
    rows = ({"text": text, "rating": corpus.ratings_by_text[text]} for text in texts)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def measure_run_and_relabel(directory, input_path, review_count):
    run = measure_veille(directory, "run", input_path, "--date", DATE)
    report_path = directory / "home" / paths.get_report_json_path(DATE)
    report = json.loads(report_path.read_text())
    if report["totals"]["reviews"] != review_count or not report["issues"]:
        raise RuntimeError(f"The report lacks issues, or some of its {review_count} reviews.")
    # A description that no earlier run has used, since fitted themes are cached on disk.
    (directory / "veille.toml").write_text(
        f"""[themes]
        sync = "Synchronizing data, pairing and the Bluetooth connection"
        battery = "Battery life and power consumption"
        tracking = "The accuracy of steps, sleep, heart rate and GPS"
        notifications = "Notifications, calls and messages"
        usability = "How easy the app is to use: navigation, design"
        updates = "Updates, such as version {time.time_ns()}"
        """
    )
    relabel = measure_veille(directory, "relabel", "--yes")
    if not json.loads(report_path.read_text())["totals"]["by_theme"]["sync"]["reviews"]:
        raise RuntimeError("The report has no review with the new theme `sync`.")
    return run, relabel


def measure_veille(directory, *arguments):
    directory.mkdir(exist_ok=True)
    return measure_command(directory, EXECUTABLE, *arguments, "--home", directory / "home")


def measure_command(directory, *command):
    environment = build_isolated_environment() | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    started_at, peak_bytes = time.monotonic(), 0
    with psutil.Popen(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        while True:
            try:
                stdout, stderr = process.communicate(timeout=SAMPLE_INTERVAL_SECONDS)
                break
            except subprocess.TimeoutExpired:
                with contextlib.suppress(psutil.NoSuchProcess):
                    processes = [process, *process.children(recursive=True)]
                    peak_bytes = max(peak_bytes, sum(item.memory_info().rss for item in processes))
    if process.returncode:
        raise RuntimeError(f"{command} exited with code {process.returncode}: {stderr.decode()}")
    return Measurement(time.monotonic() - started_at, peak_bytes / 1e6, stdout)
