"""A Dalitz amplitude, M = Σ_terms Σ_combinations Σ_k Z^k g_k(s) f(s).

Every term is a polynomial in Z = 4pq cos θ, with coefficients that depend on its pair's squared
mass s alone. A fit tabulates those on a fine mesh in s and adds the terms up there. One sparse
matrix then takes the table to the events. So a step costs the same for any number of resonances,
and floating a mass costs next to nothing. `exact` evaluates the terms at the points themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.dual import differentiate
from argand.fitting.parameters import Parameter
from argand.physics.dalitz.conventions import Conventions, spin_coefficients
from argand.physics.dalitz.decay import PAIRS, Decay, Pair, bachelor
from argand.physics.dalitz.quadrature import quadrature, resonance_edges
from argand.stage1_massindep.dalitz.sparse import apply, apply_transposed
from argand.stage1_massindep.dalitz.terms import BinnedTerm, IsobarTerm, Term, complex_number

DEFAULT_ORDER = 4
_MESH_NODES = 2000  # across the plot, at the default order
_PEAK_NODES = 1500  # around each narrow peak


class Block(NamedTuple):
    """A part of the table: the coefficient of Z^power in some pair."""

    mode: int
    pair: Pair
    symmetrised: bool
    power: int


class Tabulated(NamedTuple):
    """A term in its rows. Its derivatives are weights[:, j] × slopes[i], or else just slopes[i]."""

    value: Complexes
    slopes: Sequence[Complexes]
    weights: Floats | None = None


def next_order(order: int) -> int:
    """The order of the quadrature that checks, and may replace, one of this `order`."""
    return max(ceil(1.5 * order), DEFAULT_ORDER + 2)


def _peak(term: Term) -> tuple[float, float] | None:
    """The mass and width at which a term starts, if it has any."""
    start = {key: p.start for key, p in term.shape.items()} if isinstance(term, IsobarTerm) else {}
    if "imag" in start and "real" in start:
        return start["real"], 2 * abs(start["imag"])
    width = start.get("width", start.get("g", 0) ** 2 / 2)
    return (start["mass"], abs(width)) if "mass" in start and width else None


def _resolves(known: Term, term: Term) -> bool:
    """Whether a grid that was laid out for the `known` term also suits the peak of `term`."""
    old, new = _peak(known), _peak(term)
    if new is None:
        return True
    if old is None or (known.pair, known.symmetrised) != (term.pair, term.symmetrised):
        return False
    return abs(new[0] - old[0]) <= new[1] / 4 and 0.7 < new[1] / old[1] < 1.4


@dataclass(frozen=True, eq=False)
class DalitzModel:
    """The amplitudes of one or more `modes` over the same plot. x begins with their parameters.

    `order` is that of the quadrature. The grid and the meshes follow the peaks and knots of the
    terms in `layout`, by default its own. Models with one order and layout share their integration.
    """

    decay: Decay
    conventions: Conventions
    terms: Sequence[Term]
    order: int = DEFAULT_ORDER
    modes: Sequence[str] = ("",)
    layout: Sequence[Term] | None = None
    _shapes: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def parameters(self) -> list[Parameter]:
        return list({p.name: p for term in self.terms for p in term.parameters}.values())

    @cached_property
    def spans(self) -> list[Ints]:
        """Where each term's parameters lie in x."""
        places = {p.name: i for i, p in enumerate(self.parameters)}
        return [np.array([places[p.name] for p in term.parameters]) for term in self.terms]

    @property
    def resolved(self) -> Sequence[Term]:
        """The terms that the grid and the meshes are laid out for."""
        return self.terms if self.layout is None else self.layout

    def terms_at(self, x: Floats) -> list[Term]:
        """The terms, with their line shapes starting at x."""
        terms: list[Term] = []
        for term, span in zip(self.terms, self.spans, strict=True):
            if isinstance(term, IsobarTerm):
                values = zip(term.shape.items(), x[span][2:], strict=True)
                shape = {key: replace(p, start=value) for (key, p), value in values}
                term = replace(term, shape=shape)
            terms.append(term)
        return terms

    def resolving(self, terms: Sequence[Term]) -> "DalitzModel":
        """The model with these terms' peaks in its layout too; itself if they are there."""
        layout = list(self.resolved)
        for term in terms:
            if not any(_resolves(known, term) for known in layout):
                layout.append(term)
        return replace(self, layout=layout) if len(layout) > len(self.resolved) else self

    def around(self, x: Floats) -> "DalitzModel":
        """The model with a layout that resolves the peaks at x."""
        return self.resolving(self.terms_at(x))

    def combinations(self, pair: Pair, symmetrised: bool) -> list[Pair]:
        return self.decay.combinations(pair) if symmetrised else [pair]

    @cached_property
    def edges(self) -> list[Floats]:
        """For each of `PAIRS`, the squared masses around which the amplitude changes quickly."""
        edges: list[list[float]] = [[] for _ in PAIRS]
        for term in self.resolved:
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
        """Quadrature points and weights over the whole plot."""
        return quadrature(self.decay, self.edges, self.order)

    @cached_property
    def meshes(self) -> dict[Pair, Floats]:
        """Nodes in s: crowded at the ends and at the peaks, and on both sides of every break."""
        meshes, fineness = {}, max(self.order / DEFAULT_ORDER, 1)
        angles = np.linspace(1e-4, np.pi / 2 - 1e-4, round(fineness * _MESH_NODES))
        offsets = np.sinh(np.linspace(-5, 5, round(fineness * _PEAK_NODES)))
        for pair in dict.fromkeys(term.pair for term in self.terms):
            first, last = self.decay.limits(pair)
            nodes = [first + (last - first) * np.sin(angles) ** 2]
            for term in (term for term in self.resolved if term.pair == pair):
                if isinstance(term, BinnedTerm):
                    nodes += [term.knots.breaks - 1e-9, term.knots.breaks + 1e-9]
                elif (peak := _peak(term)) and peak[0] * peak[1] < (last - first) / 10:
                    nodes.append(peak[0] ** 2 + peak[0] * peak[1] * offsets)
            mesh = np.unique(np.concatenate(nodes))
            meshes[pair] = mesh[(mesh >= nodes[0][0]) & (mesh <= nodes[0][-1])]
        return meshes

    def _spin(self, term: Term, s: Floats, mass: Any = None) -> dict[int, Any]:
        kind = self.conventions.spin_factor
        return spin_coefficients(self.decay, term.pair, term.L, s, kind, mass)

    @cached_property
    def _rows(self) -> tuple[dict[Block, Ints], list[Ints]]:
        """The rows of each block in the table, and those of each term: a mesh for each power."""
        blocks: dict[Block, Ints] = {}
        places = []
        for term in self.terms:
            mesh = self.meshes[term.pair]
            own = [Block(term.mode, term.pair, term.symmetrised, k) for k in self._spin(term, mesh)]
            for block in own:
                blocks.setdefault(block, sum(map(len, blocks.values())) + np.arange(len(mesh)))
            places.append(np.concatenate([blocks[block] for block in own]))
        return blocks, places

    @property
    def size(self) -> int:
        return sum(map(len, self._rows[0].values()))

    def matrix(self, points: Floats, mode: int = 0, *, one_combination: bool = False) -> Any:
        """The sparse matrix (point, table row) that interpolates, and multiplies by Z^k."""
        columns, values, located = [], [], {}
        for block, rows in self._rows[0].items():
            mesh = self.meshes[block.pair]
            pairs = self.combinations(block.pair, block.symmetrised and not one_combination)
            for pair in pairs * (block.mode == mode):
                if (block.pair, pair) not in located:
                    s = np.clip(self.decay.square(points, pair), mesh[0], mesh[-1])
                    i = np.searchsorted(mesh[1:-1], s)
                    located[block.pair, pair] = i, (s - mesh[i]) / (mesh[i + 1] - mesh[i])
                i, above = located[block.pair, pair]
                factor = self.decay.zemach(points, pair) ** block.power
                columns += [rows[0] + i, rows[0] + i + 1]
                values += [factor * (1 - above), factor * above]
        pointers = (np.arange(points.shape[1] + 1) * len(columns)).astype(np.int64)
        content = np.transpose(values).ravel(), np.transpose(columns).ravel(), pointers
        return sparse.csr_matrix(content, shape=(points.shape[1], self.size))

    @cached_property
    def grid_matrices(self) -> list[Any]:
        """One for each mode."""
        return [self.matrix(self.grid[0], mode) for mode in range(len(self.modes))]

    def spread(self, j: int, values: Complexes) -> Complexes:
        """Term j's values (its rows, …) as a whole table (row, …)."""
        table = np.zeros((self.size, *values.shape[1:]), complex)
        table[self._rows[1][j]] = values
        return table

    def _with_spin(self, term: IsobarTerm, values: Floats) -> tuple[Complexes, Complexes]:
        """g_k f in the term's rows, and the derivatives (shape parameter, row)."""
        mesh, keys = self.meshes[term.pair], list(term.shape)
        (shape, slopes), parts = term.line_shape(mesh, values), []
        mass = values[keys.index("mass")] if "mass" in keys else None
        for power, g in self._spin(term, mesh, mass).items():
            parts.append(np.vstack([shape, slopes]) * g)
            if mass and self.conventions.spin_factor == "on_shell" and term.shape["mass"].free:
                function = partial(lambda k, mass: self._spin(term, mesh, mass)[k], power)
                change = differentiate(function, {"mass": mass}, ["mass"])[1][0]
                parts[-1][1 + keys.index("mass")] += change * shape
        return np.hstack(parts)[0], np.hstack(parts)[1:]

    def _line_shape(
        self, j: int, term: IsobarTerm, values: Floats
    ) -> tuple[Complexes, Complexes, float]:
        """The normalised shape, its derivatives, and the factor that normalised it."""
        # The terms of one component in several modes share their shape.
        key = next(i for i, t in enumerate(self.terms) if getattr(t, "radial", None) is term.radial)
        if key not in self._shapes or not np.array_equal(self._shapes[key][0], values):
            (shape, slopes), scale = self._with_spin(term, values), 1.0
            if self.conventions.normalisation == "unit":
                matrix = self.grid_matrices[term.mode]
                on_grid = apply(matrix, self.spread(j, shape))
                pull = apply_transposed(matrix, on_grid * self.grid[1])[self._rows[1][j]].conj()
                norm = (pull @ shape).real
                scale, slopes = norm**-0.5, slopes - np.outer((slopes @ pull).real / norm, shape)
            self._shapes[key] = values.copy(), scale * shape, scale * slopes, scale
        return self._shapes[key][1:]

    def _binned(self, j: int, term: BinnedTerm, values: Floats) -> Tabulated:
        if j not in self._shapes:
            mesh = self.meshes[term.pair]
            spin = [g * np.ones(len(mesh)) for g in self._spin(term, mesh).values()]
            self._shapes[j] = np.tile(term.knots.weights(mesh), (len(spin), 1)), np.hstack(spin)
        weights, spin = self._shapes[j]
        value, *slopes = complex_number(
            *(values.reshape(2, -1) @ weights.T), polar=term.knots.polar
        )
        return Tabulated(spin * value, [spin * slope for slope in slopes], weights)

    def tabulate(self, x: Floats) -> list[Tabulated]:
        """Each term in its rows of the table."""
        out = []
        for j, (term, span) in enumerate(zip(self.terms, self.spans, strict=True)):
            if isinstance(term, BinnedTerm):
                out.append(self._binned(j, term, x[span]))
            else:
                shape, changes, _ = self._line_shape(j, term, x[span][2:])
                coupling, *by_coupling = complex_number(*x[span][:2], polar=term.polar)
                slopes = [*(d * shape for d in by_coupling), *(coupling * changes)]
                out.append(Tabulated(coupling * shape, slopes))
        return out

    def table(self, terms: Sequence[Tabulated]) -> Complexes:
        """The sum of all terms, which `matrix` takes to M."""
        table = np.zeros(self.size, complex)
        for term, rows in zip(terms, self._rows[1], strict=True):
            table[rows] += term.value
        return table

    def term_tables(self, x: Floats) -> Complexes:
        """A column (row, term) for each term alone."""
        return np.column_stack(
            [self.spread(j, term.value) for j, term in enumerate(self.tabulate(x))]
        )

    def pull_back(self, terms: Sequence[Tabulated], pull: Complexes) -> Floats:
        """Re Σ_row pull* ∂table/∂x, for each parameter."""
        gradient = np.zeros(len(self.parameters))
        for term, rows, span in zip(terms, self._rows[1], self.spans, strict=True):
            parts = (np.array(term.slopes) * pull[rows].conj()).real
            gradient[span] += (
                parts.sum(axis=1) if term.weights is None else (parts @ term.weights).ravel()
            )
        return gradient

    def slopes(self, terms: Sequence[Tabulated]) -> Complexes:
        """∂table/∂x, shape (row, parameter)."""
        out = np.zeros((self.size, len(self.parameters)), complex)
        for term, rows, span in zip(terms, self._rows[1], self.spans, strict=True):
            weights = 1 if term.weights is None else term.weights
            out[np.ix_(rows, span)] += np.hstack([d[:, None] * weights for d in term.slopes])
        return out

    def exact(self, x: Floats, points: Floats) -> Complexes:
        """The symmetrised terms (term, point), with no interpolation."""
        out = np.zeros((len(self.terms), points.shape[1]), complex)
        for j, (term, span) in enumerate(zip(self.terms, self.spans, strict=True)):
            for pair in self.combinations(term.pair, term.symmetrised):
                s, z = self.decay.square(points, pair), self.decay.zemach(points, pair)
                shape: dict[str, Any] = {}
                if isinstance(term, BinnedTerm):
                    parts = x[span].reshape(2, -1) @ term.knots.weights(s).T
                    value = complex_number(*parts, polar=term.knots.polar)[0]
                else:
                    shape = dict(zip(term.shape, x[span][2:], strict=True))
                    value = term.radial(np.sqrt(s), term.radial.channel, **shape)
                    coupling = complex_number(*x[span][:2], polar=term.polar)[0]
                    value = value * coupling * self._line_shape(j, term, x[span][2:])[2]
                spin = self._spin(term, s, shape.get("mass"))
                out[j] += value * sum(g * z**k for k, g in spin.items())
        return out
