"""The names of particles, waves and parameters as papers print them. Any other text stays text.

A name is split into pieces of text and of LaTeX maths. The maths is put together here from what a
pattern has matched, or comes from the package `particle`, so it never holds a user's own words.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from argand.physics.spin import ORBITALS


class Piece(NamedTuple):
    """A part of a name: plain text, or LaTeX maths without its dollar signs."""

    text: str
    is_maths: bool = False


_GREEK = "pi|rho|omega|phi|eta|sigma|kappa|chi|psi|Upsilon|Lambda|Sigma|Delta|Xi|Omega"
_PARTICLE = re.compile(
    rf"(?P<stem>J/psi|{_GREEK}|[abfhBDKNXYZ])(?P<prime>'|prime)?(?P<bar>bar|~)?"
    r"(?:_?(?P<index>[bcsvSL]?[0-9]?)|\((?P<pdg_index>[bcsSL]?[0-9]?)\))"
    r"(?P<late_prime>')?(?P<star>\*)?(?P<pdg_bar>~)?"
    r"(?P<mass>\((?:[0-9]{3,5}|[0-9][SPD])\))?(?P<charge>\+\+|\+-|--|[-+0])?(?P<last_bar>bar)?"
)
_PAIR_IN_A_WAVE = re.compile(r"([\[(])(pi|KS|K|eta|D) ?(pi|K|eta)([\])])_?([SPDF])")
_FREED_ISOBAR = re.compile(r"\[([0-9])([+-]{1,2})\]")
_TREE_WAVE = re.compile(
    rf"([0-9]+)([+-]{{1,2}}) (-?[0-9]+)([+-]) (\S+) (\S+) ([{ORBITALS}])([0-9]*)"
    r"( \([0-9.]+ to [0-9.]+\))?"
)
_TWO_BODY_WAVE = re.compile(rf"([{ORBITALS}])([+-]?[0-9])([+-])")
_TOTAL = re.compile(r"([0-9]+)([+-]{1,2})(?: (-?[0-9]+)([+-]))?")
# These are particles only in the company of others: alone, they may be anybody's name.
_LETTERS = {"K", "D", "B", "p", "n"}
_LONGEST = 200  # characters of a name that may be typeset


@cache
def _pdg_symbol(name: str) -> str | None:
    """The LaTeX of a hadron that `particle` knows by this name; None if it knows none."""
    from particle import Particle

    found = None
    for particle in Particle.all():
        if not (len(name) > 1 and name.startswith(particle.pdg_name) and particle.name == name):
            continue
        symbol = particle.latex_name
        is_hadron = particle.pdgid.is_meson or particle.pdgid.is_baryon
        # A few symbols are another state's, or another name of the state: N(1535)0, chi(c2)(3930).
        same_numbers = re.sub(r"\D", "", name) == re.sub(r"\D", "", symbol)
        if is_hadron and same_numbers:
            found = symbol.replace(r"^\prime", r"^{\prime}")
    return found


def _stem(letters: str) -> str:
    """The LaTeX of a particle's letter, which may be a Greek one that is spelled out."""
    special = {"J/psi": r"J/\psi", "KS": "K_{S}"}
    return special.get(letters) or (letters if len(letters) == 1 else rf"\{letters}")


def _spelled_particle(name: str) -> str | None:
    """The LaTeX of a name like "a1(1260)", "chi_c0" or "K*0bar", whether the PDG has it or not."""
    match = _PARTICLE.fullmatch(name)
    if not match:
        return None
    stem, mass = match["stem"], match["mass"] or ""
    index = match["index"] or match["pdg_index"] or ""
    charge = match["charge"] or ""
    ends_in_zero = index.endswith("0") and not (mass or charge or match["star"])
    if ends_in_zero and stem not in ("a", "f", "chi"):  # the 0 of "rho0" is a charge
        index, charge = index[:-1], "0"
    if len(stem) == 1 and not mass:
        is_light_meson = stem in "abfh" and index.isdigit()
        is_flavoured = stem in "BDK" and (charge or match["star"] or index.isalpha())
        if not (is_light_meson or is_flavoured):
            return None
    symbol = _stem(stem)
    if match["bar"] or match["pdg_bar"] or match["last_bar"]:
        symbol = rf"\overline{{{symbol}}}"
    if index:
        symbol += f"_{{{index}}}"
    marks = (r"\prime" if match["prime"] or match["late_prime"] else "") + (match["star"] or "")
    charge = charge.replace("+-", r"\pm")
    if mass:
        return symbol + _raised(marks) + mass + _raised(charge)
    return symbol + _raised(marks + charge)


def _raised(maths: str) -> str:
    return f"^{{{maths}}}" if maths else ""


def _particle(name: str) -> str | None:
    """The LaTeX of a particle or an isobar; None if the name is neither's."""
    if pair := _PAIR_IN_A_WAVE.fullmatch(name):
        opening, first, second, closing, orbital = pair.groups()
        return f"{opening}{_stem(first)} {_stem(second)}{closing}_{{{orbital}}}"
    if freed := _FREED_ISOBAR.fullmatch(name):
        return f"[{freed[1]}^{{{freed[2]}}}]"
    return _pdg_symbol(name) or _spelled_particle(name)


def _daughter(name: str) -> str | None:
    """The LaTeX of a particle that stands among others."""
    return name if name in _LETTERS else _particle(name)


def _particles(name: str) -> list[Piece] | None:
    """One particle, several with blanks between them, or a decay with an arrow."""
    words = name.split(" ")
    if not any(_particle(word) for word in words):
        return None
    symbols = [r"\to" if word == "->" else _daughter(word) for word in words]
    if None in symbols:
        return None
    return [Piece(" ".join(filter(None, symbols)), is_maths=True)]


def _wave(name: str) -> list[Piece] | None:
    """A wave of a built-in reaction, a step of a freed wave, or the J^PC M^ε of a spin total."""
    if match := _TWO_BODY_WAVE.fullmatch(name):
        return [Piece("{}_{{{}}}^{{{}}}".format(*match.groups()), is_maths=True)]
    if match := _TOTAL.fullmatch(name):
        J, PC, M, reflectivity = match.groups()
        production = rf"\,{M}^{{{reflectivity}}}" if M else ""
        return [Piece(f"{J}^{{{PC}}}{production}", is_maths=True)]
    match = _TREE_WAVE.fullmatch(name)
    if not match:
        return None
    J, PC, M, reflectivity, first, second, orbital, spin, step = match.groups()
    projection = f"{{{M}}}" if M.startswith("-") else M  # braces keep it from being a difference
    pieces = [Piece(rf"{J}^{{{PC}}}\,{projection}^{{{reflectivity}}}\,", is_maths=True)]
    for daughter in (first, second):
        symbol = _daughter(daughter)
        pieces.append(Piece(rf"{symbol}\,", is_maths=True) if symbol else Piece(f" {daughter} "))
    pieces.append(Piece(orbital + (f"_{{{spin}}}" if spin else ""), is_maths=True))
    return [*pieces, Piece(step or "")]


def _parameter(name: str) -> list[Piece] | None:
    """A parameter like "a2(1320).mass": its owner is typeset, and a blank replaces the dot."""
    match = re.fullmatch(r"(.+?)\.([A-Za-z_][\w.]*(?:\[[\d, ]+\][\w.]*)?)", name)
    owner = _typeset(match[1]) if match else None
    return [*owner, Piece(f" {match[2]}")] if match and owner else None


def _joined(pattern: str) -> Callable[[str], list[Piece] | None]:
    """A reader of two names within the text of a pattern, whose groups 1 and 3 are the names."""

    def read(name: str) -> list[Piece] | None:
        match = re.fullmatch(pattern, name)
        if not match:
            return None
        first, between, second, end = match.groups()
        left, right = _typeset(first), _typeset(second)
        if not (left or right):
            return None
        return [*(left or [Piece(first)]), Piece(between), *(right or [Piece(second)]), Piece(end)]

    return read


_READERS = (
    _wave,
    _particles,
    _parameter,
    _joined(r"(.+)( / \[)(.+)(\])"),  # the ratio of a term to that in another wave
    _joined(r"(.+?)( ?\[)(.+)(\])"),  # a resonance in a wave
    _joined(r"((?:J/psi|[^/])++)(/)(.+)()"),  # a mode or channel, and a name within it
)


@cache
def _typeset(name: str) -> list[Piece] | None:
    """The pieces of a name; None if no part of it is understood."""
    for read in _READERS:
        if found := read(name):
            return found
    return None


def pieces(name: str) -> list[Piece]:
    """A name as text and maths in turn."""
    found = _typeset(name) if len(name) <= _LONGEST else None
    merged: list[Piece] = []
    for piece in found or [Piece(name)]:
        if merged and merged[-1].is_maths == piece.is_maths:
            merged[-1] = Piece(merged[-1].text + piece.text, piece.is_maths)
        elif piece.text:
            merged.append(piece)
    return merged
