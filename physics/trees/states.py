"""The states of a decay tree, and the rules that each of its vertices obeys. GeV throughout."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from argand.arrays import Complexes, Floats, Value
from argand.errors import ConfigError
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.registry import Shape
from argand.physics.spin import ORBITALS

Places = tuple[int, ...]  # of particles in the final state, counted from 0
_ORBITAL = re.compile(rf"([{ORBITALS}])(\d\d?)?")


@dataclass(frozen=True)
class LineShape:
    """An isobar's Δ(m): a shape with its constants, and the phase space of the isobar's decay."""

    function: Shape
    constants: tuple[tuple[str, float], ...]
    phase_space: Callable[[Value], Value] | None = None

    def __call__(self, m: Floats, channel: Channel) -> Complexes:
        return self.function(m, channel, **dict(self.constants))


@dataclass(frozen=True)
class State:
    """A multiplet of particles, an isobar with its one decay, or the produced system X.

    Attributes
    ----------
    parity, g_parity : ±1. A strange state has no G parity, which is written as 0.
    daughters : none for a particle; three pions for an ω; else a and b.
    L, S : the orbital angular momentum between a and b, and their total spin.
    radius : of the barrier factor of that decay, in 1/GeV.
    mass : the nominal one of an isobar.
    shape : that of an isobar. One that is narrow has none.
    places : those of a narrow isobar's particles, in rising order.
    has_nominal_q : whether its parent's barrier factor takes `mass` for it, and not the event's.
    """

    name: str
    spin: int
    parity: int
    isospin: float
    g_parity: int
    daughters: tuple["State", ...] = field(default=(), hash=False)
    L: int = 0
    S: int = 0
    radius: float = 0.0
    mass: float = 0.0
    shape: LineShape | None = field(default=None, hash=False)
    places: Places = ()
    has_nominal_q: bool = False

    @property
    def size(self) -> int:
        """The number of particles in which it ends."""
        return sum(daughter.size for daughter in self.daughters) or 1

    @property
    def is_strange(self) -> bool:
        return self.g_parity == 0

    @property
    def is_stable(self) -> bool:
        """Whether it has one mass, as a particle or a narrow isobar does."""
        return not self.daughters or bool(self.places)

    def contains(self, name: str) -> bool:
        """Whether this state or any of its descendants has that name."""
        return self.name == name or any(daughter.contains(name) for daughter in self.daughters)


MULTIPLETS = {
    "pi": State("pi", spin=0, parity=-1, isospin=1, g_parity=-1),
    "K": State("K", spin=0, parity=-1, isospin=0.5, g_parity=0),
    "eta": State("eta", spin=0, parity=-1, isospin=0, g_parity=1),
    "eta'": State("eta'", spin=0, parity=-1, isospin=0, g_parity=1),
}


@dataclass(frozen=True)
class Wave:
    """The state of X, with its spin projection M and its reflectivity ε = ±1."""

    state: State
    M: int
    reflectivity: int


@dataclass(frozen=True)
class Particle:
    """One particle of the final state, with the name of its multiplet and its I₃."""

    name: str
    multiplet: str
    isospin_3: float
    mass: float


@dataclass(frozen=True)
class IsobarModel:
    """A final state, and the isobars through which it may be reached.

    Attributes
    ----------
    radius : of the barrier factor in the decay of X, in 1/GeV.
    has_photon_beam : whether X is made by a photon, and not by a pion or a kaon.
    """

    particles: tuple[Particle, ...]
    isobars: tuple[State, ...]
    radius: float
    has_photon_beam: bool = False

    @property
    def places(self) -> Places:
        return tuple(range(len(self.particles)))

    @property
    def masses(self) -> tuple[float, ...]:
        return tuple(particle.mass for particle in self.particles)

    @property
    def states(self) -> dict[str, State]:
        """By name, the isobars and then the multiplets of the final state."""
        present = {particle.multiplet for particle in self.particles}
        multiplets = {name: state for name, state in MULTIPLETS.items() if name in present}
        return {isobar.name: isobar for isobar in self.isobars} | multiplets

    @property
    def narrow(self) -> list[State]:
        """The isobars whose peaks the events already hold, in the order of their places."""
        return sorted((x for x in self.isobars if x.places), key=lambda isobar: isobar.places)

    @property
    def bodies(self) -> dict[Places, float]:
        """The places and masses of what shares phase space: narrow isobars, and other particles."""
        bodies = {isobar.places: isobar.mass for isobar in self.narrow}
        taken = {place for places in bodies for place in places}
        return bodies | {(i,): x.mass for i, x in enumerate(self.particles) if i not in taken}

    @property
    def threshold(self) -> float:
        """The lowest mass of X."""
        return sum(self.bodies.values())

    @property
    def isospin_3(self) -> float:
        return sum(particle.isospin_3 for particle in self.particles)

    @property
    def g_parity(self) -> int:
        """That of X, which is 0 if it is strange."""
        product = 1
        for particle in self.particles:
            product *= MULTIPLETS[particle.multiplet].g_parity
        return product

    def mass_of(self, places: Places) -> float:
        """The sum of these particles' masses."""
        return sum(self.particles[place].mass for place in places)


def orbital_and_spin(word: str, a: State, b: State) -> tuple[int, int]:
    """L and S from a word like "D" or "S2", which has the digit if both daughters have spin."""
    match = _ORBITAL.fullmatch(word)
    if not match:
        raise ConfigError(f'"{word}" is no orbital angular momentum. Write one of {ORBITALS}.')
    letter, digit = match.groups()
    if a.spin and b.spin and not digit:
        raise ConfigError(
            f"{a.name} and {b.name} both have spin, so add their total spin, as in "
            f'"{letter}{a.spin + b.spin}".'
        )
    if digit and not (a.spin and b.spin):
        raise ConfigError(f'only one daughter or none has spin, so write "{letter}" alone.')
    return ORBITALS.index(letter), int(digit) if digit else a.spin + b.spin


def can_add(a: float, b: float, total: float) -> bool:
    """Whether two spins or isospins can couple to this total."""
    return abs(a - b) <= total <= a + b and (a + b - total) % 1 == 0


def broken_rule(state: State) -> str:
    """The rule that the decay of a state into its two daughters breaks; empty if there is none."""
    a, b = state.daughters
    L, S = state.L, state.S
    if not can_add(a.spin, b.spin, S):
        return f"the spins {a.spin} and {b.spin} cannot add to S = {S}"
    if not can_add(L, S, state.spin):
        return f"L = {L} and the daughters' spin {S} cannot add to J = {state.spin}"
    if state.parity != a.parity * b.parity * (-1) ** L:
        return f"{a.name} and {b.name} with L = {L} give the opposite parity"
    if not can_add(a.isospin, b.isospin, state.isospin):
        return f"the isospins {a.isospin:g} and {b.isospin:g} cannot add to {state.isospin:g}"
    if a.name == b.name and (L + S + 2 * a.isospin - state.isospin) % 2 == 1:
        return (
            f"Bose symmetry forbids two {a.name} with L = {L}, S = {S} and "
            f"isospin {state.isospin:g}"
        )
    return ""
