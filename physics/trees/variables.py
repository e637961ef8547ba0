"""The masses and angles of a decay: those that show a fit's quality, and those of phase space."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations
from typing import Literal, NamedTuple

import numpy as np

from argand.arrays import Floats
from argand.physics.frames import helicity_angles
from argand.physics.trees.particles import SYMBOLS
from argand.physics.trees.phase_space import Split, mass_quantiles, whole_chain
from argand.physics.trees.rest_frames import Path, RestFrames
from argand.physics.trees.states import IsobarModel, Places
from argand.physics.trees.terms import Branch, placements
from argand.physics.uniformity import Coordinates

NARROW_WINDOW = 0.15  # GeV to either side of a narrow isobar's mass, in which its events lie
_Kind = Literal["mass", "direction", "decay"]
_SUBSCRIPTS = "₁₂₃₄₅"


class _Group(NamedTuple):
    """Some particles, and the `analyser` among them whose direction shows their decay.

    The analyser of an ω is the normal to its π⁺ and its π⁻, in this order.
    """

    places: Places
    analyser: Places = ()
    is_normal: bool = False

    def moved(self, order: Sequence[int]) -> "_Group":
        """The group of the particles that take these ones' places in another order."""
        places = tuple(sorted(order[i] for i in self.places))
        analyser = [order[i] for i in self.analyser]
        return _Group(
            places, tuple(analyser if self.is_normal else sorted(analyser)), self.is_normal
        )


class _Variable(NamedTuple):
    """A mass, a direction in the frame of X, or a decay, of each of some equivalent groups."""

    kind: _Kind
    label: str
    groups: list[_Group]


@lru_cache(maxsize=16)
def _exchanges(model: IsobarModel) -> list[Places]:
    """The orders of the particles that swap only identical ones, and keep each narrow isobar's."""
    narrow = {place: isobar.name for isobar in model.narrow for place in isobar.places}
    kinds = [(x.name, narrow.get(place)) for place, x in enumerate(model.particles)]
    return [order for order in permutations(model.places) if [kinds[i] for i in order] == kinds]


def _in_label_order(model: IsobarModel, places: Places) -> list[int]:
    return sorted(places, key=lambda place: list(SYMBOLS).index(model.particles[place].name))


def group_label(model: IsobarModel, places: Places, *, numbered: bool = False) -> str:
    """The symbols of some particles. Alike ones get their places if they are to be told apart."""
    symbols = []
    for place in _in_label_order(model, places):
        name = model.particles[place].name
        alike = {i for i, particle in enumerate(model.particles) if particle.name == name}
        same = {place} if numbered else {order[place] for order in _exchanges(model)}
        symbols.append(SYMBOLS[name] + (_SUBSCRIPTS[min(same)] if same != alike else ""))
    return "".join(symbols)


def _respects_bodies(model: IsobarModel, places: Places) -> bool:
    """Whether a group lies inside a narrow isobar, or has all or none of each one's particles."""
    own = set(places)
    return all(own <= set(x) or own >= set(x) or own.isdisjoint(x) for x in model.bodies)


def _decay_of(model: IsobarModel, isobar: Branch) -> tuple[str, _Group]:
    """The label and the analyser of an isobar's decay. That is its larger part, or its first."""
    label = group_label(model, isobar.places)
    if len(isobar.daughters) == 3:
        return f"n({label})", _Group(isobar.places, isobar.leaves[:2], is_normal=True)
    if len(isobar.places) == 2:
        return f"H({label})", _Group(isobar.places, (_in_label_order(model, isobar.places)[0],))
    parts = [daughter.places for daughter in isobar.daughters]
    part = min(parts, key=lambda places: (-len(places), group_label(model, places)))
    return f"H({group_label(model, part)} in {label})", _Group(isobar.places, part)


def _candidates(model: IsobarModel) -> Iterator[tuple[_Kind, str, _Group]]:
    """The kind and label of the mass of each group, and of the angles of each isobar."""
    for size in range(2, len(model.places)):
        for places in combinations(model.places, size):
            if _respects_bodies(model, places):
                yield "mass", group_label(model, places), _Group(places)
    for isobar in model.isobars:
        for branch in placements(isobar, model.particles):
            if isobar.size < len(model.places) and _respects_bodies(model, branch.places):
                yield "direction", group_label(model, branch.places), _Group(branch.places)
                yield "decay", *_decay_of(model, branch)


@lru_cache(maxsize=16)
def _variables(model: IsobarModel) -> list[_Variable]:
    """The masses and then the angles, each with the groups that identical particles give it."""
    found = {}
    for kind, label, group in _candidates(model):
        groups = sorted({group.moved(order) for order in _exchanges(model)})
        place = kind != "mass", len(group.places), group_label(model, group.places), label
        found[place] = _Variable(kind, label, groups)
    return [found[key] for key in sorted(found)]


def variable_ranges(model: IsobarModel, highest: float) -> dict[str, tuple[float, float]]:
    """The name and the range of each variable, for masses of X up to `highest` in GeV."""
    ranges: dict[str, tuple[float, float]] = {}
    for kind, label, (group, *_) in _variables(model):
        if kind == "mass":
            ranges[f"m({label}) [GeV]"] = _mass_range(model, group.places, highest)
        else:
            of = f"({label})" if kind == "direction" else f"_{label}"
            ranges |= {f"cos θ{of}": (-1, 1), f"φ{of} [deg]": (-180, 180)}
    return ranges | ({"Φ [deg]": (-180, 180)} if model.has_photon_beam else {})


def _mass_range(model: IsobarModel, places: Places, highest: float) -> tuple[float, float]:
    """The masses in GeV that a group can have."""
    lowest = model.mass_of(places)
    for isobar in model.narrow:
        if isobar.places == places:
            return max(lowest, isobar.mass - NARROW_WINDOW), isobar.mass + NARROW_WINDOW
        if set(places) < set(isobar.places):
            return lowest, lowest + isobar.mass - model.mass_of(isobar.places) + NARROW_WINDOW / 3
    lowest = sum(mass for body, mass in model.bodies.items() if set(body) <= set(places))
    return lowest, lowest + max(highest - model.threshold, NARROW_WINDOW)


def _values(frames: RestFrames, kind: _Kind, group: _Group) -> list[Floats]:
    """A mass in GeV; or cos θ, and φ in degrees. A decay's axes are the group's helicity axes."""
    if kind == "mass":
        return [frames.mass(group.places)]
    flight = frames.direction((), group.places)
    if kind == "direction":
        return [flight[2], np.degrees(np.arctan2(flight[1], flight[0]))]
    path = (group.places,)
    if group.is_normal:
        analyser = frames.normal(path, *group.analyser)
    else:
        analyser = frames.momentum(path, group.analyser)
    cosine, phi = helicity_angles(flight, analyser)
    return [cosine, np.degrees(phi)]


def variable_values(model: IsobarModel, decay: Floats) -> Floats:
    """The variables (variable, group, n) of decays. One that has fewer groups is padded by NaN."""
    frames = RestFrames.of_decays(decay, model.masses)
    rows: list[Sequence[Floats]] = []
    for kind, _, groups in _variables(model):
        rows += zip(*(_values(frames, kind, group) for group in groups), strict=True)
    if model.has_photon_beam:
        rows.append([np.degrees(decay[:, -2])])
    values = np.full((len(rows), max(map(len, rows)), len(decay)), np.nan)
    for own, row in zip(values, rows, strict=True):
        own[: len(row)] = row
    return values


def _shuffled_frames(model: IsobarModel, decay: Floats) -> RestFrames:
    """The decays with their identical particles in each order by turns: a file may sort them."""
    given = decay[:, : 3 * (len(model.places) - 1)].reshape(len(decay), -1, 3)
    momenta = np.concatenate([given, -given.sum(axis=1, keepdims=True)], axis=1)
    orders = np.array(_exchanges(model))
    events = np.arange(len(decay))
    shuffled = momenta[events[:, None], orders[events % len(orders)]]
    return RestFrames.of_decays(shuffled.reshape(len(decay), -1), model.masses)


def _mass_quantiles(frames: RestFrames, bodies: dict[Places, float]) -> Floats:
    """The quantiles (n,) of the mass of all these bodies but the last, given the mass of all.

    A narrow isobar's mass varies a little, so the masses are shifted to the nominal thresholds.
    """

    def shifted_mass(own: Sequence[Places]) -> Floats:
        shift = sum(frames.mass(body) - bodies[body] for body in own)
        return frames.mass(tuple(sorted(sum(own, ())))) - shift

    listed = list(bodies)
    with np.errstate(all="ignore"):
        m, group = shifted_mass(listed), shifted_mass(listed[:-1])
        return np.nan_to_num(mass_quantiles(m, group, tuple(bodies.values())))


def _angles(model: IsobarModel, frames: RestFrames, split: Split, path: Path) -> dict[str, Floats]:
    """The angles at a split and at all below it, scaled to run from 0 to 1."""
    first, _ = split.parts
    x, y, z = frames.direction(path, first.places)
    label = group_label(model, first.places, numbered=True)
    if path:
        label += f" in {group_label(model, split.places, numbered=True)}"
    found = {f"cos θ({label})": (z + 1) / 2, f"φ({label})": np.arctan2(y, x) / (2 * np.pi) + 0.5}
    for part in split.parts:
        if part.parts:
            found |= _angles(model, frames, part, (*path, part.places))
    return found


def uniform_coordinates(model: IsobarModel, decay: Floats) -> Coordinates:
    """The masses and angles of one chain, the masses of all other groups, and each body's angle."""
    frames = _shuffled_frames(model, decay)
    independent = _angles(model, frames, whole_chain(model), ())
    further: dict[str, Floats] = {}
    chains = [model.bodies]
    for isobar in model.narrow:
        chains.append({(place,): model.masses[place] for place in isobar.places})
    for bodies in chains:
        for size in range(2, len(bodies)):
            for number, group in enumerate(combinations(bodies, size)):
                other = next(body for body in bodies if body not in group)
                label = group_label(model, sum(group, ()), numbered=True)
                quantiles = _mass_quantiles(frames, {x: bodies[x] for x in (*group, other)})
                (independent if number == 0 else further)[f"m({label})"] = quantiles
    for body in model.bodies:
        label = f"cos θ({group_label(model, body, numbered=True)})"
        if label not in independent:
            further[label] = (frames.direction((), body)[2] + 1) / 2
    if model.has_photon_beam and decay[:, -1].any():
        independent["Φ"] = decay[:, -2] / (2 * np.pi) + 0.5
    return Coordinates(independent, further)
