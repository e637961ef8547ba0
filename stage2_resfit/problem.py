"""χ² of a model against a measurement, and its normal equations.

The full Jacobian is never formed. χ² sees a cell only through its amplitudes, so each cell gives
a small normal matrix, which is then chained with ∂T/∂x of its t′ bin.
"""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Complexes, Floats
from argand.fitting.levenberg import Solution, levenberg_marquardt
from argand.stage2_resfit.forms import Form
from argand.stage2_resfit.measurement import Measurement
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.reduction import reduce_rank


@dataclass(frozen=True)
class Problem:
    """`points` holds the nodes of each bin's mean, and `centres` one node for a quick search."""

    model: Model
    points: Points
    centres: Points
    measurement: Measurement
    form: Form

    def _reduce(self, amplitudes: Complexes, slopes: Complexes | None = None) -> tuple:
        return reduce_rank(amplitudes, slopes, self.measurement.sectors, self.measurement.ranks)

    def prediction(self, x: Floats) -> Complexes:
        """What stage 1 would find, up to each cell's phase: (t′, bin, wave, rank)."""
        amplitudes = self.model.amplitudes(x, self.model.line_shapes(x, self.points), self.points)
        return np.array([self._reduce(part)[0] for part in amplitudes])

    def chi2(self, x: Floats) -> float:
        try:
            pairs = enumerate(zip(self.prediction(x), self.measurement.amplitudes, strict=True))
        except np.linalg.LinAlgError:  # a step into overflow
            return np.inf
        total = sum((self.form.residuals(t, *pair) ** 2).sum() for t, pair in pairs)
        return float(total + self.model.parameters.penalty(x)[0])

    def linearise(self, x: Floats) -> tuple[float, Floats, Floats]:
        """χ², half its gradient, and the normal matrix."""
        chi2, gradient, diagonal = self.model.parameters.penalty(x)
        normal = np.diag(diagonal)
        shapes = self.model.line_shapes(x, self.points, derivatives=True)
        for t, amplitudes in enumerate(self.model.amplitudes(x, shapes, self.points)):
            model, slopes = self._reduce(amplitudes, self.model.slopes(x, shapes, self.points, t))
            pair = model, self.measurement.amplitudes[t]
            residuals, inner = self.form.residuals(t, *pair), self.form.jacobian(t, *pair)
            local = self.model.local(t)
            outer = slopes.reshape(len(local), len(model), -1).view(float)
            pulled = np.empty_like(outer)
            np.matmul(outer.swapaxes(0, 1), inner.mT @ inner, out=pulled.swapaxes(0, 1))
            flat = outer.reshape(len(local), -1)
            chi2 += (residuals**2).sum()
            gradient[local] += flat @ (residuals[:, None] @ inner).ravel()
            normal[np.ix_(local, local)] += pulled.reshape(flat.shape) @ flat.T
        return chi2, gradient, normal

    def minimise(self, x: Floats, free: Bools | None = None, **options: float) -> Solution:
        """Levenberg-Marquardt from x, over the model's free parameters or over `free`."""
        parameters = self.model.parameters
        free = parameters.free if free is None else free
        with np.errstate(all="ignore"):
            return levenberg_marquardt(
                self.chi2, self.linearise, x, free, parameters.limits, **options
            )
