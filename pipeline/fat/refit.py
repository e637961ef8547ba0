"""The χ² of a table of measured branching fractions, and one start of its fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats
from argand.datasets.tables import read_table
from argand.errors import suggest
from argand.fat.setup import Fat, Prediction, make_parameters, predictions
from argand.fitting.attempts import Attempt
from argand.fitting.levenberg import Linear, levenberg_marquardt
from argand.fitting.parameters import Parameters


def evaluate(functions: Sequence[Prediction], parameters: Parameters, x: Floats) -> Floats:
    values = dict(zip(parameters.names, x, strict=True))
    return np.array([function(values) for function in functions])


@dataclass(frozen=True)
class Measured:
    """Measured branching fractions as parts of 1, with independent errors."""

    parameters: Parameters
    names: Sequence[str]
    functions: Sequence[Prediction]
    values: Floats
    errors: Floats

    def residuals(self, x: Floats) -> Floats:
        return (evaluate(self.functions, self.parameters, x) - self.values) / self.errors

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


def read_measured(analysis: Fat) -> Measured:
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
    return Measured(make_parameters(analysis), names, [known[x] for x in names], values, errors)


def run_start(table: Measured, seed: Sequence[int] | None) -> Attempt:
    parameters = table.parameters
    x = parameters.start if seed is None else parameters.draw(np.random.default_rng(seed))
    found = table.minimise(x, parameters)
    return Attempt(_near_start(table, found.x), found.value, found.flags)


def _near_start(table: Measured, x: Floats) -> Floats:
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
