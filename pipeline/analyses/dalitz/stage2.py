"""Stage 2 of a Dalitz analysis: resonances and a nonresonant term, fitted to a binned wave."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz, make_decay, make_pair, make_radial, table_path
from argand.analyses.dalitz.stage1 import stage1_settings
from argand.analyses.stage2 import fit_once, fit_settings, search_and_record
from argand.arrays import Bools, Floats
from argand.config.common import Shaped
from argand.config.load import dotted
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.binned_wave import BinnedWave, binned_wave
from argand.datasets.store import reading
from argand.datasets.wave_table import read_wave_table
from argand.errors import ConfigError, DataError
from argand.execution.executor import Executor
from argand.execution.stored import open_stage1, require_same, writing
from argand.fitting.propagation import whitener
from argand.stage2_resfit.knot_form import KnotForm
from argand.stage2_resfit.measurement import Measurement
from argand.stage2_resfit.model import Component, Model, Points
from argand.stage2_resfit.problem import Problem

_PUBLISHED = {
    "cleo-table9": ([2, 3], 0),
    "cleo-table10-p": ([1, 2], 1),
    "cleo-table10-d": ([1, 2], 2),
}


def stage2_input(analysis: Dalitz) -> xr.Dataset:
    """What stage 2 fits: a table, another store, or its own stage 1."""
    config, path = analysis.config.stage2, analysis.output
    if config and config.input:
        path = table_path(analysis, config.input, "stage2.input")
        if path.is_file():
            matrix = (
                analysis.existing(config.covariance, "stage2.covariance")
                if config.covariance
                else None
            )
            return read_wave_table(path, systematic=config.systematic_errors, matrix=matrix)
    else:
        require_same(analysis, "stage1", stage1_settings(analysis, may_be_gone=True))
    if config and (config.covariance or config.systematic_errors):
        raise analysis.error(
            "stage2", "covariance and systematic_errors are for a table. Remove them."
        )
    return open_stage1(analysis, path)


def _channel(analysis: Dalitz, waves: xr.Dataset, name: str) -> tuple[list[int], int]:
    """The pair and spin of a wave: those that stage 1 fitted, or else the config's."""
    config = analysis.need(analysis.config.stage2, "stage2")
    if "config" not in waves.attrs:
        pair, spin = _PUBLISHED.get(config.input or "", ([1, 2], 0))
        return config.pair or pair, spin if config.spin is None else config.spin
    fitted = waves.attrs["config"]["components"][name]
    for key in ("pair", "spin"):
        if getattr(config, key) not in (None, fitted[key]):
            raise analysis.error(f"stage2.{key}", f"stage 1 fitted {fitted[key]}. Remove the key.")
    return fitted["pair"], fitted["spin"]


def make_components(analysis: Dalitz, places: list[int], *spins: int) -> list[Component]:
    """The components of stage 2, in waves of these spins."""
    config, components = analysis.need(analysis.config.stage2, "stage2"), []
    entries: list[tuple[str, str, Shaped]] = [
        (dotted("stage2", "resonances", name), name, table)
        for name, table in config.resonances.items()
    ]
    if config.nonresonant and "nonresonant" in config.resonances:
        raise analysis.error("stage2.resonances.nonresonant", "this name is taken. Choose another.")
    if config.nonresonant:
        entries.append(("stage2.nonresonant", "nonresonant", config.nonresonant))
    for key, name, table in analysis.need(entries or None, "stage2.resonances"):
        with analysis.blame(key):
            spin = getattr(table, "spin", None)
            if (
                spin := spins[0]
                if spin is None and (len(spins) == 1 or table is config.nonresonant)
                else spin
            ) not in spins:
                raise ConfigError(
                    f"spin must be that of a fitted wave: {' or '.join(map(str, spins))}."
                )
            pair = make_pair(make_decay(analysis), places, spin)
            radial, parameters = make_radial(analysis, name, table, pair, spin)
        resonant = (
            table.shape not in ("constant", "exponential") and table is not config.nonresonant
        )
        components.append(
            Component(name, radial, radial.channel, parameters, [spins.index(spin)], resonant)
        )
    return components


def _points(s: Floats) -> Points:
    return Points(np.zeros(1), np.sqrt(s)[:, None], np.ones((1, len(s), 1, 1)))


def knot_model(wave: str, components: list[Component], s: Floats) -> tuple[Model, Points]:
    """The model of one binned wave, and its knots s in GeV² as points."""
    return Model([wave], [0], [], components, 1), _points(s)


def in_range(analysis: Dalitz, s: Floats) -> Bools:
    """Whether each knot lies in ``stage2.range``."""
    low, high = analysis.need(analysis.config.stage2, "stage2").range or (-np.inf, np.inf)
    return (s > low - 1e-9) & (s < high + 1e-9)


def _require_finite(analysis: Dalitz, model: Model, s: Floats) -> None:
    """Refuse a knot at which a line shape has no value, as most have none below threshold."""
    with np.errstate(all="ignore"):
        shapes = model.line_shapes(model.parameters.start, _points(s), derivatives=True)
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


def make_problem(analysis: Dalitz, waves: xr.Dataset) -> tuple[Problem, BinnedWave]:
    """The knots in range are selected first, and their covariance is inverted then."""
    config = analysis.need(analysis.config.stage2, "stage2")
    if waves["status"] != "ok":
        raise DataError(f"{analysis.output}: stage 1 has failed. {waves['message'].item()}")
    with analysis.blame("stage2.wave"):
        wave = binned_wave(waves, config.wave if "config" in waves.attrs else None)
    if "config" in waves.attrs:  # the likelihood's flat valley is straighter in Re and Im
        wave = wave.converted(polar=False)
    places, spin = _channel(analysis, waves, wave.name)
    components = make_components(analysis, places, spin)
    first, last = make_decay(analysis).limits((places[0] - 1, places[1] - 1))
    measured = np.diag(wave.covariance).reshape(-1, 2).all(axis=1)  # unlike a fixed knot
    kept = in_range(analysis, wave.s) & measured
    if kept.sum() < 2 or wave.s[kept][1] <= first or wave.s[kept][-2] >= last:
        message = (
            f"too few knots lie in stage2.range and in this pair's {first:.4g} to {last:.4g} GeV²."
        )
        raise analysis.error("stage2", message)
    covariance = wave.covariance[np.ix_(np.repeat(kept, 2), np.repeat(kept, 2))]
    wave = replace(wave, s=wave.s[kept], amplitude=wave.amplitude[kept], covariance=covariance)
    # The diagonal errors in Re and Im serve only to find the first couplings.
    diagonal = wave.errors(polar=False)[None, :, :, None] ** 2 * np.eye(2)
    measurement = Measurement(
        wave.amplitude[None, :, None, None],
        diagonal,
        np.ones((1, kept.sum(), 1), bool),
        [np.arange(1)],
        [1],
    )
    model, points = knot_model(wave.name, components, wave.s)
    _require_finite(analysis, model, wave.s)
    return Problem(
        model, points, points, measurement, KnotForm(whitener(covariance), wave.polar)
    ), wave


def _curves(problem: Problem, x: Floats, wave: BinnedWave) -> xr.Dataset:
    model, s = problem.model, np.linspace(wave.s[0], wave.s[-1], 200)
    terms = model.term_amplitudes(x, model.line_shapes(x, _points(s)), _points(s))[:, 0, :, 0, 0]
    return xr.Dataset(
        {
            "model_amplitude": ("s", terms.sum(axis=0)),
            "component_amplitude": (("component", "s"), terms),
        },
        {"s": s, "component": [c.name for c in model.components], "wave": wave.name},
    )


def stage2_settings(analysis: Dalitz, waves: xr.Dataset | None = None) -> dict[str, Any]:
    problem, wave = make_problem(analysis, stage2_input(analysis) if waves is None else waves)
    return fit_settings(analysis, problem, wave.covariance)


def run_stage2(
    analysis: Dalitz,
    executor: Executor,
    waves: xr.Dataset | None = None,
    *,
    overwrite: bool = False,
) -> xr.Dataset:
    """Fit the wave, unless the store has this very fit."""
    config = analysis.need(analysis.config.stage2, "stage2")
    with writing(analysis), reading(analysis.output):
        source = stage2_input(analysis) if waves is None else waves

        def fit() -> xr.Dataset:
            problem, wave = make_problem(analysis, source)
            result = search_and_record(
                problem, executor, seed=analysis.config.seed, starts=config.starts
            )
            if source.attrs.get("errors") == "uncorrelated":
                result.attrs["warnings"].append(
                    "The input gives no correlations, though knots have strong ones. "
                    "So χ², values and errors do not hold as they stand."
                )
            result = inherit_caveats(result, source)
            return result.merge(_curves(problem, result["value"].values, wave))

        return fit_once(analysis, stage2_settings(analysis, source), fit, overwrite=overwrite)
