"""The package's messages go to the logger "modeling_iht". Until a program sets up logging, we print them."""

import logging
import sys

from tqdm import tqdm

LOGGER = logging.getLogger("modeling_iht")


class _StandardError(logging.Handler):
    """Prints above any progress bar."""

    always = False

    def emit(self, record: logging.LogRecord) -> None:
        is_set_up = logging.getLogger().handlers or len(LOGGER.handlers) > 1
        if self.always or not is_set_up:
            label = "warning: " if record.levelno >= logging.WARNING else ""
            tqdm.write(label + self.format(record), file=sys.stderr)
            sys.stderr.flush()


HANDLER = _StandardError()
LOGGER.addHandler(HANDLER)
if LOGGER.level == logging.NOTSET:  # a run that lasts for hours must say how it is going
    LOGGER.setLevel(logging.INFO)
