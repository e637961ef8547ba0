"""What both stages need of a reaction that is fitted in (t′, mass) cells.

    I(event) = Σ_sector Σ_row Σ_rank |Σ_wave T[wave, rank] Ψ[wave, row, event]|²

Waves of different sectors do not interfere. Rows are incoherent terms that share their T.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Value
from argand.errors import ConfigError
from argand.physics.barrier import barrier_squared
from argand.physics.kinematics import PROTON, breakup
from argand.physics.lineshapes.channel import Channel
from argand.physics.recoil import Recoil, on_shell
from argand.physics.uniformity import Coordinates

FLAT = "flat"
Extra = Mapping[str, Value]  # what else an event or a sample has, such as its polarisation
_MOST_ELEMENTS = 24  # waves up to which every element of ρ is kept as a moment
_RECOIL_SAMPLE = 5000  # events that are enough to show what the recoil is
_SAME_TPRIME = 1e-6  # GeV²; two reductions that differ by less agree
_SAME_DECAY = 1e-3  # likewise, in the first variable of the decay


class Reduced(NamedTuple):
    """Events as the fit needs them: mass (n,) in GeV, t′ (n,) in GeV², and decay (n, k)."""

    mass: Floats
    tprime: Floats
    decay: Floats


def rho_elements(
    sectors: Mapping[str, str], real: Collection[tuple[str, str]] = ()
) -> dict[str, Complexes]:
    """Re and Im of each element of ρ as moments, for waves in these `sectors`.

    The pairs of waves that are `real` to each other have no Im ρ that the events could show.
    """
    unit = dict(zip(sectors, np.eye(len(sectors)), strict=True))
    found = {}
    for a, b in combinations_with_replacement(sectors, 2):
        if sectors[a] == sectors[b]:
            half = np.outer(unit[a], unit[b]) / 2
            found[f"Re rho[{a}, {b}]"] = half + half.T + 0j
            if a != b and (a, b) not in real:
                found[f"Im rho[{a}, {b}]"] = 1j * (half.T - half)
    return found


class Reaction:
    """The base of all reactions. Each has its own `reduce` and `amplitudes`.

    Four-vectors are (E, px, py, pz) in the lab, in GeV.

    Attributes
    ----------
    names, masses : of the final-state particles, in the order of the files. There may be none.
    beam_mass : None if the files hold no beam.
    beam_momentum : the nominal one, which the files are checked against; 0 for no check.
    recoil : where the recoil's mass comes from; None if argand does not compute t′ itself.
    draws_phase_space : whether it has `conditions` and `decays_at`.
    has_unit_amplitudes : whether every Ψ has a mean square of exactly 1 over phase space.
    """

    names: tuple[str, ...] = ()
    masses: tuple[float, ...] = ()
    beam_mass: float | None = None
    beam_momentum: float = 0.0
    recoil: Recoil | None = None
    draws_phase_space = False
    has_unit_amplitudes = False

    @property
    def threshold(self) -> float:
        """The mass in GeV below which there are no events; 0 if the reaction does not know it."""
        return 0.0

    def production_vectors(
        self, beam: Floats, final: Floats
    ) -> tuple[Floats, Floats, Floats | None] | None:
        """The four-vectors (n, 4) of the beam, X and any measured recoil; None without `recoil`."""
        return None

    def settled(self, beam: Floats, final: Floats) -> "Reaction":
        """The reaction for all events of a file, once these have shown what its recoil is."""
        return self

    def former_faults(
        self, beam: Floats, final: Floats, reduced: Reduced, *, bins_tprime: bool
    ) -> list[str]:
        """A phrase for each way in which release 0.1.0 reduced these events differently."""
        return []

    def uniform_coordinates(self, decay: Floats) -> Coordinates | None:
        """Coordinates that phase space fills evenly; None if the reaction knows none."""
        return None

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        """The mass, t′ and decay of events, from the beam (n, 4) and the final state (n, k, 4)."""
        raise NotImplementedError

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        """Unnormalised decay amplitudes, shape (wave, row, n)."""
        raise NotImplementedError

    def compact_amplitudes(self, decay: Floats, waves: Sequence[str]) -> Any:
        """`amplitudes`, or `SparseAmplitudes` where most of those are zero."""
        return self.amplitudes(decay, waves)

    def file_fault(self, decay: Floats) -> str:
        """Why these decays suggest a fault of the files; empty if they do not."""
        return ""

    def sector(self, wave: str) -> str:
        """The sector of a wave. Raises ConfigError if there is no such wave."""
        return FLAT if wave == FLAT else "all"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        """What a resonance fixes, such as J^PC, and how it was produced, beginning with M."""
        return "", f"0 {wave}"

    def projection(self, wave: str) -> int:
        """The size |M| of a wave's spin projection."""
        _, production = self.quantum_numbers(wave)
        numbers = re.findall(r"\d+", production)
        return int(numbers[0])

    def moments(self, waves: Sequence[str]) -> dict[str, Complexes]:
        """By name, Hermitian matrices C for which the intensity depends on Re Σ C_ab ρ_ab alone.

        A reaction that has any can be fitted in stage 2 however ambiguous it is. These are the
        elements of ρ themselves.
        """
        if len(waves) > _MOST_ELEMENTS:
            return {}
        return rho_elements({wave: self.sector(wave) for wave in waves})

    def is_nearly_ambiguous(self, waves: Sequence[str]) -> bool:
        """Whether these waves can have solutions that the data hardly tell apart."""
        return False

    def same_wave(self, name: str) -> object:
        """What all names of one wave have in common."""
        return name

    def allowed_waves(
        self, max_J: int, max_L: int, max_M: int, reflectivities: Collection[int]
    ) -> list[str]:
        """The names of all waves up to these J, L and |M|, with these reflectivities of ±1."""
        raise ConfigError("its waves are your own, so argand cannot list them.")

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        """The names and ranges of the variables that show fit quality, up to the mass `highest`."""
        return {}

    def project(self, decay: Floats) -> Floats:
        """The values of the `variables` in these decays, shape (variable, decay chain, n).

        A variable that has fewer chains than the others is padded with NaN.
        """
        return np.empty((0, 1, len(decay)))

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        """The decay channel of each wave, with its phase space up to the mass `highest`."""
        raise NotImplementedError

    def rough_channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        """`channels`, whose phase space may be off by some per cent, if that saves time."""
        return self.channels(waves, highest)

    def production(self, m: Floats, tprime: Floats) -> Floats:
        """The real factor that all waves share in stage 2, beside √I_aa(m).

        Keyword-only arguments, if it has any, are the keys of ``stage2.production``.
        """
        return np.sqrt(m) * np.ones_like(tprime)

    def mean_square(self, m: Floats, channel: Channel) -> Floats:
        """The mean |Ψ|² over phase space of the wave with this channel."""
        return np.ones_like(m)

    def generate(self, m: Floats, rng: np.random.Generator, extra: Extra) -> Floats:
        """Decays (n, k), uniform in phase space at the masses m."""
        raise ConfigError("argand cannot simulate this reaction. Remove [simulate].")

    def conditions(self, decay: Floats) -> Floats:
        """The numbers (n,) or (n, k) that amplitudes depend on, beside the place in phase space.

        They are masses, or the degree of polarisation. A fit takes their distribution as given.
        """
        raise NotImplementedError

    def at_masses(self, conditions: Floats, m: Floats) -> Floats:
        """The `conditions` that these would be at other masses m (n,) of X."""
        return conditions

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        """Decays (n, k) that have these `conditions`, and are uniform in phase space."""
        raise NotImplementedError

    def propose(
        self, m: Floats, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats, Floats]:
        """`generate`, thinned where the intensity is usually low, to save amplitudes in a toy.

        Gives the masses and decays that are left, and the chance that each had to stay.
        """
        return m, self.generate(m, rng, extra), np.ones(len(m))

    def to_lab(
        self, events: Reduced, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats]:
        """The beam (n, 4) and a final state (n, k, 4) that `reduce` turns into these events."""
        raise NotImplementedError


class FixedTarget(Reaction):
    """A reaction on a target at rest.

    X is the first `daughters` particles, and a further one is the measured recoil.
    """

    daughters: int
    recoil: Recoil

    @property
    def threshold(self) -> float:
        """The sum of the daughters' masses in GeV."""
        return sum(self.masses[: self.daughters])

    def production_vectors(
        self, beam: Floats, final: Floats
    ) -> tuple[Floats, Floats, Floats | None]:
        """The four-vectors (n, 4) of the beam and X, both from their masses, and of any recoil."""
        count = self.daughters
        system = on_shell(final[:, :count], np.array(self.masses[:count])).sum(axis=1)
        measured = final[:, count] if final.shape[1] > count else None
        return on_shell(beam, self.beam_mass or 0.0), system, measured

    def settled(self, beam: Floats, final: Floats) -> Reaction:
        """The reaction with the source of the recoil's mass that a sample of the events shows."""
        rows = slice(None, None, len(beam) // _RECOIL_SAMPLE + 1)
        recoil = self.recoil.settled(*self.production_vectors(beam[rows], final[rows]))
        return replace(self, recoil=recoil)  # type: ignore[type-var]

    def recoil_masses(self, beam: Floats, final: Floats) -> Floats:
        """Each event's recoil mass (n,) in GeV."""
        if self.recoil.source == "fixed":
            return np.full(len(beam), self.recoil.mass)
        return self.recoil.masses(*self.production_vectors(beam, final))

    def former_faults(
        self, beam: Floats, final: Floats, reduced: Reduced, *, bins_tprime: bool
    ) -> list[str]:
        """A phrase for each result that a fixed recoil mass, as in release 0.1.0, would change."""

        def with_recoil(mass: float) -> Reduced:
            former = replace(self, recoil=Recoil(mass, "fixed"))  # type: ignore[type-var]
            return former.reduce(beam, final, {})

        faults = []
        if bins_tprime:
            former_tprime = with_recoil(PROTON).tprime
            if (np.abs(former_tprime - reduced.tprime) > _SAME_TPRIME).any():
                faults.append("t′ was computed with the proton's mass in place of the recoil's")
        former_decay = with_recoil(self.recoil.mass).decay
        if (np.abs(former_decay[:, 0] - reduced.decay[:, 0]) > _SAME_DECAY).any():
            faults.append("the helicity frame was built without the recoil's own mass")
        return faults


@dataclass(frozen=True)
class TwoBodyPhaseSpace:
    """I_aa(m) = (q/m) F_L²(q), with daughter masses in GeV and the radius in 1/GeV."""

    masses: tuple[float, float]
    L: int
    radius: float

    def __call__(self, m: Value) -> Value:
        q = breakup(m, *self.masses)
        return q / m * barrier_squared(q, self.L, self.radius)

    @property
    def channel(self) -> Channel:
        """The decay channel that has this phase space."""
        return Channel(self.masses, self.L, self.radius, unit_peak=True, phase_space=self)
