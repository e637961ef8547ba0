"""From the raw fit of a cell with freed waves to its result, and the check of a set of steps."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes
from argand.datasets.spin_density import OK, parameter_indices
from argand.physics.trees.freed import step_amplitudes, steps_by_wave
from argand.physics.trees.reaction import IsobarReaction
from argand.stage1_massindep.cell import CellFit, amplitudes_and_errors
from argand.stage1_massindep.freed import modes
from argand.stage1_massindep.freed.sparse_rows import amplitude_products
from argand.stage1_massindep.freed.steps import CellSteps
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell

_PROBE_EVENTS = 40_000  # of phase space, that show the modes before any fit


def missing_anchor(waves: Sequence[str], sectors: Sequence[Sector]) -> str:
    """Why the phases of some steps would have no reference; empty if all have one."""
    freed = {place: wave for wave, steps in steps_by_wave(waves).items() for place in steps}
    for sector in sectors:
        steps = [place for place in sector.waves if place in freed]
        if steps and len(sector.waves) - len(steps) < sector.rank:
            return (
                f'"{freed[steps[0]]}" needs a strong wave of fixed shape in its reflectivity, for '
                "each rank. Without one, T cannot be told from its complex conjugate. Add one."
            )
    return ""


def foreseen_fault(
    reaction: IsobarReaction, waves: Sequence[str], steps: CellSteps, m: float
) -> str:
    """Why the known shapes will not fix all modes at the mass m in GeV; empty if they will."""
    decay = reaction.generate(np.full(_PROBE_EVENTS, m), np.random.default_rng(0), {})
    psi = step_amplitudes(reaction.model, waves, decay)
    products = amplitude_products(psi, np.ones(_PROBE_EVENTS))
    sizes = np.sqrt(np.diag(products).real)
    if not sizes.all():  # too few events reach some step for any verdict
        return ""
    found = modes.find_modes(products / np.outer(sizes, sizes), steps.places)
    return modes.unfixed_mode(found, sizes * steps.known, steps.places)


def finish(cell: Cell, fit: CellFit, room: int) -> CellFit:
    """The fit with its zero modes fixed. It keeps no amplitudes if they cannot be.

    The store has `room` for so many modes.
    """
    steps = cell.steps
    if steps is None or not fit.arrays:
        return fit
    found = modes.find_modes(fit.arrays["integral"], steps.places)
    known = np.sqrt(fit.arrays["normalisation"]) * steps.known
    if len(found.vectors) > room:
        reason = f"The Monte Carlo shows {len(found.vectors)} zero modes. Generate more."
        return CellFit("too_little_monte_carlo", reason, {})
    if reason := modes.unfixed_mode(found, known, steps.places):
        return CellFit("unfixed_mode", reason, {})
    arrays = fit.arrays | modes.with_fixed_modes(
        fit.arrays, cell.sectors, found, known, steps.places
    )
    parts = [arrays["amplitude"][sector.waves, : sector.rank] for sector in cell.sectors]
    arrays |= amplitudes_and_errors(parts, arrays["covariance"], cell.sectors)
    return CellFit(fit.status, fit.message, arrays)


def fix_replicas(stored: xr.Dataset, cell: Cell, raw: Complexes) -> Complexes:
    """T (replica, wave, rank) over all waves, with the modes fixed as in the stored cell."""
    if cell.steps is None or stored["status"] != OK:
        return raw
    owners = stored["parameter_wave"].values
    rows = []
    for sector in cell.sectors:
        rows += parameter_indices(owners, [cell.waves[i] for i in sector.waves], sector.rank)
    own = stored.isel(wave=stored["active"].values).dropna("zero_mode", subset=["mode_eigenvalue"])
    covariance = stored["raw_covariance"].values[np.ix_(rows, rows)]
    vectors, known = own["mode_vector"].values, own["known_shape"].values
    matrix = modes.remover(covariance, cell.sectors, vectors, known, cell.steps.places)
    fixed = raw.copy()
    for amplitudes in fixed:
        on = stored["active"].values
        amplitudes[on] = modes.without_modes(amplitudes[on], cell.sectors, matrix)
    return fixed
