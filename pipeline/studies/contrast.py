"""How much better one model fits than another, and whether Wilks's theorem says what that means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.config.nesting import is_special_case
from argand.config.settings import differences
from argand.datasets.roles import roles_of
from argand.datasets.samples import role_of
from argand.datasets.spin_density import FLAT_DIRECTION
from argand.errors import ConfigError
from argand.fitting.fit import SAME_MINIMUM
from argand.stage1_massindep.likelihood_ratio import (
    WHOLE_EVENT,
    CellRatios,
    cell_ratios,
    has_no_further_waves,
    has_same_ranks,
    is_lowered_alike,
    is_weighted,
    nll_rise,
)
from argand.stage2_resfit.phase_form import has_valid_chi2

_NOT_NESTED = "neither model is a special case of the other"
_WEIGHTED = "the events have unequal weights"
_MOST_LISTED = 4  # names in one message
_NOTABLE_INFLATION = 1.05


@dataclass(frozen=True)
class Contrast:
    """A hypothesis against the nominal model, in the first stage in which they differ.

    Attributes
    ----------
    delta : the hypothesis's χ² or −2 ln L, less the nominal one.
    delta_ndf : how many fewer parameters the hypothesis has.
    is_nested : whether the model with fewer parameters is a special case of the other.
    against_wilks : phrases that say why `delta` need not follow a χ² distribution.
    cells : the same for each cell, if stage 1 has cells.
    """

    stage: int
    delta: float
    delta_ndf: int
    is_nested: bool
    against_wilks: Sequence[str] = ()
    warnings: Sequence[str] = ()
    cells: CellRatios | None = None

    @property
    def sign(self) -> int:
        """+1 if the hypothesis is the model under test, and −1 if the nominal one is.

        That is the one with fewer parameters, or else the one that fits worse.
        """
        return 1 if (self.delta_ndf or self.delta) >= 0 else -1


def _require_same_data(nominal: Any, other: Any, what: str) -> None:
    changed = list(differences(nominal, other))
    if changed:
        raise ConfigError(
            f"it fits other {what} ({', '.join(changed[:_MOST_LISTED])}), so the two cannot be "
            "compared. Change only the model, or make it a variant."
        )


def _free(fit: xr.Dataset) -> dict[str, str]:
    """The role of each free parameter, by name."""
    free = fit["free"].values
    return dict(zip(fit["parameter"].values[free].tolist(), roles_of(fit)[free], strict=True))


def _parametric(
    stage: int, delta: float, nominal: xr.Dataset, other: xr.Dataset, reasons: Sequence[str]
) -> Contrast:
    """The contrast of two fits that list their parameters."""
    delta_ndf = len(_free(nominal)) - len(_free(other))
    simple, larger = (other, nominal) if delta_ndf > 0 else (nominal, other)
    if not (delta_ndf and is_special_case(simple.attrs["settings"], larger.attrs["settings"])):
        return Contrast(stage, delta, delta_ndf, False, [_NOT_NESTED, *reasons])
    present = set(simple["parameter"].values.tolist())
    lost = {name: role for name, role in _free(larger).items() if name not in present}
    unidentified = [name for name, role in lost.items() if role in ("shape", "nonresonant")]
    shares = [name for name, role in lost.items() if role == "share"]
    against = list(reasons)
    if unidentified:
        listed = ", ".join(unidentified[:_MOST_LISTED])
        against.append(f"the simpler model gives no meaning to {listed}, which the other floats")
    if shares:
        against.append(f"the simpler model has {shares[0]} at the edge of its range")
    return Contrast(stage, delta, delta_ndf, True, against)


def _valid_chi2(fit: xr.Dataset) -> Floats:
    """The χ² of each start; infinite for one that has none, or that escapes a measured phase."""
    is_valid = [has_valid_chi2(flags) for flags in fit["start_flags"].values]
    return np.where(is_valid & np.isfinite(fit["start_chi2"].values), fit["start_chi2"], np.inf)


def lowest_start(fit: xr.Dataset) -> int:
    """The start with the lowest χ². It counts even if it is flagged, as at a parameter's limit."""
    return int(_valid_chi2(fit).argmin())


def _fitted_numbers(fit: xr.Dataset) -> dict[str, Any]:
    """What tells the data of one stage 2 from those of another."""
    numbers = {"number of points": int(fit["points"]), "chi2": fit.attrs.get("chi2_form")}
    return numbers | {"input, waves or ranges": fit.attrs["settings"]["input"]}


def of_stage2(nominal: xr.Dataset, other: xr.Dataset) -> Contrast:
    """The contrast of two resonance models of the same input."""
    _require_same_data(_fitted_numbers(nominal), _fitted_numbers(other), "numbers")
    first, second = (float(_valid_chi2(x).min()) for x in (nominal, other))
    reasons = []
    if nominal.attrs["error_method"] == "resampling":
        reasons.append("this χ² ignores correlations")
    warnings = []
    for whose, fit, chi2 in (("nominal", nominal, first), ("hypothesis's", other, second)):
        if chi2 < fit["chi2"] - SAME_MINIMUM:
            flags = fit["start_flags"].values[lowest_start(fit)]
            warnings.append(f"The {whose} χ² is {chi2:.1f}, that of a flagged start: {flags}.")
    return replace(_parametric(2, second - first, nominal, other, reasons), warnings=warnings)


def _plot_events(waves: xr.Dataset) -> dict[str, Any]:
    """What tells the events of one Dalitz fit from those of another."""
    settings = waves.attrs["settings"]
    files = {x: y for x, y in settings["events"].items() if role_of(x) in ("data", "background")}
    samples = settings["samples"]
    return {
        "events": files,
        "vetoes": settings.get("vetoes"),
        "edge_cut": settings.get("stage1", {}).get("edge_cut"),
        "signal_events": {name: "signal_events" in table for name, table in samples.items()},
    }


def of_plots(nominal: xr.Dataset, other: xr.Dataset) -> Contrast:
    """The contrast of two fits to the same Dalitz plot."""
    _require_same_data(_plot_events(nominal), _plot_events(other), "events")
    unit = float(nominal["weight_unit"])
    delta = 2 * float(nll_rise(nominal, other)) / unit
    reasons = []
    if abs(nominal["dalitz_data"].sum() / unit - nominal["data_events"]) > WHOLE_EVENT:
        reasons.append(_WEIGHTED)
    if any(role_of(label) == "accepted" for label in nominal.attrs["settings"]["events"]):
        reasons.append("the noise of the accepted Monte Carlo adds to the difference")
    return _parametric(1, delta, nominal, other, reasons)


def _cell_events(waves: xr.Dataset) -> dict[str, Any]:
    """What tells the events in the cells of one stage 1 from those of another."""
    settings = waves.attrs["settings"]
    edges = ("mass_low", "mass_high", "tprime_low", "tprime_high")
    return {
        **{key: settings.get(key) for key in ("events", "luminosities", "phase_space", "vetoes")},
        "bins": [waves[edge].values.tolist() for edge in edges],
        "events in the cells": waves["data_events"].values.tolist(),
    }


def _all_but_waves(waves: xr.Dataset) -> dict[str, Any]:
    """The settings that decide what a wave of some name is, and how it is seen."""
    return {key: x for key, x in waves.attrs["settings"].items() if key not in ("stage1", "seed")}


def of_cells(nominal: xr.Dataset, other: xr.Dataset) -> Contrast:
    """The contrast of two wave sets in the same cells, summed over those that both have fitted."""
    _require_same_data(_cell_events(nominal), _cell_events(other), "events")
    cells = cell_ratios(nominal, other)
    fitted = np.isfinite(cells.delta)
    if not fitted.any():
        raise ConfigError("no cell was fitted by both models.")
    delta_ndf = int(cells.fewer_parameters[fitted].sum())
    simple, larger = (other, nominal) if delta_ndf > 0 else (nominal, other)
    same_waves = _all_but_waves(nominal) == _all_but_waves(other)
    is_nested = bool(delta_ndf) and same_waves and has_no_further_waves(simple, larger)

    against = []
    if not is_nested:
        against.append(_NOT_NESTED)
    elif not has_same_ranks(simple, larger):
        against.append("the simpler model lacks a sector or a rank, at the edge of the other")
    if is_weighted(nominal):
        against.append(_WEIGHTED)
    is_alike = is_lowered_alike(nominal, other)[fitted].all()
    if (larger["status"] == FLAT_DIRECTION).any() or not is_alike:
        against.append("some cells have more parameters than their events can fix")
    warnings = []
    if not fitted.all():
        warnings.append(f"{(~fitted).sum()} cells failed in either fit, and are left out.")
    inflation = cells.inflation[fitted].max()
    if inflation > _NOTABLE_INFLATION:
        warnings.append(
            f"The differences are divided by up to {inflation:.2f}, for the finite Monte Carlo."
        )
    delta = float(cells.delta[fitted].sum())
    return Contrast(1, delta, delta_ndf, is_nested, against, warnings, cells)


def of_stage1(nominal: xr.Dataset, other: xr.Dataset) -> Contrast:
    """The contrast of two fits to the same events."""
    in_cells = [waves["status"].ndim > 0 for waves in (nominal, other)]
    if in_cells[0] != in_cells[1]:
        raise ConfigError("a fit in bins cannot be compared with a fit of the whole plot.")
    return of_cells(nominal, other) if in_cells[0] else of_plots(nominal, other)
