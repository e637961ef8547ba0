"""The χ² of a table of measured branching fractions, and one start of its fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from argand.analyses.fat.modes import Fat, Prediction, predictions
from argand.analyses.fat.parameters import FatParameters, make_parameters
from argand.arrays import Floats
from argand.datasets.tables import read_table
from argand.errors import suggest
from argand.fitting.fit import Attempt
from argand.fitting.levenberg import Linear, levenberg_marquardt
from argand.fitting.parameters import Parameters


def evaluate(functions: Sequence[Prediction], parameters: FatParameters, x: Floats) -> Floats:
    hadronic = parameters.hadronic(x)
    return np.array([function(hadronic) for function in functions])


@dataclass(frozen=True)
class Measured:
    """Measured branching fractions as parts of 1, with independent errors."""

    parameters: FatParameters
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


def _modes_spelled(text: str, known: Collection[str]) -> list[str]:
    """The modes that a row may mean. Case and blanks count only where they tell two apart."""
    text = " ".join(text.replace("→", "->").split())
    if text in known:
        return [text]
    letters = text.lower().replace(" ", "")
    return [name for name in known if name.lower().replace(" ", "") == letters]


def read_measured(analysis: Fat) -> Measured:
    config, known = analysis.need(analysis.config.stage2, "stage2"), predictions(analysis)
    table = read_table(
        analysis.existing(config.input, "stage2.input"), ["mode", "percent", "error"]
    )
    values, errors, names = table.numbers("percent") / 100, table.numbers("error") / 100, []
    for row, text in enumerate(table.columns["mode"]):
        modes = _modes_spelled(text, known)
        if not modes:
            raise table.error(row, f'there is no mode "{text}". {suggest(text, known)}')
        if len(modes) > 1:
            raise table.error(row, f'"{text}" may be "{modes[0]}" or "{modes[1]}". Write that.')
        if not (errors[row] > 0 and -3 * errors[row] < values[row] <= 1):
            raise table.error(row, "needs a positive error, and a value from 0 to 100 per cent.")
        names.append(modes[0])
    return Measured(make_parameters(analysis), names, [known[x] for x in names], values, errors)


def too_few_points(table: Measured) -> list[str]:
    """A warning if the modes and constraints are fewer than the free parameters."""
    parameters = table.parameters
    loose = [p.name for p in parameters.members if p.free and not p.constraint]
    modes = len(set(table.names))
    if modes >= len(loose):
        return []
    return [
        f"stage2.input measures {modes} modes, too few to determine {len(loose)} free parameters. "
        f"Add modes, or fix or constrain at least {len(loose) - modes} of {', '.join(loose)}."
    ]


def run_start(table: Measured, seed: Sequence[int] | None) -> Attempt:
    parameters = table.parameters
    x = parameters.start if seed is None else parameters.draw(np.random.default_rng(seed))
    found = table.minimise(x, parameters)
    return Attempt(_near_start(table, found.x), found.value, found.flags)


def _near_start(table: Measured, x: Floats) -> Floats:
    """Of the points of equal χ², the nearest to the start. A rate sees neither −χ e^{i(φ + π)},
    nor whole turns, nor the sign of all phases together."""
    parameters = table.parameters
    start, angles = parameters.start, parameters.angles
    points = []
    for y in (x.copy(), np.where(angles, -x, x)):
        for chi, phase in parameters.polar.values():
            if y[chi] * start[chi] < 0:
                y[chi] = -y[chi]
                y[phase] += 180
        y[angles] = (start + (y - start + 180) % 360 - 180)[angles]
        allowed = np.where(parameters.free, np.clip(y, *parameters.limits), x)
        if abs(table.chi2(allowed) - table.chi2(x)) < 1e-6:
            points.append(allowed)
    return min([*points, x], key=lambda y: np.abs(y - start).sum())
