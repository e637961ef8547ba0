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
from argand.physics.dalitz.breaks import ordered
from argand.physics.dalitz.conventions import Conventions, spin_coefficients
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.physics.dalitz.quadrature import quadrature, resonance_edges
from argand.stage1_massindep.dalitz.sparse import apply, apply_transposed
from argand.stage1_massindep.dalitz.terms import BinnedTerm, IsobarTerm, Term, complex_number

DEFAULT_ORDER = 4
_MESH_NODES = 2000  # across the plot, at the default order
_PEAK_NODES = 1500  # around each narrow peak
_PEAK_REACH = 5  # those nodes reach sinh(5) = 74 times mΓ to either side, in s
_NARROW = 10  # a peak is narrow if so many times its mΓ fit into its pair's range of s
_END_ANGLE = 1e-4  # keeps the mesh off the ends of that range, where momenta vanish
_BESIDE_BREAK = 1e-9  # GeV², from a break of a binned wave to the nodes on its two sides
_RESOLVED_SHIFT = 0.25  # of its width, by which a peak may move on one grid
_RESOLVED_WIDTHS = 0.7, 1.4  # the factors by which its width may change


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
    """The mass and width in GeV at which a term starts, if it has any."""
    if not isinstance(term, IsobarTerm):
        return None
    start = {key: p.start for key, p in term.shape.items()}
    if "imag" in start and "real" in start:  # a pole at √s = m − iΓ/2
        return start["real"], 2 * abs(start["imag"])
    width = start.get("width", start.get("g", 0) ** 2 / 2)  # a coupling g gives a rough width
    if "mass" in start and width:
        return start["mass"], abs(width)
    return None


def _resolves(known: Term, term: Term) -> bool:
    """Whether a grid that was laid out for the `known` term also suits the peak of `term`."""
    old, new = _peak(known), _peak(term)
    if new is None:
        return True
    if old is None or (known.pair, known.symmetrised) != (term.pair, term.symmetrised):
        return False
    old_mass, old_width = old
    mass, width = new
    narrowest, widest = _RESOLVED_WIDTHS
    is_near = abs(mass - old_mass) <= _RESOLVED_SHIFT * width
    return is_near and narrowest < width / old_width < widest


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
        """The pairs that a term acts in: its own, and those that identical daughters make of it."""
        return self.decay.combinations(pair) if symmetrised else [pair]

    @cached_property
    def edges(self) -> list[Floats]:
        """For each of `PAIRS`, the squared masses around which the amplitude changes quickly."""
        edges: list[list[float]] = [[] for _ in PAIRS]
        for term in self.resolved:
            first, last = self.decay.limits(term.pair)
            peak = _peak(term)
            if isinstance(term, BinnedTerm):
                found = list(term.knots.breaks)
            elif peak:
                found = list(resonance_edges(*peak, last - first))
            else:
                found = []
            for pair in self.combinations(term.pair, term.symmetrised):
                edges[PAIRS.index(ordered(pair))] += found
        return [np.unique(x) for x in edges]

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Quadrature points and weights over the whole plot."""
        return quadrature(self.decay, self.edges, self.order)

    @cached_property
    def meshes(self) -> dict[Pair, Floats]:
        """Nodes in s: crowded at the ends and at the peaks, and on both sides of every break."""
        meshes = {}
        fineness = max(self.order / DEFAULT_ORDER, 1)
        angles = np.linspace(_END_ANGLE, np.pi / 2 - _END_ANGLE, round(fineness * _MESH_NODES))
        offsets = np.sinh(np.linspace(-_PEAK_REACH, _PEAK_REACH, round(fineness * _PEAK_NODES)))
        for pair in dict.fromkeys(term.pair for term in self.terms):
            first, last = self.decay.limits(pair)
            across = first + (last - first) * np.sin(angles) ** 2
            nodes = [across]
            for term in self.resolved:
                if term.pair != pair:
                    continue
                peak = _peak(term)
                if isinstance(term, BinnedTerm):
                    nodes += [term.knots.breaks - _BESIDE_BREAK, term.knots.breaks + _BESIDE_BREAK]
                elif peak:
                    mass, width = peak
                    if mass * width < (last - first) / _NARROW:
                        nodes.append(mass**2 + mass * width * offsets)
            mesh = np.unique(np.concatenate(nodes))
            meshes[pair] = mesh[(mesh >= across[0]) & (mesh <= across[-1])]
        return meshes

    def _spin(self, term: Term, s: Floats, mass: Any = None) -> dict[int, Any]:
        """The coefficients g_k(s) of a term's spin factor, by the power k of Z."""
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
                if block not in blocks:
                    first = sum(len(rows) for rows in blocks.values())
                    blocks[block] = first + np.arange(len(mesh))
            places.append(np.concatenate([blocks[block] for block in own]))
        return blocks, places

    @property
    def _block_rows(self) -> dict[Block, Ints]:
        """The rows of each block in the table."""
        return self._rows[0]

    @property
    def _term_rows(self) -> list[Ints]:
        """The rows of each term in the table."""
        return self._rows[1]

    @property
    def size(self) -> int:
        """The number of rows of the table."""
        return sum(len(rows) for rows in self._block_rows.values())

    def matrix(self, points: Floats, mode: int = 0, *, one_combination: bool = False) -> Any:
        """The sparse matrix (point, table row) that interpolates, and multiplies by Z^k."""
        columns, values = [], []
        located = {}  # each point's interval of a mesh, and how far along that it lies
        for block, rows in self._block_rows.items():
            if block.mode != mode:
                continue
            mesh = self.meshes[block.pair]
            for pair in self.combinations(block.pair, block.symmetrised and not one_combination):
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
        """For each mode, the `matrix` of the grid's points."""
        return [self.matrix(self.grid[0], mode) for mode in range(len(self.modes))]

    def spread(self, j: int, values: Complexes) -> Complexes:
        """Term j's values (its rows, …) as a whole table (row, …)."""
        table = np.zeros((self.size, *values.shape[1:]), complex)
        table[self._term_rows[j]] = values
        return table

    def _with_spin(self, term: IsobarTerm, values: Floats) -> tuple[Complexes, Complexes]:
        """The product g_k f in the term's rows, and its derivatives (shape parameter, row)."""
        mesh = self.meshes[term.pair]
        keys = list(term.shape)
        shape, slopes = term.line_shape(mesh, values)
        mass = values[keys.index("mass")] if "mass" in keys and not term.in_wave else None

        def coefficient(power: int, mass: Any) -> Any:
            return self._spin(term, mesh, mass)[power]

        parts = []
        for power, g in self._spin(term, mesh, mass).items():
            part = np.vstack([shape, slopes]) * g
            if mass and self.conventions.spin_factor == "on_shell" and term.shape["mass"].free:
                # In this convention, g depends on the resonance's mass too.
                _, (change,) = differentiate(partial(coefficient, power), {"mass": mass}, ["mass"])
                part[1 + keys.index("mass")] += change * shape
            parts.append(part)
        joined = np.hstack(parts)
        return joined[0], joined[1:]

    def _line_shape(
        self, j: int, term: IsobarTerm, values: Floats
    ) -> tuple[Complexes, Complexes, float]:
        """The normalised shape, its derivatives, and the factor that normalised it."""
        # The terms of one component in several modes share their shape.
        key = next(i for i, t in enumerate(self.terms) if getattr(t, "radial", None) is term.radial)
        if key not in self._shapes or not np.array_equal(self._shapes[key][0], values):
            shape, slopes = self._with_spin(term, values)
            scale = 1.0
            if self.conventions.normalisation == "unit" and not term.in_wave:
                matrix = self.grid_matrices[term.mode]
                on_grid = apply(matrix, self.spread(j, shape))
                pull = apply_transposed(matrix, on_grid * self.grid[1])[self._term_rows[j]].conj()
                norm = (pull @ shape).real
                scale = norm**-0.5
                slopes = slopes - np.outer((slopes @ pull).real / norm, shape)
            self._shapes[key] = values.copy(), scale * shape, scale * slopes, scale
        return self._shapes[key][1:]

    def _binned(self, j: int, term: BinnedTerm, values: Floats) -> Tabulated:
        """The binned term j in its rows, for these `values` of its knots."""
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
        for term, rows in zip(terms, self._term_rows, strict=True):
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
        for term, rows, span in zip(terms, self._term_rows, self.spans, strict=True):
            parts = (np.array(term.slopes) * pull[rows].conj()).real
            if term.weights is None:
                gradient[span] += parts.sum(axis=1)
            else:
                gradient[span] += (parts @ term.weights).ravel()
        return gradient

    def slopes(self, terms: Sequence[Tabulated]) -> Complexes:
        """∂table/∂x, shape (row, parameter)."""
        out = np.zeros((self.size, len(self.parameters)), complex)
        for term, rows, span in zip(terms, self._term_rows, self.spans, strict=True):
            weights = 1 if term.weights is None else term.weights
            out[np.ix_(rows, span)] += np.hstack([d[:, None] * weights for d in term.slopes])
        return out

    def exact(self, x: Floats, points: Floats) -> Complexes:
        """The symmetrised terms (term, point), with no interpolation."""
        out = np.zeros((len(self.terms), points.shape[1]), complex)
        for j, (term, span) in enumerate(zip(self.terms, self.spans, strict=True)):
            for pair in self.combinations(term.pair, term.symmetrised):
                s = self.decay.square(points, pair)
                z = self.decay.zemach(points, pair)
                mass = None
                if isinstance(term, BinnedTerm):
                    parts = x[span].reshape(2, -1) @ term.knots.weights(s).T
                    value = complex_number(*parts, polar=term.knots.polar)[0]
                else:
                    shape = dict(zip(term.shape, x[span][2:], strict=True))
                    value = term.radial(np.sqrt(s), term.radial.channel, **shape)
                    coupling = complex_number(*x[span][:2], polar=term.polar)[0]
                    _, _, normalisation = self._line_shape(j, term, x[span][2:])
                    value = value * coupling * normalisation
                    mass = None if term.in_wave else shape.get("mass")
                spin = self._spin(term, s, mass)
                out[j] += value * sum(g * z**k for k, g in spin.items())
        return out
