"""The six π⁻π⁺ isobars of the COMPASS analysis (arXiv:1509.00992), in three sets of constants."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from argand.physics.lineshapes.registry import shape_keys
from argand.physics.spin import ORBITALS
from argand.physics.trees.shapes import ADLER_ZERO, G_PIPI, G_RATIO, ISOBAR_SHAPES

IsobarShape = Literal[
    "running_width",
    "running_width_no_mass_factor",
    "constant_width",
    "constant_width_sqrt_mass",
    "flatte",
    "kachaev",
    "kachaev_isospin_averaged",
]


@dataclass(frozen=True)
class Isobar:
    """A π⁻π⁺ state. Mass, width and q_r = 1/radius are in GeV.

    `g_pipi` (GeV²) and `g_ratio` = g_KK/g_ππ belong to the Flatté shape, `adler` (GeV²) to
    Kachaev's. The mass of the broad S wave is nominal: only nonresonant terms use it.
    """

    spin: int
    shape: IsobarShape
    mass: float
    width: float = 0.0
    q_r: float = 0.2024
    g_pipi: float = G_PIPI
    g_ratio: float = G_RATIO
    adler: float = ADLER_ZERO

    @property
    def declaration(self) -> dict[str, Any]:
        """The table that declares this isobar in a decay tree."""
        keys = ["shape", "mass", "q_r", *shape_keys(ISOBAR_SHAPES[self.shape])]
        return {"decay": f"pi pi {ORBITALS[self.spin]}"} | {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class IsobarSet:
    """The isobars by name, and q_r = 1/radius of the X → isobar π vertex in GeV."""

    q_r: float
    isobars: dict[str, Isobar]

    @property
    def declarations(self) -> dict[str, dict[str, Any]]:
        return {name: isobar.declaration for name, isobar in self.isobars.items()}


_COMPASS = {
    "[pipi]S": Isobar(0, "kachaev", 0.6),
    "f0(980)": Isobar(0, "flatte", 0.965),
    "f0(1500)": Isobar(0, "constant_width", 1.507, 0.109),
    "rho(770)": Isobar(1, "running_width_no_mass_factor", 0.7685, 0.1507),
    "f2(1270)": Isobar(2, "running_width", 1.274, 0.185),
    "rho3(1690)": Isobar(3, "constant_width_sqrt_mass", 1.690, 0.190),
}
_ROOTPWA = {
    "[pipi]S": Isobar(0, "kachaev_isospin_averaged", 0.6),
    "f0(980)": _COMPASS["f0(980)"],
    "f0(1500)": Isobar(0, "running_width", 1.505, 0.109),
    "rho(770)": Isobar(1, "running_width", 0.769, 0.1509),
    "f2(1270)": Isobar(2, "running_width", 1.2751, 0.1851),
    "rho3(1690)": Isobar(3, "running_width", 1.6888, 0.161),
}

ISOBAR_SETS = {
    "compass": IsobarSet(0.2024, _COMPASS),
    # Inferred from the published phase-space integrals, which it reproduces.
    "compass-table": IsobarSet(
        0.2, _COMPASS | {"f2(1270)": Isobar(2, "running_width", 1.2754, 0.1852, q_r=0.2)}
    ),
    "rootpwa": IsobarSet(0.1973, {name: replace(x, q_r=0.1973) for name, x in _ROOTPWA.items()}),
}
