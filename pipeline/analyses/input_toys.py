"""Toys of a stage 2 that has no events: its input, drawn anew around the fitted model."""

import xarray as xr

from argand.analyses.cell_toys import sign_sets
from argand.analyses.kind import kind
from argand.analyses.known_starts import values_by_name
from argand.analyses.toy import DATA_STREAM, ToyMaker, ToyTruth, parameter_start, toy_generator
from argand.config.common import Toys
from argand.config.load import Analysis
from argand.config.order import as_fitted
from argand.execution.executor import Executor
from argand.execution.multistart import multistart
from argand.stage2_resfit.channels import ChannelsFit
from argand.stage2_resfit.fit import ResonanceFit


def input_toy_maker(analysis: Analysis, fit: xr.Dataset, options: Toys) -> ToyMaker:
    """What gives the analysis of each toy, whose input `fit_input_toy` then varies."""
    if options.truth != "fit" or options.events:
        key = "toys.events" if options.events else "toys.truth"
        raise analysis.error(key, "needs events, and stage2.input has none. Remove the key.")
    analysis = as_fitted(analysis, None, fit)
    plan = kind(analysis).plan_stage2()
    if not isinstance(plan.fit, ResonanceFit):
        message = "toys need events, or waves as the input of stage 2. This analysis has neither."
        raise analysis.error("reaction.type", message)
    values = values_by_name(fit)
    warnings = []
    if plan.lacks_correlations:
        warnings.append(
            "The input's errors are assumed, or lack their correlations. The toys take them to be "
            "right, and so cannot show what that does to the fit."
        )
    problems = (
        [x for x, _ in plan.fit.problem.parts]
        if isinstance(plan.fit, ChannelsFit)
        else [plan.fit.problem]
    )
    signs = [names for problem in problems for names in sign_sets(problem.model)]
    truth = ToyTruth("stage2", {"stage2": values}, signs, warnings)
    starts = {"stage2": parameter_start(values)}
    return ToyMaker(analysis, truth, None, starts, full_search=options.search == "full")


def fit_input_toy(toy: Analysis, truth: ToyTruth, executor: Executor) -> xr.Dataset:
    """The stage 2 of one toy, whose input scatters within its errors around the `truth`."""
    plan = kind(toy).plan_stage2()
    assert isinstance(plan.fit, ResonanceFit)
    x = plan.fit.parameters.vector(truth.values["stage2"])
    rng = toy_generator(toy.config.seed, DATA_STREAM)
    return multistart(plan.fit.shifted(plan.fit.toy_offsets(x, rng)), plan.starts, executor)
