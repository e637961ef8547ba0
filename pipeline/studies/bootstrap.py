"""The bootstrap: resampled events through both stages, and the spread of what they give."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.kind import Replicas, kind
from argand.analyses.study_settings import result_key, study_settings
from argand.arrays import Floats
from argand.config.load import Analysis
from argand.config.order import as_fitted
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.execution.executor import Executor
from argand.execution.replicas import resumable_map
from argand.execution.stored import log
from argand.fitting import streams
from argand.fitting.spread import replica_spread
from argand.stage2_resfit.isobars import IsobarProblem
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.search import refit
from argand.studies.nominal import LEAST_GOOD, nominal_results, stored_study
from argand.studies.quantities import quantities, quantity_table

_DEFAULT_REPLICAS = 100
_FEWEST_REPLICAS = 2  # that give a spread


def _refit_stage2(
    shared: tuple[Callable[[Any], Problem | IsobarProblem], dict[str, float], int],
    item: tuple[int, Any],
) -> Floats:
    """The parameters of one replica, in the order of the nominal ones; NaN if its fit fails."""
    problem_of, nominal, seed = shared
    number, replica = item
    problem = problem_of(replica)
    parameters = problem.parameters
    failed = np.full(len(nominal), np.nan)
    if set(parameters.names) != set(nominal):  # a whole t′ bin is lost
        return failed
    constraint_seed = seed, streams.REPLICA_STAGE2_CONSTRAINTS, number
    start = parameters.vector(nominal)
    if isinstance(problem, IsobarProblem):
        attempt = problem.refit_replica(start, constraint_seed)
    else:
        attempt = refit(problem, start, constraint_seed)
    if attempt.flags:
        return failed
    return attempt.x[[parameters.names.index(name) for name in nominal]]


def _both_stages(
    replicas: Replicas, fit: xr.Dataset, seed: int, folder: Path, executor: Executor
) -> Floats:
    """The values (replica, quantity) of stage 1 and then of stage 2; NaN if either failed."""
    names = fit["parameter"].values.tolist()
    nominal = dict(zip(names, fit["value"].values, strict=True))
    key = digest([result_key(fit), names])
    good = np.flatnonzero(np.isfinite(replicas.values).all(axis=1)).tolist()
    items = {folder / f"stage2-{key}-{i}.npy": (i, replicas.inputs[i]) for i in good}
    shared = replicas.problem_of, nominal, seed
    refitted = resumable_map(executor, "Bootstrap: stage 2", _refit_stage2, shared, items)
    values = np.full((len(replicas.values), replicas.values.shape[1] + len(names)), np.nan)
    for i, x in zip(good, refitted, strict=True):
        if np.isfinite(x).all():
            values[i] = np.concatenate([replicas.values[i], x])
    return values


def replica_table(nominal: xr.Dataset, values: Floats) -> xr.Dataset:
    """The spread of `values` (replica, parameter) about the `nominal` table of quantities.

    A replica that failed has NaN.
    """
    good = np.isfinite(values).all(axis=1)
    spread, bias = replica_spread(values[good], nominal["value"].values, nominal["angle"].values)
    warnings = []
    if not good.all():
        warnings.append(
            f"{(~good).sum()} of {len(values)} replicas failed or are flagged, and are left out."
        )
    table = nominal.assign(
        fit_error=nominal["error"],
        error=("parameter", spread),
        bias=("parameter", bias),
        replica_value=(("replica", "parameter"), values),
        status="ok" if good.sum() >= max(_FEWEST_REPLICAS, LEAST_GOOD * len(values)) else "failed",
        message=" ".join(warnings),
    )
    return table.assign_attrs(warnings=warnings)


def _bootstrap(
    analysis: Analysis, waves: xr.Dataset, fit: xr.Dataset | None, executor: Executor
) -> xr.Dataset:
    """Fit the replicas, and return the table of their spread.

    Finished replicas are kept in the cache, so a rerun or a larger number does only the rest.
    """
    config = analysis.config
    count = config.bootstrap.replicas if config.bootstrap else _DEFAULT_REPLICAS
    folder = analysis.cache / "bootstrap" / result_key(waves)
    if any(folder.glob("*.npy")):
        log.warning("%s: replicas of an earlier argand are not reused.", folder)
    folder /= digest(waves["parameter"].values.tolist())
    replicas = kind(as_fitted(analysis, waves, fit)).resample(waves, count, folder, executor)
    values = replicas.values
    if fit is not None:
        values = _both_stages(replicas, fit, config.seed, folder, executor)
    table = replica_table(quantity_table(quantities(waves, fit)), values)
    table.attrs["warnings"] += replicas.warnings
    table = inherit_caveats(table, waves)
    for key in table.attrs.keys() & {"warnings", "event_warnings"}:
        table.attrs[key] = [line for line in table.attrs[key] if line not in replicas.settled]
    return table.merge(replicas.variables)


def run_bootstrap(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """The stored bootstrap of the nominal fit, which is run now if there is none."""
    if not analysis.config.fits_events:
        raise analysis.error(
            "stage2.input", "a bootstrap resamples events, and this input has none."
        )
    table = analysis.config.bootstrap
    if table and table.maps and analysis.config.reaction.type != "dalitz":
        raise analysis.error("bootstrap.maps", "only a Dalitz fit has maps. Remove the key.")
    waves, fit = nominal_results(analysis, executor)
    assert waves is not None
    settings = study_settings(analysis, "bootstrap", waves, fit)
    compute = partial(_bootstrap, analysis, waves, fit, executor)
    return stored_study(analysis, "bootstrap", settings, compute, waves, fit)
