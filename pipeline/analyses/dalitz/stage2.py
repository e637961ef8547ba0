"""Stage 2 of a Dalitz analysis: resonances and a nonresonant term, fitted to a binned wave."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import (
    Dalitz,
    daughter_pair,
    make_decay,
    make_pair,
    make_radial,
    table_path,
)
from argand.analyses.dalitz.stage1 import stage1_settings
from argand.analyses.kind import Stage2
from argand.analyses.resonance_settings import assumed_error_warning, resonance_settings
from argand.arrays import Bools, Floats
from argand.config.common import Shaped
from argand.config.load import dotted
from argand.datasets.binned_wave import BinnedWave, binned_wave
from argand.datasets.covariance_tables import KNOTS, exported_files, read_knots
from argand.datasets.wave_table import read_wave_table
from argand.errors import ConfigError, DataError, suggest
from argand.execution.stored import open_stage1, require_same
from argand.fitting.starts import Starts
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import BinnedTerm
from argand.stage2_resfit.curves import knot_curves
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.knot_form import knot_form, knot_model, knot_points
from argand.stage2_resfit.measurement import within
from argand.stage2_resfit.model import Component, Model, Points
from argand.stage2_resfit.problem import Problem

# The pair and the spin of each built-in table.
_PUBLISHED = {
    "cleo-table9": ([2, 3], 0),
    "cleo-table10-p": ([1, 2], 1),
    "cleo-table10-d": ([1, 2], 2),
}
_NONRESONANT_SHAPES = "constant", "exponential"


def _refuse_table_keys(analysis: Dalitz) -> None:
    """Refuse the keys that give a table its errors, for an input that has its own."""
    config = analysis.config.stage2
    if config and (config.covariance or config.systematic_errors):
        raise analysis.error(
            "stage2", "covariance and systematic_errors are for a table. Remove them."
        )
    if config and config.assumed_error:
        raise analysis.error("stage2.assumed_error", "is for a table with no errors. Remove it.")


def _exported_wave(analysis: Dalitz, files: list[Path]) -> xr.Dataset:
    """Of the binned waves in an export, the only one, or that of ``stage2.wave``."""
    waves = {str(wave["knot_wave"].values[0]): wave for wave in map(read_knots, files)}
    name = analysis.need(analysis.config.stage2, "stage2").wave
    if name is None and len(waves) == 1:
        (name,) = waves
    if name is None or name not in waves:
        raise analysis.error(
            "stage2.wave", f"must name a binned wave. {suggest(name or '', waves)}"
        )
    return waves[name]


def stage2_input(analysis: Dalitz) -> xr.Dataset:
    """What stage 2 fits: a table, an export, another store, or its own stage 1."""
    config = analysis.config.stage2
    path = analysis.output
    if config and config.input:
        path = table_path(analysis, config.input, "stage2.input")
        exported = exported_files(path, KNOTS)
        if exported:
            _refuse_table_keys(analysis)
            return _exported_wave(analysis, exported)
        if path.is_file():
            matrix = None
            if config.covariance:
                matrix = analysis.existing(config.covariance, "stage2.covariance")
            return read_wave_table(
                path,
                systematic=config.systematic_errors,
                matrix=matrix,
                assumed_error=config.assumed_error,
            )
    else:
        require_same(analysis, "stage1", stage1_settings(analysis, may_be_gone=True))
    _refuse_table_keys(analysis)
    return open_stage1(analysis, path)


def _channel(analysis: Dalitz, waves: xr.Dataset, name: str) -> tuple[list[int], int]:
    """The pair and spin of a wave: those that stage 1 fitted, or else the config's."""
    config = analysis.need(analysis.config.stage2, "stage2")
    if "config" not in waves.attrs:
        pair, spin = _PUBLISHED.get(config.input or "", ([1, 2], 0))
        if config.spin is not None:
            spin = config.spin
        return config.pair or pair, spin
    fitted = waves.attrs["config"]["components"][name]
    for key in ("pair", "spin"):
        if getattr(config, key) not in (None, fitted[key]):
            raise analysis.error(f"stage2.{key}", f"stage 1 fitted {fitted[key]}. Remove the key.")
    return fitted["pair"], fitted["spin"]


def make_components(analysis: Dalitz, places: list[int], *spins: int) -> list[Component]:
    """The components of stage 2, in waves of these spins."""
    config = analysis.need(analysis.config.stage2, "stage2")
    entries: list[tuple[str, str, Shaped]] = [
        (dotted("stage2", "resonances", name), name, table)
        for name, table in config.resonances.items()
    ]
    if config.nonresonant and "nonresonant" in config.resonances:
        raise analysis.error("stage2.resonances.nonresonant", "this name is taken. Choose another.")
    if config.nonresonant:
        entries.append(("stage2.nonresonant", "nonresonant", config.nonresonant))
    components = []
    for key, name, table in analysis.need(entries or None, "stage2.resonances"):
        is_nonresonant_table = table is config.nonresonant
        with analysis.blame(key):
            spin = getattr(table, "spin", None)
            if spin is None and (len(spins) == 1 or is_nonresonant_table):
                spin = spins[0]
            if spin is None or spin not in spins:
                raise ConfigError(
                    f"spin must be that of a fitted wave: {' or '.join(map(str, spins))}."
                )
            pair = make_pair(make_decay(analysis), places, spin)
            radial, parameters = make_radial(analysis, name, table, pair, spin)
        resonant = not is_nonresonant_table and table.shape not in _NONRESONANT_SHAPES
        components.append(
            Component(name, radial, radial.channel, parameters, [spins.index(spin)], resonant)
        )
    return components


def in_range(analysis: Dalitz, s: Floats) -> Bools:
    """Whether each knot lies in ``stage2.range``."""
    low, high = analysis.need(analysis.config.stage2, "stage2").range or (-np.inf, np.inf)
    return within(s, low, high)


def _require_finite(analysis: Dalitz, model: Model, s: Floats) -> None:
    """Refuse a knot at which a line shape has no value, as most have none below threshold."""
    with np.errstate(all="ignore"):
        shapes = model.line_shapes(model.parameters.start, knot_points(s), derivatives=True)
    for component, (values, slopes) in zip(model.components, shapes, strict=True):
        finite = np.isfinite([values, *slopes.values()]).all(axis=(0, 1, 3))
        if not finite.all():
            remedy = "Remove that knot, or leave it out with stage2.range"
            if finite.any():
                remedy += f" = [{s[finite][0]:.10g}, {s[finite][-1]:.10g}]"
            raise analysis.error(
                "stage2",
                f'the shape of "{component.name}" has no value at the knot at '
                f"{s[~finite][0]:.6g} GeV², which is not inside the pair's range. {remedy}.",
            )


class KnotChi2(NamedTuple):
    """The χ² of a model against a binned wave, and the knots that it covers."""

    problem: Problem
    wave: BinnedWave


def make_problem(analysis: Dalitz, waves: xr.Dataset) -> KnotChi2:
    """The χ² of the config's model against a binned wave of `waves`.

    The knots in range are selected before their covariance is inverted.
    """
    config = analysis.need(analysis.config.stage2, "stage2")
    if waves["status"] != "ok":
        raise DataError(f"{analysis.output}: stage 1 has failed. {waves['message'].item()}")
    is_from_fit = "config" in waves.attrs  # and not from a table
    with analysis.blame("stage2.wave"):
        wave = binned_wave(waves, config.wave if is_from_fit else None)
    if is_from_fit:  # the likelihood's flat valley is straighter in Re and Im
        wave = wave.converted(polar=False)
    places, spin = _channel(analysis, waves, wave.name)
    components = make_components(analysis, places, spin)
    first, last = make_decay(analysis).limits(daughter_pair(places))
    measured = np.diag(wave.covariance).reshape(-1, 2).all(axis=1)  # unlike a fixed knot
    kept = in_range(analysis, wave.s) & measured
    if kept.sum() < 2 or wave.s[kept][1] <= first or wave.s[kept][-2] >= last:
        message = (
            f"too few knots lie in stage2.range and in this pair's {first:.4g} to {last:.4g} GeV²."
        )
        raise analysis.error("stage2", message)
    wave = wave.at(kept)
    model = knot_model(wave.name, components)
    _require_finite(analysis, model, wave.s)
    points = knot_points(wave.s)
    return KnotChi2(Problem(model, points, points, knot_form(wave)), wave)


def model_at_knots(analysis: Dalitz, amplitude: DalitzModel) -> tuple[Model, Points]:
    """The model of stage 2, and the knots of the `amplitude` that stage 1 will measure."""
    config = analysis.need(analysis.config.stage2, "stage2")
    binned = {term.name: term for term in amplitude.terms if isinstance(term, BinnedTerm)}
    name = config.wave or ""
    if not name and len(binned) == 1:
        (name,) = binned
    if name not in binned:
        remedy = suggest(name, binned) if binned else "Add one, or remove [stage2]."
        raise analysis.error("stage2.wave", f"must name a binned component. {remedy}")
    wave = binned[name]
    s = wave.knots.s
    components = make_components(analysis, [i + 1 for i in wave.pair], wave.L)
    floating = np.array([p.free for p in wave.parameters[: len(s)]])
    return knot_model(name, components), knot_points(s[floating & in_range(analysis, s)])


def _derive(model: Model, wave: BinnedWave, x: Floats, covariance: Floats) -> xr.Dataset:
    """The model's curves at the parameters x. They have no errors, so need no covariance."""
    return knot_curves(model, wave, x)


def plan_wave_fit(analysis: Dalitz, waves: xr.Dataset | None) -> Stage2:
    """The fit of the config's model to a binned wave of `waves`, or else of `stage2_input`."""
    config = analysis.need(analysis.config.stage2, "stage2")
    source = stage2_input(analysis) if waves is None else waves
    problem, wave = make_problem(analysis, source)
    warnings = []
    if source.attrs.get("errors") == "uncorrelated":
        warnings.append(
            "The input gives no correlations, though knots have strong ones. "
            "So χ², values and errors do not hold as they stand."
        )
    if source.attrs.get("errors") == "assumed":
        warnings.append(assumed_error_warning(config.assumed_error))
    return Stage2(
        fit=ResonanceFit(problem),
        starts=Starts(analysis.config.seed, stage=2, count=config.starts),
        settings=resonance_settings(analysis, problem),
        derive=partial(_derive, problem.model, wave),
        source=source,
        warnings=warnings,
    )
