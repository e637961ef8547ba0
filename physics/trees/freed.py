"""Freed waves of three bodies, whose isobar has no shape but a free amplitude in each step of mass.

A name like ``0-+ 0+ [0++] pi S`` has the isobar's J^PC in brackets. Its Δ(m) is 1 inside a step and
0 outside, and both barrier factors stay in (arXiv:1710.09849). Each step is a wave of its own,
like ``0-+ 0+ [0++] pi S (0.32 to 0.36)``. Among the steps of a cell, the first reaches down to the
threshold and the last up to the kinematic limit. GeV throughout.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from argand.arrays import Complexes, Floats
from argand.errors import ConfigError
from argand.physics.barrier import barrier_squared
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.channel import Channel
from argand.physics.sparse_amplitudes import SparseAmplitudes
from argand.physics.trees.amplitudes import decay_amplitudes, term_amplitudes
from argand.physics.trees.states import MULTIPLETS, IsobarModel, State, Wave, broken_rule
from argand.physics.trees.step_names import Step, as_step
from argand.physics.trees.terms import own_channel, symmetrised
from argand.physics.trees.waves import parse_wave

_ISOBAR = re.compile(r"\[(\d)([+-])([+-]?)\]")
_LOOSE = re.compile(r"(\d+[+-]{1,2})\s*(-?\d+[+-])\s*(\[\d[+-]{1,2}\])\s*(pi|k|eta'?)\s*([a-z])")
WIDTH = 0.04  # of a step, by default
# By default, steps are finer where a narrow state lies: from, to, and their width. Those of ππ
# are COMPASS's, as recalled.
_FINER = {
    ("pi", "pi", 0): (0.92, 1.08, 0.01),
    ("pi", "pi", 1): (0.64, 0.92, 0.02),
    ("K", "pi", 1): (0.80, 1.00, 0.01),
}
_SLIVER = WIDTH / 2  # a smaller gap beside the given edges joins the step next to it
_DECIMALS = 5  # of an edge
_NODES = 16  # in a step
_CELL_NODES = 5  # across a cell's masses


@lru_cache(maxsize=4096)
def freed_label(name: str) -> str:
    """The isobar of a freed wave or of its step, like "[1--]"; empty for any other wave."""
    words = name.split()
    return words[2] if len(words) >= 5 and _ISOBAR.fullmatch(words[2]) else ""


def freed_spelling(name: str) -> str:
    """A freed wave in any letter case and spacing as argand writes it; any other as it is."""
    match = _LOOSE.fullmatch(name.replace("−", "-").lower().strip())
    if not match:
        return name
    *first, bachelor, orbital = match.groups()
    return " ".join([*first, bachelor.replace("k", "K"), orbital.upper()])


def _is_alike(isobar: State, other: State) -> bool:
    """Whether two isobars have the same daughters and quantum numbers."""

    def numbers(state: State) -> tuple[object, ...]:
        return sorted(x.name for x in state.daughters), state.spin, state.isospin

    return numbers(isobar) == numbers(other)


def _freed_isobar(model: IsobarModel, label: str, bachelor: str) -> State:
    """The state of the two particles beside the bachelor. It has the radius of any known one."""
    multiplets = [particle.multiplet for particle in model.particles]
    if len(multiplets) != 3:
        raise ConfigError("only a final state of three bodies has freed waves.")
    if bachelor not in multiplets:
        raise ConfigError(f'"{bachelor}" is none of {", ".join(dict.fromkeys(multiplets))}.')
    multiplets.remove(bachelor)
    a, b = (MULTIPLETS[name] for name in sorted(multiplets, key=lambda name: name == "pi"))
    spin, parity, c_parity = _ISOBAR.findall(label)[0]
    g_parity = a.g_parity * b.g_parity
    if bool(c_parity) != bool(g_parity):
        raise ConfigError(f"a pair of {a.name} and {b.name} has {'a' if g_parity else 'no'} C.")
    isospin = 0.5 if not g_parity else 0 if int(f"{c_parity}1") == g_parity else 1
    state = State(label, int(spin), int(f"{parity}1"), isospin, g_parity, (a, b), L=int(spin))
    if rule := broken_rule(state):
        raise ConfigError(f"{label} is impossible: {rule}.")
    radii = [isobar.radius for isobar in model.isobars if _is_alike(isobar, state)]
    return replace(state, radius=[*radii, model.radius][0])


@lru_cache(maxsize=1024)
def parse_freed(model: IsobarModel, name: str) -> Wave:
    """The freed wave of this name, or of this step. Its isobar has no shape."""
    step = as_step(name)
    name = step.wave if step else name
    try:
        isobar = _freed_isobar(model, freed_label(name), name.split()[3])
    except ConfigError as error:
        raise ConfigError(f'"{name}": {error}') from None
    return parse_wave(replace(model, isobars=(*model.isobars, isobar)), name)


def known_isobars(model: IsobarModel, name: str) -> list[State]:
    """The reaction's own isobars that a freed wave can hold."""
    freed, _ = parse_freed(model, name).state.daughters
    return [isobar for isobar in model.isobars if isobar.shape and _is_alike(isobar, freed)]


def fixed_shape_waves(model: IsobarModel, name: str) -> list[str]:
    """The waves that a freed one stands for, with each of its `known_isobars`."""
    return [name.replace(freed_label(name), x.name) for x in known_isobars(model, name)]


def pair_channel(model: IsobarModel, name: str) -> tuple[Channel, float]:
    """The decay of a freed wave's isobar, and the bachelor's mass. Of several, the lightest."""
    terms = symmetrised(parse_freed(model, name).state, model.particles)
    pair, bachelor = min(
        (x.tree.daughters for x in terms), key=lambda x: model.mass_of(x[0].leaves)
    )
    return own_channel(pair, model.particles), model.mass_of(bachelor.leaves)


def make_steps(
    model: IsobarModel, name: str, highest: float, width: float | None, edges: Sequence[float] = ()
) -> dict[Step, float]:
    """The steps of a freed wave, each with the mass of X from which it is fitted.

    They have the given `edges`, or else this `width`, or else the default ones. They end where X
    has the mass `highest`. One more step fills any gap below the given edges, and one above them.
    """
    channel, bachelor = pair_channel(model, name)
    threshold = sum(channel.masses)
    if not edges:
        origin, size = math.ceil(100 * threshold) / 100, width or WIDTH
        edges = (origin + size * np.arange(max((highest - origin) / size, 0) + 2)).tolist()
        isobar, _ = parse_freed(model, name).state.daughters
        a, b = isobar.daughters
        finer = _FINER.get((a.name, b.name, isobar.spin))
        if finer and not width:
            edges = [*edges, *np.arange(*finer)]
    lowest, limit = round(threshold, _DECIMALS), round(float(highest - bachelor), _DECIMALS)
    rising = np.unique(np.round(edges, _DECIMALS))
    inner = rising if rising[0] > lowest + _SLIVER else rising[1:]
    steps = [Step(name, *pair) for pair in pairwise([lowest, *inner[inner > lowest].tolist()])]
    opening = {step: (step.low + step.high) / 2 + bachelor for step in steps}
    if steps and steps[-1].high + _SLIVER < limit:
        opening[Step(name, steps[-1].high, limit)] = steps[-1].high + _SLIVER + bachelor
    return {x: m if i else 0.0 for i, (x, m) in enumerate(opening.items()) if m < highest or not i}


def steps_by_wave(names: Sequence[str]) -> dict[str, dict[int, Step]]:
    """For each freed wave among the names, its steps by their places there, in rising order."""
    found = defaultdict(list)
    for place, name in enumerate(names):
        if freed_label(name) and (step := as_step(name)):
            found[step.wave].append((step, place))
    return {wave: {place: step for step, place in sorted(own)} for wave, own in found.items()}


def step_amplitudes(model: IsobarModel, names: Sequence[str], decay: Floats) -> SparseAmplitudes:
    """The unnormalised Ψ of waves of which some are steps. Each term has its own pair's step."""
    freed = steps_by_wave(names)
    fixed = [i for i in range(len(names)) if all(i not in steps for steps in freed.values())]
    values, masses, owners = term_amplitudes(model, [parse_freed(model, x) for x in freed], decay)
    waves = np.empty(masses.shape, np.int32)
    for number, steps in enumerate(freed.values()):
        slots = np.flatnonzero(owners == number)
        edges = [step.low for step in steps.values()][1:]
        waves[slots] = np.array(list(steps))[np.searchsorted(edges, masses[slots], side="right")]
        for i, slot in enumerate(slots):
            for later in slots[i + 1 :]:
                shared = values[later] * (waves[later] == waves[slot])
                values[slot] += shared
                values[later] -= shared
    dense = np.empty((0, *values.shape[1:]), complex)
    if fixed:
        dense = decay_amplitudes(model, [names[i] for i in fixed], decay)
    return SparseAmplitudes(len(names), dense, np.array(fixed, int), values, waves)


class StepNodes(NamedTuple):
    """The isobar's masses (step, node), and weights there that sum to 1 in each step."""

    masses: Floats
    weights: Floats

    def mean(self, values: Complexes) -> Complexes:
        """The mean (step,) of a shape's values at the masses."""
        return (self.weights * values).sum(axis=1)


def step_nodes(model: IsobarModel, steps: Sequence[Step], low: float, high: float) -> StepNodes:
    """The nodes of one wave's steps in a cell between two masses, with the weight p k F_L² F_S²."""
    state = parse_freed(model, steps[0].wave).state
    channel, bachelor = pair_channel(model, steps[0].wave)
    edges = np.array([sum(channel.masses), *(step.low for step in steps[1:]), high - bachelor])
    x, weights = roots_legendre(_NODES)
    masses = edges[:-1, None] + np.diff(edges)[:, None] * (x + 1) / 2
    k = breakup(masses, *channel.masses)
    m = low + (high - low) * (np.arange(_CELL_NODES)[:, None, None] + 0.5) / _CELL_NODES
    p = breakup(np.maximum(m, masses + bachelor), masses, bachelor)
    weights = weights * k * barrier_squared(k, channel.L, channel.radius)
    weights = weights * (p * barrier_squared(p, state.L, state.radius)).sum(axis=0)
    return StepNodes(masses, weights / weights.sum(axis=1, keepdims=True))


def own_barrier(nodes: StepNodes, freed: Channel, own: Channel) -> StepNodes:
    """The nodes for an isobar whose `own` radius may differ from that of the `freed` one."""
    k = breakup(nodes.masses, *freed.masses)
    ratio = barrier_squared(k, own.L, own.radius) / barrier_squared(k, own.L, freed.radius)
    return nodes._replace(weights=nodes.weights * np.sqrt(ratio))
