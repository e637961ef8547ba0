"""The masses of the particles that a config names."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from argand.config.load import Analysis
from argand.errors import ConfigError, suggest

_SPELLED = {"proton": "p", "neutron": "n", "d": "D2", "deuteron": "D2"}  # as the PDG does
_MEV_PER_GEV = 1000
_NARROW_WIDTH = 1  # MeV, the unit of the PDG's table


@cache
def _particles() -> dict[str, Any]:
    """The PDG's particles that have a mass, by name."""
    from particle import Particle

    return {p.name: p for p in Particle.all() if p.mass}


def _bare_name(name: str) -> str:
    """The name in lower case, without brackets and underscores."""
    return re.sub(r"[()_]", "", name).lower()


def _pdg_mass(name: str, *, recoil: bool) -> float:
    """The particle's mass in GeV. Unless it is the `recoil`, it must have no spin."""
    known = _particles()
    if name not in known:
        alike = [other for other in known if _bare_name(other) == _bare_name(name)]
        raise ConfigError(
            f'"{name}" is unknown. {suggest(name, alike or known)} Or give reaction.masses.'
        )
    if known[name].J != 0 and not recoil:
        raise ConfigError(f'"{name}" has spin. This reaction takes particles that have none.')
    return float(known[name].mass) / _MEV_PER_GEV


def mass_of(name: str, given: Mapping[str, float]) -> float:
    """The mass in GeV of a particle of any spin: the `given` one, or else the PDG's."""
    return given[name] if name in given else _pdg_mass(name, recoil=True)


def require_baryon(name: str) -> None:
    """Refuse a name that is no baryon's or nucleus's, such as that of the d quark."""
    known = [x for x, p in _particles().items() if p.pdgid.is_baryon or p.pdgid.is_nucleus]
    if name not in known:
        alike = [x for x in known if _bare_name(x).rstrip("0123456789+-") == _bare_name(name)]
        hint = suggest(
            _SPELLED.get(name.lower(), name), known if name in _SPELLED else alike or known
        )
        raise ConfigError(f'"{name}" is no baryon or nucleus. {hint} Or give its mass in GeV.')


@cache
def is_narrow(name: str) -> bool:
    """Whether the PDG knows this particle, and its width is below 1 MeV."""
    particle = _particles().get(name)
    return particle is not None and particle.width is not None and particle.width < _NARROW_WIDTH


def particle_masses(
    analysis: Analysis, names: Sequence[str], recoil: Sequence[str] = ()
) -> list[float]:
    """The masses in GeV, from ``reaction.masses`` or the PDG. Only a `recoil` may have spin."""
    given = analysis.config.reaction.masses
    listed = [*names, *recoil]
    unknown = [name for name in given if name not in listed]
    if unknown:
        name = unknown[0]
        raise analysis.error(
            "reaction.masses", f'"{name}" is not in this decay. {suggest(name, listed)}'
        )
    with analysis.blame("reaction"):
        return [given.get(name) or _pdg_mass(name, recoil=name in recoil) for name in listed]
