"""What both stages need of a reaction that is fitted in (t′, mass) cells.

    I(event) = Σ_sector Σ_row Σ_rank |Σ_wave T[wave, rank] Ψ[wave, row, event]|²

Waves of different sectors do not interfere. Rows are incoherent terms that share their T.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.lineshapes.channel import Channel

FLAT = "flat"


class Reduced(NamedTuple):
    """Events as the fit needs them: mass (n,) in GeV, t′ (n,) in GeV², and decay (n, k)."""

    mass: Floats
    tprime: Floats
    decay: Floats


class Reaction(Protocol):
    """Four-vectors are (E, px, py, pz) in the lab, in GeV."""

    @property
    def beam_momentum(self) -> float: ...

    @property
    def masses(self) -> tuple[float, ...]:
        """Of the final-state particles."""

    @property
    def names(self) -> tuple[str, ...]:
        """Of the final-state particles, in the order of the files."""

    @property
    def beam_mass(self) -> float: ...

    def doubt(self, decay: Floats) -> str:
        """Why these decays suggest a wrong order of the particles; empty if they do not."""

    def sector(self, wave: str) -> str:
        """The sector of a wave. Raises ConfigError if there is no such wave."""

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        """What a resonance fixes, such as J^PC, and how it was produced: M, then a sign."""

    def reduce(self, beam: Floats, final: Floats) -> Reduced:
        """From beam (n, 4) and final-state particles (n, k, 4)."""

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        """Unnormalised decay amplitudes, shape (wave, row, n)."""

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        """The names and ranges of the variables that show fit quality, up to the mass `highest`."""

    def project(self, decay: Floats) -> Floats:
        """Those variables, shape (variable, decay chain, n)."""

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        """The decay channel of each wave, with its phase space up to the mass `highest`."""

    def volume(self, m: Floats) -> Floats:
        """The phase-space volume V(m). A channel's phase space is V(m) times the mean |Ψ|²."""

    def production(self, m: Floats, tprime: Floats) -> Floats:
        """The real factor that all waves share in stage 2, beside √I_aa(m).

        Keyword-only arguments, if it has any, are the keys of ``stage2.production``.
        """

    def generate(self, m: Floats, rng: np.random.Generator) -> Floats:
        """Decays (n, k), uniform in phase space at the masses m."""

    def to_lab(self, events: Reduced, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """An inverse of `reduce`, with a random azimuth."""
