"""A binned wave: a complex value at each knot in m², and a rule for the masses between."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from argand.arrays import Floats

Interpolation = Literal["magnitude_phase", "real_imag", "spline", "steps"]
Ends = Literal["linear", "flat"]


@dataclass(frozen=True, eq=False)
class Knots:
    """Where a binned wave is measured, and how it is continued.

    Attributes
    ----------
    s : the knots in GeV², rising.
    interpolation : linear in magnitude and phase; linear in Re and Im; a natural cubic spline in
        Re and Im; or the value of the nearest knot.
    ends : beyond the outer knots, go on in a straight line, or hold the value.
    support : the wave is zero outside this range of m².
    """

    s: Floats
    interpolation: Interpolation = "magnitude_phase"
    ends: Ends = "linear"
    support: tuple[float, float] = (-np.inf, np.inf)

    @property
    def polar(self) -> bool:
        return self.interpolation == "magnitude_phase"

    @property
    def breaks(self) -> Floats:
        """Where the wave has a kink or a jump."""
        inner = (self.s[1:] + self.s[:-1]) / 2 if self.interpolation == "steps" else self.s
        return np.concatenate([inner, [x for x in self.support if np.isfinite(x)]])

    def weights(self, s: Floats) -> Floats:
        """The matrix (point, knot) that interpolates a real quantity."""
        unit, held = np.eye(len(self.s)), np.clip(s, self.s[0], self.s[-1])
        if self.interpolation == "steps":
            weights = unit[np.abs(s[:, None] - self.s).argmin(axis=1)]
        else:
            curve = (
                CubicSpline(self.s, unit, bc_type="natural")
                if self.interpolation == "spline"
                else make_interp_spline(self.s, unit, k=1)
            )
            weights = curve(held) + (self.ends == "linear") * (s - held)[:, None] * curve(held, 1)
        return weights * ((s >= self.support[0]) & (s <= self.support[1]))[:, None]
