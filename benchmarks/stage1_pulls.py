"""Do the stage-1 errors cover? Pulls of intensities and phases in simulated cells.

    python benchmarks/stage1_pulls.py [TOYS] [CASE ...]

Every toy has new data and new Monte Carlo. Only waves whose true intensity is above five times
its median error count. The truth is normalised by quadrature, not by a toy's Monte Carlo.
"""

import sys

import numpy as np
from pulls import report
from support.toy_cells import REACTION, intensity, phase_space, sectors_of

from argand.execution.executor import Executor, available_cores
from argand.simulation.unweighting import thin
from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.preparation import Cell

MASS = 1.55
TRUTH = {  # events, and degrees
    "1++ 0+ rho(770) pi S": (5000, 0),
    "0-+ 0+ [pipi]S pi S": (1500, -50),
    "2++ 1+ rho(770) pi D": (2000, 70),
    "2-+ 0+ f2(1270) pi S": (2500, 150),
    "2-+ 0+ rho(770) pi P": (900, -110),
    "1-+ 1+ rho(770) pi P": (600, -85),
}
WAVES, (EVENTS, DEGREES) = list(TRUTH), np.array(list(TRUTH.values())).T
SECTORS = sectors_of(WAVES)
# Generated Monte Carlo, and background over signal. About half of all events are accepted.
CASES = {
    "plain": (100_000, 0),
    "signed weights": (50_000, 1 / 3),
    "small Monte Carlo": (12_000, 0),
}


def toy(norm, item):
    case, number = item
    (generated, background), rng = CASES[case], np.random.default_rng([number, len(case)])
    truth = [(np.sqrt(EVENTS / norm) * np.exp(1j * np.radians(DEGREES)))[:, None]]

    def propose(size):
        psi, seen = phase_space(WAVES, MASS, size, rng)
        return psi[:, 0].T, seen * intensity(psi, SECTORS, truth)

    parts, weights = [thin(propose, 1.0, rng).T[:, None]], [1.0]
    for weight in (
        (1.0, -0.5) if background else ()
    ):  # under the signal, and in sidebands twice as wide
        psi, seen = phase_space(
            WAVES, MASS, rng.poisson(background * EVENTS.sum() / abs(weight)), rng
        )
        parts.append(psi[..., seen])
        weights.append(weight)
    data = [(psi, np.full(psi.shape[-1], w)) for psi, w in zip(parts, weights, strict=True)]
    psi, seen = phase_space(WAVES, MASS, generated, rng)
    mc = [[(x, np.ones(x.shape[-1]))] for x in (psi[..., seen], psi)]
    cell = Cell(WAVES, SECTORS, data.copy, mc[0].copy, mc[1].copy)
    fit = fit_cell(cell, seed=[number], starts=4, raised_starts=1, monte_carlo_errors=True)
    rho, turn = fit.arrays["rho"], np.exp(-1j * np.radians(DEGREES[1:]))
    shifts = np.r_[np.diag(rho).real - EVENTS, np.angle(rho[1:, 0] * turn, deg=True)]
    errors = np.r_[fit.arrays["intensity_error"], fit.arrays["phase_error"][1:, 0]]
    return (
        shifts,
        errors,
        fit.status,
        fit.arrays["intensity_floor"] > 0,
        (parts[0].shape[-1], seen.sum()),
    )


def main(toys=200, *cases):
    toys = int(toys)
    channels = REACTION.channels(WAVES, MASS)
    norm = np.array([REACTION.mean_square(np.array([MASS]), x)[0] for x in channels])
    names = np.array([f"intensity {x}" for x in WAVES] + [f"phase {x}" for x in WAVES[1:]])
    with Executor(workers=available_cores(), progress=True) as executor:
        for case in cases or CASES:
            results = executor.map(case, toy, norm, [(case, i) for i in range(toys)])
            shifts, errors, status, cushioned, sizes = map(np.array, zip(*results, strict=True))
            strong = 5 * np.median(errors[:, : len(WAVES)], axis=0) < EVENTS
            counted = np.r_[strong, strong[1:]]
            print(
                f"\n{case}: {(status == 'ok').sum()} of {toys} ok, {cushioned.sum()} cushioned;",
                end=" ",
            )
            print(
                "signal {:.0f} and accepted Monte Carlo {:.0f} events".format(*sizes.mean(axis=0))
            )
            report(names[counted], (shifts / errors)[:, counted])


if __name__ == "__main__":
    main(*sys.argv[1:])
