"""The two source directories that `deploy.sh` uploads, each with its own requirements."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.google.deploy_script import ROOT
from tests.google.virtual_environments import create_virtual_environment


def iter_imports(directory):
    """Yield every module imported under `directory`, including imports inside functions."""
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


@pytest.mark.parametrize("package", ["functions", "job"])
def test_requirements_cover_every_import(default_plan, package, tmp_path):
    source = Path(default_plan.get_command("run deploy veille-listing")["source"]).with_name(
        package
    )
    python = create_virtual_environment(source / "requirements.txt", tmp_path)
    modules = {*iter_imports(source / package), *iter_imports(source / "shared" / "llm")}
    script = f"import {', '.join(sorted(modules))}"
    result = subprocess.run([python, "-c", script], cwd=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_virtual_environment_excludes_unlisted_package(default_plan, tmp_path):
    source = Path(default_plan.get_command("run deploy veille-listing")["source"])
    python = create_virtual_environment(source / "requirements.txt", tmp_path)
    result = subprocess.run([python, "-c", "import onnxruntime"], capture_output=True, text=True)
    assert "No module named 'onnxruntime'" in result.stderr


def test_deploy_script_installs_every_library_that_staging_imports():
    script = (ROOT / "deploy/settings.sh").read_text()
    libraries = re.search(r"; import (.*?)\"", script)[1]
    code = (
        f"import sys, {libraries}; installed = set(sys.modules); import cli.deployment.staging; "
        "print(*{name.partition('.')[0] for name in sys.modules} - installed)"
    )
    packages = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert packages - sys.stdlib_module_names == {"cli", "job", "shared"}
    assert libraries.replace(",", "").replace("_", "-") + " >&2" in script
