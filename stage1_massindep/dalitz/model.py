"""A Dalitz amplitude, M = Σ_terms Σ_combinations Σ_k Z^k g_k(s) f(s).

Every term is a polynomial in Z = 4pq cos θ, with coefficients that depend on its pair's squared
mass s alone. A fit tabulates those on a fine mesh in s and adds the terms up there. One sparse
matrix then takes the table to the events. So a step costs the same for any number of resonances,
and floating a mass costs next to nothing. `exact` evaluates the terms at the points themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from argand.arrays import Complexes, Floats
from argand.physics.dalitz.conventions import Conventions, spin_coefficients
from argand.physics.dalitz.decay import Decay, Pair, bachelor
from argand.physics.dalitz.quadrature import PAIRS, quadrature, resonance_edges
from argand.stage1_massindep.dalitz.sparse import apply
from argand.stage1_massindep.dalitz.terms import BinnedTerm, IsobarTerm, Term, complex_number


class Block(NamedTuple):
    """A part of the table: the coefficient of Z^power in some pair."""

    pair: Pair
    symmetrised: bool
    power: int


class Tabulated(NamedTuple):
    """A term f (mesh,). Its derivatives are weights[:, j] × slopes[i], or else just slopes[i]."""

    value: Complexes
    slopes: Sequence[Complexes]
    weights: Floats | None = None


def _peak(term: Term) -> tuple[float, float] | None:
    """The mass and width at which a term starts, if it has any."""
    start = {key: p.start for key, p in term.shape.items()} if isinstance(term, IsobarTerm) else {}
    if "imag" in start and "real" in start:
        return start["real"], 2 * abs(start["imag"])
    width = start.get("width", start.get("g", 0) ** 2 / 2)
    return (start["mass"], width) if "mass" in start and width else None


@dataclass(frozen=True, eq=False)
class DalitzModel:
    """The terms' parameters follow each other in x. `order` is that of the quadrature."""

    decay: Decay
    conventions: Conventions
    terms: Sequence[Term]
    order: int = 4
    _shapes: dict[int, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def spans(self) -> list[slice]:
        return [
            slice(*x) for x in pairwise([0, *accumulate(len(t.parameters) for t in self.terms)])
        ]

    def around(self, x: Floats) -> "DalitzModel":
        """The model with its grid and meshes at the peaks of x; itself if they hardly moved."""
        terms, moved = [], False
        for term, span in zip(self.terms, self.spans, strict=True):
            if isinstance(term, IsobarTerm) and (old := _peak(term)):
                values = zip(term.shape.items(), x[span][2:], strict=True)
                term = replace(
                    term, shape={key: replace(p, start=value) for (key, p), value in values}
                )
                mass, width = _peak(term) or old
                moved |= abs(mass - old[0]) > width / 4 or not 0.7 < width / old[1] < 1.4
            terms.append(term)
        return replace(self, terms=terms) if moved else self

    def combinations(self, pair: Pair, symmetrised: bool) -> list[Pair]:
        return self.decay.combinations(pair) if symmetrised else [pair]

    @cached_property
    def edges(self) -> list[Floats]:
        """For each of `PAIRS`, the squared masses around which the amplitude changes quickly."""
        edges: list[list[float]] = [[] for _ in PAIRS]
        for term in self.terms:
            first, last = self.decay.limits(term.pair)
            peak = _peak(term)
            found: Any = (
                term.knots.breaks
                if isinstance(term, BinnedTerm)
                else resonance_edges(*peak, last - first)
                if peak
                else []
            )
            for pair in self.combinations(term.pair, term.symmetrised):
                edges[2 - bachelor(pair)] += list(found)
        return [np.unique(x) for x in edges]

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Quadrature points and weights."""
        return quadrature(self.decay, self.edges, self.order)

    @cached_property
    def meshes(self) -> dict[Pair, Floats]:
        """Nodes in s: crowded at the ends and at the peaks, and on both sides of every break."""
        meshes = {}
        for pair in dict.fromkeys(term.pair for term in self.terms):
            first, last = self.decay.limits(pair)
            nodes = [
                first + (last - first) * np.sin(np.linspace(1e-4, np.pi / 2 - 1e-4, 2000)) ** 2
            ]
            for term in (term for term in self.terms if term.pair == pair):
                if isinstance(term, BinnedTerm):
                    nodes += [term.knots.breaks - 1e-9, term.knots.breaks + 1e-9]
                elif (peak := _peak(term)) and peak[0] * peak[1] < (last - first) / 10:
                    nodes.append(
                        peak[0] ** 2 + peak[0] * peak[1] * np.sinh(np.linspace(-5, 5, 1500))
                    )
            mesh = np.unique(np.concatenate(nodes))
            meshes[pair] = mesh[(mesh >= nodes[0][0]) & (mesh <= nodes[0][-1])]
        return meshes

    def _spin(self, term: Term, s: Floats) -> dict[int, Any]:
        return spin_coefficients(self.decay, term.pair, term.L, s, self.conventions.spin_factor)

    @cached_property
    def _layout(self) -> tuple[dict[Block, slice], list[list[tuple[slice, Any]]]]:
        """The rows of each block in the table, and for each term its rows with their g_k."""
        blocks: dict[Block, slice] = {}
        places, size = [], 0
        for term in self.terms:
            mesh, place = self.meshes[term.pair], []
            for power, coefficient in self._spin(term, mesh).items():
                block = Block(term.pair, term.symmetrised, power)
                if block not in blocks:
                    blocks[block], size = slice(size, size + len(mesh)), size + len(mesh)
                place.append((blocks[block], coefficient))
            places.append(place)
        return blocks, places

    @property
    def size(self) -> int:
        return max(rows.stop for rows in self._layout[0].values())

    def matrix(self, points: Floats, *, one_combination: bool = False) -> Any:
        """The sparse matrix (point, table row) that interpolates, and multiplies by Z^k."""
        columns, values = [], []
        for block, rows in self._layout[0].items():
            mesh = self.meshes[block.pair]
            for pair in self.combinations(block.pair, block.symmetrised and not one_combination):
                s = np.clip(self.decay.square(points, pair), mesh[0], mesh[-1])
                i = np.searchsorted(mesh[1:-1], s)
                above = (s - mesh[i]) / (mesh[i + 1] - mesh[i])
                factor = self.decay.zemach(points, pair) ** block.power
                columns += [rows.start + i, rows.start + i + 1]
                values += [factor * (1 - above), factor * above]
        pointers = (np.arange(points.shape[1] + 1) * len(columns)).astype(np.int64)
        content = np.transpose(values).ravel(), np.transpose(columns).ravel(), pointers
        return sparse.csr_matrix(content, shape=(points.shape[1], self.size))

    @cached_property
    def grid_matrix(self) -> Any:
        return self.matrix(self.grid[0])

    def spread(self, j: int, values: Complexes) -> Complexes:
        """Term j's values (mesh, …) as a whole table (row, …)."""
        table = np.zeros((self.size, *values.shape[1:]), complex)
        for rows, coefficient in self._layout[1][j]:
            table[rows] = (coefficient * values.T).T
        return table

    def _line_shape(
        self, j: int, term: IsobarTerm, values: Floats
    ) -> tuple[Complexes, Complexes, float]:
        """The normalised shape on the mesh, its derivatives, and the factor that normalised it."""
        if j not in self._shapes or not np.array_equal(self._shapes[j][0], values):
            shape, slopes = term.line_shape(self.meshes[term.pair], values)
            scale = 1.0
            if self.conventions.normalisation == "unit":
                columns = apply(self.grid_matrix, self.spread(j, np.vstack([shape, slopes]).T))
                norm, *changes = ((columns[:, 0].conj() * self.grid[1]) @ columns).real
                scale, slopes = norm**-0.5, slopes - np.outer(np.divide(changes, norm), shape)
            self._shapes[j] = values.copy(), scale * shape, scale * slopes, scale
        return self._shapes[j][1:]

    def tabulate(self, x: Floats) -> list[Tabulated]:
        """Each term on its mesh."""
        out = []
        for j, (term, span) in enumerate(zip(self.terms, self.spans, strict=True)):
            if isinstance(term, BinnedTerm):
                if j not in self._shapes:
                    self._shapes[j] = term.knots.weights(self.meshes[term.pair])
                weights = self._shapes[j]
                value, *slopes = complex_number(
                    *(x[span].reshape(2, -1) @ weights.T), polar=term.knots.polar
                )
                out.append(Tabulated(value, slopes, weights))
            else:
                shape, changes, _ = self._line_shape(j, term, x[span][2:])
                coupling, *by_coupling = complex_number(*x[span][:2], polar=term.polar)
                out.append(
                    Tabulated(
                        coupling * shape, [*(d * shape for d in by_coupling), *(coupling * changes)]
                    )
                )
        return out

    def table(self, terms: Sequence[Tabulated]) -> Complexes:
        """The sum of all terms, which `matrix` takes to M."""
        table = np.zeros(self.size, complex)
        for term, place in zip(terms, self._layout[1], strict=True):
            for rows, coefficient in place:
                table[rows] += coefficient * term.value
        return table

    def term_tables(self, x: Floats) -> Complexes:
        """A column (row, term) for each term alone."""
        return np.column_stack(
            [self.spread(j, term.value) for j, term in enumerate(self.tabulate(x))]
        )

    def pull_back(self, terms: Sequence[Tabulated], pull: Complexes) -> Floats:
        """Re Σ_row pull* ∂table/∂x, for each parameter."""
        gradient = []
        for term, place in zip(terms, self._layout[1], strict=True):
            on_mesh = np.conj(sum(coefficient * pull[rows] for rows, coefficient in place))
            rows = (np.array(term.slopes) * on_mesh).real
            gradient.append(
                rows.sum(axis=1) if term.weights is None else (rows @ term.weights).ravel()
            )
        return np.concatenate(gradient)

    def slopes(self, terms: Sequence[Tabulated]) -> Complexes:
        """∂table/∂x, shape (row, parameter)."""
        return np.hstack([
            self.spread(j, slope[:, None] * (1 if term.weights is None else term.weights))
            for j, term in enumerate(terms)
            for slope in term.slopes
        ])  # fmt: skip

    def exact(self, x: Floats, points: Floats) -> Complexes:
        """The symmetrised terms (term, point), with no interpolation."""
        out = np.zeros((len(self.terms), points.shape[1]), complex)
        for j, (term, span) in enumerate(zip(self.terms, self.spans, strict=True)):
            for pair in self.combinations(term.pair, term.symmetrised):
                s, z = self.decay.square(points, pair), self.decay.zemach(points, pair)
                if isinstance(term, BinnedTerm):
                    parts = x[span].reshape(2, -1) @ term.knots.weights(s).T
                    value = complex_number(*parts, polar=term.knots.polar)[0]
                else:
                    shape = dict(zip(term.shape, x[span][2:], strict=True))
                    value = term.radial(np.sqrt(s), term.radial.channel, **shape)
                    coupling = complex_number(*x[span][:2], polar=term.polar)[0]
                    value = value * coupling * self._line_shape(j, term, x[span][2:])[2]
                out[j] += value * sum(g * z**k for k, g in self._spin(term, s).items())
        return out
