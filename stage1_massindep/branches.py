"""Choosing among the equal solutions of ambiguous cells."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.spin_density import OK, parameter_indices
from argand.errors import ArgandError, suggest
from argand.stage1_massindep.cell import amplitudes_and_errors
from argand.stage1_massindep.integrals import Sector, is_real, sector_members

_SLOPE_COST = 0.01  # of a squared step from bin to bin, where a squared curvature costs 1
_STIFFNESS = 10  # the weight of a smooth curve's squared third differences
_LEAST_IMAGINARY = 0.02  # is added to the share of Im ρ in |ρ|², so that errors stay finite
_FEWEST_BINS = 5  # in which a smooth curve can tell a passage from a turn
_TINY = 1e-300  # keeps an empty bin from dividing by zero


def _smoothest(rho: Sequence[Complexes]) -> list[int]:
    """The solution of each cell on the path of least squared curvature, by Viterbi's algorithm.

    `rho` has the ρ (solution, wave, wave) of each cell, in the order of mass.

    Curvature, unlike slope, can tell a phase that passes through 0° from one that turns back.
    """
    points = [x.reshape(len(x), -1) / np.trace(x[0]).real for x in rho]
    if len(points) < 2:
        return [0] * len(points)

    def squared(difference: Complexes) -> Complexes:
        return (np.abs(difference) ** 2).sum(axis=-1)

    # cost[i, j] is that of the best path that ends with the solutions i and j of its last cells.
    cost = _SLOPE_COST * squared(points[0][:, None] - points[1])
    steps = []
    for a, b, c in zip(points, points[1:], points[2:], strict=False):
        total = cost[:, :, None] + np.array([squared(x - 2 * b[:, None] + c) for x in a])
        steps.append(total.argmin(axis=0))
        cost = total.min(axis=0) + _SLOPE_COST * squared(b[:, None] - c)
    path = [int(i) for i in np.unravel_index(cost.argmin(), cost.shape)]
    for step in reversed(steps):
        path.insert(0, int(step[path[0], path[1]]))
    return path


def _roughness(rho: Complexes, errors: Floats) -> float:
    """The weighted distance of ρ (bin, wave, wave) from the best smooth curve through it."""
    traces = np.maximum(np.einsum("maa->m", rho).real, _TINY)
    values = (rho / traces[:, None, None]).reshape(len(rho), -1)
    weights = np.diag(errors.mean() ** 2 / errors**2)
    bend = np.diff(np.eye(len(rho)), 3, axis=0)
    smooth = np.linalg.solve(weights + _STIFFNESS * bend.T @ bend, weights @ values)
    return float(np.vdot(values, weights @ (values - smooth)).real)


def _pass_through(rho: Sequence[Complexes], path: list[int], blocks: Sequence[Ints]) -> list[int]:
    """Conjugate a sector from some bin on, for as long as that makes the whole path smoother.

    Near 0° and 180° a phase is so noisy that three bins do not show whether it turns back.
    """
    chosen = np.array([x[i] for x, i in zip(rho, path, strict=True)])
    for own in blocks:
        if len(chosen) < _FEWEST_BINS:
            break
        block = np.ix_(np.arange(len(chosen)), own, own)
        part = chosen[block]
        # The error of Im ρ grows as Im ρ vanishes.
        imaginary = (part.imag**2).sum(axis=(1, 2))
        whole = _TINY + (np.abs(part) ** 2).sum(axis=(1, 2))
        errors = 1 / np.sqrt(_LEAST_IMAGINARY + imaginary / whole)
        for _ in range(len(part)):
            trials = [
                np.concatenate([part[:cut], part[cut:].conj()]) for cut in range(len(part), 0, -1)
            ]
            best = int(np.argmin([_roughness(x, errors) for x in trials]))
            if best == 0:  # the first trial conjugates nothing
                break
            part = trials[best]
        chosen[block] = part
    return [_nearest(x, target) for x, target in zip(rho, chosen, strict=True)]


def _nearest(rho: Complexes, target: Complexes) -> int:
    """Which of a cell's solutions ρ (solution, wave, wave) lies nearest to the `target`."""
    return int(np.nansum(np.abs(rho - target) ** 2, axis=(1, 2)).argmin())


def _continuous(row: xr.Dataset, rho: Sequence[Complexes], conjugate: Sequence[str]) -> list[int]:
    """The solution of each cell on the smoothest path through one t′ bin.

    A sector of real Ψ is as smooth when it is conjugated as a whole. By convention, Im ρ between
    its second strongest wave and its strongest sums to a positive number, or to a negative one if
    the sector is listed in `conjugate`.
    """
    integral = row["accepted_integral"].values
    real = {}
    for label, own in sector_members(row["sector"].values).items():
        if len(own) > 1 and is_real(integral[:, own][:, :, own]):
            real[label] = own
    path = _pass_through(rho, _smoothest(rho), list(real.values()))
    chosen = np.array([x[i] for x, i in zip(rho, path, strict=True)])
    for label, own in real.items():
        block = np.ix_(np.arange(len(chosen)), own, own)
        second, first = own[np.argsort(np.einsum("maa->a", chosen[block]).real)[-2:]]
        is_negative = chosen[:, second, first].imag.sum() < 0
        should_be_negative = label in conjugate
        if is_negative != should_be_negative:
            chosen[block] = chosen[block].conj()
    return [_nearest(x, target) for x, target in zip(rho, chosen, strict=True)]


def _adopt(out: xr.Dataset, cell: tuple[int, int], solution: int) -> None:
    """Make one solution the cell's ρ, amplitudes and errors."""
    names = out["wave"].values
    owners = list(out["parameter_wave"].values)
    amplitude = out["solution_amplitude"].values[cell][solution]
    covariance = out["solution_covariance"].values[cell][solution]
    members = sector_members(out["sector"].values).values()
    # A wave owns two parameters, Re and Im, for each rank of its sector.
    sectors = [Sector(own, owners.count(names[own[0]]) // 2) for own in members]
    order = [i for s in sectors for i in parameter_indices(owners, list(names[s.waves]), s.rank)]
    parts = [amplitude[s.waves, : s.rank] for s in sectors]
    found = amplitudes_and_errors(parts, covariance[np.ix_(order, order)], sectors)
    for name, values in (found | {"covariance": covariance}).items():
        out[name].values[cell] = values


def select_branch(
    waves: xr.Dataset, conjugate: Sequence[str], fit: xr.Dataset | None
) -> xr.Dataset:
    """A copy of `waves` with one solution chosen in each cell, see `argand.select_branch`."""
    if "solution_amplitude" not in waves:
        raise ArgandError("This result lists no solutions, so it has no branches.")
    labels = waves["sector"].values
    unknown = [label for label in conjugate if label not in set(labels)]
    if unknown:
        hint = suggest(unknown[0], dict.fromkeys(labels))
        raise ArgandError(f'There is no sector "{unknown[0]}". {hint}')
    out = waves.compute().copy(deep=True)
    out = out.assign_attrs(branch="continuous" if fit is None else "nearest")
    interfere = labels[:, None] == labels
    model = None if fit is None else fit["model_rho"].reindex_like(out["rho"]).values
    for t in range(out.sizes["tprime"]):
        good = np.flatnonzero(out["status"].values[t] == OK)
        row = out.isel(tprime=t, mass=good)
        counts = row["solutions"].values
        rho = []
        for amplitudes, count in zip(row["solution_amplitude"].values, counts, strict=True):
            solutions = amplitudes[:count]
            rho.append(solutions @ solutions.conj().mT * interfere)
        if model is not None:
            path = [_nearest(x, target) for x, target in zip(rho, model[t, good], strict=True)]
        else:
            path = _continuous(row, rho, conjugate) if rho else []
        for m, solution in zip(good, path, strict=True):
            _adopt(out, (t, int(m)), solution)
    return out
