"""Removes fixed costs that do not affect a seed's result, as `test_shortcuts.py` checks."""

import contextlib
import functools
import importlib.util
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from shared.dataset.identity import arrays, keys, links, matcher, resolution, rows
from shared.i18n.translator import Translator
from shared.settings.sections import ScheduleSettings
from tests.simulation.formats import replace_file_encodings

MAX_CACHE_SIZE = 20_000
_MEMORY_DIRECTORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
_HAS_DATEUTIL = importlib.util.find_spec("dateutil") is not None


def memoize_function(function, compute_key, copy_result=lambda result: result):
    """Cache the pure `function` under `compute_key`, which receives the same arguments."""
    cache = {}

    @functools.wraps(function)
    def call_function(*arguments):
        if (key := compute_key(*arguments)) not in cache:
            if len(cache) >= MAX_CACHE_SIZE:
                cache.clear()
            cache[key] = function(*arguments)
        return copy_result(cache[key])

    return call_function


def _compute_array_key(*columns):
    return tuple([(array.dtype, array.tobytes()) for array in map(np.asarray, columns)])


_combine_hashes = memoize_function(arrays.combine_hashes, _compute_array_key, np.ndarray.copy)
_derive_keys = memoize_function(keys.derive_keys, _compute_array_key, np.ndarray.copy)
_get_close_time = memoize_function(
    ScheduleSettings.get_close_time,
    lambda schedule, date: (schedule.time, schedule.zone, schedule.offset_days, date),
)
_format_number = memoize_function(
    Translator.format_number, lambda translator, *arguments: (translator._language, arguments)
)


@contextlib.contextmanager
def apply_shortcuts():
    with contextlib.ExitStack() as stack:
        stack.enter_context(replace_file_encodings())
        for target, name, value in (
            *(
                (module, "combine_hashes", _combine_hashes)
                for module in (keys, links, matcher, rows)
            ),
            *((module, "derive_keys", _derive_keys) for module in (keys, resolution)),
            (ScheduleSettings, "get_close_time", _get_close_time),
            (Translator, "format_number", _format_number),
            (tempfile, "tempdir", _MEMORY_DIRECTORY),
        ):
            stack.enter_context(mock.patch.object(target, name, value))
        if not _HAS_DATEUTIL:
            # PyArrow searches `sys.path` for it again each time that it infers a type.
            sys.modules["dateutil"] = None
            stack.callback(sys.modules.pop, "dateutil")
        yield
