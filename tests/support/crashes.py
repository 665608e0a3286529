"""Simulates a process that crashes between two writes."""

import itertools


def crash_after_write(monkeypatch, object_store, write_index):
    """Raise `InterruptedError` once, after the write at the 0-based `write_index` is stored."""
    write, call_indexes = object_store.write, itertools.count()

    def write_then_crash(*arguments, **options):
        write(*arguments, **options)
        if next(call_indexes) == write_index:
            raise InterruptedError

    monkeypatch.setattr(object_store, "write", write_then_crash)
