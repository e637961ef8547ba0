"""Lab-frame toy events from a resonance model, and the Monte Carlo that goes with them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from argand.analyses.binned.build import WaveSet, make_grid, make_wave_set
from argand.analyses.binned.events import SAMPLES
from argand.analyses.binned.monte_carlo import phase_space_of
from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.analyses.binned.resonances import ModelSetup
from argand.analyses.binned.truth import node_masses, read_truth, true_amplitudes, true_model
from argand.arrays import Complexes, Floats
from argand.config.sources import labelled, settings_of
from argand.datasets.files import remove
from argand.datasets.npz import write_npz
from argand.execution.executor import Executor
from argand.execution.stored import writing
from argand.execution.toy_files import must_simulate, toy_file, toy_paths
from argand.physics.reaction import FLAT
from argand.simulation.cells import NODES, Toy, ToyCell, pilot, simulate_cell
from argand.simulation.other_waves import other_amplitudes


def _write_cell(shared: tuple[Toy, Path], cell: ToyCell) -> dict[str, int]:
    samples = simulate_cell(shared[0], cell)
    for sample, momenta in samples.items():
        np.save(shared[1] / f"{sample}-{cell.number}.npy", momenta)
    return {sample: len(momenta) for sample, momenta in samples.items()}


def _with_other_waves(
    toy: Toy, table: Complexes, setup: ModelSetup, waves: WaveSet, ratio: float
) -> tuple[Toy, Complexes]:
    """In each t′ bin, the other waves get `ratio` times the intensity of the model's."""
    mass, others = node_masses(toy.grid, NODES), [x for x in waves.names if x not in toy.waves]
    columns, factors = other_amplitudes(toy.reaction, toy.grid, waves, others, mass)
    squares = np.stack([toy.reaction.mean_square(mass, x) for x in setup.channels], axis=-1)
    scale = np.sqrt(ratio * (np.abs(table) ** 2 * squares).sum(axis=-1).mean(axis=(1, 2)))
    columns = [*((name, 0) for name in toy.waves), *columns]
    labels = np.array([f"{waves.sectors[name]} {rank}" for name, rank in columns])
    sectors = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]
    table = np.concatenate([table, np.multiply.outer(scale, factors)], axis=-1)
    return replace(toy, waves=[name for name, _ in columns], sectors=sectors), table


def plan_toy(analysis: Binned, executor: Executor) -> tuple[Toy, list[ToyCell]]:
    """The truth in every cell, scaled to the numbers of events that were asked for."""
    config = analysis.need(analysis.config.simulate, "simulate")
    reaction, grid = make_reaction(analysis), make_grid(analysis)
    waves = make_wave_set(analysis, reaction)
    setup, x = true_model(analysis, reaction, grid, waves)
    table = (
        true_amplitudes(setup, x, grid, waves, NODES)
        * np.sqrt(np.diff(grid.mass_edges))[:, None, None]
    )
    if not (np.isfinite(table).all() and table.any()):
        raise analysis.error(
            "simulate.truth", "is zero or not finite over stage1.mass. Check its ranges."
        )
    names, sectors, extra = (
        list(setup.model.waves),
        list(setup.model.sectors),
        extra_sources(analysis, next(iter(analysis.config.samples), "")),
    )
    toy = Toy(reaction, grid, names, sectors, config.acceptance, analysis.config.seed, extra)
    if config.other_waves and set(waves.names) - {FLAT, *names}:
        toy, table = _with_other_waves(toy, table, setup, waves, config.other_waves)
    cells = [ToyCell(n, part, 0.0) for n, part in enumerate(table.reshape(grid.size, NODES, -1))]
    intensity, acceptance, seen = np.array(executor.map("Scaling the toy", pilot, toy, cells)).T
    seen += config.flat * intensity * acceptance
    # Half of the Monte Carlo is spread evenly, and half follows the data.
    shares = (1 / grid.size + seen / seen.sum()) / 2
    generated, rate = (
        np.ceil(config.scale * config.generated * shares).astype(int),
        config.scale * config.events / seen.sum(),
    )
    flats = config.flat * intensity + np.maximum(config.least_events / rate - seen, 0) / acceptance
    return toy, [
        replace(cell, flat=flat, rate=rate, generated=size)
        for cell, flat, size in zip(cells, flats, generated, strict=True)
    ]


def _column(folder: Path, sample: str, cells: int, part: Any) -> Iterator[Floats]:
    return (np.load(folder / f"{sample}-{n}.npy", mmap_mode="r")[:, part] for n in range(cells))


def _write_sample(
    executor: Executor, folder: Path, toy: Toy, cells: list[ToyCell], files: Mapping[str, Any]
) -> None:
    """`files` has, for each of `SAMPLES`, the context that gives the path to write to."""
    folder.mkdir(exist_ok=True)
    counts = executor.map("Simulating cells", _write_cell, (toy, folder), cells)
    for role, file in files.items():
        size, particles = sum(count[role] for count in counts), len(toy.reaction.masses)
        beam, final = (_column(folder, role, len(cells), x) for x in (0, slice(1, None)))
        with file as temporary:
            write_npz(
                temporary, {"beam": ((size, 4), beam), "final": ((size, particles, 4), final)}
            )
        for number in range(len(cells)):  # at full size, two copies of everything fill a disk
            remove(folder / f"{role}-{number}.npy")
    with suppress(OSError):  # it holds files that are not ours
        folder.rmdir()


def run_simulation(analysis: Binned, executor: Executor, *, overwrite: bool = False) -> list[Path]:
    """Write data, accepted and generated Monte Carlo of each sample, unless they are there."""
    config, grid = analysis.config, make_grid(analysis)
    analysis.need(config.simulate, "simulate")
    phase_space_of(analysis)  # refuses a toy that has no files for its Monte Carlo
    shares = {name: sample.luminosity or 1.0 for name, sample in config.samples.items()} or {
        "": 1.0
    }
    paths = toy_paths(analysis, [labelled(name, role) for name in shares for role in SAMPLES])
    with analysis.blame("simulate"):
        for name in shares:
            make_reaction(analysis).generate(
                np.empty(0), np.random.default_rng(0), extra_sources(analysis, name)
            )
    truth, waves = read_truth(analysis), make_wave_set(analysis, make_reaction(analysis))
    settings = {
        "reaction": settings_of(config.reaction),
        "simulate": settings_of(config.simulate) | {"truth": settings_of(truth)},
        "grid": [grid.tprime_edges.tolist(), grid.mass_edges.tolist()],
        "thresholds": {wave: waves.thresholds.get(wave) for wave in truth.couplings},
        "others": [waves.thresholds, waves.ranks]
        * bool(analysis.need(config.simulate, "simulate").other_waves),
        "seed": config.seed,
        "samples": [[share, extra_sources(analysis, name)] for name, share in shares.items()],
    }
    values = {
        f"{x}.{key}": p.start for x, r in truth.resonances.items() for key, p in r.numbers.items()
    }
    with writing(analysis):
        if must_simulate(analysis, paths, settings, overwrite=overwrite):
            toy, cells = plan_toy(analysis, executor)
            cells.sort(key=lambda cell: -cell.generated)
            for k, (name, share) in enumerate(shares.items()):
                share /= sum(shares.values())
                own = replace(toy, extra=extra_sources(analysis, name), sample=(k,) * bool(name))
                scaled = [
                    replace(x, rate=share * x.rate, generated=ceil(share * x.generated))
                    for x in cells
                ]
                files = {
                    x: toy_file(analysis, paths[labelled(name, x)], settings, values)
                    for x in SAMPLES
                }
                _write_sample(executor, analysis.cache / "toy", own, scaled, files)
    return list(paths.values())
