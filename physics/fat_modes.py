"""From the numbers of a paper's tables to the modes and couplings of `argand.physics.fat`."""

from collections.abc import Mapping

from argand.physics.fat import FormFactor, Meson, Mode, strong_coupling


def mode_with_ckm(
    parent: Meson,
    pseudoscalar: Meson,
    vector: Meson,
    *,
    coefficients: Mapping[str, float],
    ckm: float,
    form_factors: Mapping[str, FormFactor],
    pion_decay_constant: float,
    rho_decay_constant: float,
) -> Mode:
    """The mode D → PV, from each topology's coefficient without the CKM factor.

    The decay constants f_π and f_ρ are in GeV.
    """
    topologies = {name: ckm * coefficient for name, coefficient in coefficients.items()}
    unit = pion_decay_constant * rho_decay_constant
    return Mode(parent, pseudoscalar, vector, topologies, form_factors, unit)


def highest_transfer(parent: Meson, pseudoscalar: Meson, spectator: str) -> float:
    """The largest √Q² in GeV at which the form factor of D → `spectator`, "P" or "V", is needed."""
    if spectator == "P":  # the vector is emitted, with any mass that the decay allows
        return parent.mass - pseudoscalar.mass
    return pseudoscalar.mass


def is_open(mode: Mode, daughters: tuple[float, float]) -> bool:
    """Whether the parent outweighs the pseudoscalar and the vector's `daughters`, in GeV."""
    return daughters[0] + daughters[1] + mode.pseudoscalar.mass < mode.parent.mass


def related_coupling(
    vector: Meson, daughters: tuple[float, float], fraction: float, factor: float
) -> float:
    """g of a decay V → PP whose coupling is `factor` times that of a measured one.

    The measured decay has this `vector`, `daughters` with masses in GeV, and branching `fraction`.
    """
    return factor * strong_coupling(vector, daughters, fraction)
