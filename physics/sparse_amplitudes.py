"""Decay amplitudes of which most are zero in any one event, as those of a freed wave's steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from argand.arrays import Complexes, Ints


@dataclass(frozen=True)
class SparseAmplitudes:
    """Stands for an array Ψ (wave, row, event) of `size` waves, which `np.asarray` makes of it.

    Attributes
    ----------
    dense, dense_waves : Ψ (k, row, event) of the waves that every event has, and their places (k,).
    values, waves : Ψ (slot, row, event) of the others, and the place (slot, event) of each. A slot
        stays within one sector. Of an event's slots with one place, all but one are zero.
    """

    size: int
    dense: Complexes
    dense_waves: Ints
    values: Complexes
    waves: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size, *self.values.shape[1:]

    @property
    def nbytes(self) -> int:
        return self.dense.nbytes + self.values.nbytes + self.waves.nbytes

    def __getitem__(self, events: Any) -> "SparseAmplitudes":
        """Some of the events, as in ``psi[..., :100]``."""
        return replace(
            self, dense=self.dense[events], values=self.values[events], waves=self.waves[events]
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Complexes:
        psi = np.zeros(self.shape, complex)
        psi[self.dense_waves] = self.dense
        events = np.arange(psi.shape[-1])
        for values, waves in zip(self.values, self.waves, strict=True):
            psi[waves, :, events] += values.T
        return psi

    def combined(self, factors: Complexes) -> Complexes:
        """Σ_wave factors[wave, k] Ψ[wave], shape (k, row, event)."""
        total = np.tensordot(factors[self.dense_waves].T, self.dense, 1)
        for values, waves in zip(self.values, self.waves, strict=True):
            reached = factors[waves.min(initial=self.size) : waves.max(initial=0) + 1]
            for k in np.flatnonzero(reached.any(axis=0)):
                total[k] += factors[:, k][waves] * values
        return total
