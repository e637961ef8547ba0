"""Stage 2 of several channels: each is set up as an analysis of its own, and then joined."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.stage2 import (
    BinnedChi2,
    derivation,
    input_warnings,
    make_problem,
    shortage,
    stage2_input,
)
from argand.analyses.binned.wave_sources import known_spelling
from argand.analyses.binned.widths import total_width_channel
from argand.analyses.kind import Derive, Stage2
from argand.analyses.resonance_settings import resonance_settings
from argand.arrays import Floats
from argand.config.binned import ModelWave, ResonanceModel
from argand.config.load import dotted
from argand.config.variants import without_path
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.measured_waves import MOMENTS
from argand.errors import ConfigError, suggest
from argand.fitting.starts import Starts
from argand.physics.lineshapes.channel import Channel
from argand.stage2_resfit.channel_curves import join_channels
from argand.stage2_resfit.channels import ChannelsFit, JointProblem
from argand.stage2_resfit.fit import resampling_seeds
from argand.stage2_resfit.forms import ElementForm


class ChannelInput(NamedTuple):
    """One channel as an analysis of its own, with its part of the model, and its input."""

    analysis: Binned
    waves: xr.Dataset


@contextmanager
def _blame(analysis: Binned, channel: str) -> Iterator[None]:
    """Name the channel in any ConfigError of the block."""
    try:
        yield
    except ConfigError as error:
        message = without_path(analysis, error)
        key = dotted("stage2", "channels", channel)
        for own in ("stage2.input", "stage2.assumed_error", "reaction"):
            if message.startswith(own):
                raise analysis.error("", f"{key}.{message.removeprefix('stage2.')}") from None
        raise analysis.error(key, message) from None


def _with_model(analysis: Binned, channel: str, known: Collection[str] | None) -> Binned:
    """The analysis of one channel, with those waves of the model that belong to it.

    Those are its own, named "channel/wave", and those with no channel that are `known` to its
    input. Without `known`, they are all that its reaction can have.
    """
    config = analysis.need(analysis.config.stage2, "stage2")
    table = config.channels[channel]
    keys = {key: getattr(table, key) for key in table.model_fields_set - {"reaction"}}
    own = replace(analysis, config=analysis.config.model_copy(update={"reaction": table.reaction}))
    reaction = make_reaction(own)

    def own_name(name: str) -> str | None:
        prefix, _, wave = name.partition("/")
        if prefix in config.channels and wave:
            return known_spelling(own, reaction, wave) if prefix == channel else None
        wave = known_spelling(own, reaction, name)
        try:
            reaction.sector(wave)
        except ConfigError:
            return None
        return wave if known is None or wave in known else None

    resonances = {}
    for name, resonance in config.resonances.items():
        waves = list(filter(None, map(own_name, resonance.waves)))
        if waves:
            resonances[name] = resonance.model_copy(update={"waves": waves, "width_shares": {}})
    entries: dict[str, ModelWave] = {}
    # What a table says of one channel's wave replaces what another says of it in all channels.
    for name in sorted(config.waves, key=lambda name: name.startswith(f"{channel}/")):
        if wave := own_name(name):
            entry = config.waves[name]
            given = {key: getattr(entry, key) for key in entry.model_fields_set}
            entries[wave] = entries.get(wave, entry).model_copy(update=given)
    keys |= {"channels": {}, "resonances": resonances, "waves": entries}
    return replace(
        own, config=own.config.model_copy(update={"stage2": config.model_copy(update=keys)})
    )


def _mentions(model: ResonanceModel) -> list[tuple[str, str]]:
    """The key and the name of each wave that a model names."""
    found = [("stage2.waves", wave) for wave in model.waves]
    for name, resonance in model.resonances.items():
        found += [(dotted("stage2", "resonances", name, "waves"), x) for x in resonance.waves]
    return found


def channel_inputs(analysis: Binned) -> dict[str, ChannelInput]:
    """The channels in the order of their names, so that the order of their tables is no matter."""
    config = analysis.need(analysis.config.stage2, "stage2")
    inputs = {}
    known = []
    for channel in sorted(config.channels):
        with _blame(analysis, channel):
            waves = stage2_input(_with_model(analysis, channel, None))
            names = waves["wave"].values.tolist()
            is_open = waves.attrs.get("measured") == MOMENTS  # which name no waves
            own = _with_model(analysis, channel, None if is_open else names)
        inputs[channel] = ChannelInput(own, waves)
        reaction = make_reaction(own)
        known += [*names, *(f"{channel}/{name}" for name in names)]
        for _, wave in _mentions(config):
            if known_spelling(own, reaction, wave.removeprefix(f"{channel}/")) in names:
                known.append(wave)
    for key, wave in _mentions(config):
        if wave not in known:
            raise analysis.error(key, f'"{wave}" is in no channel\'s input. {suggest(wave, known)}')
    return inputs


def _width_channels(analysis: Binned, inputs: Mapping[str, ChannelInput]) -> dict[str, Channel]:
    """For each resonance, the one decay channel that its shape sees in all channels.

    By default that is the lightest among its first waves in each channel.
    """
    highest = max(float(own.waves["mass_high"].max()) for own in inputs.values())
    found = {}
    for name, table in analysis.need(analysis.config.stage2, "stage2").resonances.items():
        key = dotted("stage2", "resonances", name)
        decays: dict[str, Channel] = {}
        firsts = []
        spins: dict[str, set[str]] = {}  # by the type of the reaction, as each spells its own
        for channel, (own, _) in inputs.items():
            resonance = own.need(own.config.stage2, "stage2").resonances.get(name)
            if resonance is None:
                continue
            reaction = make_reaction(own)
            labels = [f"{channel}/{wave}" for wave in resonance.waves]
            with _blame(analysis, channel):
                decays |= zip(labels, reaction.channels(resonance.waves, highest), strict=True)
            firsts.append(labels[0])
            spin, _ = reaction.quantum_numbers(resonance.waves[0])
            spins.setdefault(own.config.reaction.type, set()).add(spin)
        if any(len(own) > 1 for own in spins.values()):
            message = "the waves of one resonance must share their spin and parity."
            raise analysis.error(f"{key}.waves", message)
        lightest = min(firsts, key=lambda label: (sum(decays[label].masses), decays[label].L))
        with analysis.blame(key):
            found[name] = total_width_channel(table, decays, lightest)
    return found


def channel_problems(analysis: Binned, inputs: Mapping[str, ChannelInput]) -> dict[str, BinnedChi2]:
    """The χ² of each channel, in which a resonance has the same total width as in the others."""
    widths = _width_channels(analysis, inputs)
    found = {}
    for channel, own in inputs.items():
        with _blame(analysis, channel):
            found[channel] = make_problem(own.analysis, own.waves, channel=channel, widths=widths)
    return found


def joint_problem(parts: Mapping[str, BinnedChi2]) -> JointProblem:
    """The sum of the channels' χ²."""
    return JointProblem({channel: chi2.problem for channel, chi2 in parts.items()})


def _derive(
    joint: JointProblem, derivations: Mapping[str, Derive], x: Floats, covariance: Floats
) -> xr.Dataset:
    """The curves and spectra of all channels, and each one's points and part of the χ²."""
    curves = {}
    shares = []
    for (channel, derive), (problem, own) in zip(derivations.items(), joint.parts, strict=True):
        curves[channel] = derive(x[own], covariance[np.ix_(own, own)])
        with np.errstate(all="ignore"):
            shares.append(np.square(problem.residuals(x[own])).sum())
    points = [problem.size for problem in joint.channels.values()]
    joined = join_channels(curves).reindex(channel=list(curves))
    return joined.assign(channel_chi2=("channel", shares), channel_points=("channel", points))


def plan_channels_fit(analysis: Binned) -> Stage2:
    """The fit of the config's model to all of ``stage2.channels``."""
    config = analysis.need(analysis.config.stage2, "stage2")
    seed = analysis.config.seed
    inputs = channel_inputs(analysis)
    parts = channel_problems(analysis, inputs)
    joint = joint_problem(parts)
    channels_of: dict[str, list[str]] = {}  # by warning
    derivations = {}
    for channel, chi2 in parts.items():
        own, waves = inputs[channel]
        derivations[channel] = derivation(own, chi2)
        for line in input_warnings(own, waves, chi2):
            channels_of.setdefault(line, []).append(channel)
    resamples = any(isinstance(chi2.form, ElementForm) for chi2 in parts.values())
    seeds = resampling_seeds(seed, config.resamples) if resamples else []
    cause = max((shortage(chi2.waves) for chi2 in parts.values()), key=len)
    widths = {
        name: {"masses": list(channel.masses), "L": channel.L}
        for name, channel in _width_channels(analysis, inputs).items()
    }
    all_are_fits = all(own.waves.attrs.get("errors") == "fit" for own in inputs.values())
    source = xr.Dataset(attrs={"errors": "fit" if all_are_fits else "uncorrelated"})
    return Stage2(
        fit=ChannelsFit(joint, cause=cause, resampling_seeds=seeds),
        starts=Starts(seed, stage=2, count=config.starts),
        settings=resonance_settings(analysis, joint, widths),
        derive=partial(_derive, joint, derivations),
        source=inherit_caveats(source, *(own.waves for own in inputs.values())),
        warnings=[f"{', '.join(names)}: {line}" for line, names in channels_of.items()],
        attributes={"chi2_form": ", ".join(dict.fromkeys(chi2.name for chi2 in parts.values()))},
    )
