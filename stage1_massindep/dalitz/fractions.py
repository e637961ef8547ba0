"""Fit and interference fractions: integrals over the plot, with no efficiency."""

import numpy as np

from argand.arrays import Floats
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.sparse import apply


class Fractions:
    """x → a matrix (term + 1, term).

    Row i, column j: ∫|A_i|²/∫|M|² of the symmetrised terms for i = j, and 2 Re ∫A_i A_j*/∫|M|²
    otherwise, so one triangle sums to 1. The last row is ∫|one combination|²/∫|M|².
    """

    def __init__(self, model: DalitzModel) -> None:
        self.model = model
        self._one = model.matrix(model.grid[0], one_combination=True)

    def __call__(self, x: Floats) -> Floats:
        tables, weights = self.model.term_tables(x), self.model.grid[1]
        terms = apply(self.model.grid_matrix, tables)
        products = ((terms.T * weights) @ terms.conj()).real
        single = weights @ np.abs(apply(self._one, tables)) ** 2
        return np.vstack([products * (2 - np.eye(len(products))), single]) / products.sum()
