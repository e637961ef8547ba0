"""From the config of a Dalitz analysis to its decay and its amplitude model."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path

import numpy as np

from argand.analyses.dalitz.cp import with_differences
from argand.arrays import Floats
from argand.config.common import Floating, Shaped
from argand.config.dalitz import BinnedWave, Coupling, DalitzConfig, Isobar, Radii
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
from argand.stage1_massindep.dalitz.layout import LEAST_WIDTH, is_too_narrow, natural_peak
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
_HIGHEST_MASS = 200  # GeV; a larger number is taken to be in MeV
_CHARGE_OF_SIGN = {"+": 1, "-": -1, "0": 0}  # by the last character of a particle's name
_KEYS_IN_GEV = {"mass", "width", "real", "imag", "g", "g2", "g3"}
_SPIN_OF_SHAPE = {"lass": 0, "glass": 0, "gounaris_sakurai": 1}  # the others take any spin
_WIDEST_RESOLUTION = 0.05  # of the range of the pair's mass
_LEAST_RESOLUTION = 1e-6  # GeV
_TRIAL_MASSES = 10  # at which a line shape is tried before the fit


def daughter_pair(places: Sequence[int]) -> Pair:
    """The indices of two daughters, whose `places` in the config count from 1."""
    return places[0] - 1, places[1] - 1


def make_decay(analysis: Dalitz) -> Decay:
    """The parent and its three daughters, with their masses."""
    table = analysis.config.reaction
    names = [table.parent, *table.final_state]
    parent, *masses = particle_masses(analysis, names)
    if all(name[-1:] in _CHARGE_OF_SIGN for name in names):
        parent_charge, *charges = [_CHARGE_OF_SIGN[name[-1]] for name in names]
        if parent_charge != sum(charges):
            message = f"does not have the charge of {table.parent}."
            raise analysis.error("reaction.final_state", message)
    if not sum(masses) < parent < _HIGHEST_MASS:
        raise analysis.error(
            "reaction", "the parent must outweigh its daughters, with masses in GeV."
        )
    return Decay(parent, tuple(masses), tuple(table.final_state))


def make_region(analysis: Dalitz) -> Region:
    """The part of the plot that ``[vetoes]`` and ``stage1.edge_cut`` leave."""
    decay = make_decay(analysis)
    vetoes = {}
    for name, table in analysis.config.vetoes.items():
        pair = daughter_pair(table.pair)
        first, last = decay.mass_range(pair)
        low, high = table.mass
        if high <= first or low >= last or (low <= first and high >= last):
            raise analysis.error(
                dotted("vetoes", name, "mass"),
                f"must cut a part out of this pair's {first:.4g} to {last:.4g} GeV. Write masses "
                "in GeV, not squared.",
            )
        vetoes[name] = Veto(pair, max(low, 0.0), high)
    return Region(
        decay, analysis.config.stage1.edge_cut, vetoes, charged=analysis.config.cp is not None
    )


def square_pair(analysis: Dalitz) -> Pair:
    """The pair of the square plot: the config's, or else two identical daughters, or else 12."""
    reaction = analysis.config.reaction
    names = reaction.final_state
    identical = [(a, b) for a, b in PAIRS if names[a] == names[b]]
    if identical and "square_pair" not in reaction.model_fields_set:
        return identical[0]
    return daughter_pair(reaction.square_pair)


def make_conventions(analysis: Dalitz) -> Conventions:
    """The conventions of the amplitude, from the keys of ``[reaction]`` that have their names."""
    table = analysis.config.reaction
    return Conventions(**{field.name: getattr(table, field.name) for field in fields(Conventions)})


def make_pair(decay: Decay, places: list[int], spin: int) -> Pair:
    """The pair of daughters at the config's `places`, if it can have this spin."""
    a, b = daughter_pair(places)
    if decay.names[a] == decay.names[b] and spin % 2:
        raise ConfigError(f"two {decay.names[a]} cannot have the odd spin {spin}.")
    return a, b


def _require_physical(radial: Radial, shape: str, starts: Mapping[str, float]) -> None:
    """Refuse start values or a spin with which the line shape of this name makes no sense."""
    spin = radial.L
    for key, start in starts.items():
        if key in _KEYS_IN_GEV and abs(start) > 2 * radial.decay.parent:
            raise ConfigError(f"{key} is far larger than the plot. Write it in GeV.")
    if shape == "flatte":
        for i in (2, 3):
            given = [key in starts for key in (f"g{i}", f"m{i}a", f"m{i}b")]
            if any(given) and not all(given):
                raise ConfigError(
                    f"give g{i} with its daughter masses m{i}a and m{i}b, or none of them."
                )
    if radial.conventions.spin_factor == "on_shell" and spin > 2:
        raise ConfigError('spin_factor = "on_shell" ends at spin 2.')
    if shape in _SPIN_OF_SHAPE and spin != _SPIN_OF_SHAPE[shape]:
        raise ConfigError(f'"{shape}" does not describe spin {spin}. Mend spin.')
    low, high = radial.decay.mass_range(radial.pair)
    if starts.get("width") == 0 and low < starts["mass"] < high:
        raise ConfigError("a pole inside the plot needs a width above 0.")
    if shape == "pole" and starts["imag"] >= 0:
        raise ConfigError("imag must be negative: the pole is real + i·imag.")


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
    decay = make_decay(analysis)
    shape, parameters = make_shape(known_shapes(analysis), name, table, shared)
    radii = table.model_dump(include=set(Radii.model_fields), exclude_none=True)
    radial = Radial(
        decay, pair, spin, shape, replace(make_conventions(analysis), **radii), gaussian
    )
    starts = {key: parameter.start for key, parameter in parameters.items()}
    if gaussian and (spin != 0 or "mass" not in starts):
        raise ConfigError("the Gaussian form factor is for a resonance of spin 0 that has a mass.")
    _require_physical(radial, table.shape, starts)
    s_with_ends = np.linspace(*decay.limits(pair), _TRIAL_MASSES + 2)
    with np.errstate(all="ignore"):
        values = radial(np.sqrt(s_with_ends[1:-1]), radial.channel, **starts)
    if not np.isfinite(values).all():
        raise ConfigError(
            'the shape is not finite on the plot. Below threshold, use "flatte" or "pole", or set '
            'reaction.virtual_poles = "effective_mass".'
        )
    return radial, parameters


def _shape_parameters(table: Isobar, parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """The parameters, with random starts only where the config asks for them.

    The narrow peaks of a Dalitz plot are known well. A shared parameter is left as it is.
    """
    found = {}
    for key, parameter in parameters.items():
        asks_for_scatter = key in table.numbers and table.numbers[key].scatter
        if key in table.share or asks_for_scatter:
            found[key] = parameter
        else:
            found[key] = replace(parameter, scatter=None)
    return found


def _shared(analysis: Dalitz, table: Isobar) -> dict[str, Parameter]:
    """By key, the parameters that an isobar takes from other components through `share`."""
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


def _with_coupling(term: IsobarTerm, name: str, table: Coupling, mode: int) -> IsobarTerm:
    """The term under this `name` in this `mode`, with the table's coupling: by default 1, free."""
    polar = not (table.re or table.im)
    starts = {"magnitude": 1.0, "phase": 0.0} if polar else {"re": 1.0, "im": 0.0}
    parts = []
    for key, start in starts.items():
        has_no_effect = not term.coherent and key in ("phase", "im")
        number = getattr(table, key) or Floating(start=start, fixed=has_no_effect)
        if has_no_effect and not number.fixed:
            raise ConfigError(f"an incoherent term has no phase that could float. Remove {key}.")
        parts.append(make_parameter(f"{name}.{key}", number, role="coupling", angle=key == "phase"))
    return replace(term, name=name, coupling=(parts[0], parts[1]), polar=polar, mode=mode)


def _isobar(analysis: Dalitz, name: str, table: Isobar) -> IsobarTerm:
    """The term of an isobar's table. One with no pair is not summed over identical daughters."""
    pair = make_pair(make_decay(analysis), table.pair or [1, 2], table.spin)
    gaussian = table.form_factor == "gaussian"
    shared = _shared(analysis, table)
    radial, shape = make_radial(
        analysis, name, table, pair, table.spin, gaussian=gaussian, shared=shared
    )
    term = IsobarTerm(
        name,
        radial,
        coupling=(Parameter("", 1.0), Parameter("", 0.0)),
        polar=True,
        shape=_shape_parameters(table, shape),
        symmetrised=table.pair is not None,
        coherent=table.coherent,
    )
    return _with_coupling(term, name, table, mode=0)


def table_path(analysis: Dalitz, name: str, key: str) -> Path:
    """The file of a table of knots: a built-in one, or the user's."""
    return WAVE_TABLES.get(name) or analysis.existing(
        name, key, f"Give a file. {suggest(name, WAVE_TABLES)}"
    )


def _binned(analysis: Dalitz, name: str, table: BinnedWave) -> BinnedTerm:
    """The term of a binned wave's table, with two parameters for each knot."""
    decay = make_decay(analysis)
    s = np.array(table.knots)
    pair = make_pair(decay, table.pair, table.spin)
    first, last = decay.limits(pair)
    if s[1] <= first or s[-2] >= last:
        raise ConfigError(
            f"knots are squared masses, and this pair covers {first:.4g} to {last:.4g} GeV²."
        )
    if max(table.fixed_knots, default=0) >= len(s):
        raise ConfigError(f"fixed_knots count from 0 to {len(s) - 1}.")
    low, high = table.range or (-np.inf, np.inf)
    knots = Knots(s, table.interpolation, table.ends, (low, high))
    start = np.ones(len(s), complex)
    if isinstance(table.start, list):
        if len(table.start) != len(s):
            raise ConfigError(f"start has {len(table.start)} entries. Give one for each knot.")
        start = from_polar(*np.transpose(table.start))
    elif table.start:
        start = interpolate_polar(s, *table_values(table_path(analysis, table.start, "")))
    parts = ("magnitude", "phase") if knots.polar else ("re", "im")
    values = real_pairs(start, polar=knots.polar)
    parameters = []
    for (part, i), value in zip(product(parts, range(len(s))), values, strict=True):
        free = i not in table.fixed_knots
        label = f"{name}.{part}[{i}]"
        parameters.append(Parameter(label, value, free, role="knot", angle=part == "phase"))
    return BinnedTerm(name, pair, table.spin, knots, parameters)


def _with_resolution(
    analysis: Dalitz, components: Mapping[str, Term], name: str, number: Floating
) -> IsobarTerm:
    """The component of this name, with the σ of its observed mass."""
    key = dotted("resolution", name)
    term = components.get(name)
    if term is None:
        raise analysis.error(key, f"is not in [components]. {suggest(name, components)}")
    peak = natural_peak(term)
    low, high = make_decay(analysis).mass_range(term.pair)
    if not isinstance(term, IsobarTerm) or peak is None or not low < peak[0] < high:
        raise analysis.error(key, "is for an isobar that has a width, and peaks inside the plot.")
    if not 0 < number.start < _WIDEST_RESOLUTION * (high - low):
        raise analysis.error(
            key, "must be above 0, and far below the plot's size. Write it in GeV."
        )
    parameter = make_parameter(f"{name}.resolution", number, key="width")
    if parameter.name in [p.name for p in term.parameters]:
        raise analysis.error(key, "this shape has a resolution of its own. Remove one of the two.")
    if parameter.limits[0] <= 0:
        parameter = replace(parameter, limits=(_LEAST_RESOLUTION, parameter.limits[1]))
    term = replace(term, resolution=replace(parameter, scatter=None))
    if is_too_narrow(term):
        raise analysis.error(
            key,
            f"needs a natural width above {LEAST_WIDTH:g} of it. Give the state one of "
            f"{10 * LEAST_WIDTH * number.start:.1g} GeV, which looks the same.",
        )
    return term


def _with_signs(terms: Sequence[Term]) -> list[Term]:
    """The terms, with a positive coupling for each that interferes with nothing."""
    out = []
    for term in terms:
        if isinstance(term, IsobarTerm) and not term.coherent and not term.difference:
            size, phase = term.coupling
            term = replace(term, coupling=(replace(size, sign=1), phase))
        out.append(term)
    return out


def _in_modes(analysis: Dalitz, components: Mapping[str, Term]) -> list[Term]:
    """A term for each component that a mode lists, with that mode's coupling."""
    config = analysis.config
    terms: list[Term] = []
    for name, table in config.components.items():
        if isinstance(table, BinnedWave) or table.model_fields_set & Coupling.model_fields.keys():
            message = "with [modes], a component is an isobar, and its couplings go there."
            raise analysis.error(dotted("components", name), message)
    for i, (mode, listed) in enumerate(config.modes.items()):
        for name, coupling in listed.items():
            term = components.get(name)
            if not isinstance(term, IsobarTerm):
                message = f"is not in [components]. {suggest(name, components)}"
                raise analysis.error(dotted("modes", mode, name), message)
            with analysis.blame(dotted("modes", mode, name)):
                terms.append(_with_coupling(term, labelled(mode, name), coupling, i))
    return terms


def make_model(analysis: Dalitz) -> tuple[DalitzModel, Floats]:
    """The amplitudes of ``[components]`` and ``[modes]``, and their parameters' start values."""
    config = analysis.config
    terms: dict[str, Term] = {}
    decay = make_decay(analysis)
    for name, table in analysis.need(config.components or None, "components").items():
        with analysis.blame(dotted("components", name)):
            if isinstance(table, BinnedWave):
                terms[name] = _binned(analysis, name, table)
            else:
                terms[name] = _isobar(analysis, name, table)
    for name, number in config.resolution.items():
        terms[name] = _with_resolution(analysis, terms, name, number)
    in_all_modes = _in_modes(analysis, terms) if config.modes else list(terms.values())
    model = DalitzModel(
        decay,
        make_conventions(analysis),
        _with_signs(with_differences(analysis, in_all_modes)),
        config.stage1.integration_order,
        list(config.modes) or [""],
        charged=config.cp is not None,
        blinding_key=config.cp.blinding_key if config.cp and config.cp.blind else None,
    )
    return model, np.array([p.start for p in model.parameters])


def find_mode(analysis: Dalitz, name: str | None, key: str) -> int:
    """The place of a mode in ``[modes]``."""
    modes = list(analysis.config.modes)
    if name not in modes and (name or modes):
        hint = suggest(name or "", modes) if modes else ""
        raise analysis.error(key, f"must name one of [modes]. {hint}")
    return modes.index(name) if name else 0


def require_reference(analysis: Dalitz, model: DalitzModel) -> None:
    """Refuse a mode with no fixed coupling: the likelihood sees no overall size or phase."""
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
        pair = daughter_pair(table.region.pair)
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
