"""Fit and interference fractions: integrals over the plot, with no efficiency or resolution."""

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
    Where the charges differ, each integral is the sum over both.
    """

    def __init__(self, model: DalitzModel) -> None:
        self.model = model.sharp
        modes = np.array([term.mode for term in model.terms])
        self.members = [np.flatnonzero(modes == mode) for mode in range(len(model.modes))]

    @cached_property
    def _single(self) -> list[list[list[Any]]]:
        """Like the model's `charge_matrices`, for one combination of the daughters."""
        modes = range(len(self.members))
        return [
            [self.model.matrices(points, mode, one_combination=True) for mode in modes]
            for points in self.model.charge_grids
        ]

    def _products(self, x: Floats, matrices: list[list[list[Any]]]) -> Floats:
        tables = self.model.term_tables(x)
        _, weights = self.model.grid
        out = np.zeros((len(matrices), tables.shape[1], tables.shape[1]))
        for of_charge, by_mode in zip(out, matrices, strict=True):
            for own, parts in zip(self.members, by_mode, strict=True):
                for matrix in parts:
                    terms = apply(matrix, tables[:, own])
                    of_charge[np.ix_(own, own)] += ((terms.T * weights) @ terms.conj()).real
        return out

    def products(self, x: Floats) -> Floats:
        """Re ∫A_i A_j* (charge, term, term). There is one charge, unless the model has both."""
        return self._products(x, self.model.charge_matrices)

    def _shares(self, products: Floats, of: Floats) -> Floats:
        """The integrals (…, term), over ∫|M|² of their mode, which follows `of` the products."""
        totals = np.empty(len(of))
        for own in self.members:
            totals[own] = of[np.ix_(own, own)].sum()
        return products / totals

    def of_terms(self, x: Floats) -> Floats:
        """The fit fraction of each symmetrised term."""
        products = self.products(x).sum(axis=0)
        return self._shares(np.diag(products), of=products)

    def __call__(self, x: Floats) -> Floats:
        products = self.products(x).sum(axis=0)
        single = products
        if len(self.model.decay.exchanges) > 1:
            single = self._products(x, self._single).sum(axis=0)
        counted = products * (2 - np.eye(len(products)))
        return self._shares(np.vstack([counted, np.diag(single)]), of=products)

    def interference(self, x: Floats) -> float:
        """The modulus of the summed interference fractions, in the mode where it is largest."""
        fractions = self.of_terms(x)
        return max(abs(1 - fractions[own].sum()) for own in self.members)
