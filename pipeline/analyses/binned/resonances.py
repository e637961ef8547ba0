"""From a config's resonance model to a `Model`, and the points at which it is evaluated."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from argand.analyses.binned.templates import read_template
from argand.analyses.binned.widths import total_width_channel
from argand.arrays import Floats
from argand.config.binned import ModelWave, Nonresonant, Resonance, ResonanceModel
from argand.config.common import Shaped
from argand.config.load import dotted
from argand.config.parameters import make_shape
from argand.errors import ConfigError, suggest
from argand.fitting.parameters import Parameter, Role
from argand.physics.lineshapes.channel import Channel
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


class _ComponentTable(NamedTuple):
    """The config's table of one component, with its key there and the waves that it is in."""

    key: str
    name: str
    table: Shaped
    waves: list[str]
    resonant: bool


def _component_tables(table: ResonanceModel, prefix: str, *root: str) -> list[_ComponentTable]:
    """The tables of the resonances, and then those of the nonresonant terms."""
    found = []
    for name, resonance in table.resonances.items():
        key = dotted(*root, "resonances", name)
        found.append(_ComponentTable(key, name, resonance, resonance.waves, resonant=True))
    for wave, entry in table.waves.items():
        if entry.nonresonant:
            key = dotted(*root, "waves", wave, "nonresonant")
            name = f"nonresonant[{prefix}{wave}]"
            found.append(_ComponentTable(key, name, entry.nonresonant, [wave], resonant=False))
    return found


def make_model(
    table: ResonanceModel,
    reaction: Reaction,
    shapes: Mapping[str, Shape],
    waves: tuple[list[str], Floats],
    tprime_bins: int,
    highest: float,
    *root: str,
    prefix: str = "",
    widths: Mapping[str, Channel] | None = None,
) -> BinnedModel:
    """The model of a table, in the `waves` that `model_waves` gives. `root` is the table's key.

    `highest` is the upper edge of the last mass bin, in GeV. In a fit of several channels, `prefix`
    goes before the waves in all names, and `widths` has the channel of each resonance's shape.
    """
    names, ranges = waves
    table = table.respelled(partial(matching_name, known=names))
    allowed = shape_keys(reaction.production)
    unknown = [key for key in table.production if key not in allowed]
    if unknown:
        key = dotted(*root, "production", unknown[0])
        raise ConfigError(f"{key}: unknown key. {suggest(unknown[0], allowed)}")
    channels = reaction.channels(names, highest)
    for name, channel in zip(names, channels, strict=True):
        if channel.running_width and sum(channel.masses) >= highest:
            raise ConfigError(
                f'the daughters of "{name}" outweigh the highest bin. Give them in GeV.'
            )
    components = []
    for entry in _component_tables(table, prefix, *root):
        indices = [names.index(wave) for wave in entry.waves]
        channel = channels[indices[0]]
        role: Role = "shape" if entry.resonant else "nonresonant"
        shape: Shape
        parameters: dict[str, Parameter]
        try:
            if widths and entry.resonant:
                channel = widths[entry.name]
            elif isinstance(entry.table, Resonance):
                own = {wave: channels[names.index(wave)] for wave in entry.waves}
                channel = total_width_channel(entry.table, own, default=entry.waves[0])
            if isinstance(entry.table, Nonresonant) and entry.table.path is not None:
                shape = read_template(entry.table, entry.waves[0], reaction, table.production)
                parameters = {}
            elif entry.table.shape == "template" and "template" not in shapes:
                raise ConfigError("a template is a nonresonant term, and needs a path.")
            else:
                shape, parameters = make_shape(shapes, entry.name, entry.table, role=role)
            starts = {key: parameter.start for key, parameter in parameters.items()}
            with np.errstate(all="ignore"):  # a fault of a plugin's shape shows before any fit
                shape(np.full((2, 1), highest), channel, **starts)
        except ConfigError as error:
            raise ConfigError(f"{entry.key}: {error}") from None
        components.append(
            Component(entry.name, shape, channel, parameters, indices, resonant=entry.resonant)
        )
    labels = np.array([reaction.sector(name) for name in names])
    sectors = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]
    families = [reaction.quantum_numbers(name) if table.branching else name for name in names]
    model = Model(
        names, families, sectors, components, tprime_bins, [table.rank or 1] * len(sectors), prefix
    )
    if len(set(model.parameters.names)) < len(model.parameters.names):
        key = dotted(*root, "resonances")
        raise ConfigError(f"{key}: one has the name of a nonresonant term. Choose another.")
    return BinnedModel(model, channels, ranges, reaction, table.production)
