"""The table ``[parameters]`` as the parameters of a fit, and what its keys mean."""

from argand.analyses.fat.modes import Fat
from argand.config.common import Floating
from argand.config.fat import BY_EMITTED
from argand.config.parameters import make_parameter
from argand.fitting.parameters import Parameter
from argand.physics import fat
from argand.stage2_resfit.branching_fractions import FatParameters


def _scattered(number: Floating, reach: float) -> Floating:
    """The number with random starts within `reach` of its start, unless it has a range of them."""
    if number.scatter:
        return number
    return number.model_copy(update={"scatter": [number.start - reach, number.start + reach]})


def make_parameters(analysis: Fat) -> FatParameters:
    """They are named by the config's keys, and have one order however the config is written."""
    table = analysis.config.parameters
    members: list[Parameter] = []

    def add(name: str, number: Floating, *, angle: bool = False) -> int:
        number = _scattered(number, 90) if angle else number
        members.append(make_parameter(name, number, angle=angle))
        return len(members) - 1

    scale = add("Lambda", table.Lambda)
    glauber_phase = add("S_pi", table.S_pi, angle=True)
    polar = {}
    for topology in fat.TOPOLOGIES:
        key = table.key(topology)
        if entry := getattr(table, key, None):
            size = add(f"{key}.chi", entry.chi)
            polar[topology] = size, add(f"{key}.phase", entry.phase, angle=True)
    chi_t = add("chi_T", _scattered(table.chi_T, 0.3)) if table.chi_T else None
    return FatParameters(
        members, scale=scale, glauber_phase=glauber_phase, polar=polar, chi_t=chi_t
    )


def conventions(analysis: Fat) -> list[str]:
    """Sentences that give the paper's name beside each χ^C, and say what the model leaves out."""
    table, lines = analysis.config.parameters, []
    for topology, emitted, symbol in (("CP", "vector", "V"), ("CV", "pseudoscalar", "P")):
        key = table.key(topology)
        if getattr(table, key):
            other = BY_EMITTED[topology] if key == topology else topology
            lines.append(
                f"{key} (or {other}) has the {emitted} emitted: "
                f"it is χ^C_{symbol} and φ^C_{symbol} of arXiv:2503.18593."
            )
    return [*lines, "ρ–ω mixing is left out."]
