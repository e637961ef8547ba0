"""What a line shape may know of the decay that it describes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Value
from argand.errors import ConfigError


@dataclass(frozen=True)
class Channel:
    """A decay to two daughters, either of which may be an isobar.

    Attributes
    ----------
    masses : nominal masses of the daughters in GeV.
    L : their orbital angular momentum.
    radius : of the barrier factor, in 1/GeV.
    running_width : whether a Breit-Wigner's width follows the two-body phase space.
    unit_peak : whether a Breit-Wigner has the numerator m₀Γ₀, as at COMPASS, or 1.
    phase_space : I_aa(m) of the wave, up to a constant, where the reaction has one.
    tprime : t′ in GeV², broadcastable against the masses.
    mass_range : the masses that the pair can have, where a parent limits them.
    virtual : whether a pole outside that range takes its momenta at an effective mass.
    decays : the shares and channels of several decays that make up a Breit-Wigner's total width.
    """

    masses: tuple[float, float]
    L: int
    radius: float
    running_width: bool = True
    unit_peak: bool = False
    phase_space: Callable[[Value], Value] | None = None
    tprime: Value = 0.0
    mass_range: tuple[float, float] | None = None
    virtual: bool = False
    decays: tuple[tuple[float, "Channel"], ...] = ()

    def effective_mass(self, mass: Value) -> Value:
        """The mass at which a pole's momenta q₀ and p₀ are taken, as in arXiv:1503.02995.

        That is the pole's own mass, unless the pole is `virtual` and outside the `mass_range`.
        """
        if not (self.virtual and self.mass_range):
            return mass
        low, high = self.mass_range
        inside = low + (high - low) / 2 * (1 + np.tanh((mass - (high + low) / 2) / (high - low)))
        return np.where((mass <= low) | (mass >= high), inside, mass)

    def phase_space_ratio(self, m: Value, reference: Value) -> Value:
        """The wave's phase space at m over that at the reference mass, I_aa(m)/I_aa(reference)."""
        if self.phase_space is None:
            raise ConfigError("this shape needs a wave's phase space, which this reaction lacks.")
        return self.phase_space(m) / self.phase_space(reference)
