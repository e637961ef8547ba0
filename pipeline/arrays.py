"""Names for array types, and the one hash of arrays. Docstrings give the shapes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Complexes: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
# A number, an array, or either of them with derivatives attached (fitting/dual.py).
Value: TypeAlias = Any
Hashes: TypeAlias = NDArray[np.uint64]


def mix(bits: Hashes) -> Hashes:
    """One step of SplitMix64, which scatters numbers and maps no two to the same."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
