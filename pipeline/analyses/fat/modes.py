"""From the config to branching fractions as functions of the parameters."""

import re
from functools import partial

from argand.config.fat import FatConfig
from argand.config.load import Analysis, dotted
from argand.errors import ConfigError, suggest
from argand.physics import fat
from argand.stage2_resfit.branching_fractions import Prediction

Fat = Analysis[FatConfig]


def _mesons(analysis: Fat, name: str) -> tuple[list[str], list[fat.Meson]]:
    """The three mesons of a name like "D0 -> K- rho+"."""
    known, match = analysis.config.mesons, re.fullmatch(r"(\S+) -> (\S+) (\S+)", name)
    if not match:
        raise ConfigError('name it like "D0 -> K- rho+", with single blanks.')
    for meson in match.groups():
        if meson not in known:
            raise ConfigError(f'"{meson}" is not in [mesons]. {suggest(meson, known)}')
    return list(match.groups()), [
        fat.Meson(**known[x].model_dump(exclude_none=True)) for x in match.groups()
    ]


def _mode(analysis: Fat, name: str) -> fat.Mode:
    config, table = analysis.config, analysis.config.modes[name]
    parent, pseudoscalar, vector = _mesons(analysis, name)[1]
    if not parent.lifetime or pseudoscalar.width or not vector.width:
        raise ConfigError(
            "name a parent with a lifetime, a pseudoscalar, and a vector with a width."
        )
    if not pseudoscalar.mass + vector.mass < parent.mass < 10:
        raise ConfigError("the parent must outweigh its daughters, with masses in GeV.")
    if parent.lifetime > 1e-10 or vector.width > vector.mass:
        raise ConfigError("lifetimes are in seconds, and widths in GeV. Mend [mesons].")
    ckm = config.reaction.ckm if table.ckm is None else table.ckm
    coefficients = {x: getattr(table, table.key(x)) for x in fat.TOPOLOGIES}
    topologies = {x: ckm * coefficient for x, coefficient in coefficients.items() if coefficient}
    if not topologies:
        raise ConfigError(f"give the coefficient of some of {', '.join(fat.TOPOLOGIES)}.")
    factors: dict[str, fat.FormFactor] = {}
    for x in topologies:
        diagram, spectator = fat.TOPOLOGIES[x].diagram, fat.TOPOLOGIES[x].spectator
        if diagram != "T" and not getattr(config.parameters, config.parameters.key(x)):
            raise ConfigError(f"needs parameters.{table.key(x)}. Add it.")
        if spectator is None:
            continue
        if (label := getattr(table, spectator)) not in config.form_factors:
            raise ConfigError(
                f"{spectator} must name a form factor, because in {table.key(x)} that meson takes "
                f"the spectator quark. {suggest(label or '', config.form_factors)}"
            )
        factors[spectator] = fat.FormFactor(**config.form_factors[label].model_dump())
        heaviest = parent.mass - pseudoscalar.mass if spectator == "P" else pseudoscalar.mass
        if factors[spectator].pole <= heaviest:
            raise ConfigError(f'the pole of "{label}" lies inside the decay. Raise it.')
    unit = config.reaction.pion_decay_constant * config.reaction.rho_decay_constant
    return fat.Mode(parent, pseudoscalar, vector, topologies, factors, unit)


def _coupling(analysis: Fat, name: str) -> float:
    decays = analysis.config.decays
    table, source = decays[name], decays[name].like or name
    if (
        source not in decays
        or (fraction := decays[source].branching_fraction) is None
        or (table.like and table.branching_fraction)
    ):
        raise ConfigError("give a branching_fraction; or like, which names a decay that has one.")
    vector, a, b = _mesons(analysis, source)[1]
    if (
        sum(
            x.branching_fraction or 0
            for k, x in decays.items()
            if k.split()[:1] == source.split()[:1]
        )
        > 1.01
    ):
        raise ConfigError("the branching fractions of this vector sum to more than 1.")
    if not (vector.width and vector.mass > a.mass + b.mass):
        raise ConfigError("a branching fraction needs a vector with a width, above its threshold.")
    return table.factor * fat.strong_coupling(vector, (a.mass, b.mass), fraction)


def predictions(analysis: Fat) -> dict[str, Prediction]:
    """By name: each mode, and then each mode with each decay of its vector that fits in."""
    config, modes = analysis.config, {}
    for name in config.modes:
        with analysis.blame(dotted("modes", name)):
            modes[name] = _mode(analysis, name)
    found: dict[str, Prediction] = {
        x: partial(fat.two_body_fraction, mode) for x, mode in modes.items()
    }
    for decay in config.decays:
        with analysis.blame(dotted("decays", decay)):
            (vector, *_), (_, a, b) = _mesons(analysis, decay)
            strong = {"daughters": (a.mass, b.mass), "coupling": _coupling(analysis, decay)}
        for name, mode in modes.items():
            head, _, own = name.rpartition(" ")
            if own == vector and a.mass + b.mass + mode.pseudoscalar.mass < mode.parent.mass:
                function = partial(fat.quasi_two_body_fraction, mode, radius=config.reaction.radius)
                found[f"{head} ({decay})"] = partial(function, **strong)
    return found
