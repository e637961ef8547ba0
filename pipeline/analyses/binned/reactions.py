"""From ``[reaction]`` to a `Reaction`, and to where its extra inputs come from."""

from dataclasses import replace
from typing import Any

from argand.analyses.binned.trees import decay_tree
from argand.config.binned import BinnedConfig
from argand.config.load import Analysis, dotted
from argand.config.particles import is_narrow, particle_masses
from argand.config.plugins import plugin_reaction
from argand.config.reactions import (
    REACTIONS,
    DecayTreeReaction,
    DiffractiveReaction,
    PrecomputedReaction,
    TwoPseudoscalarReaction,
)
from argand.errors import suggest
from argand.physics.kinematics import PION
from argand.physics.precomputed import Precomputed
from argand.physics.reaction import Reaction, TwoBodyPhaseSpace
from argand.physics.recoil import Recoil
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS, IsobarSet
from argand.physics.two_pseudoscalars import TwoPseudoscalars

Binned = Analysis[BinnedConfig]


def _diffractive(analysis: Binned, table: DiffractiveReaction) -> Reaction:
    if sorted(table.final_state) != ["pi+", "pi-", "pi-"]:
        raise analysis.error("reaction.final_state", 'list "pi-", "pi-" and "pi+", in any order.')
    base = ISOBAR_SETS[table.isobars.base]
    isobars = dict(base.isobars)
    for name, changes in (table.isobars.model_extra or {}).items():
        key = dotted("reaction", "isobars", name)
        if name not in isobars:
            raise analysis.error(key, f"unknown isobar. {suggest(name, isobars)}")
        isobars[name] = replace(isobars[name], **changes.model_dump(exclude_none=True))
        if isobars[name].mass <= 2 * PION:
            raise analysis.error(key, "the mass must lie above that of two pions.")
    negative = [i for i, name in enumerate(table.final_state) if name == "pi-"]
    order = (*negative, table.final_state.index("pi+"))
    return Diffractive(
        table.beam_momentum, IsobarSet(table.isobars.q_r or base.q_r, isobars), order
    )


def _two_pseudoscalars(analysis: Binned, table: TwoPseudoscalarReaction) -> Reaction:
    masses = particle_masses(analysis, table.final_state[:2], table.final_state[2:])
    recoil = Recoil()
    if len(masses) > 2:
        recoil = Recoil(masses[2], "fixed" if is_narrow(table.final_state[2]) else None)
    return TwoPseudoscalars(
        names=tuple(table.final_state),
        masses=tuple(masses),
        beam_mass=0.0 if table.beam == "gamma" else PION,
        beam_momentum=table.beam_momentum,
        helicity=table.frame == "helicity",
        radius=table.radius,
        recoil=recoil,
    )


def _precomputed(analysis: Binned, table: PrecomputedReaction) -> Reaction:
    sectors = {wave.name: wave.sector for wave in table.waves}
    if len(sectors) < len(table.waves):
        raise analysis.error("reaction.waves", "lists a wave twice. Rename one.")
    channels = {}
    for wave in table.waves:
        if wave.daughters:
            masses = wave.daughters[0], wave.daughters[1]
            channels[wave.name] = TwoBodyPhaseSpace(masses, wave.L or 0, table.radius).channel
    return Precomputed(sectors, channels)


def make_reaction(analysis: Binned) -> Reaction:
    """The reaction of ``[reaction]``: a built-in one, or that of a plugin."""
    table = analysis.config.reaction
    if isinstance(table, DiffractiveReaction):
        return _diffractive(analysis, table)
    if isinstance(table, TwoPseudoscalarReaction):
        return _two_pseudoscalars(analysis, table)
    if isinstance(table, DecayTreeReaction):
        return decay_tree(analysis, table)
    if isinstance(table, PrecomputedReaction):
        return _precomputed(analysis, table)
    reaction, _ = plugin_reaction(analysis, [*REACTIONS, "dalitz", "fat"])
    return reaction


def extra_sources(analysis: Binned, sample: str) -> dict[str, Any]:
    """For each extra input of the reaction, a column's name or a number."""
    config = analysis.config
    table = config.reaction
    polarisation = config.samples[sample].polarisation if sample else None
    has_photon_beam = False
    if isinstance(table, TwoPseudoscalarReaction | DecayTreeReaction):
        has_photon_beam = table.beam == "gamma"
        polarisation = polarisation or table.polarisation
    key = dotted("samples", sample, "polarisation") if sample else "reaction.polarisation"
    if has_photon_beam and not polarisation:
        raise analysis.error(key, "is missing. Give it, or 0.")
    if polarisation and not has_photon_beam:
        raise analysis.error(key, "is for a photon beam.")
    if polarisation:
        angle = polarisation.model_dump(exclude={"degree"}, exclude_none=True)
        return {"polarisation": polarisation.degree, **angle}

    columns = []
    if isinstance(table, PrecomputedReaction):
        columns = ["mass", "amplitudes"]
        if config.stage1 and config.stage1.tprime:
            columns.append("tprime")
    elif table.type not in REACTIONS:
        _, columns = plugin_reaction(analysis, [])
    return {column: column for column in columns}
