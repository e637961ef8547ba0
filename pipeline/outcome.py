"""The stored form of a fit from many starts: parameters, status and warnings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from argand.arrays import Floats
from argand.fitting.attempts import Attempt, choose
from argand.fitting.parameters import Parameters


def parameter_table(
    names: Sequence[str], values: Floats, covariance: Floats, free: Any
) -> xr.Dataset:
    """Values, errors and covariance by name. A fixed parameter has the error 0."""
    return xr.Dataset(
        {
            "value": ("parameter", values),
            "error": ("parameter", np.sqrt(np.diag(covariance))),
            "free": ("parameter", free),
            "covariance": (("parameter", "parameter_b"), covariance),
        },
        {"parameter": list(names), "parameter_b": list(names)},
    )


def describe_search(
    fit: xr.Dataset,
    parameters: Parameters,
    attempts: Sequence[Attempt],
    objective: str,
    stage: str,
    *,
    goodness: bool = True,
) -> xr.Dataset:
    """Add every start, the status and the warnings. `goodness` says that χ² measures the fit."""
    best, allowed = choose(attempts), parameters.limits[1] - parameters.limits[0]
    loose = [parameters.names[i] for i in np.flatnonzero(~(fit["error"].values < allowed))]
    status, message, remarks = "ok", "", []
    if best.flags:
        status, message = (
            "flagged",
            f"Every start is flagged. The best one: {'; '.join(best.flags)}.",
        )
    elif loose:
        status, message = (
            "undetermined",
            f"The data do not fix all of {', '.join(loose[:6])}{', …' * (len(loose) > 6)}.",
        )
    at_best = sum(not a.flags and abs(a.value - best.value) < 0.1 for a in attempts)
    if at_best == 1:
        remarks.append(f"Only one start found this minimum. Raise {stage}.starts to confirm it.")
    if (lowest := min(attempts, key=lambda a: a.value)).value < best.value - 0.1:
        remarks.append(
            f"A flagged start is lower, at {lowest.value:.1f}: {'; '.join(lowest.flags)}."
        )
    unit = 2 if objective == "nll" else 1
    for rival in sorted(attempts, key=lambda a: a.value):
        named = [
            i
            for i, name in enumerate(parameters.names)
            if "[" not in name and parameters.free[i] and "phase" not in name
        ]
        apart = (np.abs(rival.x - best.x)[named] > 3 * fit["error"].values[named]).any()
        if goodness and apart and not rival.flags and unit * (rival.value - best.value) < 9:
            remarks.append(
                f"Another minimum lies only {unit * (rival.value - best.value):.1f} higher "
                "in χ², far outside these errors. See start_value."
            )
            break
    if goodness and fit["ndf"] > 0 and chdtrc(int(fit["ndf"]), float(fit["chi2"])) < 1e-4:
        remarks.append(
            "χ² is too high for the model to describe the input, so the errors may not hold."
        )
    return fit.assign({
        "status": status,
        "message": message,
        "starts_at_best": at_best,
        f"start_{objective}": ("start", [a.value for a in attempts]),
        "start_flags": ("start", ["; ".join(a.flags) for a in attempts]),
        "start_value": (("start", "parameter"), [a.x for a in attempts]),
    }).assign_attrs(warnings=remarks)  # fmt: skip


def quantities(
    waves: xr.Dataset | None, fit: xr.Dataset | None, *, shapes_only: bool = False
) -> dict[str, tuple[float, float]]:
    """Value and error by name: a Dalitz fit's parameters and fractions, then those of stage 2.

    A name that both stages have gets the prefix "stage1.". `shapes_only` leaves out the couplings
    of stage 2, and adds its slopes and branching ratios.
    """
    found: dict[str, tuple[float, float]] = {}

    def add(names: Any, values: xr.DataArray, errors: xr.DataArray) -> None:
        found.update(
            zip(
                map(str, names),
                zip(values.values.tolist(), errors.values.tolist(), strict=True),
                strict=True,
            )
        )

    later = [] if fit is None else list(fit["parameter"].values)
    if waves is not None and "value" in waves:
        add(
            ("stage1." * (x in later) + x for x in waves["parameter"].values),
            waves["value"],
            waves["error"],
        )
        add(
            (f"{x}.fit_fraction" for x in waves["component"].values),
            waves["fit_fraction"],
            waves["fit_fraction_error"],
        )
        if "coherence" in waves:
            add(
                (f"coherence.{x}" for x in waves["quantity"].values),
                waves["coherence"],
                waves["coherence_error"],
            )
    if fit is not None:
        add(later, fit["value"], fit["error"])
        if shapes_only and "term" in fit.coords:
            add((f"{x}.slope" for x in fit["term"].values), fit["slope"], fit["slope_error"])
            add(fit["ratio"].values, fit["branching_ratio"], fit["branching_ratio_error"])
    return {
        k: x
        for k, x in found.items()
        if not (shapes_only and (".coupling[" in k or ".branching." in k))
    }
