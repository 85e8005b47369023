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
        if was_enabled:
            gc.enable()
