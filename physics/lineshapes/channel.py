"""What a line shape may know of the decay that it describes."""

from collections.abc import Callable
from dataclasses import dataclass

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
    """

    masses: tuple[float, float]
    L: int
    radius: float
    running_width: bool = True
    unit_peak: bool = False
    phase_space: Callable[[Value], Value] | None = None
    tprime: Value = 0.0

    def phase_space_ratio(self, m: Value, reference: Value) -> Value:
        """I_aa(m) / I_aa(reference)."""
        if self.phase_space is None:
            raise ConfigError("this shape needs a wave's phase space, which this reaction lacks.")
        return self.phase_space(m) / self.phase_space(reference)
