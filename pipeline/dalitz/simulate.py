"""Toy events on a Dalitz plot."""

import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.cluster import Executor
from argand.config.dalitz import DalitzConfig
from argand.config.load import from_content, load
from argand.dalitz.detector import Detector, make_detector, uses_monte_carlo
from argand.dalitz.setup import Dalitz, make_model
from argand.datasets.npz import write_npz
from argand.examples.catalogue import example_text, list_examples
from argand.inputs import settings_of
from argand.physics.dalitz.decay import Decay
from argand.records import writing
from argand.sampling import thin
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.sparse import apply
from argand.toy_files import must_simulate, toy_file, toy_paths

_TRUE_TABLES = {"reaction", "components", "efficiency", "background"}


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
    ):
        raise analysis.error("simulate.truth", f'"{name}" describes another decay.')
    return truth


def _draw(
    decay: Decay, density: Callable[[Floats], Floats], size: int, rng: np.random.Generator
) -> Floats:
    def propose(count: int) -> tuple[Floats, Floats]:
        points = decay.generate(count, rng)
        return points.T, density(points)

    events, mean = np.empty((0, 2)), propose(20_000)[1].mean()
    while len(events) < size:
        events = np.concatenate(
            [events, thin(propose, (1.03 * (size - len(events)) + 30) / mean, rng)]
        )
    return rng.permutation(events)[:size].T


def generate_events(
    model: DalitzModel, x: Floats, detector: Detector, size: int, rng: np.random.Generator
) -> Floats:
    """Exactly `size` points (2, size), of signal and background in random order."""
    table = model.table(model.tabulate(x))

    def signal(points: Floats) -> Floats:
        return np.abs(apply(model.matrix(points), table)) ** 2 * detector.efficiency(points)

    signals = rng.binomial(size, detector.signal_fraction.start)
    parts = (
        _draw(model.decay, signal, signals, rng),
        _draw(model.decay, detector.background, size - signals, rng),
    )
    return rng.permutation(np.concatenate(parts, axis=1), axis=1)


def run_simulation(analysis: Dalitz, executor: Executor, *, overwrite: bool = False) -> list[Path]:
    """Write the data, and accepted Monte Carlo if ``simulate.accepted`` asks for it."""
    config, truth = analysis.need(analysis.config.simulate, "simulate"), true_analysis(analysis)
    paths = toy_paths(analysis, ["data", "accepted"] if config.accepted else ["data"])
    model, x = make_model(truth)
    settings: dict[str, Any] = {
        "simulate": settings_of(config, exclude={"truth"}),
        "truth": settings_of(truth.config, include=_TRUE_TABLES),
        "values": x.tolist(),
        "seed": analysis.config.seed,
    }
    with writing(analysis):
        if must_simulate(analysis, paths, settings, overwrite=overwrite):
            if uses_monte_carlo(truth) and (config.accepted or truth is not analysis):
                flat = {"events": None, "efficiency": None}  # those events are yet to be written
                truth = replace(truth, config=truth.config.model_copy(update=flat))
            detector, rng = make_detector(truth), np.random.default_rng((analysis.config.seed, 5))
            names = [p.name for term in model.terms for p in term.parameters]
            values = dict(zip(names, x.tolist(), strict=True)) | {
                "signal_fraction": detector.signal_fraction.start
            }
            samples = {"data": generate_events(model, x, detector, config.events, rng)}
            if config.accepted:
                samples["accepted"] = _draw(model.decay, detector.efficiency, config.accepted, rng)
            for name, (first, second) in samples.items():
                with toy_file(analysis, paths[name], settings, values) as temporary:
                    write_npz(
                        temporary,
                        {"m12_sq": (first.shape, [first]), "m13_sq": (first.shape, [second])},
                    )
    return list(paths.values())
