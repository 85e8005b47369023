"""Imported before torch and transformers, so that `--max_minutes` counts the seconds that they take."""

import time

LAUNCH_TIME = time.time()
