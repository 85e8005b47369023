"""Progress in the log, on a terminal and in accelerate's trackers. Only the first rank speaks."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from accelerate import Accelerator
from tqdm import tqdm

SECONDS_BETWEEN_LOG_LINES = 20

logger = logging.getLogger(__name__)


def clock_time(seconds: float) -> str:
    return tqdm.format_interval(max(0.0, seconds))


def rough_time(seconds: float) -> str:
    """With no more digits than a guess deserves."""
    minutes = round(seconds / 60)
    if minutes < 2:
        return "about a minute" if minutes else "under a minute"
    if minutes >= 120:
        return f"about {round(minutes / 60)} hours"
    return f"about {minutes if minutes < 20 else 5 * round(minutes / 5)} minutes"


class Reporter:
    """A terminal gets one line that is redrawn; a log file gets a new line now and then."""

    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator = accelerator
        self.line: tqdm | None = None
        self.shown = 0.0

    def say(self, message: str) -> None:
        self.close()
        if self.accelerator.is_main_process:
            logger.info(message)

    def progress(self, label: str, done: float, seconds_left: float, details: str = "") -> None:
        terminal = sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)
        if time.time() - self.shown < (0.2 if terminal else SECONDS_BETWEEN_LOG_LINES):
            return
        self.shown = time.time()
        text = f"{details}{', ' if details else ''}{clock_time(seconds_left)} left"
        if not terminal:
            self.say(f"{label} {done:4.0%}  {text}")
        elif self.accelerator.is_main_process:
            if self.line is None:
                self.line = tqdm(
                    total=1, leave=False, bar_format="{desc} {percentage:3.0f}% |{bar:20}|{postfix}"
                )
            self.line.n, self.line.desc = min(done, 1), label
            self.line.set_postfix_str(text)

    def counter(self, doing: str, entities: int) -> Callable[[int], None]:
        """Shows the progress through all ranks' `entities`, when told of each few that this rank has done."""
        done, started = 0, time.time()

        def advance(count: int) -> None:
            nonlocal done
            done += count * self.accelerator.num_processes
            if (seconds := time.time() - started) > 1:
                self.progress(
                    f"{doing} {entities:,} entities", done / entities, seconds * (entities / done - 1)
                )

        return advance

    @contextmanager
    def tracking(self, settings: dict[str, Any]) -> Iterator[None]:
        self.accelerator.init_trackers("logs", config=settings)
        try:
            yield
        finally:
            self.close()
            for tracker in self.accelerator.trackers:  # `end_training` would also break up the ranks
                tracker.finish()

    def track(self, values: dict[str, Any], step: int) -> None:
        self.accelerator.log(values, step=step)

    def close(self) -> None:
        if self.line is not None:
            self.line.close()
            self.line = None
