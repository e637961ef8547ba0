"""Bose and isospin symmetrisation: the ways to put the particles on the leaves of a tree.

    ψ_M = Σ_σ w_σ A_M(σ)

w_σ is the product of the isospin couplings of all vertices. The weights are scaled to Σw² = 1, and
the term whose list of I₃ sorts first is positive.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

from argand.physics.lineshapes.channel import Channel
from argand.physics.spin import clebsch_gordan
from argand.physics.trees.states import Particle, Places, State

_OMEGA_CHARGES = 1, -1, 0  # in the order of its leaves


class Branch(NamedTuple):
    """A state, with the places of the particles on its `leaves` from left to right."""

    state: State
    leaves: Places
    daughters: tuple["Branch", ...] = ()

    @property
    def places(self) -> Places:
        """The leaves in rising order."""
        return tuple(sorted(self.leaves))

    def isobars(self) -> Iterator["Branch"]:
        """All isobars below this branch."""
        for daughter in self.daughters:
            if daughter.daughters:
                yield daughter
                yield from daughter.isobars()


class Term(NamedTuple):
    """One way σ to put the particles on a tree, and its weight w_σ."""

    weight: float
    tree: Branch


def isospin_list(branch: Branch, particles: Sequence[Particle]) -> list[float]:
    """The I₃ of each leaf."""
    return [particles[place].isospin_3 for place in branch.leaves]


def nominal_mass(branch: Branch, particles: Sequence[Particle]) -> float:
    """The mass in GeV of a particle, or the nominal one of an isobar."""
    return branch.state.mass if branch.daughters else particles[branch.leaves[0]].mass


def own_channel(branch: Branch, particles: Sequence[Particle]) -> Channel:
    """The channel that an isobar's shape sees. An ω counts as two pions beside a third."""
    state = branch.state
    *first, last = (nominal_mass(daughter, particles) for daughter in branch.daughters)
    return Channel(
        (sum(first), last),
        state.L,
        state.radius,
        running_width=state.size == 2,
        phase_space=state.shape.phase_space if state.shape else None,
    )


def _three_pions(state: State, places: Places, particles: Sequence[Particle]) -> Iterator[Term]:
    """The one way for an ω, if these are a π⁺, a π⁻ and a π⁰."""
    by_charge = {particles[i].isospin_3: i for i in places if particles[i].multiplet == "pi"}
    if len(by_charge) == len(_OMEGA_CHARGES):
        leaves = tuple(by_charge[charge] for charge in _OMEGA_CHARGES)
        pions = zip(state.daughters, leaves, strict=True)
        yield Term(1.0, Branch(state, leaves, tuple(Branch(pion, (i,)) for pion, i in pions)))


def _two_daughters(state: State, places: Places, particles: Sequence[Particle]) -> Iterator[Term]:
    """All ways to share the particles between two daughters. Equal ones come in one order only."""
    a, b = state.daughters
    for of_a in combinations(places, a.size):
        of_b = tuple(place for place in places if place not in of_a)
        for first, second in product(_ways(a, of_a, particles), _ways(b, of_b, particles)):
            i_a, i_b = isospin_list(first.tree, particles), isospin_list(second.tree, particles)
            if a.name == b.name and (i_a, first.tree.leaves) > (i_b, second.tree.leaves):
                continue
            coupling = clebsch_gordan(a.isospin, sum(i_a), b.isospin, sum(i_b), state.isospin)
            if coupling:
                leaves = first.tree.leaves + second.tree.leaves
                tree = Branch(state, leaves, (first.tree, second.tree))
                yield Term(coupling * first.weight * second.weight, tree)


def _ways(state: State, places: Places, particles: Sequence[Particle]) -> Iterator[Term]:
    """All ways for a state to end in exactly these particles, with weights that are not scaled."""
    if state.size != len(places) or (state.places and state.places != places):
        return
    if len(state.daughters) == 2:
        yield from _two_daughters(state, places, particles)
    elif state.daughters:
        yield from _three_pions(state, places, particles)
    elif particles[places[0]].multiplet == state.name:
        yield Term(1.0, Branch(state, places))


@lru_cache(maxsize=4096)
def symmetrised(state: State, particles: tuple[Particle, ...]) -> tuple[Term, ...]:
    """The terms of a state that decays to all these particles; none if it cannot."""
    terms = list(_ways(state, tuple(range(len(particles))), particles))
    if not terms:
        return ()
    terms.sort(key=lambda term: (isospin_list(term.tree, particles), term.tree.leaves))
    norm = math.copysign(math.hypot(*(term.weight for term in terms)), terms[0].weight)
    return tuple(Term(term.weight / norm, term.tree) for term in terms)


def placements(isobar: State, particles: Sequence[Particle]) -> list[Branch]:
    """All ways for an isobar to end in some of the particles."""
    subsets = combinations(range(len(particles)), isobar.size)
    return [term.tree for places in subsets for term in _ways(isobar, places, particles)]
