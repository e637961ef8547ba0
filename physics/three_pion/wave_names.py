"""Other spellings of a 3π wave's name: ROOTPWA's two, and any letter case or spacing."""

import re
from collections.abc import Collection

from argand.physics.spin import ORBITALS
from argand.physics.three_pion.isobars import ISOBAR_SETS

# The isobars by their spellings, in lower case and with letters and digits alone.
_ISOBARS = {
    **{re.sub(r"\W", "", name).lower(): name for name in ISOBAR_SETS["compass"].isobars},
    "sigma": "[pipi]S",
    "pipiswaveaumorganpenningtonkachaevsigma": "[pipi]S",
    "f0980flattebesiif0980": "f0(980)",
    "f0980breitwignerf0980": "f0(980)",
}
_PATTERNS = (
    # [1-,1+,0+]=[rho_770_0=[pi-[1,0]pi+][0,1]pi-]
    r"\[1-,(?P<JP>\d+[+-])\+?,(?P<M>\d+[+-])\]=\[(?P<isobar>.+?)_?0\]?=\[pi[+-]\[\d,0\]pi[+-]\]\[(?P<L>\d),\d\]pi-\]",
    # 1-1++0+f21270_12_pi-.amp
    r"1-(?P<JP>\d[+-])\+(?P<M>\d[+-])(?P<isobar>[a-z0-9]+)_(?P<L>\d)\d_pi-(\.amp)?",
    # 1++0+rho(770)pis
    r"(?P<JP>\d+[+-])\+(?P<M>\d+[+-])(?P<isobar>.+)pi(?P<L>[a-z])",
)


def standard_name(name: str) -> str:
    """The name as argand writes it. One that is not understood comes back as it is."""
    text = re.sub(r'[\s"]', "", name).lower()
    for pattern in _PATTERNS:
        match = re.fullmatch(pattern, text)
        if not match:
            continue
        isobar = _ISOBARS.get(re.sub(r"[\W_]", "", match["isobar"]))
        if isobar:
            orbital = ORBITALS[int(match["L"])] if match["L"].isdigit() else match["L"].upper()
            return f"{match['JP']}+ {match['M']} {isobar} pi {orbital}"
    return "flat" if text == "flat" else name


def is_rootpwa_name(name: str) -> bool:
    """Whether this is a wave in one of ROOTPWA's spellings, which begin with I^G = 1⁻."""
    return re.match(r'"?(\[1-,|1-\d)', name) is not None and standard_name(name) != name


def _plain(name: str) -> str:
    """The standard name in lower case, without its spaces."""
    return "".join(standard_name(name).split()).lower()


def matching_name(name: str, known: Collection[str]) -> str:
    """The name itself if it is `known`, or else the one known name that spells the same wave."""
    if name in known:
        return name
    alike = [other for other in known if _plain(other) == _plain(name)]
    return alike[0] if len(alike) == 1 else name
