"""Divides texts into batches, and processes the batches on several threads."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

BATCH_CHARACTERS = 30_000
"""The approximate size of a batch: a few seconds of encoding."""
TEXT_OVERHEAD_CHARACTERS = 10
MAX_THREAD_COUNT = 4
"""The threads never busy-wait, so eight tasks on one machine share its cores efficiently."""


def split_batches(texts: Sequence[str]) -> list[list[str]]:
    """Return `texts`, in order, as batches of similar size that the threads share evenly."""
    sizes = [len(text) + TEXT_OVERHEAD_CHARACTERS for text in texts]
    total_size, thread_count = sum(sizes), _get_thread_count()
    batch_count = thread_count * math.ceil(total_size / BATCH_CHARACTERS / thread_count)
    groups = itertools.groupby(
        zip(texts, itertools.accumulate(sizes, initial=0), strict=False),
        lambda pair: pair[1] * batch_count // total_size,
    )
    return [[text for text, _ in group] for _, group in groups]


def map_batches[T, R](function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """Yield the results in order. `batches` is consumed lazily, on the caller's thread."""
    thread_count = _get_thread_count()
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, batches, buffersize=thread_count + 1)


def map_texts[R](function: Callable[[list[str]], list[R]], texts: Sequence[str]) -> list[R]:
    """Return one result per item of `texts`. `function` does the same for one batch."""
    return [result for results in map_batches(function, split_batches(texts)) for result in results]


def _get_thread_count() -> int:
    return min(MAX_THREAD_COUNT, os.process_cpu_count() or 1)
