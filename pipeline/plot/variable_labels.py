"""The names of moments and of kinematic variables, as papers print them."""

import re

from argand.plot.style import literal, typeset

_SYMBOLS = {
    "cos ": r"\cos ",
    " in ": r"\ \mathrm{in}\ ",
    "K̄": r"\overline{K}",
    "_GJ": r"_\mathrm{GJ}",
    "_H": r"_\mathrm{H}",
    "_n": "_{n}",
    "θ": r"\theta ",
    "φ": r"\phi ",
    "Φ": r"\Phi ",
    "π": r"\pi ",
    "η": r"\eta ",
    "ω": r"\omega ",
    "′": r"^{\prime}",
    "⁺": "^{+}",
    "⁻": "^{-}",
    "⁰": "^{0}",
    **{digit: f"_{{{i}}}" for i, digit in enumerate("₀₁₂₃₄₅")},
}
_GROUP = "(?:(?:K̄|[πηωK])′?[⁺⁻⁰]?[₀-₅]?)+"
_VARIABLE = re.compile(
    rf"((?:m|cos θ|φ|Φ)(?:_GJ|_H|_n)?(?:\({_GROUP}(?: in {_GROUP})?\))?)( \[(?:GeV|deg)\])?"
)
_ELEMENT = re.compile(r"(Re|Im) ?rho\[(.+)\]")
_MOMENT = re.compile(r"([HP])(\d+)(\(\d+,\d+\))?")


def variable_label(name: str) -> str:
    """A variable of a built-in reaction, like "cos θ_H(K⁻π⁺)"; any other name as it is."""
    match = _VARIABLE.fullmatch(name)
    if not match:
        return literal(name)
    maths = re.sub("|".join(_SYMBOLS), lambda symbol: _SYMBOLS[symbol[0]], match[1])
    return f"${maths}${match[2] or ''}"


def moment_labels(name: str) -> tuple[str, str]:
    """The symbol of a moment, and a title with the waves of an element of ρ, or else none."""
    if match := _MOMENT.fullmatch(name):
        return f"${match[1]}_{{{match[2]}}}{match[3] or ''}$", ""
    match = _ELEMENT.fullmatch(name)
    if not match or match[2].count(",") != 1:
        return typeset(name), ""
    a, b = (typeset(wave.strip()) for wave in match[2].split(","))
    if a == b:
        return r"$\rho_{aa}$", f"$a$: {a}"
    return rf"{match[1]} $\rho_{{ab}}$", f"$a$: {a}\n$b$: {b}"
