"""Fit and interference fractions: integrals over the plot, with no efficiency."""

from functools import cached_property
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.sparse import apply


class Fractions:
    """The fractions of a model as a function of its parameters x: a matrix (term + 1, term).

    Row i, column j: ∫|A_i|²/∫|M|² of the symmetrised terms for i = j, and 2 Re ∫A_i A_j*/∫|M|²
    otherwise, so one triangle sums to 1 in each mode. The last row is ∫|one combination|²/∫|M|².
    """

    def __init__(self, model: DalitzModel) -> None:
        self.model = model
        modes = np.array([term.mode for term in model.terms])
        self.members = [np.flatnonzero(modes == mode) for mode in range(len(model.modes))]

    @cached_property
    def _single(self) -> list[Any]:
        """For each mode, the matrix that gives one combination of the daughters on the grid."""
        points, _ = self.model.grid
        modes = range(len(self.members))
        return [self.model.matrix(points, mode, one_combination=True) for mode in modes]

    def __call__(self, x: Floats) -> Floats:
        tables = self.model.term_tables(x)
        _, weights = self.model.grid
        out = np.zeros((tables.shape[1] + 1, tables.shape[1]))
        for mode, own in enumerate(self.members):
            terms = apply(self.model.grid_matrices[mode], tables[:, own])
            products = ((terms.T * weights) @ terms.conj()).real
            out[np.ix_(own, own)] = products * (2 - np.eye(len(own))) / products.sum()
            out[-1, own] = np.diag(out)[own]
            if len(self.model.decay.exchanges) > 1:
                single = weights @ np.abs(apply(self._single[mode], tables[:, own])) ** 2
                out[-1, own] = single / products.sum()
        return out

    def interference(self, x: Floats) -> float:
        """The modulus of the summed interference fractions, in the mode where it is largest."""
        fractions = np.diag(self(x))
        return max(abs(1 - fractions[own].sum()) for own in self.members)
