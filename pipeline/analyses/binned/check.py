"""What ``argand check`` prints of a binned analysis: its waves, its model and its cells."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.events import sort_events
from argand.analyses.binned.file_checks import files_table
from argand.analyses.binned.freed import with_steps
from argand.analyses.binned.monte_carlo import acceptance_attributes, phase_space_of
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.wave_sources import fits_selection
from argand.analyses.check_tables import describe_parameters
from argand.analyses.kind import EventCheck
from argand.arrays import Floats, Ints
from argand.datasets.grid import Grid
from argand.datasets.result_table import Table, text_table
from argand.datasets.samples import SAMPLES
from argand.datasets.statuses import cell_name, is_any_tprime
from argand.execution.executor import Executor
from argand.execution.writing import writing
from argand.physics.trees.freed import freed_label, steps_by_wave
from argand.stage1_massindep.cell import count_parameters, shortage
from argand.stage1_massindep.cell_events import Sorted, cell_totals
from argand.stage1_massindep.selection.tasks import search_shortage
from argand.stage1_massindep.wave_set import WaveSet
from argand.stage2_resfit.model import Component, Model


def wave_table(analysis: Binned, grid: Grid, waves: WaveSet) -> Table:
    """The waves of stage 1, with any warnings about them."""
    steps = steps_by_wave(waves.names) if waves.freed else {}
    shown = {name: name for name in waves.names if not (steps and freed_label(name))}
    shown |= {waves.names[min(own)]: f"{wave}, in {len(own)} steps" for wave, own in steps.items()}
    rows = [
        [label, waves.sectors[name], waves.ranks[waves.sectors[name]], waves.thresholds[name] or ""]
        for name, label in shown.items()
    ]
    tprime_bins, mass_bins = grid.shape
    pool = "a selection from " if fits_selection(analysis) else ""
    title = f"Stage 1: {pool}{len(rows)} waves in {mass_bins} × {tprime_bins} cells"
    warnings = [*acceptance_attributes(analysis).get("warnings", []), *waves.warnings]
    notes = [f"Warning: {line}" for line in warnings]
    return text_table(title, ["wave", "sector", "rank", "threshold [GeV]"], rows, notes)


def model_table(model: Model, size: str) -> Table:
    """The components of stage 2. `size` says in words what they are fitted to."""
    title = f"Stage 2: {model.parameters.free.sum()} free parameters, {size}"
    return component_table(title, model.components, model.waves)


def component_table(title: str, components: Sequence[Component], names: Sequence[str]) -> Table:
    """Some components, with their parameters and the `names` of their waves."""
    rows = []
    for component in components:
        waves = "\n".join(names[w] for w in component.waves)
        parameters = describe_parameters(component.parameters)
        rows.append([component.name, component.shape.__name__, parameters, waves])
    return text_table(title, ["component", "shape", "parameters (≈ floats)", "waves"], rows)


def _counts_table(grid: Grid, counts: Ints) -> Table:
    """The rows of data, accepted and generated events (role, t′, bin) in each cell."""
    header = ["m \\ t'", *("any" if is_any_tprime(t) else f"{t:.3g}" for t in grid.tprime)]
    rows = []
    for m, mass in enumerate(grid.mass):
        entries = ["/".join(map(str, of_cell)) for of_cell in counts[:, :, m].T]
        rows.append([f"{mass:.4g}", *entries])
    return text_table("Events per cell: data/accepted/generated", header, rows)


def _totals_table(samples: Sorted) -> Table:
    """The events of each sample, inside and outside the cells."""
    rows = []
    for label, files in samples.items():
        inside = sum(file.counts.sum() for file in files)
        weight = sum(file.weights.sum() for file in files)
        rows.append([label, inside, f"{weight:.6g}", sum(file.outside for file in files)])
    return text_table("Events", ["sample", "in the cells", "their weight", "outside"], rows)


def check_cells(analysis: Binned, executor: Executor) -> EventCheck:
    """Sort the events, count them in each cell, and name the cells that cannot be fitted."""
    grid = make_grid(analysis)
    reaction = make_reaction(analysis)
    waves = with_steps(analysis, reaction, make_wave_set(analysis, reaction))
    with writing(analysis):
        samples = sort_events(analysis, executor)

    def by_role(quantity: Literal["counts", "weights"]) -> Floats:
        totals = cell_totals(samples, phase_space_of(analysis), quantity)
        return np.array([totals[role].reshape(grid.shape) for role in SAMPLES])

    counts = by_role("counts")
    weights = by_role("weights")
    problems = []
    for t, m in product(range(len(grid.tprime)), range(len(grid.mass))):
        _, sectors = waves.at(grid, t * len(grid.mass) + m)
        events = counts[:, t, m].tolist(), weights[:, t, m].tolist()
        if fits_selection(analysis):
            refusal = search_shortage(*events)
        else:
            refusal = shortage(count_parameters(sectors), *events)
        if refusal:
            status, reason = refusal
            problems.append(f"{cell_name(grid.mass[m], grid.tprime[t])}: {status}. {reason}")
    tables = [files_table(samples), _counts_table(grid, counts), _totals_table(samples)]
    return EventCheck(tables, problems)
