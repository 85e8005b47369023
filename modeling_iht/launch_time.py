"""Imported before torch and transformers, whose seconds count towards `--max_minutes` and every command."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

LAUNCH_TIME = time.time()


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
