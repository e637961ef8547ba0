"""From ``[simulate]`` of a Dalitz analysis to its files of toy events."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from argand.analyses.dalitz.build import Dalitz, make_model, make_region
from argand.analyses.dalitz.detector import (
    fraction_columns,
    make_detectors,
    map_tables,
    sample_names,
    uses_monte_carlo,
)
from argand.analyses.dalitz.maps import make_map
from argand.config.common import Source
from argand.config.dalitz import DalitzConfig
from argand.config.load import dotted, from_content, load
from argand.config.settings import settings_of
from argand.config.sources import find_source
from argand.datasets.npz import write_npz
from argand.datasets.samples import labelled
from argand.examples.catalogue import example_text, list_examples
from argand.execution.toy_files import must_simulate, toy_file, toy_paths
from argand.execution.writing import writing
from argand.fitting import streams
from argand.simulation.dalitz import draw_points, generate_events
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.region import Region

_TRUE_TABLES = {"reaction", "components", "modes", "samples", "efficiency", "background"}


def true_analysis(analysis: Dalitz) -> Dalitz:
    """The analysis whose start values are the truth: ``simulate.truth``, or else this one."""
    name = analysis.need(analysis.config.simulate, "simulate").truth
    if name is None:
        return analysis
    remedy = "Give an analysis file, or the name of an example."
    truth = (
        from_content(tomllib.loads(example_text(name)), analysis.path)
        if name in list_examples()
        else load(analysis.existing(name, "simulate.truth", remedy))
    )
    if (
        not isinstance(truth.config, DalitzConfig)
        or truth.config.reaction.final_state != analysis.config.reaction.final_state
        or list(truth.config.samples) != list(analysis.config.samples)
    ):
        raise analysis.error(
            "simulate.truth", f'"{name}" describes another decay, or other samples.'
        )
    return truth


def _size(analysis: Dalitz, detector: Detector, rng: np.random.Generator) -> int:
    """A sample with yields has a Poisson number of events, and any other that of the config."""
    events, name = analysis.need(analysis.config.simulate, "simulate").events, detector.name
    for other in events.keys() - {"", *analysis.config.samples}:
        raise analysis.error(dotted("simulate", "events", other), "is not in [samples].")
    if not detector.mixture.extended:
        return analysis.need(events.get(name, events.get("")), "simulate.events")
    if name in events or "" in events:
        raise analysis.error("simulate.events", f'the yields of "{name}" set its size. Remove it.')
    return int(rng.poisson(detector.mixture.shares().sum()))


def _true_region(analysis: Dalitz, truth: Dalitz) -> Region:
    """The truth's region, less the vetoes of the analysis."""
    region = make_region(truth)
    vetoes = dict.fromkeys([*region.vetoes.values(), *make_region(analysis).vetoes.values()])
    return replace(region, vetoes={str(i): veto for i, veto in enumerate(vetoes)})


def _map_samples(analysis: Dalitz) -> dict[str, tuple[Source, bool]]:
    """By key, the distinct samples of kernel estimates, and whether each is a background's."""
    found = {
        table.sample.model_dump_json(): (f"{key}.sample", (table.sample, density))
        for key, table, density in map_tables(analysis)
        if table.shape == "kernel" and table.sample
    }
    return dict(found.values())


def run_simulation(analysis: Dalitz, *, overwrite: bool = False) -> list[Path]:
    """Write the data, the samples of kernel estimates, and any ``simulate.accepted`` events."""
    config, truth = analysis.need(analysis.config.simulate, "simulate"), true_analysis(analysis)
    names, maps = sample_names(analysis), _map_samples(analysis)
    # Samples may share one file of accepted events.
    accepted = {
        find_source(analysis, labelled(name, "accepted")).path[0]: (labelled(name, "accepted"), k)
        for k, name in enumerate(names * bool(config.accepted))
    }
    labels = [*(labelled(name, "data") for name in names), *(x for x, _ in accepted.values())]
    paths = toy_paths(analysis, labels, {key: source for key, (source, _) in maps.items()})
    if any(fraction_columns(own, name) for own in (analysis, truth) for name in names):
        raise analysis.error("simulate", "a toy has no fraction for each event. Give a number.")
    model, x = make_model(truth)
    region = _true_region(analysis, truth)
    settings: dict[str, Any] = {
        "simulate": settings_of(config, exclude={"truth"}),
        "truth": settings_of(truth.config, include=_TRUE_TABLES),
        "values": [*x.tolist(), region.edge_cut],
        "seed": analysis.config.seed,
    }
    if region.vetoes:
        settings["vetoes"] = sorted(region.vetoes.values())
    with writing(analysis):
        if not must_simulate(analysis, paths, settings, overwrite=overwrite):
            return list(paths.values())
        true_maps: Any = {
            False: ("simulate.efficiency", config.efficiency),
            True: ("simulate.background", config.background),
        }
        if truth is analysis and not config.accepted and uses_monte_carlo(truth, names[0]):
            true_maps = None  # the user's own accepted events
        detectors, rng = (
            make_detectors(truth, None, true_maps, region),
            np.random.default_rng((analysis.config.seed, streams.TOY_EVENTS)),
        )
        parameters = [*model.parameters, *(p for d in detectors for p in d.mixture.parameters)]
        samples = {
            labelled(d.name, "data"): generate_events(model, x, d, _size(analysis, d, rng), rng)
            for d in detectors
        }
        vetoed = replace(region, edge_cut=1.0)
        for label, k in accepted.values():
            samples[label] = draw_points(vetoed, detectors[k].efficiency, config.accepted or 0, rng)
        for key, (_, density) in maps.items():
            table = config.background if density else config.efficiency
            function = make_map(analysis, "simulate", table, vetoed, density=density).function
            samples[key] = draw_points(vetoed, function, config.map_events, rng)
        for label, (first, second) in samples.items():
            values = {p.name: p.start for p in parameters}
            with toy_file(analysis, paths[label], settings, values) as temporary:
                write_npz(
                    temporary, {"m12_sq": (first.shape, [first]), "m13_sq": (first.shape, [second])}
                )
    return list(paths.values())
