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
        """Whether the wave is interpolated in magnitude and phase."""
        return self.interpolation == "magnitude_phase"

    @property
    def breaks(self) -> Floats:
        """The squared masses in GeV² at which the wave has a kink or a jump."""
        inner = (self.s[1:] + self.s[:-1]) / 2 if self.interpolation == "steps" else self.s
        return np.concatenate([inner, [x for x in self.support if np.isfinite(x)]])

    def weights(self, s: Floats) -> Floats:
        """The matrix (point, knot) that interpolates a real quantity to the squared masses s."""
        if self.interpolation == "steps":
            nearest = np.abs(s[:, None] - self.s).argmin(axis=1)
            weights = np.eye(len(self.s))[nearest]
        else:
            weights = self._spline_weights(s)
        low, high = self.support
        supported = (s >= low) & (s <= high)
        return weights * supported[:, None]

    def _spline_weights(self, s: Floats) -> Floats:
        """The weights (point, knot) of a cubic or linear spline, continued beyond its ends."""
        unit = np.eye(len(self.s))
        if self.interpolation == "spline":
            curve = CubicSpline(self.s, unit, bc_type="natural")
        else:
            curve = make_interp_spline(self.s, unit, k=1)
        held = np.clip(s, self.s[0], self.s[-1])
        if self.ends == "flat":
            return curve(held)
        slope = curve(held, nu=1)
        return curve(held) + (s - held)[:, None] * slope
