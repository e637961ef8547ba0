"""The one way in which argand compiles a kernel.

A kernel shares its file with all that it calls, because numba's cache does not see an edit in
another file. Kernels are serial: Dask supplies the parallelism.
"""

from collections.abc import Callable
from typing import Any

import numba

# Lets sums vectorise, and keeps the meaning of NaN and infinity.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, and cache the result on disk if that is possible.

    The kernel releases the GIL, and divides by zero as NumPy does, without an exception.
    """
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
    except RuntimeError:  # no writable folder for the cache
        return numba.njit(function, nogil=True, error_model="numpy", **options)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with arithmetic in the order written."""
    return _compile(function)


def vector_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with freedom to reorder arithmetic."""
    return _compile(function, fastmath=_REORDER)
