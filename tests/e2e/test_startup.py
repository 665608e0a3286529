"""The quick commands import no slow library, so their duration does not depend on those."""

import re
import subprocess
import sys

from tests.support.cli_runner import DATE, make_texts

SLOW_PACKAGES = {
    *("apprise", "babel", "duckdb", "flask", "genai_prices", "google", "httpx2", "huggingface_hub"),
    *("jinja2", "numpy", "onnxruntime", "pyarrow", "scipy", "tokenizers", "job"),
}


def list_imported_packages(cli, *arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cli.main", *arguments],
        cwd=cli.working_directory,
        env=cli.env,
        capture_output=True,
        text=True,
        check=True,
    )
    packages = set(re.findall(r"\| +(\w+)[\w.]*$", result.stderr, re.MULTILINE))
    assert "typer" in packages
    return packages


def test_help_imports_neither_settings_nor_slow_package(cli):
    packages = list_imported_packages(cli, "--help")
    assert packages & {*SLOW_PACKAGES, "pydantic", "functions"} == set()


def test_status_imports_no_slow_package(cli):
    cli.run_day(cli.write_reviews("reviews.jsonl", make_texts(3)))
    assert list_imported_packages(cli, "status") & SLOW_PACKAGES == set()
    assert list_imported_packages(cli, "status", DATE) & SLOW_PACKAGES == set()


def test_routing_table_imports_no_slow_package():
    script = "import sys, functions.handlers.routing; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    # The interpreter imports the empty namespace package `google` at start-up.
    assert SLOW_PACKAGES.intersection(modules) <= {"google"}
