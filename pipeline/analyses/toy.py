"""A toy: one more simulated run of the experiment that an analysis has fitted."""

from collections.abc import Callable
from pathlib import Path

from argand.config.load import Analysis

# Writes the events of the toy with some number into a folder, and gives the analysis that fits
# them, with its store in that folder. It can be sent to a worker.
ToyMaker = Callable[[int, Path], Analysis]
