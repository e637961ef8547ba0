"""The phase-space integrals I_aa(m) = ∫dφ Σ_M |ψ_M|²/(2J + 1) of decay trees. GeV throughout.

They depend on neither M nor the reflectivity, nor on how the decay is oriented. Each term is
integrated along its own tree, where its peaks are simple. Terms with equal lists of I₃ differ only
in identical particles, so one of them stands for all.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

import numpy as np
from scipy.special import roots_legendre

from argand.arrays import Floats
from argand.physics.barrier import barrier_squared
from argand.physics.kinematics import KAON, breakup
from argand.physics.lineshapes.channel import Channel
from argand.physics.trees.amplitudes import spin_amplitudes, spin_program
from argand.physics.trees.phase_space import (
    Split,
    chain,
    crowded_nodes,
    momenta_along,
    particle_masses,
    unit_vector,
)
from argand.physics.trees.rest_frames import RestFrames
from argand.physics.trees.states import IsobarModel, LineShape, Places, State
from argand.physics.trees.terms import Branch, Term, isospin_list, own_channel, symmetrised

Integrals = Callable[[float], Floats]  # from a mass to the I_aa (state,) of some states

ACCURACY = 1e-5  # to which the range of an isobar's mass is divided, for three bodies
_MOST_HALVINGS = 20  # of that range
_COSINE_NODES = 48  # in the angle of the isobar's decay
_SOBOL_POINTS = 2**14  # which give 0.1 % for four bodies, and 0.5 % for five
# The steps of mass in which a line shape is tabulated: above its threshold, and around its peak.
_STEPS = np.concatenate([np.arange(0, 3, 0.001), np.geomspace(3, 100, 200)])
_PEAK_STEPS = np.outer([-1, 1], np.geomspace(1e-7, 0.01, 100)).ravel()
_FLAT_PART = 0.05  # per GeV, which the density of a line shape has everywhere


def _as_splits(branch: Branch) -> Split:
    """The tree of a term. An ω splits into a pair of pions and the third."""
    return (
        chain([_as_splits(x) for x in branch.daughters])
        if branch.daughters
        else Split(branch.leaves)
    )


def _distinct_terms(model: IsobarModel, state: State) -> list[tuple[int, Term]]:
    """One term for each list of I₃, with the number of terms that it stands for."""
    terms = symmetrised(state, model.particles)
    groups = groupby(terms, key=lambda term: isospin_list(term.tree, model.particles))
    alike = [list(group) for _, group in groups]
    return [(len(group), group[0]) for group in alike]


def _frames(
    model: IsobarModel, tree: Split, masses: Mapping[Places, Floats], inner: Sequence[Floats]
) -> RestFrames:
    """The decays with the first split along z, and these `inner` directions at the others."""
    along_z = np.zeros_like(inner[0])
    along_z[2] = 1
    places = [split.places for split in tree.splits()]
    momenta = momenta_along(tree, masses, dict(zip(places, [along_z, *inner], strict=True)))
    return RestFrames([momenta[i] for i in model.places], model.masses)


def _breakups(tree: Split, masses: Mapping[Places, Floats]) -> Floats:
    """Πq over all splits."""
    momenta = [
        breakup(masses[split.places], *(masses[part.places] for part in split.parts))
        for split in tree.splits()
    ]
    return math.prod(momenta[1:], start=momenta[0])


def _spin_means(values: Floats, states: Sequence[State]) -> Floats:
    """The mean over M of each state, from values that run over the states and their M."""
    ends = np.cumsum([2 * state.spin + 1 for state in states])
    return np.array([own.mean() for own in np.split(values, ends[:-1])])


def _pieces(
    density: Callable[[Floats], Floats], low: float, high: float, error: float, halvings: int
) -> list[tuple[float, float]]:
    """The range, halved until the nodes of each piece integrate the density to this `error`."""
    middle = (low + high) / 2
    nodes, weights = crowded_nodes(np.array([low, low, middle]), np.array([high, middle, high]))
    whole, lower, upper = (density(nodes) * weights).sum(axis=1)
    if halvings == 0 or abs(whole - lower - upper) <= error:
        return [(low, high)]
    halves = (low, middle), (middle, high)
    return [piece for half in halves for piece in _pieces(density, *half, error, halvings - 1)]


def _isobar_nodes(model: IsobarModel, isobar: Branch, m: float, enough: float) -> Floats:
    """Nodes and weights (2, node) in the mass of a pair, which follow the peaks of its shape.

    The range is cut at the cusp that KK̄ may cause. Unless that is accurate `enough`, it is cut
    further.
    """
    state, shape = isobar.state, isobar.state.shape
    if shape is None:
        return np.array([[state.mass], [1.0]])
    channel = own_channel(isobar, model.particles)
    bachelor = model.mass_of(model.places) - sum(channel.masses)
    edges = [sum(channel.masses), m - bachelor]
    if edges[0] < 2 * KAON < edges[1]:
        edges.insert(1, 2 * KAON)

    def density(mass: Floats) -> Floats:
        k = breakup(mass, *channel.masses)
        squared = np.abs(shape(mass, channel)) ** 2 * barrier_squared(k, state.L, state.radius)
        return squared * k * breakup(m, mass, bachelor)

    def nodes_of(pieces: Sequence[tuple[float, float]]) -> Floats:
        return np.array(crowded_nodes(*np.transpose(pieces))).reshape(2, -1)

    plain = nodes_of(list(pairwise(edges)))
    rough = density(plain[0]) @ plain[1]
    fine = nodes_of(
        [
            x
            for own in pairwise(edges)
            for x in _pieces(density, *own, ACCURACY * rough, _MOST_HALVINGS)
        ]
    )
    return plain if abs(density(fine[0]) @ fine[1] / rough - 1) < enough else fine


def _three_body_integrals(model: IsobarModel, states: Sequence[State], enough: float) -> Integrals:
    """Quadrature in the isobar's mass and decay angle, of |ψ|² = Σ_σ Re(w_σ A_σ* ψ)."""
    cosines, cosine_weights = roots_legendre(_COSINE_NODES)
    whole = [symmetrised(state, model.particles) for state in states]
    parts = []
    for i, (count, term) in enumerate(_distinct_terms(model, states[0])):
        own = [[_distinct_terms(model, state)[i][1]] for state in states]
        parts.append((count, term.tree, spin_program(model.particles, [*own, *whole])))

    def integrals(m: float) -> Floats:
        total = np.zeros(len(states))
        for count, branch, program in parts:
            (isobar,) = branch.isobars()
            nodes, node_weights = _isobar_nodes(model, isobar, m, enough)
            cosine = np.tile(cosines, len(nodes))
            masses = particle_masses(model, len(cosine))
            masses[model.places] = np.full(len(cosine), m)
            masses[isobar.places] = np.repeat(nodes, len(cosines))
            tree = _as_splits(branch)
            frames = _frames(model, tree, masses, [unit_vector(cosine, 0 * cosine)])
            weights = np.outer(node_weights, cosine_weights / 2).ravel() * _breakups(tree, masses)
            of_term, psi = np.split(spin_amplitudes(program, frames), 2)
            total += count * _spin_means((of_term.conj() * psi).real @ weights, states) / m
        return total

    return integrals


@dataclass(frozen=True, eq=False)
class _Density:
    """A density of masses that is constant between `edges`, with its integral up to each."""

    edges: Floats
    values: Floats
    cumulative: Floats

    @cached_property
    def _peak(self) -> tuple[float, float]:
        """The mass of the highest step, and the half width of a Cauchy density of that height."""
        highest = self.values.argmax()
        return self.edges[highest], 2 / (np.pi * self.values[highest])

    def rough(self, m: Floats) -> Floats:
        """A smooth curve with about the same peak."""
        centre, half_width = self._peak
        return 1 / ((m - centre) ** 2 + half_width**2)

    def draw(self, uniform: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Masses between the limits from uniform numbers, and 1 over the density of each."""
        first, last = (np.interp(x, self.edges, self.cumulative) for x in (low, high))
        m = np.interp(first + uniform * (last - first), self.cumulative, self.edges)
        return m, (last - first) / self.values[np.searchsorted(self.edges[1:-1], m)]


@lru_cache(maxsize=256)
def _density(shape: LineShape, channel: Channel, threshold: float, peak: float) -> _Density:
    """A density that follows |Δ|², with the wider tails of |Δ|, and a floor."""
    edges = np.union1d(threshold + _STEPS, peak + _PEAK_STEPS)
    edges = edges[edges >= threshold]
    steps = np.diff(edges)
    with np.errstate(all="ignore"):
        size = np.nan_to_num(np.abs(shape(edges[:-1] + steps / 2, channel)), posinf=0)
    is_near = edges[:-1] < threshold + 3  # a shape need not fall, so its far tail must not count
    wide, sharp = (x / (x @ (steps * is_near)) for x in (size, size * size))
    values = _FLAT_PART + wide + sharp
    return _Density(edges, values, np.append(0, np.cumsum(values * steps)))


def _densities(model: IsobarModel, tree: Branch) -> dict[Places, _Density]:
    """The density of each isobar of a term that is not narrow."""
    return {
        isobar.places: _density(
            isobar.state.shape,
            own_channel(isobar, model.particles),
            model.mass_of(isobar.places),
            isobar.state.mass,
        )
        for isobar in tree.isobars()
        if isobar.state.shape
    }


def _lowest(group: Split, masses: Mapping[Places, Floats]) -> Floats:
    """The lowest mass that a group can have, given the `masses` that are known."""
    if group.places in masses:
        return masses[group.places]
    first, second = group.parts
    return _lowest(first, masses) + _lowest(second, masses)


def _highest(places: Places, tree: Split, masses: Mapping[Places, Floats], top: Floats) -> Floats:
    """The highest mass of a group in a tree of at most the mass `top`, given the known `masses`."""
    top = masses.get(tree.places, top)
    if tree.places == places:
        return top
    own, other = tree.parts if places[0] in tree.parts[0].places else tree.parts[::-1]
    return _highest(places, own, masses, top - _lowest(other, masses))


@lru_cache(maxsize=4)
def _sobol(dimensions: int) -> Floats:
    """Even points (dimension, point) inside the unit cube. They are the same at every mass."""
    from scipy.stats.qmc import Sobol

    return np.ascontiguousarray(Sobol(dimensions, seed=0).random(_SOBOL_POINTS).T)


def _weighted_decays(model: IsobarModel, branch: Branch, m: float) -> tuple[RestFrames, Floats]:
    """Decays that crowd at the peaks of one term, and their weights, whose mean is m V(m).

    The masses are drawn from the sharpest peak to the widest, each within what the others leave.
    """
    tree = _as_splits(branch)
    densities = _densities(model, branch)
    masses = particle_masses(model, _SOBOL_POINTS)
    masses[model.places] = np.full(_SOBOL_POINTS, m)
    masses |= {x.places: np.full(_SOBOL_POINTS, x.mass) for x in model.narrow}
    _, *inner = tree.splits()
    unknown = [group for group in inner if group.places not in masses]
    unknown.sort(key=lambda x: -densities[x.places].values.max() if x.places in densities else 0)
    numbers = iter(_sobol(len(unknown) + 2 * len(inner)))
    weights = np.ones(_SOBOL_POINTS)
    for group in unknown:
        low = _lowest(group, masses)
        high = _highest(group.places, tree, masses, masses[model.places])
        if group.places in densities:
            masses[group.places], spread = densities[group.places].draw(next(numbers), low, high)
        else:  # the pair of pions in an ω
            masses[group.places], spread = low + next(numbers) * (high - low), high - low
        weights *= spread
    directions = [unit_vector(2 * next(numbers) - 1, 2 * np.pi * next(numbers)) for _ in inner]
    return _frames(model, tree, masses, directions), weights * _breakups(tree, masses)


def _many_body_integrals(model: IsobarModel, states: Sequence[State]) -> Integrals:
    """Sobol integration, in which each term takes a share of |ψ|² that follows its own peaks.

    The shares are positive, so the result is too, even where the terms nearly cancel.
    """
    program = spin_program(model.particles, [symmetrised(x, model.particles) for x in states])
    densities = {x: _densities(model, x) for _, x in symmetrised(states[0], model.particles)}
    all_densities = {key for of_tree in densities.values() for key in of_tree.items()}
    distinct = _distinct_terms(model, states[0])

    def integrals(m: float) -> Floats:
        total = np.zeros(len(states))
        for count, term in distinct:
            frames, weights = _weighted_decays(model, term.tree, m)
            heights = {
                (places, own): own.rough(frames.mass(places)) for places, own in all_densities
            }
            peaks = {
                tree: math.prod(heights[key] for key in of_tree.items())
                for tree, of_tree in densities.items()
            }
            weights *= count * peaks[term.tree] / sum(peaks.values()) / (m * _SOBOL_POINTS)
            psi = spin_amplitudes(program, frames)
            total += _spin_means((psi.real**2 + psi.imag**2) @ weights, states)
        return total

    return integrals


def phase_space_integrals(
    model: IsobarModel, states: Sequence[State], enough: float = ACCURACY
) -> Integrals:
    """The function I_aa(m) of states of X that share their daughters and their isospin.

    For three bodies, the plain nodes are kept where they are accurate `enough`.
    """
    if len(model.particles) == 3 and len(states[0].daughters) == 2:
        return _three_body_integrals(model, states, enough)
    return _many_body_integrals(model, states)
