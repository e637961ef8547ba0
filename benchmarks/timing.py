"""Timing a call."""

import time


def timed(function, *arguments, **options):
    """The result, and the CPU seconds that it took."""
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began
