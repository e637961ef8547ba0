"""From ``[reaction]`` to a `Reaction`, and to where its extra inputs come from."""

from dataclasses import replace
from functools import cache
from typing import Any

from argand.config.binned import (
    REACTIONS,
    BinnedConfig,
    DiffractiveReaction,
    PrecomputedReaction,
    TwoPseudoscalarReaction,
)
from argand.config.load import Analysis, dotted
from argand.config.particles import particle_masses
from argand.config.plugins import plugin_reaction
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
    order = tuple(sorted(range(3), key=lambda i: table.final_state[i] == "pi+"))
    return Diffractive(
        table.beam_momentum, IsobarSet(table.isobars.q_r or base.q_r, isobars), order
    )


@cache
def _is_narrow(name: str) -> bool:
    """Whether the PDG knows this particle, and its width is below 1 MeV."""
    from particle import Particle

    return any(x.name == name and x.width is not None and x.width < 1 for x in Particle.all())


def _two_pseudoscalars(analysis: Binned, table: TwoPseudoscalarReaction) -> Reaction:
    masses = particle_masses(analysis, table.final_state[:2], table.final_state[2:])
    beam, helicity = 0.0 if table.beam == "gamma" else PION, table.frame == "helicity"
    recoil = Recoil()
    if len(masses) > 2:
        recoil = Recoil(masses[2], "fixed" if _is_narrow(table.final_state[2]) else None)
    names = tuple(table.final_state)
    return TwoPseudoscalars(
        names, tuple(masses), beam, table.beam_momentum, helicity, table.radius, recoil
    )


def _precomputed(analysis: Binned, table: PrecomputedReaction) -> Reaction:
    if len(sectors := {wave.name: wave.sector for wave in table.waves}) < len(table.waves):
        raise analysis.error("reaction.waves", "lists a wave twice. Rename one.")
    spaces = {
        x.name: TwoBodyPhaseSpace((x.daughters[0], x.daughters[1]), x.L or 0, table.radius).channel
        for x in table.waves
        if x.daughters
    }
    return Precomputed(sectors, spaces)


def make_reaction(analysis: Binned) -> Reaction:
    table = analysis.config.reaction
    if isinstance(table, DiffractiveReaction):
        return _diffractive(analysis, table)
    if isinstance(table, TwoPseudoscalarReaction):
        return _two_pseudoscalars(analysis, table)
    if isinstance(table, PrecomputedReaction):
        return _precomputed(analysis, table)
    return plugin_reaction(analysis, [*REACTIONS, "dalitz", "fat"])[0]


def extra_sources(analysis: Binned, sample: str) -> dict[str, Any]:
    """For each extra input of the reaction, a column's name or a number."""
    config, table = analysis.config, analysis.config.reaction
    own = config.samples[sample].polarisation if sample else None
    polarised = isinstance(table, TwoPseudoscalarReaction) and table.beam == "gamma"
    polarisation = own or (
        table.polarisation if isinstance(table, TwoPseudoscalarReaction) else None
    )
    if polarised != bool(polarisation):
        key = dotted("samples", sample, "polarisation") if sample else "reaction.polarisation"
        raise analysis.error(
            key, "is missing. Give it, or 0." if polarised else "is for a photon beam."
        )
    if polarisation:
        angle = polarisation.model_dump(exclude={"degree"}, exclude_none=True)
        return {"polarisation": polarisation.degree, **angle}
    if isinstance(table, PrecomputedReaction):
        return {
            x: x
            for x in [
                "mass",
                "amplitudes",
                *["tprime"] * bool(config.stage1 and config.stage1.tprime),
            ]
        }
    return {} if table.type in REACTIONS else {x: x for x in plugin_reaction(analysis, [])[1]}
