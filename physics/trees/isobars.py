"""From the declarations of isobars to their states, each checked against the rules of its decay."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np

from argand.errors import ConfigError, suggest
from argand.physics.lineshapes.registry import SHAPES, Shape, shape_keys
from argand.physics.trees.curves import IsobarPhaseSpace
from argand.physics.trees.presets import PRESETS, Declaration
from argand.physics.trees.shapes import ISOBAR_SHAPES, NARROW
from argand.physics.trees.states import (
    MULTIPLETS,
    LineShape,
    Particle,
    State,
    broken_rule,
    orbital_and_spin,
)
from argand.physics.trees.terms import own_channel, placements

_NARROW_KEYS = "particles", "nominal_q"
_OWN_KEYS = {"decay", "spin", "isospin", "shape", "mass", "q_r", *_NARROW_KEYS}  # of no shape
Q_R = 0.1973  # GeV, for a radius of 1 fm
_HEAVIEST = 20  # GeV; a larger mass or width is taken to be in MeV
_PROBES = np.linspace(0.01, 3, 300)  # GeV above its threshold, where a shape must be finite


class _IsobarError(ConfigError):
    """A fault of one declaration, whose message already names that isobar."""


def isobar_shapes(keys: Collection[str], shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """All shapes of an isobar with these keys. "flatte" is the general one if they include `g`."""
    return {**shapes, **ISOBAR_SHAPES} | ({"flatte": shapes["flatte"]} if "g" in keys else {})


def _shape_named(table: Declaration, shapes: Mapping[str, Shape]) -> Shape:
    """The shape of a declaration."""
    known = isobar_shapes(table, shapes)
    name = table.get("shape")
    if name in ISOBAR_SHAPES and name in shapes and name not in SHAPES:
        raise ConfigError(f'a plugin and argand both have the shape "{name}". Rename yours.')
    if name not in known:
        hint = suggest(name or "", [*known, NARROW])
        raise ConfigError(f'the shape "{name}" is unknown. {hint}' if name else "give its shape.")
    return known[name]


def _completed(name: str, table: Declaration, shapes: Mapping[str, Shape]) -> Declaration:
    """The declaration itself if it has a decay, and else its preset with these changes."""
    if "decay" in table:
        return table
    if name not in PRESETS:
        raise ConfigError(f"give its decay, or name a preset. {suggest(name, PRESETS)}")
    changed = PRESETS[name] | table
    kept = _OWN_KEYS | table.keys()
    if changed["shape"] != NARROW:
        kept |= shape_keys(_shape_named(changed, shapes)).keys()
    return {key: value for key, value in changed.items() if key in kept}


def _two_body_state(name: str, table: Declaration, a: State, b: State, orbital: str) -> State:
    """The state that decays to a and b. A spin or an isospin that is left out must be the only."""
    if a.is_strange and b.is_strange:
        raise ConfigError("a decay to two kaons is not covered.")
    if table.get("isospin", 0) > 1:
        raise ConfigError("an isospin above 1 is not covered.")
    L, S = orbital_and_spin(orbital, a, b)
    parity = a.parity * b.parity * (-1) ** L
    g_parity = a.g_parity * b.g_parity
    spins = [table["spin"]] if "spin" in table else range(abs(L - S), L + S + 1)
    isospins = [table["isospin"]] if "isospin" in table else [0, 1] if g_parity else [0.5]
    states = [
        State(name, spin, parity, isospin, g_parity, (a, b), L, S)
        for spin, isospin in product(spins, isospins)
    ]
    allowed = [state for state in states if not broken_rule(state)]
    if not allowed:
        raise ConfigError(f'"{table["decay"]}" is impossible: {broken_rule(states[0])}.')
    for key in ("spin", "isospin"):
        choices = sorted({getattr(state, key) for state in allowed})
        if len(choices) > 1:
            raise ConfigError(f"give its {key}, which may be {' or '.join(map(str, choices))}.")
    return allowed[0]


def _omega_state(name: str, table: Declaration) -> State:
    """The state that decays to π⁺π⁻π⁰ with no isobar in between."""
    if table.get("spin", 1) != 1 or table.get("isospin", 0) != 0:
        raise ConfigError(
            '"pi pi pi" is the decay of an ω, with spin 1 and isospin 0. Let any other state '
            'decay through an isobar, as in "rho(770) pi S".'
        )
    return State(name, 1, -1, 0, -1, (MULTIPLETS["pi"],) * 3, L=1)


def _as_narrow(state: State, table: Declaration, particles: tuple[Particle, ...]) -> State:
    """The state at the places that its `particles` give, counted from 1."""
    further = sorted(table.keys() - _OWN_KEYS)
    if further:
        raise ConfigError(f'a narrow isobar has no key "{further[0]}". Remove it.')
    possible = {branch.places for branch in placements(state, particles)}
    written = " or ".join(str([place + 1 for place in places]) for places in sorted(possible))
    places = tuple(sorted(place - 1 for place in table.get("particles", [])))
    if not possible or state.size == len(particles):
        raise ConfigError("a narrow isobar must be a part of reaction.final_state.")
    if places not in possible:
        raise ConfigError(f"give the places of its particles in the files: particles = {written}.")
    if state.mass <= sum(particles[place].mass for place in places):
        raise ConfigError("the mass must lie above that of its particles.")
    return replace(state, places=places, has_nominal_q=table.get("nominal_q", False))


def _line_shape(table: Declaration, shapes: Mapping[str, Shape]) -> LineShape:
    """The shape with its constants. The isobar's `mass` is one, if the shape has that key."""
    for key in table.keys() & _NARROW_KEYS:
        raise ConfigError(f'{key} is for shape = "narrow". Other isobars are symmetrised.')
    function = _shape_named(table, shapes)
    keys = shape_keys(function)
    for key in table.keys() - _OWN_KEYS - keys.keys():
        hint = suggest(key, [*keys, *sorted(_OWN_KEYS)])
        raise ConfigError(f'"{table["shape"]}" has no key "{key}". {hint}')
    for key, is_required in keys.items():
        if is_required and key not in table:
            raise ConfigError(f'"{table["shape"]}" needs the key "{key}". Add it.')
    if not 0 < table.get("width", 1) < _HEAVIEST:
        raise ConfigError("the width must be positive, and in GeV.")
    return LineShape(function, tuple((key, table[key]) for key in keys if key in table))


def _with_shape(state: State, shape: LineShape, particles: tuple[Particle, ...]) -> State:
    """The state with its shape, once that has proved to be finite for these particles."""
    name = shape.function.__name__
    if name.startswith("running_width") and state.size > 2:
        raise ConfigError('a running width needs two particles as daughters. Use "constant_width".')
    branches = placements(state, particles)
    if branches:
        shape = replace(shape, phase_space=IsobarPhaseSpace(state, particles, branches[0].places))
    state = replace(state, shape=shape)
    for branch in placements(state, particles):
        threshold = sum(particles[place].mass for place in branch.places)
        with np.errstate(all="ignore"):
            values = shape(threshold + _PROBES, own_channel(branch, particles))
        if not (np.isfinite(values).all() and values.any()):
            remedy = "Check its constants."
            if state.mass <= threshold:
                remedy = 'The mass lies below that of its particles: use "constant_width".'
            raise ConfigError(f'"{name}" is zero or not finite. {remedy}')
    return state


@dataclass
class _Declared:
    """The declarations, the states that are made of them so far, and those that are begun."""

    tables: Mapping[str, Declaration]
    particles: tuple[Particle, ...]
    q_r: float | None
    shapes: Mapping[str, Shape]
    states: dict[str, State] = field(default_factory=dict)
    begun: set[str] = field(default_factory=set)

    def state(self, name: str) -> State:
        """The state of a multiplet, a declared isobar or a preset, made after its daughters."""
        if name in MULTIPLETS:
            return MULTIPLETS[name]
        if name in self.states:
            return self.states[name]
        if name in self.begun:
            raise ConfigError(f'its decay leads back to "{name}". Mend the circle.')
        known = [*self.tables, *PRESETS, *MULTIPLETS]
        if name not in known:
            raise ConfigError(f'its daughter "{name}" is unknown. {suggest(name, known)}')
        self.begun.add(name)
        try:
            self.states[name] = self._make(name)
        except _IsobarError:
            raise
        except ConfigError as error:
            raise _IsobarError(f'"{name}": {error}') from None
        return self.states[name]

    def _make(self, name: str) -> State:
        table = _completed(name, self.tables.get(name, {}), self.shapes)
        words = table["decay"].split()
        if len(words) != 3:
            raise ConfigError('write the decay as two daughters and L, like "K pi P".')
        if words == ["pi"] * 3:
            state = _omega_state(name, table)
        else:
            a, b, orbital = words
            state = _two_body_state(name, table, self.state(a), self.state(b), orbital)
        if not 0 < table.get("mass", 0) < _HEAVIEST:
            raise ConfigError("give its mass in GeV. For a shape with no mass, give a typical one.")
        q_r = self.tables.get(name, {}).get("q_r") or self.q_r or table.get("q_r", Q_R)
        state = replace(state, mass=table["mass"], radius=1 / q_r)
        if table.get("shape") == NARROW:
            return _as_narrow(state, table, self.particles)
        return _with_shape(state, _line_shape(table, self.shapes), self.particles)


def make_isobars(
    tables: Mapping[str, Declaration],
    particles: tuple[Particle, ...],
    q_r: float | None,
    shapes: Mapping[str, Shape] = SHAPES,
) -> tuple[State, ...]:
    """The declared isobars in their order, and then any presets that they decay to.

    `q_r` = 1/radius in GeV is that of the isobars which give none of their own. Without it,
    a preset has its own, and any other `Q_R`.
    """
    for name in tables:
        if name in MULTIPLETS or len(name.split()) != 1:
            raise ConfigError(f'"{name}": choose a name that has no space, and is no particle\'s.')
    declared = _Declared(tables, particles, q_r, shapes)
    listed = {name: declared.state(name) for name in tables}
    isobars = tuple((listed | declared.states).values())
    for first, second in combinations(isobars, 2):
        if set(first.places) & set(second.places):
            raise ConfigError(
                f'"{first.name}" and "{second.name}" are both narrow, and share a particle. Give '
                "one of them a width."
            )
    return isobars
