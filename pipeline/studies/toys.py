"""The study of toys: experiments simulated from the fit, each fitted like the data."""

from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from argand.analyses.input_toys import input_toy_maker
from argand.analyses.kind import kind
from argand.analyses.study_settings import study_settings
from argand.analyses.toy import ToyMaker, refit_values
from argand.config.common import Toys
from argand.config.load import Analysis
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.errors import ArgandError
from argand.execution.executor import Executor
from argand.execution.replicas import resumable_map
from argand.simulation.fitted_cells import usable_cells
from argand.studies.nominal import Results, fit_both_stages, stored_study, why_failed
from argand.studies.refit import refit_of, runs_refit
from argand.studies.toy_fits import ToyJob, compared_numbers, read_records, run_toy
from argand.studies.toy_table import toy_table


def _maker(analysis: Analysis, results: Results, options: Toys, executor: Executor) -> ToyMaker:
    """What simulates the toys. Each kind is imported on demand, as `kind` does."""
    waves, fit = results
    if waves is None:
        assert fit is not None
        return input_toy_maker(analysis, fit, options)
    if analysis.config.reaction.type == "dalitz":
        from argand.analyses.dalitz.toys import plot_toy_maker

        return plot_toy_maker(analysis, waves, fit, options)
    from argand.analyses.binned.toys import cell_toy_maker

    return cell_toy_maker(analysis, waves, fit, executor, options)


def _with_derived_truth(maker: ToyMaker, fit: xr.Dataset | None) -> ToyMaker:
    """The maker, with the slopes and branching ratios of stage 2 if that is the truth."""
    truth = maker.truth
    if fit is None or truth.source != "stage2" or maker.write_events is None:
        return maker
    derived = {name: x.value for name, x in compared_numbers(fit).items()}
    values = {**truth.values, "stage2": derived | dict(truth.values["stage2"])}
    return replace(maker, truth=replace(truth, values=values))


def _toys(
    analysis: Analysis, results: Results, refit: xr.Dataset | None, executor: Executor
) -> xr.Dataset:
    """Fit the toys, and return the table of their pulls.

    Finished toys are kept in the cache, so a rerun or a larger number does only the rest.
    """
    options = analysis.config.toys or Toys()
    waves, fit = results
    by_name = {"stage1": waves, "stage2": fit, "refit": refit}
    nominal = {name: compared_numbers(x) for name, x in by_name.items() if x is not None}
    maker = _with_derived_truth(_maker(analysis, results, options, executor), fit)
    settings = study_settings(analysis, "toys", waves, fit)
    settings["toys"] = options.model_dump(exclude={"count"})
    folder = analysis.cache / "toys" / digest([settings, maker.truth.source, list(nominal)])
    failed_cells = np.array(False) if waves is None else ~usable_cells(waves)
    job = ToyJob(maker, list(nominal), failed_cells, folder)
    numbers = {folder / f"toy-{number}.npy": number for number in range(options.count)}
    records = [read_records(x) for x in resumable_map(executor, "Toys", run_toy, job, numbers)]
    table = toy_table(records, nominal, maker.truth).assign_attrs(
        truth_source=maker.truth.source, search=options.search, scale=maker.scale
    )
    return inherit_caveats(table, results.present[0])


def _require_truth(analysis: Analysis, results: Results, options: Toys) -> None:
    """Refuse nominal fits that give the toys no truth, or nothing to compare.

    A stage 2 that has failed will do where its refit or ``[simulate]`` is the truth.
    """
    waves, fit = results
    has_other_truth = options.truth == "simulate" or refit_values(analysis.output, fit)
    if has_other_truth and waves is not None and fit is not None:
        return
    reason = why_failed(analysis, results)
    if reason:
        raise ArgandError(f"{analysis.output}: the nominal fit has failed. Mend it first. {reason}")


def run_toys(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """The stored toys of the nominal fit. Whatever is missing of either is fitted now."""
    config = analysis.config
    options = config.toys or Toys()
    if options.truth == "simulate" and config.fits_events:
        if not config.simulate:
            raise analysis.error("toys.truth", '"simulate" needs a table [simulate]. Add one.')
        kind(analysis).simulate(executor)
    results = fit_both_stages(analysis, executor)
    waves, fit = results
    refit = None
    if runs_refit(analysis) and waves is not None and fit is not None:
        refit = refit_of(analysis, results, executor)
    _require_truth(analysis, results, options)
    settings = study_settings(analysis, "toys", waves, fit)
    compute = partial(_toys, analysis, results, refit, executor)
    return stored_study(analysis, "toys", settings, compute, waves, fit)
