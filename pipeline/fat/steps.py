"""Predicting branching fractions, and refitting the parameters to measured ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.cluster import Executor
from argand.datasets.files import digest
from argand.datasets.store import reading
from argand.datasets.tables import read_table
from argand.errors import suggest
from argand.fat.setup import Fat, Prediction, make_parameters, predictions
from argand.fitting.attempts import Attempt, choose
from argand.fitting.levenberg import Linear, invert_normal, levenberg_marquardt
from argand.fitting.parameters import Parameters
from argand.fitting.propagation import propagate
from argand.inputs import settings_of
from argand.outcome import describe_search, parameter_table
from argand.records import writing
from argand.resonance_fit import fit_once
from argand.summary import Section, describe_parameters


def _evaluate(functions: Sequence[Prediction], parameters: Parameters, x: Floats) -> Floats:
    values = dict(zip(parameters.names, x, strict=True))
    return np.array([function(values) for function in functions])


@dataclass(frozen=True)
class _Table:
    """Measured branching fractions as parts of 1, with independent errors."""

    parameters: Parameters
    names: Sequence[str]
    functions: Sequence[Prediction]
    values: Floats
    errors: Floats

    def residuals(self, x: Floats) -> Floats:
        return (_evaluate(self.functions, self.parameters, x) - self.values) / self.errors

    def chi2(self, x: Floats) -> float:
        return float((self.residuals(x) ** 2).sum() + self.parameters.penalty(x)[0])

    def linearise(self, x: Floats) -> Linear:
        steps = 1e-6 * np.diag(np.maximum(np.abs(x), 0.1))
        jacobian = np.array(
            [(self.residuals(x + h) - self.residuals(x - h)) / (2 * h.max()) for h in steps]
        )

        def project(y: Floats) -> Floats:
            return jacobian @ self.residuals(y) + self.parameters.penalty(y)[1]

        normal = jacobian @ jacobian.T + np.diag(self.parameters.constraints[1])
        return Linear(self.chi2(x), project(x), normal, project)

    def minimise(self, x: Floats, parameters: Parameters) -> Attempt:
        with np.errstate(all="ignore"):
            found = levenberg_marquardt(
                self.chi2, self.linearise, x, parameters.free, parameters.limits, iterations=200
            )
        flags = *parameters.limit_flags(found.x), *["not converged"] * (not found.converged)
        return Attempt(found.x, found.chi2, flags)

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        found = self.minimise(x, parameters)
        return found.x, found.value


def _measured(analysis: Fat) -> _Table:
    config, known = analysis.need(analysis.config.stage2, "stage2"), predictions(analysis)
    table = read_table(
        analysis.existing(config.input, "stage2.input"), ["mode", "percent", "error"]
    )
    spelled = {"".join(name.lower().split()): name for name in known}
    values, errors, names = table.numbers("percent") / 100, table.numbers("error") / 100, []
    for row, text in enumerate(table.columns["mode"]):
        if not (name := spelled.get("".join(text.lower().replace("→", "->").split()))):
            raise table.error(row, f'there is no mode "{text}". {suggest(text, known)}')
        if not (errors[row] > 0 and -3 * errors[row] < values[row] <= 1):
            raise table.error(row, "needs a positive error, and a value from 0 to 100 per cent.")
        names.append(name)
    return _Table(make_parameters(analysis), names, [known[x] for x in names], values, errors)


def _start(table: _Table, seed: Sequence[int] | None) -> Attempt:
    parameters = table.parameters
    x = parameters.start if seed is None else parameters.draw(np.random.default_rng(seed))
    found = table.minimise(x, parameters)
    return Attempt(_near_start(table, found.x), found.value, found.flags)


def _near_start(table: _Table, x: Floats) -> Floats:
    """Of the points of equal χ², the nearest to the start. A rate sees neither −χ e^{i(φ + π)},
    nor whole turns, nor the sign of all phases together."""
    parameters, names = table.parameters, table.parameters.names
    angles = np.array([name == "S_pi" or name.endswith(".phase") for name in names])
    points = []
    for y in (x.copy(), np.where(angles, -x, x)):
        for i in (i for i, name in enumerate(names) if name.endswith(".chi")):
            if y[i] * parameters.start[i] < 0:
                y[i], y[i + 1] = -y[i], y[i + 1] + 180
        y[angles] = (parameters.start + (y - parameters.start + 180) % 360 - 180)[angles]
        allowed = np.where(parameters.free, np.clip(y, *parameters.limits), x)
        points += [allowed] * bool(abs(table.chi2(allowed) - table.chi2(x)) < 1e-6)
    return min([*points, x], key=lambda y: np.abs(y - parameters.start).sum())


def _fractions(analysis: Fat, x: Floats, covariance: Floats) -> xr.Dataset:
    known = predictions(analysis)
    function = partial(_evaluate, list(known.values()), make_parameters(analysis))
    with np.errstate(all="ignore"):
        values, errors = propagate(function, x, covariance)
    return xr.Dataset(
        {"branching_fraction": ("mode", values), "branching_fraction_error": ("mode", errors)},
        {"mode": list(known)},
    )


def predict(analysis: Fat) -> xr.Dataset:
    """The branching fractions at the config's start values, as parts of 1."""
    x = make_parameters(analysis).start
    result = _fractions(analysis, x, np.zeros((len(x), len(x))))
    if not (result["branching_fraction"] <= 1).all():
        raise analysis.error(
            "parameters", "give a branching fraction above 1. Is Lambda too low? Raise it."
        )
    return result.drop_vars("branching_fraction_error")


def validate(analysis: Fat) -> list[Section]:
    config = analysis.config
    for key in config.model_fields_set & {"events", "bootstrap"}:
        raise analysis.error(key, "this analysis has no events. Remove the table.")
    if config.stage2:
        _measured(analysis)
    parameters = {p.name: p for p in make_parameters(analysis).members}
    return [
        Section(f"{predict(analysis).sizes['mode']} modes", notes=[describe_parameters(parameters)])
    ]


def stage2_settings(analysis: Fat) -> dict[str, Any]:
    table, config = _measured(analysis), analysis.config
    fitted = {"reaction", "mesons", "form_factors", "parameters", "modes", "decays"}
    content = digest([table.names, table.values.tolist(), table.errors.tolist()])
    starts = analysis.need(config.stage2, "stage2").starts
    return settings_of(config, include=fitted) | {
        "seed": config.seed,
        "starts": starts,
        "input": content,
    }


def run_stage2(
    analysis: Fat, executor: Executor, waves: None = None, *, overwrite: bool = False
) -> xr.Dataset:
    """Refit the floating parameters to ``stage2.input``. The first start is the config's."""
    validate(analysis)
    table, config = _measured(analysis), analysis.need(analysis.config.stage2, "stage2")
    parameters = table.parameters

    def fit() -> xr.Dataset:
        seeds = [None, *((analysis.config.seed, 2, i) for i in range(1, config.starts))]
        attempts = executor.map("Refit: starts", _start, table, seeds)
        best, constraints = (
            choose(attempts),
            np.count_nonzero(parameters.constraints[1][parameters.free]),
        )
        covariance = invert_normal(table.linearise(best.x).normal, parameters.free)
        result = parameter_table(parameters.names, best.x, covariance, parameters.free)
        points = len(table.names)
        result = result.assign(
            chi2=best.value, points=points, ndf=points + constraints - parameters.free.sum()
        )
        result = result.merge(_fractions(analysis, best.x, covariance))
        return describe_search(result, parameters, attempts, "chi2", "stage2").assign_attrs(
            error_method="hessian"
        )

    with writing(analysis), reading(analysis.output):
        return fit_once(analysis, stage2_settings(analysis), fit, overwrite=overwrite)


def refitter(analysis: Fat, stage: int) -> tuple[Any, Any]:
    """A `Refit`, and its parameters."""
    table = _measured(analysis)
    return table.refit, table.parameters


def run_stage1(analysis: Fat, *_: Any, **__: Any) -> NoReturn:
    raise analysis.error("reaction.type", 'this analysis has no events. Use "argand predict".')


run_simulation = run_stage1


def figures(analysis: Fat, fit: xr.Dataset | None) -> dict[str, Callable[[], Any]]:
    return {}
