"""Resolves local paths to input names, and copies the files under a day's input prefix."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from functions.orchestration.file_registry import list_input_objects
from shared.domain.errors import UsageError
from shared.domain.records import File
from shared.i18n.messages import build_list_message
from shared.settings.root import CONFIG_NAME
from shared.storage.paths import is_ignored
from shared.storage.ports import ObjectStore, Platform, StoredObject

_MAX_LISTED_NAMES = 10
_COMPARISON_BLOCK_BYTES = 1 << 22


def find_inputs(paths: Sequence[Path], home: Path | None = None) -> dict[str, Path]:
    """Return the files under `paths` by input name, excluding the directory `home`.

    A name is relative to the directory given. Colliding names get parent directories prepended.
    """
    depths: dict[Path, int] = {}
    for path in paths:
        for file, depth in _list_files_with_depth(path, home):
            depths.setdefault(Path(os.path.normpath(file.absolute())), depth)
    while True:
        names = {file: _build_input_name(file, depth) for file, depth in depths.items()}
        # Some file systems are case-insensitive.
        name_counts = Counter(name.casefold() for name in names.values())
        colliding_files = [
            file
            for file, name in names.items()
            if name_counts[name.casefold()] > 1 and depths[file] < len(file.parts) - 1
        ]
        if not colliding_files:
            break
        depths |= {file: depths[file] + 1 for file in colliding_files}
    for file, name in names.items():
        if is_ignored(name):
            raise UsageError(f"{file}: {name} is the name of a hidden or temporary file; rename it")
    return {name: file for file, name in names.items()}


def copy_inputs(
    platform: Platform, inputs: Mapping[str, Path], date: str, on_warning: Callable[[str], None]
) -> None:
    """Copy `inputs` under the input prefix of `date`.

    Calls `on_warning` for each replaced file, for the day's other files, and for deleted files.
    """
    object_store = platform.object_store
    prefix = f"{platform.settings.input.prefix}{date}/"
    other_objects = dict(list_input_objects(platform, date))
    current_names = {*other_objects, *inputs}
    names_by_real_path = {
        os.path.realpath(object_store.get_location(prefix + name)): name for name in other_objects
    }
    for name, path in inputs.items():
        if (stored_name := names_by_real_path.get(os.path.realpath(path))) is not None:
            other_objects.pop(stored_name, None)
        elif (stored_object := other_objects.pop(name, None)) is None:
            object_store.write(prefix + name, path)
        elif not _has_same_content(path, stored_object, object_store):
            object_store.write(prefix + name, path)
            on_warning(f"{name} replaces the file of the same name in {date}.")
    location = object_store.get_location(prefix)
    if other_objects:
        names = _format_names(list(other_objects))
        on_warning(f"Already in {location}, and part of the day: {names}")
    done_files = platform.state_store.find(File, day=date, state="done")
    if deleted_names := [file.name for file in done_files if file.name not in current_names]:
        names = _format_names(deleted_names)
        on_warning(
            f"No longer in {location}, but a reported file stays part of the day until "
            f"`veille remove {date} FILE`: {names}"
        )


def list_replaced_names(platform: Platform, inputs: Mapping[str, Path], date: str) -> list[str]:
    """Return the names of `inputs` that `date` already has, with another content."""
    return [
        name
        for name, stored_object in list_input_objects(platform, date)
        if name in inputs
        and not _has_same_content(inputs[name], stored_object, platform.object_store)
    ]


def _format_names(names: Sequence[str]) -> str:
    return str(build_list_message(names, _MAX_LISTED_NAMES))


def _has_same_content(path: Path, stored_object: StoredObject, object_store: ObjectStore) -> bool:
    if stored_object.size != path.stat().st_size:
        return False
    with path.open("rb") as local_stream, object_store.open(stored_object.name) as stored_stream:
        blocks = iter(lambda: local_stream.read(_COMPARISON_BLOCK_BYTES), b"")
        return all(stored_stream.read(len(block)) == block for block in blocks)


def _list_files_with_depth(path: Path, home: Path | None) -> list[tuple[Path, int]]:
    """Return each file under `path`, with the number of trailing path components in its name."""
    if not path.exists():
        raise UsageError(f"{path}: no such file or directory; check the path")
    files = sorted(_walk_directory(path, home)) if path.is_dir() else [path]
    if not files:
        raise UsageError(f"{path}: the directory contains no files; check the path")
    for file in files:
        if not file.is_file() or not os.access(file, os.R_OK):
            raise UsageError(f"{file}: not a readable regular file; check its permissions")
    return [(file, max(1, len(file.relative_to(path).parts))) for file in files]


def _walk_directory(directory: Path, home: Path | None) -> Iterator[Path]:
    for entry in directory.iterdir():
        if is_ignored(entry.name) or is_ignored(f"{entry.name}/x"):
            continue
        if entry.is_dir():
            if home is None or entry.resolve() != home.resolve():
                yield from _walk_directory(entry, home)
        elif entry.name != CONFIG_NAME:
            yield entry


def _build_input_name(file: Path, depth: int) -> str:
    return os.fsencode("/".join(file.parts[-depth:])).decode(errors="backslashreplace")
