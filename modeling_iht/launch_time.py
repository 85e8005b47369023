"""Imported before torch and transformers, whose seconds count towards `--max_minutes` and every command."""

import atexit
import gc
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

LAUNCH_TIME = time.time()
_quick_exit_status: int | None = None


def exit_quickly_with(status: int) -> None:
    """Once the libraries' exit handlers have run, the process ends without taking its modules apart.

    That would take a second. With frozen objects it is quicker, but triton then prints them as leaks.
    """
    global _quick_exit_status
    _quick_exit_status = status


@atexit.register  # before theirs, so it runs after them
def _exit_if_asked() -> None:
    if _quick_exit_status is not None:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(_quick_exit_status)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Imports make no garbage, yet the collector would spend a fifth of their time looking for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # what a program has frozen must stay so
            # This makes the new objects old. While young, all would be searched by the next two collections.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
