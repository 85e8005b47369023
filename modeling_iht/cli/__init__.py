"""The `iht` command. It only parses and prints."""

import gc
import os
import sys
import traceback
from collections.abc import Sequence

import torch
from safetensors import SafetensorError
from transformers.utils import logging

from datasets_scripts import GraphError

from ..launch_time import LAUNCH_TIME, exit_quickly_with
from ..logs import HANDLER
from ..models.errors import IHTError
from ..ranks import leave_ranks
from .parser import build_parser


def main() -> int:
    """Runs this process's command line."""
    gc.freeze()  # what has been imported need not be searched for garbage again
    try:
        status = run(sys.argv[1:], started=LAUNCH_TIME)
    except SystemExit as stop:  # argparse has printed the help, or what is wrong
        status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
        status = 1
    if status and torch.distributed.is_initialized():
        # The other ranks may be waiting for this one, and any orderly exit would wait for them.
        sys.stderr.flush()
        os._exit(status)
    leave_ranks()
    exit_quickly_with(status)
    return status


def run(argv: Sequence[str], started: float | None = None) -> int:
    """Runs one command, and returns its exit status."""
    arguments = build_parser().parse_args(argv)
    arguments.started = started
    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        logging.set_verbosity_error()  # it would list each layer that a recipe leaves out as unexpected
        logging.disable_progress_bar()
    HANDLER.always = True  # a library that we import may have set up logging for itself
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `iht predict ... | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (IHTError, GraphError, OSError, SafetensorError, torch.OutOfMemoryError) as error:
        print(f"iht {arguments.command}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        HANDLER.always = False
    return 0
