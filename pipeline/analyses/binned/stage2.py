"""Stage 2 of a binned analysis: from its input to the stored fit."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.resonances import make_model, model_waves
from argand.analyses.binned.stage1 import stage1_settings
from argand.analyses.binned.wave_sources import known_spelling
from argand.analyses.stage2 import (
    fit_once,
    fit_settings,
    model_curves,
    model_degeneracy,
    search_and_record,
)
from argand.arrays import Bools
from argand.config.plugins import known_shapes
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.amplitude_table import read_amplitude_table
from argand.datasets.hepdata import read_hepdata
from argand.datasets.spin_density import FLAT_DIRECTION, OK
from argand.datasets.store import CELL, reading
from argand.datasets.store_records import is_store
from argand.errors import DataError
from argand.execution.cells import unfinished
from argand.execution.executor import Executor
from argand.execution.multistart import with_cause
from argand.execution.stored import open_stage1, require_same, writing
from argand.fitting.propagation import density_covariance, phase_variance
from argand.physics.reaction import Reaction
from argand.stage1_massindep.branches import select_branch
from argand.stage1_massindep.cell import FEW_EVENTS
from argand.stage2_resfit.forms import Form, amplitude_form, element_form
from argand.stage2_resfit.measurement import in_range, select
from argand.stage2_resfit.model import Points
from argand.stage2_resfit.moment_form import moment_form
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.rank import match_rank
from argand.stage2_resfit.spectra import derived_quantities

GROUP = "stage2"
_UNCORRELATED = "lambda", "2x2"
_NODES = 3  # of the Gauss-Legendre mean over a bin


def _with_spin_density(table: xr.Dataset) -> xr.Dataset:
    """A table of amplitudes, with the ρ and errors that a stage-1 result has."""
    amplitudes, sector = table["amplitude"].values, table["sector"].values
    rho = amplitudes @ amplitudes.conj().mT * (sector[:, None] == sector)
    intensity, phase = np.zeros(rho.shape[:3]), np.zeros(rho.shape)
    for cell in np.ndindex(rho.shape[:2]):
        variances = density_covariance(amplitudes[cell], table["covariance"].values[cell])
        intensity[cell], phase[cell] = np.diag(variances[0]), phase_variance(rho[cell], *variances)
    return table.assign(
        rho=((*CELL, "wave", "wave_b"), rho),
        intensity_error=((*CELL, "wave"), np.sqrt(intensity)),
        phase_error=((*CELL, "wave", "wave_b"), np.degrees(np.sqrt(phase))),
    )


def stage2_input(analysis: Binned) -> xr.Dataset:
    """The spin-density matrices that stage 2 fits: ``stage2.input``, or else its own stage 1."""
    config = analysis.config.stage2
    if config and config.input:
        path = analysis.existing(config.input, "stage2.input")
        if not is_store(path):
            reaction = make_reaction(analysis)
            if path.is_file():
                spell = partial(known_spelling, analysis, reaction)
                table = read_amplitude_table(path, reaction.sector, config.assumed_error, spell)
            else:
                table = read_hepdata(path, reaction.sector, config.assumed_error)
            return _with_spin_density(table)
    else:
        path = analysis.output
        require_same(analysis, "stage1", stage1_settings(analysis, may_be_gone=True))
    waves = open_stage1(analysis, path)
    if config and config.assumed_error:
        raise analysis.error(
            "stage2.assumed_error", f"{path} has errors of its own. Remove the key."
        )
    return waves


class Posed(NamedTuple):
    """A χ², the part of the input that it covers, the name of its form, and remarks.

    `whole` are the points of all bins in range, those of failed cells too.
    """

    problem: Problem
    waves: xr.Dataset
    form: str
    cautions: list[str]
    whole: Points


def _choose_form(
    analysis: Binned, waves: xr.Dataset, reaction: Reaction
) -> tuple[xr.Dataset, str, list[str]]:
    """The input on its branch, the form of χ², and remarks. No ambiguity passes in silence."""
    config = analysis.need(analysis.config.stage2, "stage2")
    if config.conjugate and not config.branch:
        raise analysis.error("stage2.conjugate", 'needs branch = "continuous".')
    if config.branch:
        waves = select_branch(waves, config.conjugate, None)
    fitted, chosen = waves.attrs.get("errors") == "fit", "branch" in waves.attrs
    ambiguous = (
        "solutions" in waves
        and (
            (waves["solutions"] > 1)
            | (waves["status"] == FLAT_DIRECTION) & ("moment" in waves.dims)
        ).any()
    )
    default = "moments" if ambiguous and not chosen and "moment" in waves.dims else "covariance"
    kind, cautions = config.chi2 or (default if fitted else "lambda"), []
    if kind == "moments" and "moment" not in waves.dims:
        raise analysis.error("stage2.chi2", "this input has no moments. Choose another form.")
    if kind != "moments" and chosen:
        cautions.append(
            "The input is one branch of ambiguous solutions. It may be the wrong one, or the "
            'complex conjugate of the right one: compare with chi2 = "moments".'
        )
    elif kind != "moments" and ambiguous:
        remedy = (
            'Set chi2 = "moments", or branch = "continuous".'
            if "moment" in waves.dims
            else "Drop waves."
        )
        raise analysis.error("stage2", f"some cells have several equal solutions. {remedy}")
    elif "solutions" not in waves and reaction.moments(list(waves["wave"].values)):
        cautions.append(
            "This reaction can be ambiguous, and the input does not say which solution it holds."
        )
    return waves, kind, cautions


def _shortage(waves: xr.Dataset) -> str:
    """A sentence if most cells of a stage-1 result have few events for their parameters."""
    if "data_events" not in waves:
        return ""
    owners = waves["parameter_wave"].values
    parameters = waves["active"].sel(wave=owners).values.sum(axis=-1)
    events = waves["data_events"].values
    if np.median(events / np.maximum(parameters, 1)) >= FEW_EVENTS:
        return ""
    return (
        f"Too few events are the likely cause: a typical cell has {np.median(events):.0f}, for "
        f"{np.median(parameters):.0f} parameters. Widen the bins, or fit fewer waves in stage 1."
    )


def degeneracies(analysis: Binned) -> list[str]:
    """What no data can fix in the resonance model. That needs no stage 1."""
    config = analysis.config.stage2
    if config is None:
        return []
    if config.input:
        problem = make_problem(analysis, stage2_input(analysis)).problem
        found = model_degeneracy(problem.model, problem.centres)
    else:
        reaction, grid = make_reaction(analysis), make_grid(analysis)
        waves, shapes = make_wave_set(analysis, reaction), known_shapes(analysis)
        with analysis.blame():
            names, ranges = model_waves(config, reaction, waves.names, "stage1.waves", "stage2")
            setup = make_model(
                config,
                reaction,
                shapes,
                (names, ranges),
                grid.shape[0],
                grid.mass_edges[-1],
                "stage2",
            )
        mass = grid.mass[:, None]
        used = waves.active(grid.mass)[:, [waves.names.index(name) for name in names]]
        used &= (mass > ranges[:, 0] - 1e-9) & (mass < ranges[:, 1] + 1e-9)
        fitted = used.any(axis=1)
        points = setup.points(grid.tprime, mass[fitted], used[fitted, :, None])
        found = model_degeneracy(setup.model, points)
    return [f"Stage 2: {found}"] if found else []


def make_problem(analysis: Binned, waves: xr.Dataset, rank: int | None = None) -> Posed:
    """The χ² of the config's model against `waves`."""
    config, reaction = analysis.need(analysis.config.stage2, "stage2"), make_reaction(analysis)
    if missing := unfinished(waves):
        raise DataError(f'{len(missing)} cells of stage 1 are not fitted yet. Run "argand stage1".')
    source = config.input or "stage1.waves"
    with analysis.blame():
        names, ranges = model_waves(config, reaction, list(waves["wave"].values), source, "stage2")
    if waves["mass"].max() > 20:
        raise analysis.error(
            "stage2.input", "has masses beyond 20 GeV. Write them in GeV, not MeV."
        )
    waves, kind, cautions = _choose_form(analysis, waves, reaction)
    good = np.isin(waves["status"].values, [OK, *[FLAT_DIRECTION] * (kind == "moments")])
    used = in_range(waves, names, ranges) & good[..., None]
    if failed := int((~good).sum()):
        cautions.append(f"{failed} cells of stage 1 failed, and are left out.")
    for name, count in zip(names, used.sum(axis=(0, 1)), strict=True):
        if not count:
            message = f'"{name}" has no fitted cell in its range, in GeV.'
            raise analysis.error("stage2.waves", f"{message} {_shortage(waves)}".strip())
    rows = np.flatnonzero(used.any(axis=(1, 2)))
    columns = np.flatnonzero(in_range(waves, names, ranges).any(axis=(0, 2)))
    waves, used = waves.isel(tprime=rows, mass=columns), used[np.ix_(rows, columns)]
    measurement = select(waves, names, used)
    low, high = waves["mass_low"].values, waves["mass_high"].values
    with analysis.blame():
        setup = make_model(
            config,
            reaction,
            known_shapes(analysis),
            (names, ranges),
            len(rows),
            high.max(),
            "stage2",
        )

    def points(count: int, used: Bools = used) -> Points:
        nodes, weights = np.polynomial.legendre.leggauss(count)
        mass = (low + high)[:, None] / 2 + np.outer(high - low, nodes / 2)
        # A cell counts events, so a wider bin holds more of them.
        widths = np.where(high > low, high - low, 0.02)[:, None, None] / 0.02
        return setup.points(waves["tprime"].values, mass, used[..., None] * widths * weights / 2)

    form: Form
    if kind == "moments":
        model, form = (
            replace(setup.model, ranks=[rank or config.rank or 1] * len(setup.model.sectors)),
            moment_form(waves, names, used),
        )
        if form.points < model.parameters.free.sum():
            raise analysis.error(
                "stage2", "the waves with no model leave too few moments. Model more of them."
            )
    else:
        measurement, ranks, remarks = match_rank(
            measurement, rank or config.rank, lower=kind == "covariance"
        )
        if max(ranks) < (config.rank or 1):
            raise analysis.error("stage2.rank", "exceeds the rank of stage 1. Lower it.")
        model, cautions = replace(setup.model, ranks=ranks), cautions + remarks
        form = (
            amplitude_form(measurement)
            if kind == "covariance"
            else element_form(measurement, correlated=kind == "2x2")
        )
    nodes = _NODES if config.bin_average and (high > low).any() else 1
    problem = Problem(model, points(nodes), points(1), measurement, form)
    return Posed(problem, waves, kind, cautions, points(nodes, in_range(waves, names, ranges)))


def stage2_settings(analysis: Binned) -> dict[str, Any]:
    return fit_settings(analysis, make_problem(analysis, stage2_input(analysis))[0])


def _cautions(waves: xr.Dataset, kind: str, config: Any) -> list[str]:
    cautions = []
    if waves.attrs.get("errors") == "assumed":
        cautions.append(
            f"The input's errors are assumed: {config.assumed_error:g} on Re T and Im T."
        )
    if kind in _UNCORRELATED:
        cautions.append(f'The "{kind}" χ² ignores correlations: its value is no goodness of fit.')
    return cautions


def _derive(shared: tuple[Any, ...], _: None) -> xr.Dataset:
    return derived_quantities(*shared)


def run_stage2(
    analysis: Binned,
    executor: Executor,
    waves: xr.Dataset | None = None,
    *,
    overwrite: bool = False,
) -> xr.Dataset:
    """Fit the resonance model, unless the store has this very fit."""
    config, seed = analysis.need(analysis.config.stage2, "stage2"), analysis.config.seed
    with writing(analysis), reading(analysis.output):
        source = stage2_input(analysis) if waves is None else waves
        problem, covered, kind, cautions, whole = make_problem(analysis, source)

        def fit() -> xr.Dataset:
            resamples = config.resamples if kind in _UNCORRELATED else 0
            result = search_and_record(
                problem, executor, seed=seed, starts=config.starts, resamples=resamples
            )
            result = with_cause(result, _shortage(covered))
            result.attrs["warnings"] += cautions + _cautions(source, kind, config)
            x, bins = (
                result["value"].values,
                np.column_stack([covered["tprime_low"], covered["tprime_high"]]),
            )
            reaction = make_reaction(analysis)
            powers = [reaction.projection(w) for w in problem.model.waves]
            shared = problem.model, x, result["covariance"].values, whole, bins, powers
            (derived,) = executor.map("Stage 2: spectra", _derive, shared, [None])
            return (
                inherit_caveats(result, source)
                .merge(model_curves(problem, x, covered))
                .merge(derived)
                .assign_attrs(chi2_form=kind)
            )

        return fit_once(analysis, fit_settings(analysis, problem), fit, overwrite=overwrite)
