"""Fewer runs of Python's garbage collector, each of which may visit all that is imported."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 20_000  # between two runs; Python's own number is 700 or 2000


def collect_rarely() -> None:
    """Make the collector run less often in this process, which must be argand's own."""
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)  # the system frees the rest at once, where Python takes a second


@contextmanager
def collector_paused() -> Iterator[None]:
    """Look for garbage only after the block. Imports, compiling and drawing are then quicker."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
