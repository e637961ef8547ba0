"""The fit of topological amplitudes to a table of measured branching fractions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import xarray as xr

from argand.arrays import Floats, Value
from argand.fitting.fit import Attempt, Conclusion, Seed, chi2_statistics, choose
from argand.fitting.levenberg import Linear, invert_normal, levenberg_marquardt
from argand.fitting.parameters import Parameters
from argand.fitting.propagation import propagate
from argand.fitting.tasks import Tasks
from argand.physics import fat

Prediction = Callable[[fat.Hadronic], Value]  # one mode's branching fraction, as a part of 1

_STEP = 1e-6  # of a central difference, relative to the parameter
_SMALLEST_SCALE = 0.1  # a parameter below this steps as one of this size
_ITERATIONS = 200
_SAME_CHI2 = 1e-6  # two points whose χ² differ by less are equivalent


@dataclass(frozen=True, kw_only=True)
class FatParameters(Parameters):
    """Parameters, with the place of each physical quantity in a vector of their values.

    `polar` has the places of χ and its phase for each topology. `chi_t` is None without χ^T.
    """

    scale: int
    glauber_phase: int
    polar: Mapping[str, tuple[int, int]]
    chi_t: int | None

    def hadronic(self, x: Floats) -> fat.Hadronic:
        """The physical quantities at the values x."""
        chi = {
            topology: x[size] * np.exp(1j * np.deg2rad(x[phase]))
            for topology, (size, phase) in self.polar.items()
        }
        chi_t = 0.0 if self.chi_t is None else x[self.chi_t]
        return fat.Hadronic(x[self.scale], x[self.glauber_phase], chi, chi_t)


def _evaluate(functions: Sequence[Prediction], parameters: FatParameters, x: Floats) -> Floats:
    hadronic = parameters.hadronic(x)
    return np.array([function(hadronic) for function in functions])


def branching_fractions(
    modes: Mapping[str, Prediction], parameters: FatParameters, x: Floats, covariance: Floats
) -> xr.Dataset:
    """The branching fraction of each mode at x as a part of 1, with its error."""
    function = partial(_evaluate, list(modes.values()), parameters)
    with np.errstate(all="ignore"):
        values, errors = propagate(function, x, covariance)
    return xr.Dataset(
        {"branching_fraction": ("mode", values), "branching_fraction_error": ("mode", errors)},
        {"mode": list(modes)},
    )


@dataclass(frozen=True)
class BranchingFit:
    """A `Fit` to measured branching fractions, as parts of 1, with independent errors.

    Each row has the name of its mode in `names`, and its prediction in `functions`.
    """

    parameters: FatParameters
    names: Sequence[str]
    functions: Sequence[Prediction]
    values: Floats
    errors: Floats
    objective: ClassVar[Literal["chi2"]] = "chi2"
    degeneracy: ClassVar[str] = ""  # not looked for in advance: it would show in the errors

    def residuals(self, x: Floats) -> Floats:
        """The residual (predicted − measured)/error of each row."""
        return (_evaluate(self.functions, self.parameters, x) - self.values) / self.errors

    def chi2(self, x: Floats) -> float:
        """The χ² of the rows and of the constraints."""
        return float((self.residuals(x) ** 2).sum() + self.parameters.penalty(x)[0])

    def linearise(self, x: Floats) -> Linear:
        """The normal equations at x, from central differences."""
        steps = _STEP * np.diag(np.maximum(np.abs(x), _SMALLEST_SCALE))
        jacobian = np.array(
            [(self.residuals(x + h) - self.residuals(x - h)) / (2 * h.max()) for h in steps]
        )

        def project(y: Floats) -> Floats:
            return jacobian @ self.residuals(y) + self.parameters.penalty(y)[1]

        normal = jacobian @ jacobian.T + np.diag(self.parameters.constraints[1])
        return Linear(self.chi2(x), project(x), normal, project)

    def _minimise(self, x: Floats, parameters: Parameters) -> Attempt:
        with np.errstate(all="ignore"):
            found = levenberg_marquardt(
                self.chi2,
                self.linearise,
                x,
                parameters.free,
                parameters.limits,
                iterations=_ITERATIONS,
            )
        flags = parameters.limit_flags(found.x)
        if not found.converged:
            flags.append("not converged")
        return Attempt(found.x, found.chi2, tuple(flags))

    def _nearest_to_start(self, x: Floats) -> Floats:
        """The point nearest to the start, among those that have the χ² of x by symmetry.

        No rate changes if χ e^{iφ} is written as −χ e^{i(φ + π)}, if a phase gains whole turns, or
        if all phases change their sign together.
        """
        parameters = self.parameters
        start = parameters.start
        angles = parameters.angles
        mirrored = np.where(angles, -x, x)
        equivalent = []
        for y in (x.copy(), mirrored):
            for chi, phase in parameters.polar.values():
                if y[chi] * start[chi] < 0:
                    y[chi] = -y[chi]
                    y[phase] += 180
            y[angles] = (start + (y - start + 180) % 360 - 180)[angles]  # within 180° of the start
            allowed = np.where(parameters.free, np.clip(y, *parameters.limits), x)
            if abs(self.chi2(allowed) - self.chi2(x)) < _SAME_CHI2:
                equivalent.append(allowed)
        return min([*equivalent, x], key=lambda y: np.abs(y - start).sum())

    def run_start(self, seed: Seed) -> Attempt:
        parameters = self.parameters
        x = parameters.start if seed is None else parameters.draw(np.random.default_rng(seed))
        return self.run_from(x)

    def run_from(self, x: Floats) -> Attempt:
        found = self._minimise(x, self.parameters)
        return replace(found, x=self._nearest_to_start(found.x))

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        found = self._minimise(x, parameters)
        return found.x, found.value

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        best = choose(attempts)
        covariance = invert_normal(self.linearise(best.x).normal, self.parameters.free)
        statistics = chi2_statistics(self.parameters, best.value, len(self.names))
        return Conclusion(attempts, best.x, covariance, statistics)
