"""Stage 2 of freed waves: from ``[stage2.isobars]`` and a stage 1 to the fit of their shapes."""

from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.build import HIGHEST_MASS
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.kind import Stage2
from argand.analyses.resonance_settings import resonance_settings
from argand.arrays import Floats
from argand.config.binned import FittedIsobar
from argand.config.common import Shaped
from argand.config.load import dotted
from argand.config.parameters import make_shape
from argand.config.plugins import known_shapes
from argand.datasets.spin_density import OK
from argand.datasets.statuses import unfinished
from argand.datasets.store import CELL
from argand.errors import ConfigError, DataError, suggest
from argand.fitting.starts import Starts
from argand.physics.lineshapes.registry import shape_keys
from argand.physics.trees import freed
from argand.physics.trees.isobars import isobar_shapes
from argand.physics.trees.reaction import IsobarReaction
from argand.physics.trees.states import IsobarModel
from argand.physics.trees.terms import own_channel, placements
from argand.stage2_resfit.isobars import IsobarFit, IsobarProblem, IsobarTerm, StepCell
from argand.stage2_resfit.measurement import within
from argand.stage2_resfit.model import Component

_EVERYWHERE = [0.0, np.inf]
_EVENTS_PER_STEP = 100  # below which the errors of the steps are not Gaussian enough
_WEAK = 0.01  # of all intensity; below it, a wrong fixed shape does little harm
_EDGES = "tprime_low", "tprime_high", "mass_low", "mass_high"


class IsobarPlan(NamedTuple):
    """The isobars, whose `waves` count among the `freed` ones, and the ranges of mass in GeV.

    Each isobar has a range of its own mass, and each freed wave one of the mass of X.
    """

    model: IsobarModel
    isobars: list[Component]
    freed: list[str]
    isobar_ranges: list[list[float]]
    wave_ranges: list[list[float]]


def fits_isobars(analysis: Binned) -> bool:
    """Whether stage 2 fits the shapes of isobars, and not resonances."""
    return bool(analysis.config.stage2 and analysis.config.stage2.isobars)


def _own_waves(
    model: IsobarModel, name: str, table: FittedIsobar, available: list[str]
) -> list[str]:
    """The freed waves of an isobar. By default they are all that can hold it."""
    suitable = [x for x in available if name in [y.name for y in freed.known_isobars(model, x)]]
    waves = [freed.freed_spelling(wave) for wave in table.waves or suitable]
    if not waves:
        raise ConfigError(f"give the freed waves that hold it. {suggest(name, model.states)}")
    for wave in waves:
        if wave not in available:
            raise ConfigError(f'"{wave}" is no freed wave of stage 1. {suggest(wave, available)}')
        if name in model.states and wave not in suitable:
            raise ConfigError(f'"{wave}" frees an isobar of other quantum numbers.')
    if len({freed.parse_freed(model, wave).state.daughters for wave in waves}) > 1:
        raise ConfigError("its waves must free the same pair, with the same quantum numbers.")
    if len(set(waves)) < len(waves):
        raise ConfigError("a wave is listed twice. Remove one.")
    return waves


def _component(
    analysis: Binned, model: IsobarModel, name: str, table: FittedIsobar, available: list[str]
) -> Component:
    """An isobar of the fit. What its table leaves out is as in the reaction's own of this name."""
    waves = _own_waves(model, name, table, available)
    channel, _ = freed.pair_channel(model, waves[0])
    given = table.model_dump(exclude={"waves", "range"}, exclude_none=True, exclude_unset=True)
    constants: dict[str, float] = {}
    known = model.states.get(name)
    if known and known.shape:
        channel = own_channel(placements(known, model.particles)[0], model.particles)
        constants = dict(known.shape.constants)
        if table.shape is None:
            given = constants | given | {"shape": known.shape.function.__name__}
    if "shape" not in given:
        raise ConfigError(f"give its shape, or name an isobar. {suggest(name, model.states)}")
    shapes = isobar_shapes(given, known_shapes(analysis))
    keys = shape_keys(shapes[given["shape"]]) if given["shape"] in shapes else {}
    given = {key: value for key, value in constants.items() if key in keys} | given
    shape, parameters = make_shape(shapes, name, Shaped.model_validate(given))
    for key in ("mass", "width"):
        if key in parameters and parameters[key].start > HIGHEST_MASS:
            raise ConfigError(f"write its {key} in GeV, not MeV.")
    return Component(name, shape, channel, parameters, [available.index(wave) for wave in waves])


def plan_isobars(analysis: Binned, names: list[str]) -> IsobarPlan:
    """The isobars of ``[stage2.isobars]``, for a stage 1 whose waves and steps have these names."""
    config = analysis.need(analysis.config.stage2, "stage2")
    reaction = make_reaction(analysis)
    available = list(freed.steps_by_wave(names))
    if not (available and isinstance(reaction, IsobarReaction)):
        example = '"1++ 0+ [1--] pi S"'
        raise analysis.error("stage2.isobars", f"stage 1 has no freed wave, such as {example}.")
    isobars = []
    for name, table in config.isobars.items():
        with analysis.blame(dotted("stage2", "isobars", name)):
            isobars.append(_component(analysis, reaction.model, name, table, available))
    ranges = {}
    for wave, entry in config.waves.items():
        if freed.freed_spelling(wave) not in available or entry.nonresonant:
            message = "beside isobars, this table only gives the range of a freed wave."
            raise analysis.error(dotted("stage2", "waves", wave), message)
        ranges[freed.freed_spelling(wave)] = entry.range
    return IsobarPlan(
        reaction.model,
        isobars,
        available,
        [table.range or _EVERYWHERE for table in config.isobars.values()],
        [ranges.get(wave) or _EVERYWHERE for wave in available],
    )


def _step_cell(plan: IsobarPlan, cell: xr.Dataset, index: tuple[int, int]) -> StepCell | None:
    """The fitted steps of one good cell; None if it has none."""
    names = cell["wave"].values
    active = np.flatnonzero(cell["active"].values)
    sizes = np.sqrt(cell["normalisation"].values)
    fitted: list[int] = []
    terms = []
    for wave, steps in freed.steps_by_wave(list(names[active])).items():
        number = plan.freed.index(wave)
        own = [j for j, isobar in enumerate(plan.isobars) if number in isobar.waves]
        centres = np.array([(step.low + step.high) / 2 for step in steps.values()])
        inside = np.any([within(centres, *plan.isobar_ranges[j]) for j in own], axis=0)
        if not (inside.any() and within(cell["mass"].values, *plan.wave_ranges[number])):
            continue
        places = active[list(steps)][inside]
        edges = float(cell["mass_low"]), float(cell["mass_high"])
        nodes = freed.step_nodes(plan.model, list(steps.values()), *edges)
        nodes = freed.StepNodes(nodes.masses[inside], nodes.weights[inside] * sizes[places, None])
        channel, _ = freed.pair_channel(plan.model, wave)
        rows = len(fitted) + np.arange(len(places))
        for j in own:
            terms.append(
                IsobarTerm(j, rows, freed.own_barrier(nodes, channel, plan.isobars[j].channel))
            )
        fitted += places.tolist()
    if not fitted:
        return None
    owners = cell["parameter_wave"].values
    of_step = [np.flatnonzero(owners == names[place]) for place in fitted]
    entry_steps = np.concatenate([np.full(len(own) // 2, i) for i, own in enumerate(of_step)])
    entry_ranks = np.concatenate([np.arange(len(own) // 2) for own in of_step])
    parameters = np.concatenate(of_step)
    modes = cell["mode_vector"].values[np.isfinite(cell["mode_eigenvalue"].values)][:, fitted]
    return StepCell(
        index=index,
        steps=np.array(fitted),
        entry_steps=entry_steps,
        entry_ranks=entry_ranks,
        amplitudes=cell["raw_amplitude"].values[fitted][entry_steps, entry_ranks],
        covariance=cell["raw_covariance"].values[np.ix_(parameters, parameters)],
        modes=modes[modes.any(axis=1)].T,
        terms=terms,
    )


def isobar_problem(analysis: Binned, waves: xr.Dataset) -> IsobarProblem:
    """The χ² of the config's isobars against a stage 1."""
    if missing := unfinished(waves):
        raise DataError(f'{len(missing)} cells of stage 1 are not fitted yet. Run "argand stage1".')
    plan = plan_isobars(analysis, list(waves["wave"].values) if "raw_amplitude" in waves else [])
    good = np.argwhere(waves["status"].values == OK).tolist()
    cells = [_step_cell(plan, waves.isel(tprime=t, mass=m), (t, m)) for t, m in good]
    problem = IsobarProblem(plan.isobars, [cell for cell in cells if cell])
    seen = {term.isobar for cell in problem.cells for term in cell.terms}
    for j, isobar in enumerate(plan.isobars):
        if j not in seen:
            message = "has no step in a good cell. Check the ranges, which are in GeV."
            raise analysis.error(dotted("stage2", "isobars", isobar.name), message)
    return problem


def _fitted_steps(
    problem: IsobarProblem, labels: xr.Dataset, x: Floats, covariance: Floats
) -> xr.Dataset:
    """The model and the measurement in each fitted step, with the modes that the model gives."""
    places = np.unique(np.concatenate([cell.steps for cell in problem.cells]))
    grid, ranks = tuple(labels.sizes[axis] for axis in CELL), labels.sizes["rank"]
    amplitudes = np.full((2, *grid, len(places), ranks), complex(np.nan, np.nan))
    variances = np.zeros((*grid, len(places), 2 * ranks, 2 * ranks))
    chi2 = np.full(grid, np.nan)
    for cell, (model, measured, errors, own) in zip(problem.cells, problem.results(x), strict=True):
        steps = np.searchsorted(places, cell.steps)
        amplitudes[:, *cell.index, steps] = 0
        amplitudes[:, *cell.index, steps[cell.entry_steps], cell.entry_ranks] = model, measured
        for i, step in enumerate(steps):
            rows = np.repeat(cell.entry_steps == i, 2)
            variances[*cell.index, step, : rows.sum(), : rows.sum()] = errors[np.ix_(rows, rows)]
        chi2[cell.index] = own
    return xr.Dataset(
        {
            "step_model": ((*CELL, "step", "rank"), amplitudes[0]),
            "step_amplitude": ((*CELL, "step", "rank"), amplitudes[1]),
            "step_covariance": ((*CELL, "step", "part", "part_b"), variances),
            "cell_chi2": (CELL, chi2),
        },
        {"step": labels["wave"].values[places]} | {x: labels[x].variable for x in (*CELL, *_EDGES)},
    )


def _assumed_shapes(analysis: Binned, waves: xr.Dataset) -> dict[str, float]:
    """The constants of the isobars in stage 1's waves of fixed shape, unless those are weak."""
    model = plan_isobars(analysis, list(waves["wave"].values)).model
    good = waves["status"].values == OK
    yields = np.nansum(np.abs(waves["amplitude"].values[good]) ** 2, axis=(0, 2))
    assumed: dict[str, float] = {}
    for isobar in model.isobars:
        has_it = [isobar.name in wave.split() for wave in waves["wave"].values]
        if isobar.shape and yields[has_it].sum() > _WEAK * yields.sum():
            assumed |= {f"{isobar.name}.{key}": x for key, x in isobar.shape.constants}
    return assumed


def _warnings(waves: xr.Dataset) -> list[str]:
    """What a reader of the fit must know of its input."""
    good = waves["status"].values == OK
    warnings = []
    if not good.all():
        warnings.append(f"{(~good).sum()} cells of stage 1 failed, and are left out.")
    few = good & (waves["data_events"] < _EVENTS_PER_STEP * waves["active"].sum("wave")).values
    if few.any():
        warnings.append(
            f"{few.sum()} cells have fewer than {_EVENTS_PER_STEP} events for each step, so χ² "
            "tends to be too high, and the errors too small. Widen the steps or the bins."
        )
    return warnings


def plan_isobar_fit(analysis: Binned, waves: xr.Dataset) -> Stage2:
    """The fit of ``[stage2.isobars]`` to `waves`."""
    config = analysis.need(analysis.config.stage2, "stage2")
    problem = isobar_problem(analysis, waves)
    return Stage2(
        fit=IsobarFit(problem, _assumed_shapes(analysis, waves)),
        starts=Starts(analysis.config.seed, stage=2, count=config.starts, first_from_config=True),
        settings=resonance_settings(analysis, problem),
        derive=partial(_fitted_steps, problem, waves.coords.to_dataset().load()),
        source=waves,
        warnings=_warnings(waves),
        attributes={"chi2_form": "steps"},
    )
