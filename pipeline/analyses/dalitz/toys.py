"""Toys of a Dalitz analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.cell_toys import cell_starts, cell_toy_truth, scaled_couplings
from argand.analyses.dalitz.build import Dalitz, make_conventions, make_decay
from argand.analyses.dalitz.fitted_truth import TrueAmplitude, derived_values, fitted_amplitude
from argand.analyses.dalitz.mass_bins import bin_edges
from argand.analyses.dalitz.samples import read_samples
from argand.analyses.dalitz.simulate import simulated_amplitude, true_analysis, true_shares
from argand.analyses.dalitz.toy_events import write_accepted, write_data, write_simulation
from argand.analyses.kind import kind
from argand.analyses.known_starts import values_by_name
from argand.analyses.stored_truth import StoredFits
from argand.analyses.toy import (
    DATA_STREAM,
    ToyMaker,
    ToyTruth,
    common_weight,
    parameter_start,
    refit_values,
    refuse_subtraction,
    require_drawable,
    toy_generator,
    truth_source,
)
from argand.analyses.toy_content import Content
from argand.arrays import Floats
from argand.config.common import Toys
from argand.config.order import as_fitted
from argand.datasets.dalitz_events import DalitzEvents
from argand.datasets.samples import labelled, role_of
from argand.simulation.cells import NODES
from argand.simulation.dalitz import draw_events
from argand.simulation.dalitz_bins import TrueBins, draw_binned_sample
from argand.simulation.fitted_cells import (
    CellTruth,
    Modelled,
    grid_of,
    in_all_cells,
    step_edges,
    true_steps,
)
from argand.simulation.sample_sizes import poisson_size
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.likelihood import Sample
from argand.stage2_resfit.dalitz_bins import MassBinning
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.model import Model
from argand.stage2_resfit.problem import Problem

Values = Mapping[str, float]


@dataclass(frozen=True)
class _Observed:
    """A sample of the data, whose events all have one `weight`, and any `fractions` of each."""

    sample: Sample
    weight: float
    fractions: Mapping[str, Floats]

    @property
    def detector(self) -> Detector:
        return self.sample.detector

    @property
    def size(self) -> int:
        return len(self.sample.weights)


def _observed(analysis: Dalitz) -> list[_Observed]:
    """The samples in the order of their names, less any events of weight 0."""
    found = []
    for sample, events in zip(*read_samples(analysis), strict=True):
        name = sample.detector.name
        weight = common_weight(analysis, labelled(name, "data"), sample.weights, sample.event_id)
        if sample.detector.accepted:
            require_drawable(analysis, labelled(name, "accepted"), sample.detector.accepted.weights)
        counted = sample.weights != 0
        found.append(_Observed(sample.take(counted), weight, events.keep(counted).extra))
    return sorted(found, key=lambda own: own.detector.name)


def _accepted(samples: Sequence[_Observed]) -> dict[str, DalitzEvents]:
    """The accepted Monte Carlo of each sample that has any, as it was read."""
    return {
        own.detector.name: events
        for own in samples
        for label, events in own.detector.map_events.items()
        if role_of(label) == "accepted"
    }


def _scaled_yields(values: Values, samples: Sequence[_Observed], scale: float) -> dict[str, float]:
    """The `values`, with any numbers of events among them `scale` times as large."""
    mixtures = [own.detector.mixture for own in samples if own.detector.mixture.extended]
    yields = {p.name for mixture in mixtures for p in mixture.parameters}
    return {name: scale * x if name in yields else x for name, x in values.items()}


def _write_plot(
    analysis: Dalitz,
    truth: TrueAmplitude,
    samples: Sequence[_Observed],
    scale: float,
    content: Content,
    seed: int,
    folder: Path,
) -> None:
    """Write a toy of the whole plot. Only a sample that has yields varies in its size."""
    for number, own in enumerate(samples):
        rng = toy_generator(seed, DATA_STREAM, number)
        mixture = own.detector.mixture
        shares = mixture.shares(
            np.array([truth.values["stage1"][p.name] for p in mixture.parameters])
        )
        size = round(scale * own.size)
        if mixture.extended:
            size = poisson_size(shares / own.weight, rng)
        rows = rng.integers(own.size, size=size)  # the events whose own fractions the toy's take
        factors = np.ones((1, size)) if own.sample.factors is None else own.sample.factors[:, rows]
        points = draw_events(truth.model, truth.x, own.detector, shares[:, None] * factors, rng)
        fractions = {name: values[rows] for name, values in own.fractions.items()}
        path = folder / f"data-{number}.npz"
        write_data(content, own.detector.name, path, points, own.weight, fractions)
    write_accepted(analysis, _accepted(samples), content, seed, folder)


def _fitted_plot(
    analysis: Dalitz, fits: StoredFits, samples: Sequence[_Observed], scale: float
) -> ToyMaker:
    """What makes toys that follow the fit of a whole plot."""
    amplitude = fitted_amplitude(analysis, fits)
    values = {fit: _scaled_yields(x, samples, scale) for fit, x in amplitude.values.items()}
    write_events = partial(_write_plot, analysis, amplitude._replace(values=values), samples, scale)
    starts = {fit: parameter_start(values[fit]) for fit in values.keys() - {"refit"}}
    truth = ToyTruth(truth_source(fits.fit, fits.refit), values)
    return ToyMaker(analysis, truth, write_events, starts)


def _bins_problem(analysis: Dalitz, waves: xr.Dataset) -> Problem:
    """The χ² of stage 2 against the mass bins of `waves`."""
    fit = kind(analysis).plan_stage2(waves).fit
    assert isinstance(fit, ResonanceFit)
    return fit.problem


def _modelled_bins(
    analysis: Dalitz, waves: xr.Dataset, bins: TrueBins, problem: Problem, values: Values
) -> Modelled:
    """The resonance model with these `values`, in the bins that stage 2 fits."""
    model = problem.model
    used = (problem.centres.factor != 0).any(axis=-1)
    steps = np.column_stack(step_edges(bins.edges[:-1], bins.edges[1:]))
    conventions = make_conventions(analysis)
    binning = MassBinning(make_decay(analysis), conventions, bins.pair, bins.spins, steps, steps)
    x = model.parameters.vector(values)
    with np.errstate(all="ignore"):
        points = binning.points(np.repeat(used, NODES, axis=1), 1)
        in_steps = model.amplitudes(x, model.line_shapes(x, points), points)
    return in_all_cells(waves, waves, list(model.waves), in_steps, used)


def _write_bins(
    truth: TrueBins,
    luminosities: Mapping[str, Floats],
    samples: Sequence[_Observed],
    scale: float,
    content: Content,
    seed: int,
    folder: Path,
) -> None:
    """Write a toy of an analysis in mass bins, whose backgrounds have the config's shares."""
    for number, own in enumerate(samples):
        rng = toy_generator(seed, DATA_STREAM, number)
        detector = own.detector
        if detector.mixture.extended:
            events = detector.mixture.shares() / own.weight
        else:
            events = detector.mixture.shares() * own.size
        backgrounds = events[len(detector.modes) :]
        rates = luminosities[detector.name] / own.weight
        points = draw_binned_sample(
            truth, detector, own.sample.points, rates, backgrounds, scale, rng
        )
        # Mass bins take only the mean of a fraction that comes with each event.
        fractions = {x: rng.choice(values, points.shape[1]) for x, values in own.fractions.items()}
        write_data(
            content, detector.name, folder / f"data-{number}.npz", points, own.weight, fractions
        )


def _fitted_bins(
    analysis: Dalitz, fits: StoredFits, samples: Sequence[_Observed], scale: float
) -> ToyMaker:
    """What makes toys that follow the fits of mass bins."""
    waves = fits.waves
    table = analysis.need(analysis.config.stage1.bins, "stage1.bins")
    pair, edges = bin_edges(analysis, table, "stage1.bins")
    edges = np.clip(edges, *make_decay(analysis).mass_range(pair))
    bins = TrueBins(pair, table.spins, edges, amplitudes=np.empty(0, complex))
    model: Model | None = None
    modelled = None
    values = {}
    if fits.fit is not None:
        problem = _bins_problem(analysis, waves)
        model = problem.model
        modelled = _modelled_bins(analysis, waves, bins, problem, values_by_name(fits.fit))
        values = scaled_couplings(model, values_by_name(fits.fit), scale)
    steps = true_steps(waves, modelled)
    names, sectors = waves["wave"].values.tolist(), waves["sector"].values.tolist()
    cells = CellTruth(
        grid_of(waves), names, sectors, np.sqrt(scale) * steps, np.ones(steps.shape[:-1])
    )
    luminosities = {"": np.ones(len(edges) - 1)}
    for name in analysis.config.samples:
        luminosities[name] = np.nan_to_num(waves["luminosity"].sel(sample=name).values[0])
    write_events = partial(
        _write_bins, replace(bins, amplitudes=steps[0]), luminosities, samples, scale
    )
    truth = cell_toy_truth(truth_source(fits.fit, {}), waves, cells, model, values)
    return ToyMaker(
        analysis, truth, write_events, cell_starts(waves, cells.amplitudes.mean(axis=2), values)
    )


def _simulated(
    analysis: Dalitz, fits: StoredFits, samples: Sequence[_Observed], scale: float
) -> ToyMaker:
    """What makes toys that follow ``[simulate]``. The nominal fit fills up their starts."""
    simulate = analysis.need(analysis.config.simulate, "simulate")
    source = true_analysis(analysis)
    if analysis.config.cp and analysis.config.cp.blind:
        message = (
            'a known truth would show the hidden offsets. Set it to "fit", or remove cp.blind.'
        )
        raise analysis.error("toys.truth", message)
    if scale != 1 and source is not analysis and not simulate.events:
        raise analysis.error("toys.events", "the yields of simulate.truth set the size. Remove it.")
    amplitude, _ = simulated_amplitude(analysis)
    known = derived_values(analysis, amplitude.model, amplitude.x) | true_shares(source)
    by_fit = {
        fit: _scaled_yields(
            amplitude.values.get(fit, amplitude.values["stage1"]) | known, samples, scale
        )
        for fit in ("stage1", "stage2", "refit")
    }
    waves = fits.waves
    stage2 = {}
    if fits.fit is not None and np.isfinite(fits.fit["value"]).all():
        stage2 = values_by_name(fits.fit) | fits.refit
    if analysis.config.stage1.bins:
        if stage2:
            stage2 = scaled_couplings(_bins_problem(analysis, waves).model, stage2, scale)
        starts = cell_starts(waves, waves["amplitude"].values, {})
    else:
        nominal = _scaled_yields(values_by_name(waves), samples, scale)
        starts = {"stage1": parameter_start(nominal | by_fit["stage1"])}
    if stage2:
        starts["stage2"] = parameter_start(stage2 | by_fit["stage2"])
    accepted = {} if simulate.accepted else _accepted(samples)
    write_events = partial(write_simulation, analysis, scale, accepted)
    return ToyMaker(analysis, ToyTruth("simulate", by_fit), write_events, starts)


def plot_toy_maker(
    analysis: Dalitz, waves: xr.Dataset, fit: xr.Dataset | None, options: Toys | None = None
) -> ToyMaker:
    """What simulates the toys of these fits. By default they follow the fits, at their size."""
    options = options or Toys()
    refuse_subtraction(analysis)
    analysis = as_fitted(analysis, waves, fit)
    samples = _observed(analysis)
    scale = options.events / sum(own.size for own in samples) if options.events else 1.0
    fits = StoredFits(waves, fit, refit_values(analysis.output, fit))
    if options.truth == "simulate":
        maker = _simulated(analysis, fits, samples, scale)
    elif analysis.config.stage1.bins:
        maker = _fitted_bins(analysis, fits, samples, scale)
    else:
        maker = _fitted_plot(analysis, fits, samples, scale)
    return replace(maker, scale=scale, full_search=options.search == "full")
