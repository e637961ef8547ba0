"""Lab-frame toy events from a resonance model, and the Monte Carlo that goes with them."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.monte_carlo import phase_space_of
from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.analyses.binned.truth import TruthSummary, describe_truth, true_model
from argand.config.settings import Settings, settings_of
from argand.datasets.samples import SAMPLES, labelled
from argand.datasets.toy_parts import join_cells
from argand.execution.executor import Executor
from argand.execution.toy_files import must_simulate, toy_file, toy_paths
from argand.execution.writing import writing
from argand.physics.reaction import FLAT
from argand.simulation.cells import Toy, ToyCell, write_cell
from argand.simulation.detector import ToyDetector
from argand.simulation.fitted_cells import CellTruth, on_grid
from argand.simulation.sample_sizes import luminosity_shares
from argand.simulation.toy_plan import (
    ToySize,
    bin_amplitudes,
    plan_cells,
    share_of,
    with_other_waves,
)


def require_generator(analysis: Binned, samples: Iterable[str]) -> None:
    """Refuse a reaction that cannot generate the events of these samples."""
    reaction = make_reaction(analysis)
    with analysis.blame("simulate"):
        for name in samples:
            reaction.generate(np.empty(0), np.random.default_rng(0), extra_sources(analysis, name))


def plan_toy(analysis: Binned, executor: Executor) -> tuple[Toy, list[ToyCell]]:
    """The truth in every cell, scaled to the numbers of events that were asked for."""
    config = analysis.need(analysis.config.simulate, "simulate")
    reaction = make_reaction(analysis)
    grid = make_grid(analysis)
    waves = make_wave_set(analysis, reaction)
    truth = true_model(analysis, reaction, grid, waves)
    if isinstance(truth, CellTruth):
        binned = None
        names, sectors, factors = truth.columns()
        amplitudes = on_grid(factors, truth.grid, grid)
    else:
        binned, x = truth
        names, sectors = list(binned.model.waves), list(binned.model.sectors)
        amplitudes = bin_amplitudes(binned, x, grid, waves)
    if not (np.isfinite(amplitudes).all() and amplitudes.any()):
        raise analysis.error(
            "simulate.truth", "is zero or not finite over stage1.mass. Check its ranges."
        )
    first_sample = next(iter(analysis.config.samples), "")
    toy = Toy(
        reaction=reaction,
        grid=grid,
        waves=names,
        sectors=sectors,
        detector=ToyDetector(**config.acceptance.model_dump()),
        seed=analysis.config.seed,
        extra=extra_sources(analysis, first_sample),
    )
    if binned and config.other_waves and set(waves.names) - {FLAT, *toy.waves}:
        toy, amplitudes = with_other_waves(toy, amplitudes, binned, waves, config.other_waves)
    size = ToySize(
        events=config.scale * config.events,
        generated=config.scale * config.generated,
        flat=config.flat,
        least_events=config.least_events,
    )
    return toy, plan_cells(toy, amplitudes, size, executor)


def _write_sample(
    executor: Executor,
    folder: Path,
    toy: Toy,
    cells: list[ToyCell],
    files: Mapping[str, AbstractContextManager[Path]],
) -> None:
    """Simulate the cells in `folder`, and join them into one file for each role.

    `files` has, for each role, the context that gives the path to write to.
    """
    folder.mkdir(exist_ok=True)
    counts = executor.map("Simulating cells", write_cell, (toy, folder), cells)
    by_number = dict(zip((cell.number for cell in cells), counts, strict=True))
    for role, file in files.items():
        sizes = [by_number[number][role] for number in range(len(cells))]
        with file as temporary:
            join_cells(folder, role, sizes, len(toy.reaction.masses), temporary)
    with suppress(OSError):  # it holds files that are not ours
        folder.rmdir()


def _toy_settings(
    analysis: Binned, truth: TruthSummary, luminosities: Mapping[str, float]
) -> Settings:
    """All that the toy's events depend on."""
    config = analysis.config
    simulate = analysis.need(config.simulate, "simulate")
    grid = make_grid(analysis)
    waves = make_wave_set(analysis, make_reaction(analysis))
    return {
        "reaction": settings_of(config.reaction),
        "simulate": settings_of(simulate) | {"truth": truth.settings},
        "grid": [grid.tprime_edges.tolist(), grid.mass_edges.tolist()],
        "thresholds": {wave: waves.thresholds.get(wave) for wave in truth.waves},
        "others": [waves.thresholds, waves.ranks] if simulate.other_waves else [],
        "seed": config.seed,
        "samples": [
            [luminosity, extra_sources(analysis, name)] for name, luminosity in luminosities.items()
        ],
    }


def sample_luminosities(analysis: Binned) -> dict[str, float]:
    """The luminosity of each sample by name, which is 1 where the config gives none."""
    samples = analysis.config.samples
    return {name: sample.luminosity or 1.0 for name, sample in samples.items()} or {"": 1.0}


def run_simulation(analysis: Binned, executor: Executor, *, overwrite: bool = False) -> list[Path]:
    """Write data, accepted and generated Monte Carlo of each sample, unless they are there."""
    make_grid(analysis)  # refuses bins that no toy can fill
    analysis.need(analysis.config.simulate, "simulate")
    phase_space_of(analysis)  # refuses a toy that has no files for its Monte Carlo
    luminosities = sample_luminosities(analysis)
    paths = toy_paths(analysis, [labelled(name, role) for name in luminosities for role in SAMPLES])
    require_generator(analysis, luminosities)
    truth = describe_truth(analysis)
    settings = _toy_settings(analysis, truth, luminosities)
    with writing(analysis):
        if must_simulate(analysis, paths, settings, overwrite=overwrite):
            toy, cells = plan_toy(analysis, executor)
            cells.sort(key=lambda cell: -cell.generated)
            for k, (name, share) in enumerate(luminosity_shares(luminosities).items()):
                own = replace(toy, extra=extra_sources(analysis, name), sample=(k,) if name else ())
                files = {
                    role: toy_file(analysis, paths[labelled(name, role)], settings, truth.values)
                    for role in SAMPLES
                }
                _write_sample(executor, analysis.cache / "toy", own, share_of(cells, share), files)
    return list(paths.values())
