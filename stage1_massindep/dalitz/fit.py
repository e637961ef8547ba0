"""The fit of a whole Dalitz plot: its starts, its best minimum and its errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.fitting.bounded import Finished, descend, finish
from argand.fitting.fit import Attempt, Conclusion, Seed, choose
from argand.fitting.parameters import Parameters
from argand.fitting.tasks import Tasks
from argand.fitting.weights import effective_events
from argand.physics.dalitz.decay import Pair
from argand.stage1_massindep.dalitz import results
from argand.stage1_massindep.dalitz.asymmetries import cp_asymmetries, offset_parameters
from argand.stage1_massindep.dalitz.comparison import comparison
from argand.stage1_massindep.dalitz.integration import integration_flags
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.redundancy import (
    amplitude_degeneracy,
    emptiest_knot,
    share_degeneracy,
)
from argand.stage1_massindep.dalitz.refinement import with_exact_integrals
from argand.stage1_massindep.dalitz.region import Region
from argand.stage1_massindep.dalitz.results import CoherenceRequest
from argand.stage1_massindep.dalitz.search import (
    LARGEST_EDM,
    judge,
    minimise,
    run_start,
    without_cushion,
)

_PROFILE_TOLERANCE = 1e-5  # in NLL
_FEW_EVENTS = 30  # for each parameter


def _monte_carlo_warnings(likelihood: DalitzLikelihood, x: Floats) -> list[str]:
    """A warning for each sample whose Monte Carlo is worth fewer events than its data."""
    warnings = []
    for k, sample in enumerate(likelihood.samples):
        if not sample.detector.accepted:
            continue
        worth = likelihood.effective_monte_carlo(x, k)
        if worth < effective_events(sample.event_weights):
            warnings.append(
                f"Weighted by the fit, the Monte Carlo is worth only {worth:.0f} events, "
                "and dominates the errors. Generate more."
            )
    return warnings


def _shortage(likelihood: DalitzLikelihood) -> str:
    """A sentence if the events are few for the parameters, or for a knot."""
    events = effective_events(likelihood.event_weights)
    free = likelihood.parameters.free.sum()
    if events < _FEW_EVENTS * free:
        return (
            f"Too few events are the likely cause: the sample is worth {events:.0f}, for {free} "
            "parameters. Fix some, or use fewer knots."
        )
    knot = emptiest_knot(likelihood)
    if knot:
        wave, s, count = knot
        if count < _FEW_EVENTS:
            return (
                f"Too few events are the likely cause: {count:.0f} lie around the knot of {wave} "
                f"at {s:.4g} GeV². Remove that knot."
            )
    return ""


@dataclass(frozen=True)
class DalitzFit:
    """A `Fit` of an amplitude to the events in a `region`. It has all knots as its parameters.

    Attributes
    ----------
    monte_carlo_errors : whether the errors include the noise of any accepted events.
    square_pair : the pair that spans the stored histogram of the square plot.
    """

    likelihood: DalitzLikelihood
    region: Region
    monte_carlo_errors: bool
    square_pair: Pair
    coherence: CoherenceRequest | None
    objective: ClassVar[Literal["nll"]] = "nll"

    @property
    def parameters(self) -> Parameters:
        return self.likelihood.parameters

    @cached_property
    def degeneracy(self) -> str:
        in_amplitude = amplitude_degeneracy(self.likelihood.model, self.region)
        return in_amplitude or share_degeneracy(self.likelihood)

    def run_start(self, seed: Seed) -> Attempt:
        return run_start(self.likelihood, seed)

    def run_from(self, x: Floats) -> Attempt:
        with np.errstate(all="ignore"):
            return minimise(self.likelihood, x)

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        likelihood = self.likelihood
        x, nll, _ = descend(likelihood, likelihood.information, parameters, x, _PROFILE_TOLERANCE)
        return x, 2 * nll

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        """Refine the integrals until they suit the best start, and finish that one."""
        likelihood, attempts, error = with_exact_integrals(self.likelihood, list(attempts), tasks)
        shared = replace(self, likelihood=likelihood), bool(self.degeneracy)
        (minimum,) = tasks.map("Stage 1: errors", _finish, shared, [attempts])
        # The fit counts in events, and the store in the weights as they were given.
        unit = likelihood.unit
        statistics = minimum.statistics.assign(
            nll=minimum.statistics["nll"] * unit,
            minimum_nll=minimum.statistics["minimum_nll"] * unit,
            weight_unit=unit,
            integration_error=error,
            integration_order=likelihood.model.order,
        )
        return replace(
            minimum,
            statistics=statistics,
            flags=[*minimum.flags, *integration_flags(error)],
            cause="" if self.degeneracy else _shortage(likelihood),
            unit=unit,
        )


def _last_step(likelihood: DalitzLikelihood, x: Floats) -> tuple[DalitzLikelihood, Finished]:
    """The exact minimum next to x and its Hessian errors; without any cushion, if that is sound."""
    if likelihood.cushioned:
        plain = without_cushion(likelihood, x)
        if plain:
            return plain
    return likelihood, finish(likelihood, likelihood.information, likelihood.parameters, x)


def _finish(shared: tuple[DalitzFit, bool], attempts: Sequence[Attempt]) -> Conclusion:
    """The best start with its errors, fractions and histograms."""
    fit, is_degenerate = shared
    model = fit.likelihood.model
    free = fit.parameters.free
    best = choose(attempts)
    warnings = []
    if model.around(best.x) is not model:
        warnings.append(
            "A peak kept moving, so the integrals may be poor. Start it at its fitted values."
        )
    with np.errstate(all="ignore"):
        minima = results.minima(model, attempts)
        likelihood, found = _last_step(fit.likelihood, best.x)
        if likelihood.cushioned:
            warnings.append("The fit keeps the cushion against negative weights.")
        has_monte_carlo = any(sample.detector.accepted for sample in likelihood.samples)
        noisy = fit.monte_carlo_errors and has_monte_carlo
        covariance = likelihood.covariance(found.x, found.covariance, monte_carlo=noisy)
        if is_degenerate:  # a curved valley gives the Hessian a curvature that measures nothing
            covariance[np.ix_(free, free)] = np.nan
        parts = [
            results.binned_waves(model, found.x),
            results.fractions(model, found.x, covariance),
            cp_asymmetries(model, found.x, covariance),
            results.coherence(model, fit.coherence, found.x, covariance),
            comparison(likelihood, found.x, fit.square_pair),
            minima,
        ]
        warnings += _monte_carlo_warnings(likelihood, found.x)
    statistics = xr.merge(parts, compat="no_conflicts", join="exact")
    statistics = statistics.assign(
        nll=found.nll, edm=found.edm, intensity_floor=max(likelihood.cushions)
    )
    if model.charged:
        statistics["blinded"] = "parameter", np.isin(fit.parameters.names, offset_parameters(model))
    flags = judge(likelihood, found.x, found.nll, converged=found.edm < LARGEST_EDM).flags
    return Conclusion(attempts, found.x, covariance, statistics, warnings=warnings, flags=flags)
