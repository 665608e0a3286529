import io

import pytest
from rich.console import Console

from cli.commands import progress as display
from cli.runtime.progress import Completion, Progress, read_file_completion
from shared.domain.progress import RateEstimator
from shared.domain.records import Claim, Day, File, Patch, Slots, TaskProgress
from shared.platforms.factory import open_platform
from shared.settings.root import Settings
from tests.support.waiting import wait_until

DATE = "2027-01-03"


def make_file(name, state, size_bytes, **fields):
    file = File(id=name, day=DATE, name=name, object_name=name, estimated_size_bytes=size_bytes)
    return file.transition_to(state, **fields)


def read_completion(tmp_path, files, tasks, revision=0):
    """`tasks` has the (fraction, rate) of each task of the claim "1"."""
    state_store = open_platform(Settings(home=tmp_path), None).state_store
    claim = Claim(
        id="1", slot=0, day=DATE, files=(), task_count=len(tasks), timeout_seconds=1, acquired_at=0
    )
    state_store.commit(
        Slots(claims=(claim,)),
        *(
            Patch(TaskProgress, f"1-{index}", {"fraction": fraction, "rate": rate})
            for index, (fraction, rate) in enumerate(tasks)
        ),
    )
    return read_file_completion(state_store, [Day(id=DATE, revision=revision)], files)


def test_file_completion_counts_queued_files_at_running_rate(tmp_path):
    files = [
        make_file("a", "done", 100),
        make_file("b", "running", 200, claim="1"),
        make_file("c", "queued", 500),
    ]
    assert read_completion(tmp_path, files, [(0.5, 0.01)]) == Completion(0.25, 300)


def test_file_completion_waits_for_slowest_task(tmp_path):
    files = [make_file("a", "running", 200, claim="1")]
    assert read_completion(tmp_path, files, [(0.75, 0.25), (0.25, 0.01)]) == Completion(0.5, 75)


def test_file_completion_excludes_reported_files(tmp_path):
    files = [make_file("old", "done", 900), make_file("a", "running", 100, claim="1", revision=1)]
    assert read_completion(tmp_path, files, [(0.5, 0)], revision=1) == Completion(0.5, None)


def test_rate_estimator_forgets_initial_cached_work():
    estimator = RateEstimator(0)
    rates = [estimator.update_rate(second, 0.5 + second / 1000) for second in range(1, 11)]
    assert rates[-1] == pytest.approx(0.001)


@pytest.mark.parametrize(
    ("completion", "expected"),
    [
        (Completion(0.999), "99%"),
        (Completion(0.5, 42), "50%, about 42 s left"),
        (Completion(0.5, 170), "50%, about 3 min left"),
        (Completion(0, 3590), "0%, about 1 h 00 min left"),
    ],
)
def test_completion_formats_remaining_time(completion, expected):
    assert str(completion) == expected


def test_formatter_estimates_remaining_time_of_each_step(monkeypatch):
    formatter, lines = display._ProgressFormatter(), []
    for now, step, fraction in ((0, "A", 0), (10, "A", 0.25), (11, "B", 0), (31, "B", 0.5)):
        monkeypatch.setattr(display.time, "monotonic", lambda now=now: now)
        lines.append(formatter.format_progress(Progress(step, Completion(fraction))))
    assert lines == ["A: 0%", "A: 25%, about 30 s left", "B: 0%", "B: 50%, about 20 s left"]


def test_show_progress_prints_nothing_for_short_work_without_terminal(capsys):
    with display.show_progress() as on_progress:
        on_progress(Progress("Labelling", Completion(0.5, 3)))
    assert capsys.readouterr() == ("", "")


def test_show_progress_prints_plain_lines_without_terminal(monkeypatch):
    lines = []
    monkeypatch.setattr(display, "_MIN_LINE_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(display, "print_warning", lambda text, style: lines.append(text))
    with display.show_progress() as on_progress:
        on_progress(Progress("Labelling", Completion(0.5, 3), "1 of 2 texts"))
        wait_until(lambda: lines)
    assert lines[0] == "Labelling: 50%, about 3 s left (1 of 2 texts)"


def test_show_progress_draws_bar_on_terminal(monkeypatch):
    output = io.StringIO()
    console = Console(file=output, force_terminal=True, force_interactive=True, width=80)
    monkeypatch.setattr(display, "stderr_console", console)
    with display.show_progress() as on_progress:
        on_progress(Progress("Labelling", Completion(0.5, 3)))
    assert "Labelling: 50%, about 3 s left" in output.getvalue()
