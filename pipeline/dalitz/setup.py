"""From the config of a Dalitz analysis to its decay and its amplitude model."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.config.common import Floating, Shaped
from argand.config.dalitz import BinnedWave, DalitzConfig, Isobar
from argand.config.load import Analysis, dotted
from argand.datasets.wave_table import WAVE_TABLES, table_values
from argand.errors import ConfigError, suggest
from argand.fitting.parameters import Parameter
from argand.inputs import make_parameter, make_shape
from argand.physics.dalitz.conventions import Conventions
from argand.physics.dalitz.decay import Decay, Pair
from argand.physics.dalitz.isobar import Radial
from argand.physics.dalitz.knots import Knots
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import BinnedTerm, IsobarTerm, Term, real_pairs

Dalitz = Analysis[DalitzConfig]


@cache
def _particles() -> dict[str, Any]:
    from particle import Particle

    return {p.name: p for p in Particle.all() if p.mass}


def _pdg_mass(name: str) -> float:
    known = _particles()
    if name not in known:
        alike = [
            x
            for x in known
            if re.sub(r"[()_]", "", x).lower() == re.sub(r"[()_]", "", name).lower()
        ]
        raise ConfigError(
            f'"{name}" is unknown. {suggest(name, alike or known)} Or give reaction.masses.'
        )
    if known[name].J != 0:
        raise ConfigError(f'"{name}" has spin. The parent and its daughters must have none.')
    return float(known[name].mass) / 1000


def make_decay(analysis: Dalitz) -> Decay:
    table = analysis.config.reaction
    names = [table.parent, *table.final_state]
    for name in table.masses.keys() - set(names):
        raise analysis.error(
            "reaction.masses", f'"{name}" is not in this decay. {suggest(name, names)}'
        )
    with analysis.blame("reaction"):
        parent, *masses = (table.masses.get(name) or _pdg_mass(name) for name in names)
    charges = [{"+": 1, "-": -1, "0": 0}.get(name[-1:]) for name in names]
    if None not in charges and charges[0] != sum(filter(None, charges[1:])):
        raise analysis.error("reaction.final_state", f"does not have the charge of {table.parent}.")
    if not sum(masses) < parent < 200:
        raise analysis.error(
            "reaction", "the parent must outweigh its daughters, with masses in GeV."
        )
    return Decay(parent, tuple(masses), tuple(table.final_state))


def make_conventions(analysis: Dalitz) -> Conventions:
    return Conventions(
        **{key: getattr(analysis.config.reaction, key) for key in vars(Conventions())}
    )


def make_pair(decay: Decay, places: list[int], spin: int) -> Pair:
    a, b = places[0] - 1, places[1] - 1
    if decay.names[a] == decay.names[b] and spin % 2:
        raise ConfigError(f"two {decay.names[a]} cannot have the odd spin {spin}.")
    return a, b


def make_radial(
    analysis: Dalitz, name: str, table: Shaped, pair: Pair, spin: int, *, gaussian: bool = False
) -> tuple[Radial, dict[str, Parameter]]:
    """A line shape with its barriers, tried once at its start values."""
    decay, (shape, parameters) = make_decay(analysis), make_shape(name, table)
    radial = Radial(decay, pair, spin, shape, make_conventions(analysis), gaussian)
    masses = np.sqrt(np.linspace(*decay.limits(pair), 12)[1:-1])
    if gaussian and (spin or "mass" not in parameters):
        raise ConfigError("the Gaussian form factor is for a resonance of spin 0 that has a mass.")
    for key in parameters.keys() & {"mass", "width", "real", "imag", "g", "g2", "g3"}:
        if abs(parameters[key].start) > 2 * decay.parent:
            raise ConfigError(f"{key} is far larger than the plot. Write it in GeV.")
    for i in "23":
        if (
            table.shape == "flatte"
            and len({key in parameters for key in (f"g{i}", f"m{i}a", f"m{i}b")}) > 1
        ):
            raise ConfigError(
                f"give g{i} with its daughter masses m{i}a and m{i}b, or none of them."
            )
    if table.shape == "pole" and parameters["imag"].start >= 0:
        raise ConfigError("imag must be negative: the pole is real + i·imag.")
    with np.errstate(all="ignore"):
        values = radial(masses, radial.channel, **{key: p.start for key, p in parameters.items()})
    if not np.isfinite(values).all():
        raise ConfigError(
            'the shape is not finite on the plot. Below threshold, use "flatte" or "pole".'
        )
    return radial, parameters


def _isobar(analysis: Dalitz, name: str, table: Isobar) -> IsobarTerm:
    pair = make_pair(make_decay(analysis), table.pair or [1, 2], table.spin)
    radial, shape = make_radial(
        analysis, name, table, pair, table.spin, gaussian=table.form_factor == "gaussian"
    )
    # The narrow peaks of a Dalitz plot are known well, so their starts scatter only on request.
    shape = {
        k: p if k in table.numbers and table.numbers[k].scatter else replace(p, scatter=None)
        for k, p in shape.items()
    }
    polar = not (table.re or table.im)
    first, second = (
        make_parameter(f"{name}.{key}", getattr(table, key) or Floating(start=start))
        for key, start in zip(
            ("magnitude", "phase") if polar else ("re", "im"), (1.0, 0.0), strict=True
        )
    )
    return IsobarTerm(name, radial, (first, second), polar, shape, table.pair is not None)


def table_path(analysis: Dalitz, name: str, key: str) -> Path:
    return WAVE_TABLES.get(name) or analysis.existing(
        name, key, f"Give a file. {suggest(name, WAVE_TABLES)}"
    )


def _binned(analysis: Dalitz, name: str, table: BinnedWave) -> BinnedTerm:
    decay, s = make_decay(analysis), np.array(table.knots)
    pair = make_pair(decay, table.pair, table.spin)
    first, last = decay.limits(pair)
    if s[1] <= first or s[-2] >= last:
        raise ConfigError(
            f"knots are squared masses, and this pair covers {first:.4g} to {last:.4g} GeV²."
        )
    if max(table.fixed_knots, default=0) >= len(s):
        raise ConfigError(f"fixed_knots count from 0 to {len(s) - 1}.")
    low, high = table.range or (-np.inf, np.inf)
    knots, start = Knots(s, table.interpolation, table.ends, (low, high)), np.ones(len(s), complex)
    if table.start:
        at, magnitude, degrees = table_values(table_path(analysis, table.start, ""))
        start = np.interp(s, at, magnitude) * np.exp(
            1j * np.interp(s, at, np.unwrap(np.radians(degrees)))
        )
    labels = [
        (part, i)
        for part in (("magnitude", "phase") if knots.polar else ("re", "im"))
        for i in range(len(s))
    ]
    parameters = [
        Parameter(f"{name}.{part}[{i}]", value, i not in table.fixed_knots)
        for (part, i), value in zip(labels, real_pairs(start, polar=knots.polar), strict=True)
    ]
    return BinnedTerm(name, pair, table.spin, knots, parameters)


def make_model(analysis: Dalitz) -> tuple[DalitzModel, Floats]:
    """The amplitude of ``[components]``, and the start values of its parameters."""
    terms: list[Term] = []
    decay = make_decay(analysis)
    for name, table in analysis.need(analysis.config.components or None, "components").items():
        with analysis.blame(dotted("components", name)):
            terms.append(
                _binned(analysis, name, table)
                if isinstance(table, BinnedWave)
                else _isobar(analysis, name, table)
            )
    model = DalitzModel(
        decay, make_conventions(analysis), terms, analysis.config.stage1.integration_order
    )
    return model, np.array([p.start for term in terms for p in term.parameters])


def require_reference(analysis: Dalitz, model: DalitzModel) -> None:
    """The likelihood sees neither the overall size nor the overall phase."""
    for term in model.terms:
        size = len(term.knots.s) if isinstance(term, BinnedTerm) else 1
        pairs = zip(term.parameters[:size], term.parameters[size:], strict=False)
        if any(not (a.free or b.free) and (a.start or b.start) for a, b in pairs):
            return
    raise analysis.error(
        "components", "fix one coupling as the reference: magnitude = 1, phase = 0."
    )
