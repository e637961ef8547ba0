"""The table ``[parameters]`` as the parameters of a fit, and what its keys mean."""

from argand.analyses.fat.modes import Fat
from argand.config.common import Floating
from argand.config.fat import BY_EMITTED
from argand.config.parameters import make_parameter
from argand.fitting.parameters import Parameter
from argand.physics import fat
from argand.stage2_resfit.branching_fractions import FatParameters

# How far the random starts lie from the config's, unless it gives their range.
_PHASE_SCATTER = 90  # degrees
_CHI_T_SCATTER = 0.3


def _scattered(number: Floating, reach: float) -> Floating:
    """The number with random starts within `reach` of its start, unless it has a range of them."""
    if number.scatter:
        return number
    return number.model_copy(update={"scatter": [number.start - reach, number.start + reach]})


def make_parameters(analysis: Fat) -> FatParameters:
    """The parameters, named by the config's keys. Their order is fixed, whatever the config's."""
    table = analysis.config.parameters
    members: list[Parameter] = []

    def add(name: str, number: Floating, *, angle: bool = False) -> int:
        """Append a parameter, and return its index."""
        if angle:
            number = _scattered(number, _PHASE_SCATTER)
        members.append(make_parameter(name, number, angle=angle))
        return len(members) - 1

    scale = add("Lambda", table.Lambda)
    glauber_phase = add("S_pi", table.S_pi, angle=True)
    polar = {}
    for topology in fat.TOPOLOGIES:
        key = table.key(topology)
        entry = getattr(table, key, None)
        if entry:
            size = add(f"{key}.chi", entry.chi)
            phase = add(f"{key}.phase", entry.phase, angle=True)
            polar[topology] = size, phase
    chi_t = add("chi_T", _scattered(table.chi_T, _CHI_T_SCATTER)) if table.chi_T else None
    return FatParameters(
        members, scale=scale, glauber_phase=glauber_phase, polar=polar, chi_t=chi_t
    )


def conventions(analysis: Fat) -> list[str]:
    """Sentences that give the paper's name beside each χ^C, and say what the model leaves out."""
    table = analysis.config.parameters
    lines = []
    for topology, emitted, symbol in (("CP", "vector", "V"), ("CV", "pseudoscalar", "P")):
        key = table.key(topology)
        if getattr(table, key):
            other = BY_EMITTED[topology] if key == topology else topology
            lines.append(
                f"{key} (or {other}) has the {emitted} emitted: "
                f"it is χ^C_{symbol} and φ^C_{symbol} of arXiv:2503.18593."
            )
    return [*lines, "ρ–ω mixing is left out."]
