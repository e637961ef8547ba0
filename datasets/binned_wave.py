"""One binned wave out of a Dalitz result or table."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy.linalg import block_diag

from argand.arrays import Bools, Complexes, Floats
from argand.errors import ConfigError, suggest


@dataclass(frozen=True)
class BinnedWave:
    """The complex amplitude (knot,) of a wave at its knots s (knot,), in GeV².

    The covariance runs over the two parts of knot 0, of knot 1, and so on: magnitude and phase in
    radians if `polar`, else Re and Im.
    """

    name: str
    s: Floats
    amplitude: Complexes
    covariance: Floats
    polar: bool

    def converted(self, *, polar: bool) -> "BinnedWave":
        """The same wave, with its covariance carried over to first order."""
        if polar == self.polar:
            return self
        # ∂z/∂magnitude and ∂z/∂phase, whose real and imaginary parts make each knot's Jacobian.
        columns = np.column_stack([np.exp(1j * np.angle(self.amplitude)), 1j * self.amplitude])
        blocks = np.stack([columns.real, columns.imag], axis=1)
        jacobian = block_diag(*(np.linalg.pinv(blocks) if polar else blocks))
        return replace(self, covariance=jacobian @ self.covariance @ jacobian.T, polar=polar)

    def at(self, kept: Bools) -> "BinnedWave":
        """The same wave with only the knots that are `kept`."""
        parts = np.repeat(kept, 2)
        covariance = self.covariance[np.ix_(parts, parts)]
        return replace(self, s=self.s[kept], amplitude=self.amplitude[kept], covariance=covariance)

    def magnitudes(self) -> tuple[Floats, Floats]:
        """The magnitude at each knot, and its error."""
        return np.abs(self.amplitude), self.errors(polar=True)[:, 0]

    def phases(self) -> tuple[Floats, Floats]:
        """The phase at each knot in degrees, with no jump of a whole turn, and its error."""
        unwrapped = np.unwrap(np.angle(self.amplitude))
        return np.degrees(unwrapped), np.degrees(self.errors(polar=True)[:, 1])

    def errors(self, *, polar: bool) -> Floats:
        """Errors (knot, 2) of the magnitude and the phase in radians, or of Re and Im."""
        return np.sqrt(np.diag(self.converted(polar=polar).covariance)).reshape(-1, 2)


def binned_wave(result: xr.Dataset, name: str | None = None) -> BinnedWave:
    """The wave called `name`, which may be left out if there is only one."""
    owners = result["knot_wave"].values if "knot_wave" in result.coords else np.array([])
    names = list(dict.fromkeys(map(str, owners)))
    if not names:
        raise ConfigError('there is no binned wave. Add a component with shape = "binned".')
    if name is None and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        raise ConfigError(f"name one of the binned waves. {suggest(name or '', names)}")
    parameters = list(result["parameter"].values)
    knots = np.flatnonzero(owners == name)
    polar = f"{name}.magnitude[0]" in parameters
    parts = ("magnitude", "phase") if polar else ("re", "im")
    at = [parameters.index(f"{name}.{part}[{i}]") for i in range(len(knots)) for part in parts]
    scale = np.ones((len(knots), 2))
    if polar:
        # A magnitude that went through zero is negative in the fit, and phases are in degrees.
        scale[:, 0] = np.copysign(1, result["value"].values[at[::2]])
        scale[:, 1] = np.pi / 180
    covariance = result["covariance"].values[np.ix_(at, at)] * np.outer(scale, scale)
    return BinnedWave(
        name, result["knot_s"].values[knots], result["amplitude"].values[knots], covariance, polar
    )
