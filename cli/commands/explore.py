"""`veille explore`."""

import contextlib
import threading
from pathlib import Path
from typing import Annotated

import typer

from cli.commands.options import ConfigOption, HomeOption, load_platform
from cli.commands.terminal import print_line


def serve_explorer(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="0 selects a free port.", show_default="8642"),
    ] = None,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Serve the explorer, a web application for reading the reviews, until stopped."""
    from cli.explorer.context import Workspace
    from cli.explorer.server import run_server
    from shared.settings.root import CONFIG_NAME, find_config

    config_path = find_config(config, home) or Path(home or ".", CONFIG_NAME).absolute()
    workspace = Workspace(load_platform(home, config), config_path)
    with contextlib.suppress(KeyboardInterrupt), run_server(workspace, port) as url:
        print_line(f"The explorer is at {url} (press Ctrl-C to stop)")
        threading.Event().wait()
