"""The waves of a decay tree: their names, the rules that forbid one, and all that are allowed.

A name is ``JPC Mε a b L[S]``, as in ``1++ 0+ rho(770) pi S`` or ``2-+ 0+ a1(1260) rho(770) S2``.
A strange system has no C.
"""

import re
from collections.abc import Collection, Iterator
from itertools import combinations_with_replacement, product

from argand.errors import ConfigError, suggest
from argand.physics.reaction import FLAT
from argand.physics.spin import ORBITALS
from argand.physics.trees.states import IsobarModel, State, Wave, broken_rule, orbital_and_spin
from argand.physics.trees.terms import symmetrised

_NAME = re.compile(r"(\d\d?)([+-])([+-]?) (-?\d\d?)([+-]) (\S+) (\S+) (\S+)")
_SIGNS = {1: "+", -1: "-"}


def _sign(text: str) -> int:
    return 1 if text == "+" else -1


def _c_parity(state: State) -> int:
    """C = G (−1)^I of a system that is not strange."""
    return state.g_parity * (-1) ** int(state.isospin)


def wave_name(wave: Wave) -> str:
    """The name of a wave."""
    x = wave.state
    a, b = x.daughters
    c_parity = "" if x.is_strange else _SIGNS[_c_parity(x)]
    orbital = ORBITALS[x.L] + (str(x.S) if a.spin and b.spin else "")
    production = f"{wave.M}{_SIGNS[wave.reflectivity]}"
    return f"{x.spin}{_SIGNS[x.parity]}{c_parity} {production} {a.name} {b.name} {orbital}"


def _system(
    model: IsobarModel,
    J: int,
    parity: int,
    c_parity: int,
    pair: tuple[State, State],
    L: int,
    S: int,
) -> State:
    """The state of X. Its isospin is ½ if it is strange, and else follows from C = G (−1)^I."""
    g_parity = model.g_parity
    isospin = 0.5 if g_parity == 0 else 0 if c_parity == g_parity else 1
    return State("X", J, parity, isospin, g_parity, pair, L, S, model.radius)


def _impossible_decay(model: IsobarModel, x: State) -> str:
    """The rule that the decay of X breaks; empty if there is none."""
    a, b = x.daughters
    if abs(model.isospin_3) > x.isospin:
        return f"a charged system has isospin 1, so these mesons have C = {_SIGNS[-x.g_parity]}"
    for isobar in model.narrow:
        if not x.contains(isobar.name):
            return f"the events hold the peak of {isobar.name}, so every wave must decay through it"
    if rule := broken_rule(x):
        return rule
    if not symmetrised(x, model.particles):
        names = " ".join(particle.name for particle in model.particles)
        return f"{a.name} and {b.name} of isospin {x.isospin:g} cannot end in {names}"
    return ""


def _impossible_production(model: IsobarModel, wave: Wave) -> str:
    """The rule that the wave's M and reflectivity break; empty if there is none."""
    x = wave.state
    if abs(wave.M) > x.spin:
        return "M exceeds J"
    if model.has_photon_beam:
        return ""
    if wave.M < 0:
        return "a pion or kaon beam has M ≥ 0"
    if wave.M == 0 and wave.reflectivity != -x.parity * (-1) ** x.spin:
        return "with M = 0, this J^P has the opposite reflectivity"
    return ""


def _example(model: IsobarModel) -> str:
    return '"1+ 0+ rho(770) K S"' if model.g_parity == 0 else '"1++ 0+ rho(770) pi S"'


def parse_wave(model: IsobarModel, name: str) -> Wave:
    """The wave of this name. One that is forbidden is refused with the rule that forbids it."""
    match = _NAME.fullmatch(name)
    if not match:
        raise ConfigError(
            f'"{name}" is no wave name. Write "JPC Mε isobar daughter L", as in {_example(model)}, '
            'or "flat".'
        )
    J, P, C, M, reflectivity, first, second, orbital = match.groups()
    states = model.states
    for daughter in (first, second):
        if daughter not in states:
            hint = suggest(daughter, states)
            raise ConfigError(f'"{name}" has the unknown isobar or particle "{daughter}". {hint}')
    if bool(C) == (model.g_parity == 0):
        rule = "A strange system has no C" if C else "Give C after the parity"
        raise ConfigError(f'"{name}" is no wave name. {rule}, as in {_example(model)}.')
    a, b = states[first], states[second]
    if b.daughters and not a.daughters:
        raise ConfigError(f'"{name}" is no wave name. The isobar comes first: "{second} {first}".')
    try:
        L, S = orbital_and_spin(orbital, a, b)
    except ConfigError as error:
        raise ConfigError(f'"{name}" is no wave name: {error}') from None
    x = _system(model, int(J), _sign(P), _sign(C), (a, b), L, S)
    wave = Wave(x, int(M), _sign(reflectivity))
    if rule := _impossible_decay(model, x) or _impossible_production(model, wave):
        raise ConfigError(f'"{name}" is impossible: {rule}.')
    if wave_name(wave) != name:
        raise ConfigError(f'"{name}" is no wave name. Write "{wave_name(wave)}".')
    return wave


def standard_name(model: IsobarModel, name: str) -> str:
    """A name in any letter case and spacing as argand writes it; else the name as it is."""
    text = "".join(name.split()).replace("−", "-").lower()
    signs = "[+-]" if model.g_parity == 0 else "[+-]{2}"
    match = re.fullmatch(rf"(\d+{signs})(-?\d+[+-])(.+)([a-z]\d*)", text)
    if not match:
        return FLAT if text == FLAT else name
    spin_parity, production, daughters, orbital = match.groups()
    pairs = [pair for pair in product(model.states, repeat=2) if "".join(pair).lower() == daughters]
    if len(pairs) != 1 or (model.g_parity == 0 and re.match(r"\s*\d+[+-]{2}\s", name)):
        return name
    return " ".join([spin_parity, production, *pairs[0], orbital.upper()])


def _decays(model: IsobarModel, max_J: int, max_L: int) -> Iterator[State]:
    """Each allowed state of X, with its decay."""
    c_parities = (0,) if model.g_parity == 0 else (1, -1)
    for a, b in combinations_with_replacement(model.states.values(), 2):
        if a.size + b.size != len(model.particles):
            continue
        for L, S in product(range(max_L + 1), range(abs(a.spin - b.spin), a.spin + b.spin + 1)):
            parity = a.parity * b.parity * (-1) ** L
            for J, c_parity in product(range(abs(L - S), min(L + S, max_J) + 1), c_parities):
                x = _system(model, J, parity, c_parity, (a, b), L, S)
                if not _impossible_decay(model, x):
                    yield x


def allowed_waves(
    model: IsobarModel, max_J: int, max_L: int, max_M: int, reflectivities: Collection[int]
) -> list[str]:
    """The names of all waves up to these J, L and |M|, by reflectivity, J^PC, M and decay."""
    waves = [
        Wave(x, M, reflectivity)
        for x in _decays(model, max_J, max_L)
        for M, reflectivity in product(range(-max_M, max_M + 1), reflectivities)
    ]
    allowed = [wave for wave in waves if not _impossible_production(model, wave)]
    allowed.sort(
        key=lambda w: (-w.reflectivity, w.state.spin, w.state.parity, w.state.isospin, w.M)
    )
    return [wave_name(wave) for wave in allowed]
