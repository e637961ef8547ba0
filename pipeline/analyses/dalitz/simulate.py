"""From ``[simulate]`` of a Dalitz analysis to its files of toy events."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np

from argand.analyses.dalitz.build import Dalitz, make_model, make_region
from argand.analyses.dalitz.cp import without_blinding
from argand.analyses.dalitz.detector import (
    KeyedTable,
    TrueMaps,
    fraction_columns,
    make_detectors,
    make_mixture,
    map_tables,
    sample_names,
    uses_monte_carlo,
)
from argand.analyses.dalitz.fitted_truth import TrueAmplitude, stored_amplitude
from argand.analyses.dalitz.maps import make_map
from argand.analyses.dalitz.maps_by_charge import charged_map
from argand.analyses.stored_truth import truth_store
from argand.arrays import Floats
from argand.config.common import Source
from argand.config.dalitz import DalitzConfig
from argand.config.load import dotted, from_content, load
from argand.config.settings import Settings, settings_of
from argand.config.sources import find_source
from argand.datasets.npz import write_npz
from argand.datasets.samples import labelled
from argand.examples.catalogue import example_text, list_examples
from argand.execution.toy_files import must_simulate, toy_file, toy_paths
from argand.execution.writing import writing
from argand.fitting import streams
from argand.simulation.dalitz import draw_points, generate_events
from argand.simulation.sample_sizes import poisson_size
from argand.stage1_massindep.dalitz.charge_maps import without_production
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.region import Region

_TRUE_TABLES = {
    "reaction",
    "components",
    "modes",
    "samples",
    "efficiency",
    "background",
    "resolution",
    "cp",
}


def true_analysis(analysis: Dalitz) -> Dalitz:
    """The analysis whose start values are the truth: ``simulate.truth``, or else this one.

    A store gives only the amplitude, so the rest is then this analysis's own too.
    """
    name = analysis.need(analysis.config.simulate, "simulate").truth
    if name is None or truth_store(analysis):
        return analysis
    remedy = "Give an analysis file, a store, or the name of an example."
    if name in list_examples():
        truth = from_content(tomllib.loads(example_text(name)), analysis.path)
    else:
        truth = load(analysis.existing(name, "simulate.truth", remedy))
    if (
        not isinstance(truth.config, DalitzConfig)
        or truth.config.reaction.final_state != analysis.config.reaction.final_state
        or list(truth.config.samples) != list(analysis.config.samples)
    ):
        raise analysis.error(
            "simulate.truth", f'"{name}" describes another decay, or other samples.'
        )
    return truth


def simulated_amplitude(analysis: Dalitz) -> tuple[TrueAmplitude, Settings]:
    """The amplitude that ``[simulate]`` follows, and the settings that identify a stored one."""
    store = truth_store(analysis)
    if store:
        amplitude, key = stored_amplitude(analysis, store)
        return amplitude, {"store": key}
    model, x = make_model(without_blinding(true_analysis(analysis)))
    return TrueAmplitude(model, x, {"stage1": {p.name: p.start for p in model.parameters}}), {}


def true_shares(truth: Dalitz) -> dict[str, float]:
    """The fractions and yields of all samples at their start values, by name."""
    mixtures = [make_mixture(truth, name, {}) for name in sample_names(truth)]
    return {p.name: p.start for mixture in mixtures for p in mixture.parameters}


def _size(analysis: Dalitz, detector: Detector, rng: np.random.Generator) -> int:
    """The number of a sample's events: Poisson if it has yields, and else that of the config."""
    events = analysis.need(analysis.config.simulate, "simulate").events
    name = detector.name
    unknown = [other for other in events if other and other not in analysis.config.samples]
    if unknown:
        raise analysis.error(dotted("simulate", "events", unknown[0]), "is not in [samples].")
    if not detector.mixture.extended:
        return analysis.need(events.get(name, events.get("")), "simulate.events")
    if name in events or "" in events:
        raise analysis.error("simulate.events", f'the yields of "{name}" set its size. Remove it.')
    return poisson_size(detector.mixture.shares(), rng)


def _true_region(analysis: Dalitz, truth: Dalitz) -> Region:
    """The truth's region, less the vetoes of the analysis."""
    region = make_region(truth)
    vetoes = dict.fromkeys([*region.vetoes.values(), *make_region(analysis).vetoes.values()])
    charged = region.charged or analysis.config.cp is not None
    return replace(region, vetoes={str(i): veto for i, veto in enumerate(vetoes)}, charged=charged)


def _map_samples(analysis: Dalitz) -> dict[str, tuple[Source, bool]]:
    """By key, the distinct samples of kernel estimates, and whether each is a background's."""
    by_source = {}
    for key, table, is_background in map_tables(analysis):
        if table.shape == "kernel" and table.sample:
            by_source[table.sample.model_dump_json()] = key, table.sample, is_background
    return {
        f"{key}.sample": (source, is_background)
        for key, source, is_background in by_source.values()
    }


def _accepted_samples(analysis: Dalitz) -> dict[str, int]:
    """The label of each file of accepted events to write, with the index of its sample.

    Samples may share one file, which then has the efficiency of the last of them.
    """
    if not analysis.need(analysis.config.simulate, "simulate").accepted:
        return {}
    by_path = {}
    for k, name in enumerate(sample_names(analysis)):
        label = labelled(name, "accepted")
        by_path[find_source(analysis, label).path[0]] = label, k
    return dict(by_path.values())


def _true_maps(analysis: Dalitz, truth: Dalitz) -> TrueMaps | None:
    """The maps of ``[simulate]``, or None if the user's own accepted events are the efficiency."""
    config = analysis.need(analysis.config.simulate, "simulate")
    first_sample = sample_names(analysis)[0]
    if truth is analysis and not config.accepted and uses_monte_carlo(truth, first_sample):
        return None
    return TrueMaps(
        efficiency=KeyedTable("simulate.efficiency", config.efficiency),
        background=KeyedTable("simulate.background", config.background),
    )


def point_columns(points: Floats, charge: str) -> dict[str, Floats]:
    """The rows of some points as the columns of a file, with any charges under this name."""
    return dict(zip(("m12_sq", "m13_sq", charge), points, strict=False))


def run_simulation(analysis: Dalitz, *, overwrite: bool = False) -> list[Path]:
    """Write the data, the samples of kernel estimates, and any ``simulate.accepted`` events."""
    config = analysis.need(analysis.config.simulate, "simulate")
    truth = true_analysis(analysis)
    names = sample_names(analysis)
    maps = _map_samples(analysis)
    accepted = _accepted_samples(analysis)
    labels = [*(labelled(name, "data") for name in names), *accepted]
    paths = toy_paths(analysis, labels, {key: source for key, (source, _) in maps.items()})
    if any(fraction_columns(own, name) for own in (analysis, truth) for name in names):
        raise analysis.error("simulate", "a toy has no fraction for each event. Give a number.")
    amplitude, of_store = simulated_amplitude(analysis)
    model, x = amplitude.model, amplitude.x
    region = _true_region(analysis, truth)
    settings: Settings = {
        "simulate": settings_of(config, exclude={"truth"}),
        "truth": settings_of(without_blinding(truth).config, include=_TRUE_TABLES),
        "values": [*x.tolist(), region.edge_cut],
        "seed": analysis.config.seed,
        **of_store,
    }
    cp = analysis.config.cp or truth.config.cp
    charge = cp.charge if cp else ""
    if charge:
        settings["charge"] = charge
    if region.vetoes:
        settings["vetoes"] = sorted(region.vetoes.values())
    with writing(analysis):
        if not must_simulate(analysis, paths, settings, overwrite=overwrite):
            return list(paths.values())
        detectors = make_detectors(truth, true_maps=_true_maps(analysis, truth), region=region)
        rng = np.random.default_rng((analysis.config.seed, streams.TOY_EVENTS))
        samples = {}
        for detector in detectors:
            size = _size(analysis, detector, rng)
            samples[labelled(detector.name, "data")] = generate_events(
                model, x, detector, size, rng
            )
        vetoed = replace(region, edge_cut=1.0)
        for label, k in accepted.items():
            efficiency = without_production(detectors[k])
            samples[label] = draw_points(vetoed, efficiency, config.accepted or 0, rng)
        for key, (_, density) in maps.items():
            table = config.background if density else config.efficiency
            if charge:
                found = charged_map(analysis, "simulate", table, vetoed.plain, 0.0, density=density)
            else:
                found = make_map(analysis, "simulate", table, vetoed, density=density)
            samples[key] = draw_points(vetoed, found.function, config.map_events, rng)
        values = dict(zip([p.name for p in model.parameters], x.tolist(), strict=True))
        values |= true_shares(truth)
        for label, points in samples.items():
            columns = {name: (x.shape, [x]) for name, x in point_columns(points, charge).items()}
            with toy_file(analysis, paths[label], settings, values) as temporary:
                write_npz(temporary, columns)
    return list(paths.values())
