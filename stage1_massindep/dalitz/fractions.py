"""Fit and interference fractions: integrals over the plot, with no efficiency or resolution."""

from functools import cached_property
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.sparse import weighted_square


class Fractions:
    """The fractions of a model as a function of its parameters x: a matrix (term + 1, term).

    Row i, column j: ∫|A_i|²/∫|M|² of the symmetrised terms for i = j, and 2 Re ∫A_i A_j*/∫|M|²
    otherwise, so one triangle sums to 1 in each mode. The last row is ∫|one combination|²/∫|M|².
    Where the charges differ, each integral is the sum over both.

    With `near`, the integrals are right to first order around those parameters. That is all that
    their errors need, and it saves most of the time.
    """

    def __init__(self, model: DalitzModel, near: Floats | None = None) -> None:
        self.model = model.sharp
        self._centre = None if near is None else self.model.term_tables(near)
        self._central_pulls: dict[bool, Complexes] = {}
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

    def _pulls(self, tables: Complexes, matrices: list[list[list[Any]]]) -> Complexes:
        """P (charge, row, term), with which the integral ∫A_i* A_j is tables_i* · P_j."""
        _, weights = self.model.grid
        out = np.zeros((len(matrices), *tables.shape), complex)
        for of_charge, by_mode in zip(out, matrices, strict=True):
            for own, parts in zip(self.members, by_mode, strict=True):
                for j in own:
                    column = np.ascontiguousarray(tables[:, j])
                    _, of_charge[:, j] = weighted_square(parts, weights, column)
        return out

    def _products(self, tables: Complexes, *, single: bool) -> Floats:
        matrices = self._single if single else self.model.charge_matrices
        if self._centre is None:
            return (tables.conj().T @ self._pulls(tables, matrices)).real
        if single not in self._central_pulls:
            self._central_pulls[single] = self._pulls(self._centre, matrices)
        halves = ((tables - self._centre / 2).conj().T @ self._central_pulls[single]).real
        return halves + halves.mT

    def products(self, x: Floats) -> Floats:
        """Re ∫A_i A_j* (charge, term, term). There is one charge, unless the model has both."""
        return self._products(self.model.term_tables(x), single=False)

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
        tables = self.model.term_tables(x)
        products = self._products(tables, single=False).sum(axis=0)
        single = products
        if len(self.model.decay.exchanges) > 1:
            single = self._products(tables, single=True).sum(axis=0)
        counted = products * (2 - np.eye(len(products)))
        return self._shares(np.vstack([counted, np.diag(single)]), of=products)

    def interference(self, x: Floats) -> float:
        """The modulus of the summed interference fractions, in the mode where it is largest."""
        fractions = self.of_terms(x)
        return max(abs(1 - fractions[own].sum()) for own in self.members)
