"""Stage 2 of a binned analysis: from its input to the χ² of its model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.build import HIGHEST_MASS, make_grid, make_wave_set
from argand.analyses.binned.freed import with_steps
from argand.analyses.binned.inputs import read_input, read_published
from argand.analyses.binned.published import intensity_form, require_phase_space
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.resonances import make_model, model_waves
from argand.analyses.binned.settings import stage1_settings
from argand.analyses.binned.templates import require_coverage
from argand.analyses.binned.widths import width_warnings
from argand.analyses.kind import Derive, Stage2
from argand.analyses.resonance_settings import assumed_error_warning, resonance_settings
from argand.arrays import Bools, Floats
from argand.config.inputs import Published
from argand.config.plugins import known_shapes
from argand.datasets.measured_waves import INTENSITIES
from argand.datasets.spin_density import FLAT_DIRECTION, OK
from argand.datasets.statuses import unfinished
from argand.datasets.store_records import is_store
from argand.errors import DataError
from argand.execution.stored import open_stage1, require_same
from argand.fitting.starts import Starts
from argand.physics.lineshapes.channel import Channel
from argand.physics.reaction import Reaction
from argand.stage1_massindep.branches import select_branch
from argand.stage1_massindep.cell import FEW_EVENTS
from argand.stage1_massindep.cell_sizes import typical_cell
from argand.stage1_massindep.summaries import lowered_ranks
from argand.stage2_resfit.binned_model import BinnedModel
from argand.stage2_resfit.curves import cell_curves
from argand.stage2_resfit.fit import Resampling, ResonanceFit
from argand.stage2_resfit.forms import CellForm, ElementForm, amplitude_form, element_form
from argand.stage2_resfit.measurement import in_range, select, within
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.moment_form import moment_form
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.rank import match_rank
from argand.stage2_resfit.redundancy import model_degeneracy
from argand.stage2_resfit.spectra import derived_quantities

_OFTEN_NEAR = 0.25  # of the cells of a wave
_NODES = 3  # of the Gauss-Legendre mean over a bin


def stage2_input(analysis: Binned) -> xr.Dataset:
    """The spin-density matrices that stage 2 fits: ``stage2.input``, or else its own stage 1."""
    config = analysis.config.stage2
    if config and config.channels:
        raise analysis.error("stage2.channels", "this step takes one input, and not several.")
    if config and isinstance(config.input, Published):
        return read_published(analysis, config.input)
    if config and isinstance(config.input, str) and config.input:
        path = analysis.existing(config.input, "stage2.input")
        if not is_store(path):
            return read_input(analysis, path)
    else:
        path = analysis.output
        require_same(analysis, "stage1", stage1_settings(analysis, may_be_gone=True))
    waves = open_stage1(analysis, path)
    if config and config.assumed_error:
        raise analysis.error(
            "stage2.assumed_error", f"{path} has errors of its own. Remove the key."
        )
    return waves


class BinnedChi2(NamedTuple):
    """The χ² of a model against some input.

    Attributes
    ----------
    form, name : the problem's observation, and its name in ``stage2.chi2``.
    waves : the bins of the input that it covers.
    whole : the points of all bins in range, those of failed cells too.
    """

    problem: Problem
    form: CellForm
    name: str
    waves: xr.Dataset
    whole: Points
    warnings: list[str]


def _is_ambiguous(waves: xr.Dataset, fitted: Bools) -> bool:
    """Whether any cell has several equal solutions, or has only its moments fixed.

    Moments would replace the χ² of all cells. Without them, only the `fitted` (t′, bin) count.
    """
    if "solutions" not in waves:
        return False
    several = waves["solutions"].values > 1
    if "moment" not in waves.dims:
        return bool(several[fitted].any())
    return bool(several.any() or (waves["status"] == FLAT_DIRECTION).any())


def _too_low_in_rank(waves: xr.Dataset, names: list[str], inside: Bools, rank: int | None) -> Bools:
    """The cells (t′, bin) in which stage 1 has lowered the rank below what the model may have.

    Nothing there would hold the model's further columns. `inside` is that of `in_range`.
    """
    columns = [list(waves["wave"].values).index(name) for name in names]
    lowered = lowered_ranks(waves)[..., columns]
    return np.logical_or.reduce(inside & (lowered > 0) & (lowered < (rank or np.inf)), axis=-1)


def _choose_form(
    analysis: Binned, waves: xr.Dataset, reaction: Reaction, fitted: Bools
) -> tuple[xr.Dataset, str, list[str]]:
    """The input on its branch, the name of the form of χ², and warnings.

    An ambiguous input is fitted by its moments, or else gives a warning or an error.
    """
    config = analysis.need(analysis.config.stage2, "stage2")
    if config.conjugate and not config.branch:
        raise analysis.error("stage2.conjugate", 'needs branch = "continuous".')
    measured = waves.attrs.get("measured")
    if measured and (config.branch or config.chi2 not in (None, measured)):
        key = "stage2.branch" if config.branch else "stage2.chi2"
        raise analysis.error(key, f"published {measured} are fitted as they are. Remove the key.")
    if config.branch:
        waves = select_branch(waves, config.conjugate, None)
    has_branch = "branch" in waves.attrs
    has_moments = "moment" in waves.dims
    ambiguous = _is_ambiguous(waves, fitted)
    nearly_ambiguous = reaction.is_nearly_ambiguous(list(waves["wave"].values))

    name: str
    if measured:
        name = measured
    elif config.chi2:
        name = config.chi2
    elif waves.attrs.get("errors") != "fit":  # a table, which has no covariance
        name = "lambda"
    elif has_moments and not has_branch and (ambiguous or nearly_ambiguous):
        name = "moments"
    else:
        name = "covariance"
    if name == "moments" and not has_moments:
        raise analysis.error("stage2.chi2", "this input has no moments. Choose another form.")

    is_unlabelled = "solutions" not in waves
    warnings = []
    if name != "moments" and has_branch:
        warnings.append(
            "The input is one branch of ambiguous solutions. It may be the wrong one, or the "
            'complex conjugate of the right one: compare with chi2 = "moments".'
        )
    elif name != "moments" and ambiguous:
        remedy = 'Set chi2 = "moments", or branch = "continuous".'
        if not has_moments:
            masses = waves["mass"].values[((waves["solutions"].values > 1) & fitted).any(axis=0)]
            remedy = f"Drop waves, or keep {masses[0]:g} to {masses[-1]:g} GeV out of the ranges."
        raise analysis.error("stage2", f"some cells have several equal solutions. {remedy}")
    elif name != "moments" and is_unlabelled and reaction.moments(list(waves["wave"].values)):
        warnings.append(
            "This reaction can be ambiguous, and the input does not say which solution it holds."
        )
    return waves, name, warnings


def shortage(waves: xr.Dataset) -> str:
    """A sentence if most cells of a stage-1 result have few events for their parameters."""
    if "data_events" not in waves:
        return ""
    cell = typical_cell(waves)
    if cell.events_per_parameter >= FEW_EVENTS:
        return ""
    return (
        f"Too few events are the likely cause: a typical cell has {cell.events:.0f}, for "
        f"{cell.parameters:.0f} parameters. Widen the bins, or fit fewer waves in stage 1."
    )


def model_on_grid(analysis: Binned) -> BinnedModel:
    """The resonance model in the cells that stage 1 will fit."""
    config = analysis.need(analysis.config.stage2, "stage2")
    reaction = make_reaction(analysis)
    grid = make_grid(analysis)
    available = with_steps(analysis, reaction, make_wave_set(analysis, reaction)).names
    shapes = known_shapes(analysis)
    with analysis.blame():
        listed = model_waves(config, reaction, available, "stage1.waves", "stage2")
        return make_model(
            config, reaction, shapes, listed, grid.shape[0], grid.mass_edges[-1], "stage2"
        )


def stage2_degeneracy(analysis: Binned) -> str:
    """What no data can fix in the resonance model; empty if nothing. That needs no stage 1."""
    if analysis.need(analysis.config.stage2, "stage2").input:
        problem = make_problem(analysis, stage2_input(analysis)).problem
        return model_degeneracy(problem.model, problem.centres)
    binned = model_on_grid(analysis)
    grid = make_grid(analysis)
    waves = make_wave_set(analysis, binned.reaction)
    columns = [waves.names.index(name) for name in binned.model.waves]
    mass = grid.mass[:, None]
    used = waves.active(grid.mass)[:, columns] & within(mass, *binned.ranges.T)
    with analysis.blame():
        require_coverage(binned.model, grid.tprime, grid.mass, np.array([used] * len(grid.tprime)))
    fitted = used.any(axis=1)
    points = binned.points(grid.tprime, mass[fitted], used[fitted, :, None])
    return model_degeneracy(binned.model, points)


def _used_cells(
    analysis: Binned, waves: xr.Dataset, names: list[str], inside: Bools, good: Bools
) -> tuple[xr.Dataset, Bools]:
    """The bins that any wave's range covers, and where (t′, bin, wave) each wave is fitted.

    `inside` is that of `in_range`.
    """
    used = inside & good[..., None]
    for name, count in zip(names, used.sum(axis=(0, 1)), strict=True):
        if not count:
            message = f'"{name}" has no fitted cell in its range, in GeV.'
            raise analysis.error("stage2.waves", f"{message} {shortage(waves)}".strip())
    rows = np.flatnonzero(used.any(axis=(1, 2)))
    columns = np.flatnonzero(inside.any(axis=(0, 2)))
    return waves.isel(tprime=rows, mass=columns), used[np.ix_(rows, columns)]


def _selection_warnings(waves: xr.Dataset, names: list[str], used: Bools) -> list[str]:
    """A warning for each wave of which many fitted cells have only just been selected."""
    if "near_threshold" not in waves:
        return []
    near = (waves["near_threshold"].sel(wave=names).values & used).sum(axis=(0, 1))
    return [
        f'"{name}" is near the threshold of the selection in {count} of its {cells} cells, and is '
        'too strong there on average. List it beside "selected" in stage1.waves, to fit it in all.'
        for name, count, cells in zip(names, near, used.sum(axis=(0, 1)), strict=True)
        if count > _OFTEN_NEAR * cells
    ]


def _make_form(
    analysis: Binned, name: str, model: Model, waves: xr.Dataset, used: Bools, rank: int | None
) -> tuple[Model, CellForm, list[str]]:
    """The model at its rank, the form of χ² with this `name`, and remarks on the rank."""
    form: CellForm
    if name == INTENSITIES:
        return intensity_form(analysis, model, waves, used, rank)
    if name == "moments":
        model = replace(model, ranks=[rank or 1] * len(model.sectors))
        form = moment_form(waves, model.waves, used)
        if form.points < model.parameters.free.sum():
            raise analysis.error(
                "stage2", "the waves with no model leave too few moments. Model more of them."
            )
        return model, form, []
    measurement = select(waves, model.waves, used)
    measurement, ranks, remarks = match_rank(measurement, rank, lower=name == "covariance")
    if max(ranks) < (analysis.need(analysis.config.stage2, "stage2").rank or 1):
        raise analysis.error("stage2.rank", "exceeds the rank of stage 1. Lower it.")
    if name == "covariance":
        form = amplitude_form(measurement)
    else:
        form = element_form(measurement, correlated=name == "2x2")
    return replace(model, ranks=ranks), form, remarks


def make_problem(
    analysis: Binned,
    waves: xr.Dataset,
    rank: int | None = None,
    *,
    channel: str = "",
    widths: Mapping[str, Channel] | None = None,
) -> BinnedChi2:
    """The χ² of the config's model against `waves`. A `rank` replaces the config's.

    As one `channel` of several, it takes the decay channel of each resonance from `widths`.
    """
    config = analysis.need(analysis.config.stage2, "stage2")
    reaction = make_reaction(analysis)
    missing = unfinished(waves)
    if missing:
        raise DataError(f'{len(missing)} cells of stage 1 are not fitted yet. Run "argand stage1".')
    source = "the input" if isinstance(config.input, Published) else config.input or "stage1.waves"
    if "near_threshold" in waves:
        source = "the selection, in any cell"
    with analysis.blame():
        names, ranges = model_waves(config, reaction, list(waves["wave"].values), source, "stage2")
    if waves["mass"].max() > HIGHEST_MASS:
        raise analysis.error(
            "stage2.input", f"has masses beyond {HIGHEST_MASS} GeV. Write them in GeV, not MeV."
        )

    inside = in_range(waves, names, ranges)
    too_low = _too_low_in_rank(waves, names, inside, config.rank)
    fitted = inside.any(axis=-1) & ~too_low
    waves, name, warnings = _choose_form(analysis, waves, reaction, fitted)
    good = np.isin(waves["status"].values, [OK, FLAT_DIRECTION] if name == "moments" else [OK])
    if not good.all():
        warnings.append(f"{(~good).sum()} cells of stage 1 failed, and are left out.")
    if too_low.any():
        message = f"{too_low.sum()} cells of stage 1 have a lowered rank"
        remedy = "With stage2.rank = 1 they are fitted."
        if not (good & fitted).any():
            raise analysis.error("stage2", f"all {message}. {remedy}")
        warnings.append(f"{message}, and are left out. {remedy}")
    waves, used = _used_cells(analysis, waves, names, inside, good & ~too_low)
    warnings += _selection_warnings(waves, names, used)
    low = waves["mass_low"].values
    high = waves["mass_high"].values
    with analysis.blame():
        shapes = known_shapes(analysis)
        binned = make_model(
            config,
            reaction,
            shapes,
            (names, ranges),
            len(used),
            high.max(),
            "stage2",
            prefix=f"{channel}/" if channel else "",
            widths=widths,
        )
        require_coverage(binned.model, waves["tprime"].values, waves["mass"].values, used)
    if not channel:
        warnings += width_warnings(config, binned)
    model, form, remarks = _make_form(
        analysis, name, binned.model, waves, used, rank or config.rank
    )

    nodes = _NODES if config.bin_average and (high > low).any() else 1
    points = binned.bin_points(waves, used, nodes)
    centres = binned.bin_points(waves, used, 1)
    whole = binned.bin_points(waves, in_range(waves, names, ranges), nodes)
    if name == INTENSITIES:
        require_phase_space(analysis, waves, model, points, used)
    problem = Problem(model, points, centres, form)
    return BinnedChi2(problem, form, name, waves, whole, warnings + remarks)


def _derive(chi2: BinnedChi2, powers: list[int], x: Floats, covariance: Floats) -> xr.Dataset:
    """The model's curves, and its spectra in t′. `powers` is |M| of each wave."""
    bins = np.column_stack([chi2.waves["tprime_low"], chi2.waves["tprime_high"]])
    spectra = derived_quantities(chi2.problem.model, x, covariance, chi2.whole, bins, powers)
    return cell_curves(chi2.problem, chi2.form, x, chi2.waves).merge(spectra)


def derivation(analysis: Binned, chi2: BinnedChi2) -> Derive:
    """What gives the curves and spectra of this χ²'s model, on a worker."""
    reaction = make_reaction(analysis)
    powers = [reaction.projection(wave) for wave in chi2.problem.model.waves]
    # A worker needs only the labels of the input, and may not be able to open its store.
    labels_only = chi2._replace(waves=chi2.waves.coords.to_dataset().load())
    return partial(_derive, labels_only, powers)


def input_warnings(analysis: Binned, source: xr.Dataset, chi2: BinnedChi2) -> list[str]:
    """All that a reader of the fit must know of its input `source` and its χ²."""
    warnings = [*chi2.warnings, *source.attrs.get("remarks", [])]
    if source.attrs.get("errors") == "assumed":
        config = analysis.need(analysis.config.stage2, "stage2")
        warnings.append(assumed_error_warning(config.assumed_error))
    if isinstance(chi2.form, ElementForm):
        warnings.append(
            f'The "{chi2.name}" χ² ignores correlations: its value is no goodness of fit.'
        )
    if "measured" in source.attrs:
        warnings.append(
            f"The input's {source.attrs['measured']} have no correlations, so χ² and the errors "
            "hold only roughly."
        )
    return warnings


def plan_resonance_fit(analysis: Binned, waves: xr.Dataset | None) -> Stage2:
    """The fit of the config's model to `waves`, or else to `stage2_input`."""
    config = analysis.need(analysis.config.stage2, "stage2")
    seed = analysis.config.seed
    source = stage2_input(analysis) if waves is None else waves
    chi2 = make_problem(analysis, source)
    resampling = None
    if isinstance(chi2.form, ElementForm):
        resampling = Resampling(chi2.form, config.resamples, seed)
    return Stage2(
        fit=ResonanceFit(chi2.problem, resampling, cause=shortage(chi2.waves)),
        starts=Starts(seed, stage=2, count=config.starts),
        settings=resonance_settings(analysis, chi2.problem),
        derive=derivation(analysis, chi2),
        source=source,
        warnings=input_warnings(analysis, source, chi2),
        attributes={"chi2_form": chi2.name},
    )
