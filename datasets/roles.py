"""What each parameter of a stored result is. The first release stored only the names."""

import re

import numpy as np
import xarray as xr

from argand.arrays import Bools

# Long lists, which stay in the store unless a whole table is asked for.
DETAILS = "nonresonant", "wave_coupling", "knot", "knot_difference", "slope", "ratio"
# What the first release put around the user's names.
_FORMER_NAMES = {
    "wave_coupling": r".*\.(coupling\[\d+(, \d+)?\]|branching)\.(re|im)",
    "knot": r".*\.(magnitude|phase|re|im)\[\d+\]",
    "slope": r".*\]\.slope",
    "ratio": r".*\] / \[.*\]",
    "nonresonant": r"nonresonant\[.*\]\.\w+",
}
_FORMER_ANGLES = r"S_pi|.*\.(phase(\[\d+\]|_[FS])?)|coherence\.(model_)?phase\w*"


def _former_role(name: str) -> str:
    """The role that the first release's name of a parameter shows."""
    for role, pattern in _FORMER_NAMES.items():
        if re.fullmatch(pattern, name):
            return role
    return "shape"


def roles_of(result: xr.Dataset) -> np.ndarray:
    """The role of each entry along `parameter`."""
    if "role" in result:
        return result["role"].values
    return np.array([_former_role(name) for name in result["parameter"].values], str)


def angles_of(result: xr.Dataset) -> Bools:
    """Whether each entry along `parameter` is in degrees."""
    if "angle" in result:
        return result["angle"].values
    names = result["parameter"].values
    return np.array([re.fullmatch(_FORMER_ANGLES, name) is not None for name in names], bool)


def is_headline(result: xr.Dataset) -> Bools:
    """Whether each entry along `parameter` belongs in a short table of results."""
    return np.array([role not in DETAILS for role in roles_of(result)], bool)
