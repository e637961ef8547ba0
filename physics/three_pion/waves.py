"""The quantum numbers of a 3π wave, and its name."""

import re
from dataclasses import dataclass
from functools import cache

from argand.errors import ConfigError, suggest
from argand.physics.spin import ORBITALS
from argand.physics.three_pion.isobars import ISOBAR_SETS

_NAME = re.compile(rf"(\d\d?)([+-])([+-]) (\d\d?)([+-]) (\S+) pi ([{ORBITALS}])")
_SPINS = {name: isobar.spin for name, isobar in ISOBAR_SETS["compass"].isobars.items()}


@dataclass(frozen=True)
class Wave:
    """X(J^P, M, reflectivity) → isobar(S) π in an L wave. Parity and reflectivity are ±1."""

    J: int
    parity: int
    M: int
    reflectivity: int
    isobar: str
    S: int
    L: int


@cache
def parse_wave(name: str) -> Wave:
    """Read a name like ``1++ 0+ rho(770) pi S``, and refuse impossible quantum numbers."""
    match = _NAME.fullmatch(name)
    if not match:
        raise ConfigError(
            f'"{name}" is no wave name. Write "JPC Mε isobar pi L", as in '
            '"1++ 0+ rho(770) pi S", or "flat".'
        )
    J, P, C, M, reflectivity, isobar, L = match.groups()
    if isobar not in _SPINS:
        raise ConfigError(f'"{name}" has the unknown isobar "{isobar}". {suggest(isobar, _SPINS)}')
    wave = Wave(
        J=int(J),
        parity=1 if P == "+" else -1,
        M=int(M),
        reflectivity=1 if reflectivity == "+" else -1,
        isobar=isobar,
        S=_SPINS[isobar],
        L=ORBITALS.index(L),
    )
    reason = "three pions of isospin 1 have C = +" if C == "-" else _forbidden(wave)
    if reason:
        raise ConfigError(f'"{name}" is impossible: {reason}.')
    return wave


def _forbidden(wave: Wave) -> str:
    """The rule that these quantum numbers break; empty if they break none."""
    if not abs(wave.L - wave.S) <= wave.J <= wave.L + wave.S:
        return f"L = {wave.L} and the isobar's spin {wave.S} cannot add to J = {wave.J}"
    if wave.parity != (-1) ** (wave.L + wave.S + 1):
        return f"L = {wave.L} and the isobar's spin {wave.S} give the opposite parity"
    if wave.M > wave.J:
        return "M exceeds J"
    if wave.M == 0 and wave.reflectivity != wave.parity * (-1) ** (wave.J + 1):
        return "with M = 0, this J^P has the opposite reflectivity"
    return ""
