"""The two decorators with which a plugin file marks what it adds."""

from collections.abc import Callable
from typing import Any, TypeVar

Marked = TypeVar("Marked", bound=Callable[..., Any])
MARK = "_argand_plugin"  # the attribute that says what a marked function or class is


def lineshape(function: Marked) -> Marked:
    """Offer ``function(m, channel, *, key, …)`` as a shape of that name, for both stages.

    It gives the complex amplitude at the masses m (GeV), an array of any shape. Its keyword-only
    arguments are its config keys. `channel` has the daughters' `masses`, `L` and `radius`.
    """
    setattr(function, MARK, "lineshape")
    return function


def reaction(cls: Marked) -> Marked:
    """Offer a class as the ``reaction.type`` of that name. The manual lists what it needs."""
    setattr(cls, MARK, "reaction")
    return cls
