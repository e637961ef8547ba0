"""From the records of all toys to the stored group: their numbers, pulls and coverage."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from argand.analyses.toy import ToyTruth
from argand.arrays import Floats
from argand.fitting.coverage import OUTLIER, pull_statistics, shift_statistics
from argand.fitting.parameters import shifts
from argand.fitting.spread import pulls
from argand.studies.nominal import LEAST_GOOD
from argand.studies.quantities import Quantity
from argand.studies.toy_fits import FitRecord

Records = Sequence[Mapping[str, FitRecord]]  # for each toy, by the name of the fit

_FEWEST_TOYS = 2  # that give a width
_COUNTED = "ok", "failed_cells"  # the good cells of a stage 1 count, whatever became of the others
_EACH_TOY = "toy", "fit", "parameter"


def _numbers(records: Records, fits: Sequence[str], names: Sequence[str]) -> Floats:
    """The values and the errors (2, toy, fit, parameter); NaN for what a fit does not have."""
    missing = np.nan, np.nan
    table = [
        [[toy[fit].numbers.get(name, missing) for name in names] for fit in fits] for toy in records
    ]
    return np.moveaxis(np.reshape(table, (len(records), len(fits), len(names), 2)), -1, 0)


def _with_true_signs(
    values: Floats, true: Floats, names: Sequence[str], signs: Sequence[Sequence[str]]
) -> Floats:
    """The `values` (toy, fit, parameter), with the sign of each set of couplings as in `true`."""
    values = values.copy()
    places = {name: i for i, name in enumerate(names)}
    for couplings in signs:
        own = [places[name] for name in couplings if name in places]
        overlap = np.nansum(values[..., own] * true[..., own], axis=-1, keepdims=True)
        values[..., own] *= np.where(overlap < 0, -1, 1)
    return values


def _failures(records: Records, fit: str) -> list[str]:
    """A sentence on the toys whose `fit` is not ok, if there are any."""
    failed = [(i, toy[fit]) for i, toy in enumerate(records) if toy[fit].status != "ok"]
    if not failed:
        return []
    counts = Counter(record.status for _, record in failed)
    listed = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    lost = "Those cells are" if set(counts) == {"failed_cells"} else "They are"
    number, first = failed[0]
    return [
        f"In {len(failed)} of {len(records)} toys, {fit} is not ok ({listed}). {lost} left out of "
        f"its pulls, which may then look too good. Toy {number}: {first.message}"
    ]


def _outcomes(records: Records, fits: Sequence[str]) -> xr.Dataset:
    """The status, the message, the warnings and any χ² of each fit of each toy."""
    rows = [[toy[fit] for fit in fits] for toy in records]
    tables = {
        "toy_status": [[x.status for x in row] for row in rows],
        "toy_message": [[x.message for x in row] for row in rows],
        "toy_warned": [[bool(x.warnings) for x in row] for row in rows],
        "toy_warnings": [["\n".join(x.warnings) for x in row] for row in rows],
        "toy_chi2": [[x.chi2 for x in row] for row in rows],
        "toy_ndf": [[x.ndf for x in row] for row in rows],
    }
    return xr.Dataset({name: (("toy", "fit"), np.array(table)) for name, table in tables.items()})


def _silent_outliers(table: xr.Dataset) -> list[str]:
    """A sentence for each fit that gave a line shape far off the truth, with no warning."""
    shapes = table["toy_pull"].isel(parameter=table["role"].values == "shape")
    silent = (abs(shapes) > OUTLIER).any("parameter") & ~table["toy_warned"]
    return [
        f"In {count} toys, {fit} has a line shape more than {OUTLIER:g} errors off, and no warning."
        for fit, count in zip(table["fit"].values, silent.sum("toy").values, strict=True)
        if count
    ]


def toy_table(
    records: Records, nominal: Mapping[str, Mapping[str, Quantity]], truth: ToyTruth
) -> xr.Dataset:
    """The numbers of all toys, and their statistics. `nominal` has the numbers of each nominal fit.

    A parameter that no fit varies is left out. One whose truth is not known has no pulls.
    """
    fits = list(nominal)
    varied = {name: x for found in nominal.values() for name, x in found.items() if x.error != 0}
    names = list(varied)
    angles = np.array([x.angle for x in varied.values()], bool)
    in_fit = np.array([[name in nominal[fit] for name in names] for fit in fits], bool)
    true = np.array([[truth.values[fit].get(name, np.nan) for name in names] for fit in fits])
    true = np.where(in_fit, true, np.nan)
    values, errors = _numbers(records, fits, names)
    values = _with_true_signs(values, true, names, truth.signs)
    outcomes = _outcomes(records, fits)
    counted = np.isin(outcomes["toy_status"].values, _COUNTED)[..., None] & (errors > 0)
    moved = np.where(counted, shifts(values, true, angles), np.nan)
    toy_pulls = pulls(moved, errors, np.zeros_like(true))
    statistics = shift_statistics(moved, np.where(counted, errors, np.nan))
    statistics |= pull_statistics(toy_pulls)

    table = outcomes.assign(
        toy_value=(_EACH_TOY, values),
        toy_error=(_EACH_TOY, errors),
        toy_pull=(_EACH_TOY, toy_pulls),
        truth=(("fit", "parameter"), true),
        role=("parameter", np.array([x.role for x in varied.values()], str)),
        angle=("parameter", angles),
    )
    table = table.assign({name: (("fit", "parameter"), x) for name, x in statistics.items()})
    table = table.assign_coords(
        toy=np.arange(len(records)), fit=np.array(fits, str), parameter=np.array(names, str)
    )
    failed = [line for fit in fits for line in _failures(records, fit)]
    good = sum(toy[fits[-1]].status == "ok" for toy in records)
    is_ok = good >= max(_FEWEST_TOYS, LEAST_GOOD * len(records))
    table = table.assign(status="ok" if is_ok else "failed", message=" ".join(failed))
    return table.assign_attrs(warnings=[*truth.warnings, *failed, *_silent_outliers(table)])
