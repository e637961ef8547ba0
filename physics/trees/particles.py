"""The mesons that a decay tree may end in, and the final states that it does not cover."""

from collections.abc import Sequence

from argand.errors import ConfigError, suggest
from argand.physics.trees.states import Particle

# By PDG name: the multiplet, I₃, and the symbol in labels. K_S and K_L take their I₃ from the beam.
_MESONS = {
    "K-": ("K", -0.5, "K⁻"),
    "K+": ("K", 0.5, "K⁺"),
    "K0": ("K", -0.5, "K⁰"),
    "K~0": ("K", 0.5, "K̄⁰"),
    "K(S)0": ("K", None, "K_S"),
    "K(L)0": ("K", None, "K_L"),
    "eta'(958)": ("eta'", 0.0, "η′"),
    "eta": ("eta", 0.0, "η"),
    "pi-": ("pi", -1.0, "π⁻"),
    "pi+": ("pi", 1.0, "π⁺"),
    "pi0": ("pi", 0.0, "π⁰"),
}
SYMBOLS = {name: symbol for name, (_, _, symbol) in _MESONS.items()}
_FEWEST, _MOST = 3, 5  # particles


def _multiplet(name: str, beam: str) -> tuple[str, float]:
    """The multiplet and I₃ of a meson. A K⁻ beam makes a K̄⁰, and any other beam a K⁰."""
    multiplet, isospin_3, _ = _MESONS[name]
    if isospin_3 is None:
        isospin_3 = 0.5 if beam == "K-" else -0.5
    return multiplet, isospin_3


def require_covered(names: Sequence[str], beam: str) -> None:
    """Refuse a final state for which the amplitudes of a decay tree do not hold."""
    for name in names:
        if name in ("eta'", "etaprime"):
            raise ConfigError(f'write "{name}" with its PDG name, "eta\'(958)".')
        if name not in _MESONS:
            raise ConfigError(
                f'"{name}" is no π, η, η′ or kaon, and a decay tree ends in those alone. '
                f"{suggest(name, _MESONS)} A baryon can only be the recoil, which has its own key. "
                "Of a resonance such as the ω, list the particles that it decays to."
            )
    if not _FEWEST <= len(names) <= _MOST:
        remedy = ' For two, write type = "two_pseudoscalars".' if len(names) == 2 else ""
        raise ConfigError(f"a decay tree has three to five mesons, not {len(names)}.{remedy}")
    multiplets = [_multiplet(name, beam) for name in names]
    kaons = sum(multiplet == "K" for multiplet, _ in multiplets)
    if kaons > 1:
        raise ConfigError(
            "a decay tree has at most one kaon: the G parity of a KK̄ pair is not covered. Give "
            'your own amplitudes instead, as a plugin or with type = "precomputed".'
        )
    isospin_3 = sum(own for _, own in multiplets)
    if abs(isospin_3) > 1:
        raise ConfigError(
            f"these mesons have I₃ = {isospin_3:g}, and an isospin above 1 is not covered. "
            "Check their charges."
        )


def final_state(names: Sequence[str], masses: Sequence[float], beam: str) -> tuple[Particle, ...]:
    """The particles with these PDG names, and masses in GeV."""
    require_covered(names, beam)
    return tuple(
        Particle(name, *_multiplet(name, beam), mass)
        for name, mass in zip(names, masses, strict=True)
    )
