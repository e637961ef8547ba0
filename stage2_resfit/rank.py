"""A model of lower rank than stage 1 fitted.

A column of T that the truth lacks is noise, but the other columns have shifted to make room for
it. To drop it would bias them. The likelihood is close to Gaussian in ρ, where losing a column
T₂T₂† is the step δT₂ = −T₂/2. So the kept columns are conditioned on that step.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from argand.fitting.propagation import (
    as_complex,
    as_real,
    physical_directions,
    principal_axes,
    real_matrix,
)
from argand.stage2_resfit.measurement import Measurement, used_cells

# In χ² per dropped number. Noise alone costs up to about 2, because a column takes the largest of
# many fluctuations.
_SIGNIFICANT_COST = 3


def lower_rank(measured: Measurement, ranks: Sequence[int]) -> tuple[Measurement, float]:
    """The measurement at lower `ranks`, and the χ² that this costs per dropped number."""
    size = 2 * measured.used.shape[-1] * max(ranks)
    amplitudes = np.zeros((*measured.used.shape, max(ranks)), complex)
    covariance = np.zeros((*measured.used.shape[:2], size, size))
    out = Measurement(amplitudes, covariance, measured.used, measured.sectors, ranks)
    cost = 0.0
    dropped = 0
    for cell in used_cells(measured.used):
        columns, rotations, steps, bases, kept_rows = [], [], [], [], []
        for (waves, old), (_, new) in zip(measured.blocks(cell), out.blocks(cell), strict=True):
            # Along the principal axes, the columns to drop are the weakest, and come last.
            axes = principal_axes(measured.amplitudes[cell][waves, :old])
            part = measured.amplitudes[cell][waves, :old] @ axes
            kept = np.arange(old) < new
            columns.append(part[:, kept])
            rotations.append(real_matrix(np.kron(np.eye(len(waves)), axes.conj())))
            steps.append(as_real(np.where(kept, 0, -part / 2)))
            bases.append(physical_directions(part[:, kept]))
            kept_rows.append(np.tile(np.repeat(kept, 2), len(waves)))
        # Least squares for the shift of the kept columns that best makes up for the step.
        _, whitening = measured.whitening(cell)
        whitening = whitening @ block_diag(*rotations)
        basis = block_diag(*bases)
        design = whitening[:, np.concatenate(kept_rows)] @ basis
        offset = whitening @ np.concatenate(steps)
        inverse = np.linalg.pinv(design)
        cost += ((offset - design @ (inverse @ offset)) ** 2).sum()
        dropped += len(design) - design.shape[1]
        rows = np.concatenate([out.indices(*block) for block in out.blocks(cell)])
        flat = np.zeros(size)
        flat[rows] = np.concatenate([as_real(part) for part in columns]) - basis @ inverse @ offset
        amplitudes[cell] = as_complex(flat, amplitudes.shape[2:])
        out.covariance[cell][np.ix_(rows, rows)] = basis @ inverse @ inverse.T @ basis.T
    return out, float(cost / max(dropped, 1))


def match_rank(
    measured: Measurement, wanted: int | None, *, lower: bool
) -> tuple[Measurement, list[int], list[str]]:
    """The measurement to fit, the model's rank in each sector, and remarks.

    With no rank `wanted`, the model has the lowest that the data allow. A χ² of amplitudes needs
    the measurement brought to that rank, which `lower` asks for.
    """
    highest = max(measured.ranks)
    for rank in range(wanted or 1, highest):
        ranks = [min(rank, r) for r in measured.ranks]
        lowered, cost = lower_rank(measured, ranks)
        if cost < _SIGNIFICANT_COST or wanted:
            remark = f"Stage 1 has rank {highest}, and the model rank {rank}."
            if cost >= _SIGNIFICANT_COST:
                remark += " The data need more: raise stage2.rank."
            return (lowered if lower else measured), ranks, [remark]
    remarks = []
    if highest > 1:
        remarks.append(f"The model has rank {highest}, like stage 1.")
    return measured, list(measured.ranks), remarks
