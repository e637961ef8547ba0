"""Running the command line in this process."""

import io
import logging
from contextlib import redirect_stderr, redirect_stdout

from argand.cli import execute

SERIAL = "--workers", "0"


def run(*words):
    """The exit code of a command, and all that it printed and logged."""
    text = io.StringIO()
    log, handler = logging.getLogger("argand"), logging.StreamHandler(text)
    log.addHandler(handler)
    try:
        with redirect_stdout(text), redirect_stderr(text):
            code = execute([str(word) for word in words])
    finally:
        log.removeHandler(handler)
    return code, text.getvalue()
