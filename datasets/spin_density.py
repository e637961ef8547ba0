"""The layout of binned spin-density matrices: the `stage1` group, and tables read to match it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.datasets.acceptance import is_corrected
from argand.datasets.store import Variable

PENDING = "pending"
OK = "ok"
FLAT_DIRECTION = "flat_direction"
VETOED = "vetoed"  # a bin that the user has cut out, which is no failure
_NAN = complex(np.nan, np.nan)
_PAIR = ("wave", "wave_b")
_CENTRE_DECIMALS = 10  # to which a bin's centre is rounded, so that a user can select by it

VARIABLES = {
    "rho": Variable(_PAIR, _NAN, "Σ_rank T_a T_b*, in acceptance-corrected events"),
    "intensity_error": Variable(("wave",), np.nan, "error of rho_aa"),
    "phase_error": Variable(_PAIR, np.nan, "error of arg rho_ab, in degrees"),
    "amplitude": Variable(("wave", "rank"), _NAN, "T, with each sector's first active wave real"),
    "fitted_rank": Variable(("wave",), 0, "the rank of the wave's sector in this cell"),
    "loose_phases": Variable(("wave",), False, "whether its sector's phase errors are too small"),
    "covariance": Variable(("parameter", "parameter_b"), np.nan, "of Re T and Im T"),
    "integral": Variable(_PAIR, _NAN, "mean Ψ_a Ψ_b* of generated events, within each sector"),
    "accepted_integral": Variable(_PAIR, _NAN, "Σ_accepted Ψ_a Ψ_b* over generated events"),
    "normalisation": Variable(("wave",), np.nan, "mean |Ψ|² of generated events, unnormalised"),
    "generated_weight": Variable((), np.nan, "sum of the weights of the generated events"),
    "histogram": Variable(("sum", "variable", "bin"), np.nan, "data and fit-weighted Monte Carlo"),
    "nll": Variable((), np.nan, "−ln L at the best minimum"),
    "edm": Variable((), np.nan, "estimated distance to the minimum, in NLL"),
    "smallest_eigenvalue": Variable((), np.nan, "of the whitened Hessian; typical ones are 4"),
    "yield_ratio": Variable((), np.nan, "expected over observed events; 1 at a minimum"),
    "intensity_floor": Variable(
        (), np.nan, "constant added to I against negative weights; mostly 0"
    ),
    "weight_unit": Variable((), np.nan, "the weight that counts as one event; mostly 1"),
    "start_nll": Variable(("start",), np.nan, "NLL at which each start ended"),
    "start_count": Variable((), 0, "starts that the cell has had"),
    "starts_at_best": Variable((), 0, "starts that found the best minimum"),
    "minimum_nll": Variable(("minimum",), np.nan, "NLL of the distinct minima, best first"),
    "minimum_starts": Variable(("minimum",), 0, "starts that found each minimum"),
    "minimum_amplitude": Variable(("minimum", "wave", "rank"), _NAN, "T at each minimum"),
    "solutions": Variable((), 0, "minima that give every event the intensity of the best one"),
    "solution_amplitude": Variable(("solution", "wave", "rank"), _NAN, "T of each solution"),
    "solution_covariance": Variable(
        ("solution", "parameter", "parameter_b"), np.nan, "of each solution's Re T and Im T"
    ),
    "moment_value": Variable(
        ("moment",), np.nan, "moments that the amplitudes give, in corrected events"
    ),
    "moment_error": Variable(("moment",), np.nan, "their errors"),
    "free_moment": Variable(("moment",), np.nan, "moments, not held to what amplitudes can give"),
    "free_moment_information": Variable(("moment", "moment_b"), np.nan, "their inverse covariance"),
    "luminosity": Variable(("sample",), np.nan, "each sample's share of the corrected events"),
    "monte_carlo_scale": Variable(
        ("sample",), np.nan, "factor on each sample's Monte Carlo weights"
    ),
    "message": Variable((), "", "why the status is not ok"),
    "status": Variable((), PENDING, "pending, ok, or the kind of failure"),
}
# What a result with freed waves has too. Its other variables have the zero modes fixed.
_OF_STEPS = {
    "raw_amplitude": Variable(("wave", "rank"), _NAN, "T as fitted, with arbitrary zero modes"),
    "raw_covariance": Variable(("parameter", "parameter_b"), np.nan, "of that T's Re and Im"),
    "mode_vector": Variable(("zero_mode", "wave"), np.nan, "unit vector of each zero mode"),
    "mode_eigenvalue": Variable(("zero_mode",), np.nan, "its eigenvalue in the integral matrix"),
    "known_shape": Variable(("wave",), _NAN, "T of the isobars that fix the modes, or 0"),
}
# The descriptions of a result that rests on plain phase space.
_UNCORRECTED = {
    "rho": "Σ_rank T_a T_b*, in events, not acceptance-corrected",
    "moment_value": "moments that the amplitudes give, in events, not acceptance-corrected",
    "luminosity": "each sample's share of the events, not acceptance-corrected",
}


def coordinates(
    tprime: Floats, mass: Floats, sectors: Mapping[str, str], ranks: Mapping[str, int]
) -> dict[str, Any]:
    """Coordinates for bins given as (low, high) rows, each wave's sector and each sector's rank."""
    waves = list(sectors)
    labels = [
        (wave, rank, part)
        for wave in waves
        for rank in range(ranks[sectors[wave]])
        for part in ("re", "im")
    ]
    names = [f"{part} T[{wave}, {rank}]" for wave, rank, part in labels]
    coords: dict[str, Any] = {
        "wave": waves,
        "wave_b": waves,
        "sector": ("wave", list(sectors.values())),
        "rank": np.arange(max(ranks.values())),
        "parameter": names,
        "parameter_b": names,
        "parameter_wave": ("parameter", [wave for wave, _, _ in labels]),
    }
    for name, bins, units in (("tprime", tprime, "GeV^2"), ("mass", mass, "GeV")):
        coords[name] = name, np.round(bins.mean(axis=1), _CENTRE_DECIMALS), {"units": units}
        coords[f"{name}_low"] = name, bins[:, 0]
        coords[f"{name}_high"] = name, bins[:, 1]
    return coords


def parameter_indices(parameter_wave: Iterable[str], waves: Sequence[str], rank: int) -> list[int]:
    """Where `as_real` of the T (waves, rank) of one sector lies along `parameter`."""
    labels = list(parameter_wave)
    return [labels.index(wave) + i for wave in waves for i in range(2 * rank)]


def variables_of(layout: Any) -> dict[str, Variable]:
    """The `VARIABLES` whose dimensions a layout has, with the descriptions that hold for it."""
    variables = {name: x for name, x in VARIABLES.items() if set(x.dims) <= set(layout.sizes)}
    if "zero_mode" in layout.sizes:
        variables |= _OF_STEPS
    if is_corrected(layout):
        return variables
    return {
        name: x._replace(description=_UNCORRECTED.get(name, x.description))
        for name, x in variables.items()
    }
