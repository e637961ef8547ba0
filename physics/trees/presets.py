"""The usual isobars, written as a config would declare them. Masses and widths are in GeV."""

from typing import Any

from argand.physics.three_pion.isobars import ISOBAR_SETS

Declaration = dict[str, Any]


def _breit_wigner(decay: str, mass: float, width: float) -> Declaration:
    return {"decay": decay, "shape": "running_width", "mass": mass, "width": width}


# The ππ isobars are COMPASS's, arXiv:1509.00992. All others have the masses and widths of the
# neutral states in the PDG's table of 2026, as the package `particle` ships it.
PRESETS: dict[str, Declaration] = ISOBAR_SETS["compass"].declarations | {
    "K0*(700)": _breit_wigner("K pi S", 0.838, 0.463),
    "K*(892)": _breit_wigner("K pi P", 0.89556, 0.0471),
    "K*(1410)": _breit_wigner("K pi P", 1.414, 0.232),
    "K0*(1430)": _breit_wigner("K pi S", 1.430, 0.270),
    "K2*(1430)": _breit_wigner("K pi D", 1.4324, 0.109),
    "K*(1680)": _breit_wigner("K pi P", 1.718, 0.320),
    "K3*(1780)": _breit_wigner("K pi F", 1.779, 0.161),
    "a0(980)": _breit_wigner("eta pi S", 0.980, 0.075),
    "a2(1320)": _breit_wigner("eta pi D", 1.3182, 0.107),
    "a0(1450)": _breit_wigner("eta pi S", 1.439, 0.258),
    "omega(782)": _breit_wigner("pi pi pi", 0.78266, 0.00868) | {"shape": "constant_width"},
}
