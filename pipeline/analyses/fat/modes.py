"""From the config to branching fractions as functions of the parameters."""

import re
from functools import partial

from argand.config.fat import FatConfig
from argand.config.load import Analysis, dotted
from argand.errors import ConfigError, suggest
from argand.physics import fat
from argand.physics.fat_modes import highest_transfer, is_open, mode_with_ckm, related_coupling
from argand.stage2_resfit.branching_fractions import Prediction

Fat = Analysis[FatConfig]
# A larger number is taken to be in the wrong unit.
_HIGHEST_MASS = 10  # GeV
_LONGEST_LIFETIME = 1e-10  # seconds
_HIGHEST_FRACTION_SUM = 1.01  # of one vector's branching fractions, which are rounded


def _meson_names(analysis: Fat, name: str) -> list[str]:
    """The names of the three mesons in a name like "D0 -> K- rho+"."""
    known = analysis.config.mesons
    match = re.fullmatch(r"(\S+) -> (\S+) (\S+)", name)
    if not match:
        raise ConfigError('name it like "D0 -> K- rho+", with single blanks.')
    for meson in match.groups():
        if meson not in known:
            raise ConfigError(f'"{meson}" is not in [mesons]. {suggest(meson, known)}')
    return list(match.groups())


def _mesons(analysis: Fat, name: str) -> list[fat.Meson]:
    """The three mesons of a name like "D0 -> K- rho+"."""
    tables = [analysis.config.mesons[meson] for meson in _meson_names(analysis, name)]
    return [fat.Meson(**table.model_dump(exclude_none=True)) for table in tables]


def _mode(analysis: Fat, name: str) -> fat.Mode:
    """The mode of the table ``[modes.NAME]``, checked."""
    config = analysis.config
    table = config.modes[name]
    parent, pseudoscalar, vector = _mesons(analysis, name)
    if not parent.lifetime or pseudoscalar.width or not vector.width:
        raise ConfigError(
            "name a parent with a lifetime, a pseudoscalar, and a vector with a width."
        )
    if not pseudoscalar.mass + vector.mass < parent.mass < _HIGHEST_MASS:
        raise ConfigError("the parent must outweigh its daughters, with masses in GeV.")
    if parent.lifetime > _LONGEST_LIFETIME or vector.width > vector.mass:
        raise ConfigError("lifetimes are in seconds, and widths in GeV. Mend [mesons].")
    given = {topology: getattr(table, table.key(topology)) for topology in fat.TOPOLOGIES}
    coefficients = {topology: number for topology, number in given.items() if number}
    if not coefficients:
        raise ConfigError(f"give the coefficient of some of {', '.join(fat.TOPOLOGIES)}.")
    factors: dict[str, fat.FormFactor] = {}
    for topology in coefficients:
        key = table.key(topology)
        needs_parameters = fat.TOPOLOGIES[topology].diagram != "T"
        if needs_parameters and not getattr(config.parameters, config.parameters.key(topology)):
            raise ConfigError(f"needs parameters.{key}. Add it.")
        spectator = fat.TOPOLOGIES[topology].spectator
        if spectator is None:
            continue
        label = getattr(table, spectator)
        if label not in config.form_factors:
            raise ConfigError(
                f"{spectator} must name a form factor, because in {key} that meson takes "
                f"the spectator quark. {suggest(label or '', config.form_factors)}"
            )
        factors[spectator] = fat.FormFactor(**config.form_factors[label].model_dump())
        if factors[spectator].pole <= highest_transfer(parent, pseudoscalar, spectator):
            raise ConfigError(f'the pole of "{label}" lies inside the decay. Raise it.')
    return mode_with_ckm(
        parent,
        pseudoscalar,
        vector,
        coefficients=coefficients,
        ckm=config.reaction.ckm if table.ckm is None else table.ckm,
        form_factors=factors,
        pion_decay_constant=config.reaction.pion_decay_constant,
        rho_decay_constant=config.reaction.rho_decay_constant,
    )


def _fraction_sum(analysis: Fat, vector: str) -> float:
    """The sum of the branching fractions that ``[decays]`` gives for this vector."""
    return sum(
        table.branching_fraction or 0
        for name, table in analysis.config.decays.items()
        if name.split()[:1] == [vector]
    )


def _coupling(analysis: Fat, name: str) -> float:
    """The strong coupling of ``[decays.NAME]``, from its own branching fraction or another's."""
    decays = analysis.config.decays
    table = decays[name]
    source = table.like or name
    fraction = decays[source].branching_fraction if source in decays else None
    if fraction is None or (table.like and table.branching_fraction):
        raise ConfigError("give a branching_fraction; or like, which names a decay that has one.")
    vector_name, _, _ = _meson_names(analysis, source)
    vector, a, b = _mesons(analysis, source)
    if _fraction_sum(analysis, vector_name) > _HIGHEST_FRACTION_SUM:
        raise ConfigError("the branching fractions of this vector sum to more than 1.")
    if not (vector.width and vector.mass > a.mass + b.mass):
        raise ConfigError("a branching fraction needs a vector with a width, above its threshold.")
    return related_coupling(vector, (a.mass, b.mass), fraction, table.factor)


def predictions(analysis: Fat) -> dict[str, Prediction]:
    """The function of each branching fraction, by its name.

    The two-body modes come first, and then each mode with each decay of its vector that is open.
    """
    config = analysis.config
    modes = {}
    found: dict[str, Prediction] = {}
    for name in config.modes:
        with analysis.blame(dotted("modes", name)):
            modes[name] = _mode(analysis, name)
        found[name] = partial(fat.two_body_fraction, modes[name])
    for decay in config.decays:
        with analysis.blame(dotted("decays", decay)):
            vector, _, _ = _meson_names(analysis, decay)
            _, a, b = _mesons(analysis, decay)
            coupling = _coupling(analysis, decay)
        daughters = a.mass, b.mass
        for name, mode in modes.items():
            without_vector, _, vector_of_mode = name.rpartition(" ")
            if vector_of_mode == vector and is_open(mode, daughters):
                found[f"{without_vector} ({decay})"] = partial(
                    fat.quasi_two_body_fraction,
                    mode,
                    radius=config.reaction.radius,
                    daughters=daughters,
                    coupling=coupling,
                )
    return found
