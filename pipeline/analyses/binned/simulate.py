"""Lab-frame toy events from a resonance model, and the Monte Carlo that goes with them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.monte_carlo import phase_space_of
from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.analyses.binned.truth import read_truth, true_model
from argand.arrays import Floats
from argand.config.settings import settings_of
from argand.datasets.files import remove
from argand.datasets.npz import write_npz
from argand.datasets.samples import SAMPLES, labelled
from argand.execution.executor import Executor
from argand.execution.toy_files import must_simulate, toy_file, toy_paths
from argand.execution.writing import writing
from argand.physics.reaction import FLAT
from argand.simulation.cells import Toy, ToyCell, simulate_cell
from argand.simulation.detector import ToyDetector
from argand.simulation.toy_plan import (
    ToySize,
    bin_amplitudes,
    plan_cells,
    share_of,
    with_other_waves,
)


def _write_cell(shared: tuple[Toy, Path], cell: ToyCell) -> dict[str, int]:
    samples = simulate_cell(shared[0], cell)
    for sample, momenta in samples.items():
        np.save(shared[1] / f"{sample}-{cell.number}.npy", momenta)
    return {sample: len(momenta) for sample, momenta in samples.items()}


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
    truth, x = true_model(analysis, reaction, grid, waves)
    amplitudes = bin_amplitudes(truth, x, grid, waves)
    if not (np.isfinite(amplitudes).all() and amplitudes.any()):
        raise analysis.error(
            "simulate.truth", "is zero or not finite over stage1.mass. Check its ranges."
        )
    first_sample = next(iter(analysis.config.samples), "")
    toy = Toy(
        reaction=reaction,
        grid=grid,
        waves=list(truth.model.waves),
        sectors=list(truth.model.sectors),
        detector=ToyDetector(**config.acceptance.model_dump()),
        seed=analysis.config.seed,
        extra=extra_sources(analysis, first_sample),
    )
    if config.other_waves and set(waves.names) - {FLAT, *toy.waves}:
        toy, amplitudes = with_other_waves(toy, amplitudes, truth, waves, config.other_waves)
    size = ToySize(
        events=config.scale * config.events,
        generated=config.scale * config.generated,
        flat=config.flat,
        least_events=config.least_events,
    )
    return toy, plan_cells(toy, amplitudes, size, executor)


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
    require_generator(analysis, shares)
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
                scaled = share_of(cells, share)
                files = {
                    x: toy_file(analysis, paths[labelled(name, x)], settings, values)
                    for x in SAMPLES
                }
                _write_sample(executor, analysis.cache / "toy", own, scaled, files)
    return list(paths.values())
