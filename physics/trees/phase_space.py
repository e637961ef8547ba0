"""The phase space of several bodies: its volume, and events from it. GeV throughout.

Along any tree of two-body splits,

    dφ = (1/m) Π_splits q dΩ/4π Π_groups dm

The *chain* of some bodies is the tree that splits off the last one, then the one before, and so on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # loads a submodule only when it is used, which spares most workers the time
from scipy.special import roots_legendre

from argand.arrays import Floats, Value
from argand.physics.frames import to_rest_frame
from argand.physics.kinematics import breakup
from argand.physics.trees.states import IsobarModel, Places

_NODES = 32  # in a group's mass, on each piece of its range
_EXCESSES = np.geomspace(1e-9, 1e4, 600)  # GeV above threshold, where a volume is tabulated

# The table of quantiles. Its rows are even in threshold/m, between two margins off 0 and 1.
_TABLE_ROWS = 129
_HEAVY_MARGIN = 1e-3
_THRESHOLD_MARGIN = 1e-6
_TABLE_STEPS = 512  # of the group's mass
_POINTS_PER_STEP = 8  # at which phase space is summed


class Split(NamedTuple):
    """A group of particles, and the two parts into which it splits unless it is one particle."""

    places: Places
    parts: tuple["Split", ...] = ()

    def splits(self) -> Iterator["Split"]:
        """This group and all below it that split, from the top down."""
        if self.parts:
            yield self
            for part in self.parts:
                yield from part.splits()


def joined(first: Split, second: Split) -> Split:
    """The group that splits into these two."""
    return Split(tuple(sorted(first.places + second.places)), (first, second))


def chain(bodies: Sequence[Split]) -> Split:
    """The chain of these bodies."""
    return joined(chain(bodies[:-1]), bodies[-1]) if len(bodies) > 1 else bodies[0]


def particle_chain(places: Places) -> Split:
    """The chain of single particles."""
    return chain([Split((place,)) for place in places])


def whole_chain(model: IsobarModel) -> Split:
    """The chain of a final state's bodies, in which each narrow isobar is a chain of its own."""
    return chain([particle_chain(places) for places in model.bodies])


def crowded_nodes(low: Value, high: Value) -> tuple[Floats, Floats]:
    """Nodes and weights (…, node) between two masses, which crowd at both ends."""
    x, weights = _legendre_nodes()
    angle = np.pi * (x + 1) / 2
    width = np.asarray(high - low)[..., None]
    nodes = np.asarray(low)[..., None] + width * (1 - np.cos(angle)) / 2
    return nodes, width * weights * np.sin(angle) * np.pi / 4


@lru_cache(maxsize=1)
def _legendre_nodes() -> tuple[Floats, Floats]:
    return roots_legendre(_NODES)


def _density(m: Value, group: Floats, masses: tuple[float, ...]) -> Floats:
    """m dφ/dm_group at the total mass m, for the group of all bodies but the last."""
    return breakup(m, group, masses[-1]) * _smooth_integral(masses[:-1])(group)


def _chain_integral(m: Value, masses: tuple[float, ...]) -> Floats:
    """∫ Πq Πdm over the chain of bodies with these masses, which is m times its volume."""
    if len(masses) == 2:
        return breakup(m, *masses)
    nodes, weights = crowded_nodes(sum(masses[:-1]), np.maximum(m, sum(masses)) - masses[-1])
    return (weights * _density(np.asarray(m)[..., None], nodes, masses)).sum(axis=-1)


@lru_cache(maxsize=256)
def _smooth_integral(masses: tuple[float, ...]) -> Callable[[Floats], Floats]:
    """`_chain_integral` as a function of the mass: a spline, where it is an integral."""
    if len(masses) == 2:
        return lambda m: _chain_integral(m, masses)
    threshold = sum(masses)
    spline = scipy.interpolate.CubicSpline(
        np.log(_EXCESSES), np.log(_chain_integral(threshold + _EXCESSES, masses))
    )
    return lambda m: np.exp(spline(np.log(np.maximum(m - threshold, _EXCESSES[0]))))


def chain_integral(m: Floats, masses: tuple[float, ...]) -> Floats:
    """m times the volume of phase space of bodies with these masses, quickly for many m."""
    return _smooth_integral(masses)(m)


def volume(model: IsobarModel, m: Value) -> Floats:
    """V(m) = ∫dφ of the final state, with each narrow isobar at its mass."""
    total = _chain_integral(m, tuple(model.bodies.values())) / m
    for isobar in model.narrow:
        masses = tuple(model.particles[place].mass for place in isobar.places)
        total = total * _chain_integral(isobar.mass, masses)
    return total


@lru_cache(maxsize=64)
def _quantile_table(masses: tuple[float, ...]) -> Floats:
    """The share of phase space below each even step of the group's mass, shape (mass, step + 1).

    The shares are good to 10⁻⁴.
    """
    threshold = sum(masses)
    m = threshold / np.linspace(_HEAVY_MARGIN, 1 - _THRESHOLD_MARGIN, _TABLE_ROWS)[:, None]
    points = _TABLE_STEPS * _POINTS_PER_STEP
    group = sum(masses[:-1]) + (m - threshold) * (np.arange(points) + 0.5) / points
    below = np.cumsum(_density(m, group, masses), axis=1)
    shares = below[:, _POINTS_PER_STEP - 1 :: _POINTS_PER_STEP]
    return np.pad(shares / shares[:, -1:], ((0, 0), (1, 0)))


def mass_quantiles(m: Floats, group: Floats, masses: tuple[float, ...]) -> Floats:
    """The share (n,) of phase space at each mass m in which all bodies but the last are lighter.

    `group` is their invariant mass, and `masses` are those of all bodies.
    """
    threshold = sum(masses)
    row = (threshold / m - _HEAVY_MARGIN) / (1 - _HEAVY_MARGIN) * (_TABLE_ROWS - 1)
    column = (group - sum(masses[:-1])) / (m - threshold) * _TABLE_STEPS
    return scipy.ndimage.map_coordinates(
        _quantile_table(masses), [row, column], order=1, mode="nearest"
    )


def _draw_chain(m: Floats, masses: Floats, rng: np.random.Generator) -> Floats:
    """The invariant masses (body, n) of the first 1, 2, … bodies, uniform in phase space.

    `masses` (body, n) are those of the bodies. This is hit-or-miss, as in James's CERN 68-15.
    """
    lowest = np.cumsum(masses, axis=0)
    excess = m - lowest[-1]
    ceiling = breakup(lowest[1:] + excess, lowest[:-1], masses[1:]).prod(axis=0)
    drawn = lowest.copy()
    drawn[-1] = m
    todo = np.flatnonzero(ceiling > 0) if len(masses) > 2 else np.empty(0, int)
    while len(todo):
        trial = drawn[:, todo]
        shares = np.sort(rng.random((len(masses) - 2, len(todo))), axis=0)
        trial[1:-1] += shares * excess[todo]
        weight = breakup(trial[1:], trial[:-1], masses[1:, todo]).prod(axis=0)
        kept = rng.random(len(todo)) * ceiling[todo] < weight
        drawn[:, todo[kept]] = trial[:, kept]
        todo = todo[~kept]
    return drawn


def unit_vector(cos_theta: Floats, phi: Floats) -> Floats:
    """The vectors (3, n) of these polar angles."""
    sin_theta = np.sqrt(1 - cos_theta * cos_theta)
    return np.array([sin_theta * np.cos(phi), sin_theta * np.sin(phi), cos_theta])


def momenta_along(
    tree: Split, masses: Mapping[Places, Floats], directions: Mapping[Places, Floats]
) -> dict[int, Floats]:
    """The momentum (3, n) of each particle by its place, in the rest frame of the whole tree.

    Both mappings are by group. The direction (3, n) is that of its first part in its own frame.
    """
    first, second = tree.parts
    q = breakup(masses[tree.places], masses[first.places], masses[second.places])
    of_first = q * directions[tree.places]
    momenta = {}
    for part, own in ((first, of_first), (second, -of_first)):
        if not part.parts:
            momenta[part.places[0]] = own
            continue
        for place, inner in momenta_along(part, masses, directions).items():
            momenta[place] = to_rest_frame(inner, masses[place,], -own, masses[part.places])
    return momenta


def particle_masses(model: IsobarModel, count: int) -> dict[Places, Floats]:
    """The mass of each particle, repeated for so many events."""
    return {(i,): np.full(count, particle.mass) for i, particle in enumerate(model.particles)}


def uniform_decays(
    model: IsobarModel, m: Floats, narrow: Sequence[Floats], rng: np.random.Generator
) -> Floats:
    """The momenta (n, 3 (k − 1)) of all particles but the last, uniform in phase space.

    m (n,) is the mass of X, and `narrow` has the masses (n,) of each narrow isobar.
    """
    masses = particle_masses(model, len(m))
    chains = [(m, list(model.bodies))]
    for isobar, own in zip(model.narrow, narrow, strict=True):
        masses[isobar.places] = np.ascontiguousarray(own)
        chains.append((own, [(place,) for place in isobar.places]))
    for total, bodies in chains:
        drawn = _draw_chain(total, np.array([masses[body] for body in bodies]), rng)
        group: Places = ()
        for body, mass in zip(bodies, drawn, strict=True):
            group = tuple(sorted(group + body))
            masses[group] = mass
    tree = whole_chain(model)
    directions = {
        split.places: unit_vector(rng.uniform(-1, 1, len(m)), rng.uniform(-np.pi, np.pi, len(m)))
        for split in tree.splits()
    }
    momenta = momenta_along(tree, masses, directions)
    return np.concatenate([momenta[place] for place in model.places[:-1]]).T.copy()
