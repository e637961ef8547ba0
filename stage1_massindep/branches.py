"""Choosing among the equal solutions of ambiguous cells."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.spin_density import OK, parameter_indices
from argand.errors import ArgandError, suggest
from argand.stage1_massindep.cell import amplitudes_and_errors
from argand.stage1_massindep.integrals import Sector


def _smoothest(rho: Sequence[Complexes]) -> list[int]:
    """Viterbi's path through the cells' ρ (solution, wave, wave), of least squared curvature.

    Curvature, unlike slope, can tell a phase that passes through 0° from one that turns back.
    """
    points = [x.reshape(len(x), -1) / np.trace(x[0]).real for x in rho]
    if len(points) < 2:
        return [0] * len(points)

    def squared(difference: Complexes) -> Complexes:
        return (np.abs(difference) ** 2).sum(axis=-1)

    cost, steps = 0.01 * squared(points[0][:, None] - points[1]), []
    for a, b, c in zip(points, points[1:], points[2:], strict=False):
        total = cost[:, :, None] + np.array([squared(x - 2 * b[:, None] + c) for x in a])
        steps.append(total.argmin(axis=0))
        cost = total.min(axis=0) + 0.01 * squared(b[:, None] - c)
    path = [int(i) for i in np.unravel_index(cost.argmin(), cost.shape)]
    for step in reversed(steps):
        path.insert(0, int(step[path[0], path[1]]))
    return path


def _roughness(rho: Complexes, errors: Floats) -> float:
    """The weighted distance of ρ (bin, wave, wave) from the best smooth curve through it."""
    values = (rho / np.maximum(np.einsum("maa->m", rho).real, 1e-300)[:, None, None]).reshape(
        len(rho), -1
    )
    weights, bend = np.diag(errors.mean() ** 2 / errors**2), np.diff(np.eye(len(rho)), 3, axis=0)
    smooth = np.linalg.solve(weights + 10 * bend.T @ bend, weights @ values)
    return float(np.vdot(values, weights @ (values - smooth)).real)


def _pass_through(rho: Sequence[Complexes], path: list[int], blocks: Sequence[Ints]) -> list[int]:
    """Conjugate a sector from some bin on, for as long as that makes the whole path smoother.

    Near 0° and 180° a phase is so noisy that three bins do not show whether it turns back.
    """
    chosen = np.array([x[i] for x, i in zip(rho, path, strict=True)])
    for own in blocks:
        block = np.ix_(np.arange(len(chosen)), own, own)
        part = chosen[block]
        # The error of Im ρ grows as Im ρ vanishes.
        errors = 1 / np.sqrt(
            0.02 + (part.imag**2).sum(axis=(1, 2)) / (1e-300 + (np.abs(part) ** 2).sum(axis=(1, 2)))
        )
        for _ in range(len(part) * (len(part) > 4)):
            trials = [
                np.concatenate([part[:cut], part[cut:].conj()]) for cut in range(len(part), 0, -1)
            ]
            if not (best := int(np.argmin([_roughness(x, errors) for x in trials]))):
                break
            part = trials[best]
        chosen[block] = part
    return [_nearest(x, target) for x, target in zip(rho, chosen, strict=True)]


def _nearest(rho: Complexes, target: Complexes) -> int:
    return int(np.nansum(np.abs(rho - target) ** 2, axis=(1, 2)).argmin())


def _continuous(row: xr.Dataset, rho: Sequence[Complexes], conjugate: Sequence[str]) -> list[int]:
    """The smoothest path, with each sector of real Ψ turned by the convention."""
    labels, integral = row["sector"].values, row["accepted_integral"].values
    sectors = {label: np.flatnonzero(labels == label) for label in dict.fromkeys(labels)}
    real = {
        k: own
        for k, own in sectors.items()
        if len(own) > 1 and np.abs(integral[:, own][:, :, own].imag).max() < 1e-10
    }
    path = _pass_through(rho, _smoothest(rho), list(real.values()))
    chosen = np.array([x[i] for x, i in zip(rho, path, strict=True)])
    for label, own in real.items():
        block = np.ix_(np.arange(len(chosen)), own, own)
        second, first = own[np.argsort(np.einsum("maa->a", chosen[block]).real)[-2:]]
        if (chosen[:, second, first].imag.sum() < 0) != (label in conjugate):
            chosen[block] = chosen[block].conj()
    return [_nearest(x, target) for x, target in zip(rho, chosen, strict=True)]


def _adopt(out: xr.Dataset, cell: tuple[int, int], solution: int) -> None:
    """Make one solution the cell's ρ, amplitudes and errors."""
    names, owners, labels = (
        out["wave"].values,
        list(out["parameter_wave"].values),
        out["sector"].values,
    )
    amplitude, covariance = (
        out[f"solution_{x}"].values[cell][solution] for x in ("amplitude", "covariance")
    )
    members: list[Ints] = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]
    sectors = [Sector(own, owners.count(names[own[0]]) // 2) for own in members]
    order = [i for s in sectors for i in parameter_indices(owners, list(names[s.waves]), s.rank)]
    parts = [amplitude[s.waves, : s.rank] for s in sectors]
    found = amplitudes_and_errors(parts, covariance[np.ix_(order, order)], sectors)
    for name, values in (found | {"covariance": covariance}).items():
        out[name].values[cell] = values


def select_branch(
    waves: xr.Dataset, conjugate: Sequence[str], fit: xr.Dataset | None
) -> xr.Dataset:
    """See `argand.select_branch`."""
    if "solution_amplitude" not in waves:
        raise ArgandError("This result lists no solutions, so it has no branches.")
    labels = waves["sector"].values
    for label in set(conjugate) - set(labels):
        raise ArgandError(f'There is no sector "{label}". {suggest(label, dict.fromkeys(labels))}')
    out = (
        waves.compute()
        .copy(deep=True)
        .assign_attrs(branch="continuous" if fit is None else "nearest")
    )
    model = None if fit is None else fit["model_rho"].reindex_like(out["rho"]).values
    for t in range(out.sizes["tprime"]):
        good = np.flatnonzero(out["status"].values[t] == OK)
        row, rho = out.isel(tprime=t, mass=good), []
        for amplitudes, count in zip(
            row["solution_amplitude"].values, row["solutions"].values, strict=True
        ):
            rho.append(
                amplitudes[:count] @ amplitudes[:count].conj().mT * (labels[:, None] == labels)
            )
        if model is not None:
            path = [_nearest(x, target) for x, target in zip(rho, model[t, good], strict=True)]
        else:
            path = _continuous(row, rho, conjugate) if rho else []
        for m, solution in zip(good, path, strict=True):
            _adopt(out, (t, int(m)), solution)
    return out
