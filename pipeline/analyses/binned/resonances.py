"""From a config's resonance model to a `Model`, and the points at which it is evaluated."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from argand.arrays import Floats
from argand.config.binned import ModelWave, ResonanceModel
from argand.config.common import Shaped
from argand.config.load import dotted
from argand.config.parameters import make_shape
from argand.errors import ConfigError, suggest
from argand.fitting.parameters import Role
from argand.physics.lineshapes.registry import Shape, shape_keys
from argand.physics.reaction import FLAT, Reaction
from argand.physics.three_pion.wave_names import matching_name
from argand.stage2_resfit.binned_model import BinnedModel
from argand.stage2_resfit.model import Component, Model


def model_waves(
    table: ResonanceModel, reaction: Reaction, available: Collection[str], source: str, *root: str
) -> tuple[list[str], Floats]:
    """The waves that a model describes, and their ranges. `root` is the table's key."""
    table = table.respelled(partial(matching_name, known=available))
    mentions = [(dotted(*root, "waves"), wave) for wave in table.waves]
    for name, resonance in table.resonances.items():
        mentions += [(dotted(*root, "resonances", name, "waves"), x) for x in resonance.waves]
    for key, wave in mentions:
        if wave not in available:
            raise ConfigError(f'{key}: "{wave}" is not in {source}. {suggest(wave, available)}')
        if wave == FLAT:
            raise ConfigError(f"{key}: the flat wave has no phase, and no model. Remove it.")
    for name, resonance in table.resonances.items():
        key = dotted(*root, "resonances", name, "waves")
        if len(set(resonance.waves)) < len(resonance.waves):
            raise ConfigError(f"{key}: a wave is listed twice. Remove one.")
        if len({reaction.quantum_numbers(wave)[0] for wave in resonance.waves}) > 1:
            raise ConfigError(
                f"{key}: the waves of one resonance must share their spin and parity."
            )
    filled = {wave for resonance in table.resonances.values() for wave in resonance.waves}
    for wave, entry in table.waves.items():
        if wave not in filled and entry.nonresonant is None:
            raise ConfigError(
                f"{dotted(*root, 'waves', wave)}: has no component. Add one, or remove it."
            )
    names = list(dict.fromkeys(wave for _, wave in mentions))
    if not names:
        raise ConfigError(
            f"{dotted(*root, 'resonances')}: there is nothing to fit. Add a resonance."
        )
    ranges = [table.waves.get(name, ModelWave()).range or [0, np.inf] for name in names]
    return names, np.array(ranges, float)


def make_model(
    table: ResonanceModel,
    reaction: Reaction,
    shapes: Mapping[str, Shape],
    waves: tuple[list[str], Floats],
    tprime_bins: int,
    highest: float,
    *root: str,
) -> BinnedModel:
    """A resonance takes its width's phase space from the first wave that it lists."""
    names, ranges = waves
    table = table.respelled(partial(matching_name, known=names))
    allowed = shape_keys(reaction.production)
    for key in table.production.keys() - allowed.keys():
        raise ConfigError(
            f"{dotted(*root, 'production', key)}: unknown key. {suggest(key, allowed)}"
        )
    channels = reaction.channels(names, highest)
    for name, channel in zip(names, channels, strict=True):
        if channel.running_width and sum(channel.masses) >= highest:
            raise ConfigError(
                f'the daughters of "{name}" outweigh the highest bin. Give them in GeV.'
            )
    entries: list[tuple[tuple[str, ...], str, Shaped, list[str]]] = [
        (("resonances", x), x, entry, entry.waves) for x, entry in table.resonances.items()
    ]
    entries += [
        (("waves", x, "nonresonant"), f"nonresonant[{x}]", entry.nonresonant, [x])
        for x, entry in table.waves.items()
        if entry.nonresonant
    ]
    components = []
    for place, name, entry, members in entries:
        try:
            role: Role = "shape" if place[0] == "resonances" else "nonresonant"
            shape, parameters = make_shape(shapes, name, entry, role=role)
            with np.errstate(all="ignore"):  # a fault of a plugin's shape shows before any fit
                channel, starts = (
                    channels[names.index(members[0])],
                    {k: p.start for k, p in parameters.items()},
                )
                shape(np.full((2, 1), highest), channel, **starts)
        except ConfigError as error:
            raise ConfigError(f"{dotted(*root, *place)}: {error}") from None
        indices = [names.index(wave) for wave in members]
        make = partial(Component, name, shape, channels[indices[0]], parameters, indices)
        components.append(make(resonant=place[0] == "resonances"))
    labels = np.array([reaction.sector(name) for name in names])
    sectors = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]
    families = [reaction.quantum_numbers(name) if table.branching else name for name in names]
    model = Model(
        names, families, sectors, components, tprime_bins, [table.rank or 1] * len(sectors)
    )
    if len(set(model.parameters.names)) < len(model.parameters.names):
        key = dotted(*root, "resonances")
        raise ConfigError(f"{key}: one has the name of a nonresonant term. Choose another.")
    return BinnedModel(model, channels, ranges, reaction, table.production)
