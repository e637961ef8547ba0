"""From the config of a Dalitz analysis to its decay and its amplitude model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.config.common import Floating, Shaped
from argand.config.dalitz import BinnedWave, Coupling, DalitzConfig, Isobar
from argand.config.load import Analysis, dotted
from argand.config.parameters import make_parameter, make_shape
from argand.config.particles import particle_masses
from argand.config.plugins import known_shapes
from argand.datasets.samples import labelled
from argand.datasets.wave_table import WAVE_TABLES, table_values
from argand.errors import ConfigError, suggest
from argand.fitting.parameters import Parameter
from argand.physics.dalitz.conventions import Conventions
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.physics.dalitz.isobar import Radial
from argand.physics.dalitz.knots import Knots
from argand.physics.lineshapes.registry import ANGLE_KEYS
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.region import Region, Veto
from argand.stage1_massindep.dalitz.results import CoherenceRequest
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    IsobarTerm,
    Term,
    from_polar,
    interpolate_polar,
    is_reference,
    real_pairs,
)

Dalitz = Analysis[DalitzConfig]


def make_decay(analysis: Dalitz) -> Decay:
    table = analysis.config.reaction
    names = [table.parent, *table.final_state]
    parent, *masses = particle_masses(analysis, names)
    charges = [{"+": 1, "-": -1, "0": 0}.get(name[-1:]) for name in names]
    if None not in charges and charges[0] != sum(filter(None, charges[1:])):
        raise analysis.error("reaction.final_state", f"does not have the charge of {table.parent}.")
    if not sum(masses) < parent < 200:
        raise analysis.error(
            "reaction", "the parent must outweigh its daughters, with masses in GeV."
        )
    return Decay(parent, tuple(masses), tuple(table.final_state))


def make_region(analysis: Dalitz) -> Region:
    """The part of the plot that ``[vetoes]`` and ``stage1.edge_cut`` leave."""
    decay, vetoes = make_decay(analysis), {}
    for name, table in analysis.config.vetoes.items():
        pair = table.pair[0] - 1, table.pair[1] - 1
        (first, last), (low, high) = decay.mass_range(pair), table.mass
        if high <= first or low >= last or (low <= first and high >= last):
            raise analysis.error(
                dotted("vetoes", name, "mass"),
                f"must cut a part out of this pair's {first:.4g} to {last:.4g} GeV. Write masses "
                "in GeV, not squared.",
            )
        vetoes[name] = Veto(pair, max(low, 0.0), high)
    return Region(decay, analysis.config.stage1.edge_cut, vetoes)


def square_pair(analysis: Dalitz) -> Pair:
    """The pair of the square plot: the config's, or else two identical daughters, or else 12."""
    reaction = analysis.config.reaction
    names = reaction.final_state
    identical = [(a, b) for a, b in PAIRS if names[a] == names[b]]
    if identical and "square_pair" not in reaction.model_fields_set:
        return identical[0]
    return reaction.square_pair[0] - 1, reaction.square_pair[1] - 1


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
    analysis: Dalitz,
    name: str,
    table: Shaped,
    pair: Pair,
    spin: int,
    *,
    gaussian: bool = False,
    shared: Mapping[str, Parameter] | None = None,
) -> tuple[Radial, dict[str, Parameter]]:
    """A line shape with its barriers, tried once at its start values."""
    decay, (shape, parameters) = (
        make_decay(analysis),
        make_shape(known_shapes(analysis), name, table, shared),
    )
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
    if radial.conventions.spin_factor == "on_shell" and spin > 2:
        raise ConfigError('spin_factor = "on_shell" ends at spin 2.')
    if spin != {"lass": 0, "glass": 0, "gounaris_sakurai": 1}.get(table.shape, spin):
        raise ConfigError(f'"{table.shape}" does not describe spin {spin}. Mend spin.')
    low, high = decay.mass_range(pair)
    if (
        "width" in parameters
        and not parameters["width"].start
        and low < parameters["mass"].start < high
    ):
        raise ConfigError("a pole inside the plot needs a width above 0.")
    if table.shape == "pole" and parameters["imag"].start >= 0:
        raise ConfigError("imag must be negative: the pole is real + i·imag.")
    with np.errstate(all="ignore"):
        values = radial(masses, radial.channel, **{key: p.start for key, p in parameters.items()})
    if not np.isfinite(values).all():
        raise ConfigError(
            'the shape is not finite on the plot. Below threshold, use "flatte" or "pole", or set '
            'reaction.virtual_poles = "effective_mass".'
        )
    return radial, parameters


def _shape_parameters(table: Isobar, parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """The narrow peaks of a Dalitz plot are known well, so their starts scatter only on request."""
    return {
        k: p
        if k in table.share or (k in table.numbers and table.numbers[k].scatter)
        else replace(p, scatter=None)
        for k, p in parameters.items()
    }


def _shared(analysis: Dalitz, table: Isobar) -> dict[str, Parameter]:
    components = analysis.config.components
    shared: dict[str, Parameter] = {}
    for key, name in table.share.items():
        if name not in components:
            raise ConfigError(f'share.{key}: there is no "{name}". {suggest(name, components)}')
        owner = components[name]
        if key in table.numbers or not isinstance(owner, Isobar) or key not in owner.numbers:
            raise ConfigError(f'share.{key}: give {key} in "{name}", and not here.')
        angle = key in ANGLE_KEYS.get(owner.shape, ())
        own = {key: make_parameter(f"{name}.{key}", owner.numbers[key], key=key, angle=angle)}
        shared |= _shape_parameters(owner, own)
    return shared


def _coupled(term: IsobarTerm, name: str, table: Coupling, mode: int) -> IsobarTerm:
    polar = not (table.re or table.im)
    first, second = (
        make_parameter(
            f"{name}.{key}",
            getattr(table, key) or Floating(start=start),
            role="coupling",
            angle=key == "phase",
        )
        for key, start in zip(
            ("magnitude", "phase") if polar else ("re", "im"), (1.0, 0.0), strict=True
        )
    )
    return replace(term, name=name, coupling=(first, second), polar=polar, mode=mode)


def _isobar(analysis: Dalitz, name: str, table: Isobar) -> IsobarTerm:
    pair = make_pair(make_decay(analysis), table.pair or [1, 2], table.spin)
    gaussian, shared = table.form_factor == "gaussian", _shared(analysis, table)
    radial, shape = make_radial(
        analysis, name, table, pair, table.spin, gaussian=gaussian, shared=shared
    )
    unit = Parameter("", 1.0), Parameter("", 0.0)
    term = IsobarTerm(
        name, radial, unit, True, _shape_parameters(table, shape), table.pair is not None
    )
    return _coupled(term, name, table, 0)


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
    if isinstance(table.start, list):
        if len(table.start) != len(s):
            raise ConfigError(f"start has {len(table.start)} entries. Give one for each knot.")
        start = from_polar(*np.transpose(table.start))
    elif table.start:
        start = interpolate_polar(s, *table_values(table_path(analysis, table.start, "")))
    labels = [
        (part, i)
        for part in (("magnitude", "phase") if knots.polar else ("re", "im"))
        for i in range(len(s))
    ]
    parameters = [
        Parameter(
            f"{name}.{part}[{i}]",
            value,
            i not in table.fixed_knots,
            role="knot",
            angle=part == "phase",
        )
        for (part, i), value in zip(labels, real_pairs(start, polar=knots.polar), strict=True)
    ]
    return BinnedTerm(name, pair, table.spin, knots, parameters)


def _in_modes(analysis: Dalitz, components: Mapping[str, Term]) -> list[Term]:
    """A term for each component that a mode lists, with that mode's coupling."""
    config, terms = analysis.config, []
    for name, table in config.components.items():
        if isinstance(table, BinnedWave) or table.model_fields_set & Coupling.model_fields.keys():
            message = "with [modes], a component is an isobar, and its couplings go there."
            raise analysis.error(dotted("components", name), message)
    for i, (mode, listed) in enumerate(config.modes.items()):
        for name, coupling in listed.items():
            if not isinstance(term := components.get(name), IsobarTerm):
                message = f"is not in [components]. {suggest(name, components)}"
                raise analysis.error(dotted("modes", mode, name), message)
            terms.append(_coupled(term, labelled(mode, name), coupling, i))
    return list(terms)


def make_model(analysis: Dalitz) -> tuple[DalitzModel, Floats]:
    """The amplitudes of ``[components]`` and ``[modes]``, and their parameters' start values."""
    config, terms = analysis.config, {}
    decay = make_decay(analysis)
    for name, table in analysis.need(config.components or None, "components").items():
        with analysis.blame(dotted("components", name)):
            terms[name] = (
                _binned(analysis, name, table)
                if isinstance(table, BinnedWave)
                else _isobar(analysis, name, table)
            )
    model = DalitzModel(
        decay,
        make_conventions(analysis),
        _in_modes(analysis, terms) if config.modes else list(terms.values()),
        config.stage1.integration_order,
        list(config.modes) or [""],
    )
    return model, np.array([p.start for p in model.parameters])


def find_mode(analysis: Dalitz, name: str | None, key: str) -> int:
    """The place of a mode in ``[modes]``."""
    modes = list(analysis.config.modes)
    if name not in modes and (name or modes):
        raise analysis.error(
            key, f"must name one of [modes]. {suggest(name or '', modes) * bool(modes)}"
        )
    return modes.index(name) if name else 0


def require_reference(analysis: Dalitz, model: DalitzModel) -> None:
    """The likelihood sees neither the overall size nor the overall phase of a mode."""
    for i, mode in enumerate(model.modes):
        if not any(is_reference(term) for term in model.terms if term.mode == i):
            key = dotted("modes", mode) if mode else "components"
            raise analysis.error(
                key, "fix one coupling as the reference: magnitude = 1, phase = 0."
            )


def coherence_request(analysis: Dalitz) -> CoherenceRequest | None:
    """What ``[coherence]`` asks for, checked."""
    table = analysis.config.coherence
    if table is None:
        return None
    modes = [find_mode(analysis, name, "coherence.modes") for name in table.modes]
    region = None
    if table.region:
        pair = table.region.pair[0] - 1, table.region.pair[1] - 1
        low, high = make_decay(analysis).mass_range(pair)
        if table.region.mass[1] <= low or table.region.mass[0] >= high:
            raise analysis.error(
                "coherence.region", f"this pair covers {low:.4g} to {high:.4g} GeV."
            )
        region = pair, table.region.mass
    if table.rate_ratio and not (table.phase and table.rate_ratio[0] > 0):
        raise analysis.error("coherence.rate_ratio", "must be positive, and needs a phase too.")
    inputs = [known for known in (table.phase, table.rate_ratio) if known]
    return CoherenceRequest(modes, region, inputs)
