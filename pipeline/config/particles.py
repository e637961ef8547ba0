"""The masses of the particles that a config names."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from argand.config.load import Analysis
from argand.errors import ConfigError, suggest


@cache
def _particles() -> dict[str, Any]:
    from particle import Particle

    return {p.name: p for p in Particle.all() if p.mass}


def _pdg_mass(name: str, *, recoil: bool) -> float:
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
    if known[name].J != 0 and not recoil:
        raise ConfigError(f'"{name}" has spin. This reaction takes particles that have none.')
    return float(known[name].mass) / 1000


def particle_masses(
    analysis: Analysis, names: Sequence[str], recoil: Sequence[str] = ()
) -> list[float]:
    """In GeV, from ``reaction.masses`` or else the PDG. Only a `recoil` may have spin."""
    given, listed = analysis.config.reaction.masses, [*names, *recoil]
    for name in given.keys() - set(listed):
        raise analysis.error(
            "reaction.masses", f'"{name}" is not in this decay. {suggest(name, listed)}'
        )
    with analysis.blame("reaction"):
        return [given.get(x) or _pdg_mass(x, recoil=x in recoil) for x in listed]
