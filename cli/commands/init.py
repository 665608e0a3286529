"""`veille init`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.commands.discover import print_themes, run_discovery
from cli.commands.options import ConfigOption, HomeOption
from cli.commands.terminal import print_line
from shared.domain.errors import UsageError
from shared.settings.themes import Language


def init_config(
    language: Annotated[
        Language, typer.Option(help="The language of the report and the default themes.")
    ] = "en",
    more_paths: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    from_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--from", metavar="PATH...", help="Propose the themes from these files or directories."
        ),
    ] = None,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Write a commented veille.toml."""
    from cli.runtime.config_template import check_config_is_absent, create_config_file
    from shared.platforms.factory import open_platform
    from shared.settings.root import CONFIG_NAME, build_settings, find_config

    if more_paths and not from_paths:
        raise UsageError(f"{more_paths[0]}: to propose themes from it, add --from before it")
    path = find_config(config, home) or Path(home or ".", CONFIG_NAME)
    if not from_paths:
        create_config_file(path, language)
        print_line(
            f"Wrote {path}. Describe your own themes in it, then check it with `veille doctor`."
        )
        return
    check_config_is_absent(path)
    platform = open_platform(build_settings({"language": language}, None, home))
    discovery = run_discovery([*from_paths, *(more_paths or ())], platform, with_issues=False)
    create_config_file(path, language, discovery.get_theme_descriptions())
    print_themes(discovery)
    print_line(f"Wrote {path}. Edit the themes in it, then label the reviews with `veille run`.")
