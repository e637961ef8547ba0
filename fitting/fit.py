"""What every fit from many starts offers, be it of a χ² or of a likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.fitting.parameters import Parameters
from argand.fitting.tasks import Tasks

Seed = Sequence[int] | None  # of a random start; None is the start at the config's values
SAME_MINIMUM = 0.1  # in χ² or NLL: two starts that end this close have found one minimum


@dataclass(frozen=True)
class Attempt:
    """The end of one start.

    Attributes
    ----------
    x : the parameters there.
    value : the χ² or NLL there.
    flags : the reasons why it may not be a physical minimum; empty if there are none.
    is_paused : whether it crept so slowly that it has stopped early. `Fit.run_from` takes it on.
    """

    x: Floats
    value: float
    flags: tuple[str, ...]
    is_paused: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Conclusion:
    """The end of a search: the best parameters x, their covariance, and what else was found.

    Attributes
    ----------
    attempts : all starts, as they are to be stored.
    statistics : the fit's own variables, of which `chi2` and `ndf` must be two.
    error_method : "resampling" also says that this χ² is no goodness of fit.
    flags : what speaks against the minimum, and showed only after the search.
    cause : a sentence on the likely cause, which joins the message if the fit has failed.
    unit : the factor that turns the attempts' values into those to store.
    """

    attempts: Sequence[Attempt]
    x: Floats
    covariance: Floats
    statistics: xr.Dataset
    error_method: Literal["hessian", "resampling"] = "hessian"
    warnings: Sequence[str] = ()
    flags: Sequence[str] = ()
    cause: str = ""
    unit: float = 1.0


class Fit(Protocol):
    """A χ² or a negative log-likelihood, with the way to its minimum."""

    @property
    def parameters(self) -> Parameters:
        """All parameters, the fixed ones too, in the order of every vector x."""

    @property
    def objective(self) -> Literal["chi2", "nll"]:
        """Whether the value of an attempt is a χ² or a negative log-likelihood."""

    @property
    def degeneracy(self) -> str:
        """What no data can fix in this model, with the remedy; empty if there is nothing."""

    def run_start(self, seed: Seed) -> Attempt:
        """Go from one start to its minimum."""

    def run_from(self, x: Floats) -> Attempt:
        """Go from the values x to the nearest minimum."""

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        """The minimum next to x over the free ones of `parameters`, and its χ² or −2 ln L."""

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        """The best of the attempts, with its errors."""


def choose(attempts: Sequence[Attempt]) -> Attempt:
    """The best attempt: the lowest without a flag, or the lowest of all if every one has one."""
    return min(attempts, key=lambda attempt: (bool(attempt.flags), attempt.value))


def starts_at_best(attempts: Sequence[Attempt]) -> int:
    """How many starts without a flag found the best minimum."""
    best = choose(attempts)
    return sum(not a.flags and abs(a.value - best.value) < SAME_MINIMUM for a in attempts)


def chi2_statistics(parameters: Parameters, chi2: float, points: int) -> xr.Dataset:
    """The χ² of so many measured points, with its degrees of freedom. A constraint adds one."""
    inverse_variances = parameters.constraints[1]
    constraints = np.count_nonzero(inverse_variances[parameters.free])
    ndf = points + constraints - parameters.free.sum()
    return xr.Dataset({"chi2": chi2, "points": points, "ndf": ndf})
