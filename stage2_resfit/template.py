"""A tabulated amplitude as the line shape of a nonresonant term."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Complexes, Floats, Value
from argand.datasets.templates import TemplateBin
from argand.physics.lineshapes.channel import Channel
from argand.stage2_resfit.measurement import within
from argand.stage2_resfit.observation import content


@dataclass(frozen=True)
class Template:
    """The shape D = T/F of an amplitude T that holds its phase space and production F already.

    T is linear between its masses, and constant beyond them. Each t′ takes the curve of its bin.

    Attributes
    ----------
    tprime : the bins (curve, 2) in GeV².
    masses, amplitudes : of each curve, in GeV. The largest amplitude of all has the size 1.
    production : the reaction's factor in F, as a function of m and t′.
    """

    tprime: Floats
    masses: Sequence[Floats]
    amplitudes: Sequence[Complexes]
    production: Callable[[Floats, Floats], Floats]

    @property
    def __name__(self) -> str:
        return "template"

    @property
    def fingerprint(self) -> bytes:
        """The tabulated numbers, by which a stored fit knows its template."""
        return content(self.tprime, *self.masses, *self.amplitudes)

    def _curve_of(self, tprime: Value) -> Value:
        """The place of the bin that holds each t′, or else of the nearest one."""
        low, high = self.tprime.T
        at = np.asarray(tprime)[..., None]
        return np.argmin(np.maximum(low - at, at - high), axis=-1)

    def __call__(self, m: Floats, channel: Channel) -> Complexes:
        assert channel.phase_space is not None, "only a binned reaction takes a template"
        curves = self._curve_of(channel.tprime)
        amplitude = np.zeros(np.broadcast_shapes(np.shape(m), np.shape(curves)), complex)
        for i in np.unique(curves):
            own = np.interp(m, self.masses[i], self.amplitudes[i])
            amplitude = np.where(curves == i, own, amplitude)
        factor = self.production(m, channel.tprime) * np.sqrt(channel.phase_space(m))
        return amplitude / np.where(factor > 0, factor, np.inf)

    def gap(self, tprime: float, masses: Floats) -> str:
        """Which of these masses, in GeV at one t′ in GeV², it does not cover; empty if none."""
        curve = int(self._curve_of(tprime))
        low, high = self.tprime[curve]
        if low == high:  # the curves stand at single values of t′, and the nearest one is taken
            low, high = self.tprime.min(), self.tprime.max()
        if len(self.tprime) > 1 and not within(np.array(tprime), low, high):
            return f"has no bin that holds t' = {tprime:.4g} GeV²"
        first, last = self.masses[curve][[0, -1]]
        outside = masses[~within(masses, first, last)]
        if len(outside):
            return f"covers {first:.4g} to {last:.4g} GeV, and not the bin at {outside[0]:.4g} GeV"
        return ""


def _knots(part: TemplateBin) -> tuple[Floats, Complexes]:
    """The masses and amplitudes of one curve, which goes straight on to the edges of its bins.

    A bin counts events, so its amplitude is divided by the root of its width.
    """
    low, high = part.mass.T
    centres = (low + high) / 2
    amplitudes = part.amplitude / np.sqrt(np.where(high > low, high - low, 1))
    if not (high > low).all():
        return centres, amplitudes
    slopes = np.diff(amplitudes) / np.diff(centres)
    first = amplitudes[0] + slopes[0] * (low[0] - centres[0])
    last = amplitudes[-1] + slopes[-1] * (high[-1] - centres[-1])
    return np.r_[low[0], centres, high[-1]], np.r_[first, amplitudes, last]


def make_template(
    parts: Sequence[TemplateBin], production: Callable[[Floats, Floats], Floats]
) -> Template:
    """The template of these t′ bins. Its overall size does not matter."""
    knots = [_knots(part) for part in parts]
    largest = max(np.abs(amplitudes).max() for _, amplitudes in knots)
    return Template(
        np.array([part.tprime for part in parts], float),
        [masses for masses, _ in knots],
        [amplitudes / largest for _, amplitudes in knots],
        production,
    )
