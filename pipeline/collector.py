"""Fewer runs of Python's garbage collector, each of which may visit all that is imported."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_RUNS = 1000  # between two runs over everything; Python's own number is 10


def collect_rarely() -> None:
    """Make the collector's full runs rare in this process, which must be argand's own.

    Those over young objects stay as they are: a few objects in a cycle may hold large arrays.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _YOUNG_RUNS)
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
