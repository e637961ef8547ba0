"""Two-stage partial-wave analysis for hadron spectroscopy.

The names in `__all__` are the public API. They load on first use, which keeps the command quick.
"""

import os
from importlib import import_module
from typing import Any

# Tasks use one BLAS thread. Apple's Accelerate ignores threadpoolctl, and reads this as it loads.
os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

_HOMES = {
    "Analysis": "config.load",
    "ArgandError": "errors",
    "ConfigError": "errors",
    "DataError": "errors",
    "allowed_waves": "api",
    "bootstrap": "api",
    "build_model": "api",
    "compare": "api",
    "dalitz_amplitudes": "api",
    "describe": "api",
    "event_weights": "api",
    "export": "api",
    "fit_resonances": "api",
    "fit_toys": "api",
    "fit_variants": "api",
    "fit_waves": "api",
    "legendre_moments": "api",
    "lineshape": "decorators",
    "load": "config.load",
    "open": "api",
    "predict": "api",
    "profile": "api",
    "project": "api",
    "reaction": "decorators",
    "refit": "api",
    "scan_spin": "api",
    "select_branch": "api",
    "select_waves": "api",
    "simulate": "api",
    "write_report": "api",
}
__all__ = [*_HOMES, "observables", "plot"]


def __getattr__(name: str) -> Any:
    if name in ("observables", "plot"):
        return import_module(f"argand.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("argand")
    if name in _HOMES:
        return getattr(import_module(f"argand.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'argand' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
