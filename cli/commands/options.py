"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from shared.storage.ports import Platform

HomeOption = Annotated[
    Path | None,
    typer.Option(help="The directory of inputs, results and reports.", show_default="veille-home"),
]
ConfigOption = Annotated[
    Path | None, typer.Option(help="The settings file.", show_default="veille.toml")
]
FromOption = Annotated[
    str | None,
    typer.Option("--from", metavar="DATE", help="The first review date.", show_default="the first"),
]
ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="DATE", help="The last review date.", show_default="the last"),
]
FilterOption = Annotated[
    list[str] | None,
    typer.Option(
        "--filter",
        metavar="KEY=VALUE",
        help="KEY is theme, sentiment, issue, source, rating or a dimension. Repeatable.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
PathsArgument = Annotated[list[Path], typer.Argument(help="Review files, or directories of them.")]


def load_platform(home: Path | None, config: Path | None) -> Platform:
    from cli.runtime.upgrade import upgrade_home
    from shared.platforms.factory import open_platform
    from shared.settings.root import find_config, load_settings

    platform = open_platform(load_settings(config, home), find_config(config, home))
    upgrade_home(platform)
    return platform


def load_dataset_platform(home: Path | None, config: Path | None) -> Platform:
    """Like `load_platform`, for a command whose result is wrong if the dataset is incomplete."""
    from cli.runtime.upgrade import require_upgraded_dataset

    platform = load_platform(home, config)
    require_upgraded_dataset(platform)
    return platform
