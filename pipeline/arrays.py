"""Names for array types. Docstrings give the shapes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Complexes: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
# A number, an array, or either of them with derivatives attached (fitting/dual.py).
Value: TypeAlias = Any
