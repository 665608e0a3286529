"""Launches Chromium for the tests of HTML pages."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def launch_browser(allowed_host=None):
    """Yield a browser that resolves only `allowed_host`. Skip the test if none is installed."""
    with sync_playwright() as playwright:
        installed = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
        executable = next(filter(None, installed), playwright.chromium.executable_path)
        if not Path(executable).exists():
            pytest.skip("NO BROWSER, so HTML is untested: run `playwright install chromium`")
        rules = "MAP * ~NOTFOUND" + (f", EXCLUDE {allowed_host}" if allowed_host else "")
        arguments = [f"--host-resolver-rules={rules}"]
        yield playwright.chromium.launch(executable_path=executable, args=arguments)
