"""The resonance model, Eqs. (19) to (21) of arXiv:1802.05913, and its derivatives.

    T_a(m, t′) = F_a(m, t′) Σ_j C_a^j(t′) D_j(m, t′)

F holds phase space and production, D is a component's line shape, and C its coupling. Where a
resonance decays to several waves of one family, C_b = B C_a with a branching amplitude B.

The parameters are: those of the shapes; Re and Im of each B; then, for each t′ bin and rank, Re
and Im of each C. The first two groups are shared by all t′ bins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.dual import differentiate
from argand.fitting.parameters import Parameter, Parameters
from argand.fitting.propagation import as_complex
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.registry import Shape


@dataclass(frozen=True)
class Component:
    """A resonance or a nonresonant term. `parameters` has the shape's keywords as keys."""

    name: str
    shape: Shape
    channel: Channel
    parameters: Mapping[str, Parameter]
    waves: Sequence[int]
    resonant: bool = True


class Term(NamedTuple):
    """One component in one wave. `branching` is −1 in the first wave of a family."""

    component: int
    wave: int
    coupling: int
    branching: int


@dataclass(frozen=True)
class Points:
    """Where the model is evaluated.

    Attributes
    ----------
    tprime : (t′,) in GeV².
    mass : (bin, node) in GeV.
    factor : F (t′, bin, wave, node), times the root of the node's weight in the bin's mean.
    """

    tprime: Floats
    mass: Floats
    factor: Floats


# For each component: D, and {index of a parameter: ∂D}, all of shape (t′, bin, node).
LineShapes = list[tuple[Complexes, dict[int, Complexes]]]


@dataclass(frozen=True)
class Model:
    """Components in waves.

    Attributes
    ----------
    families : a label for each wave. Waves of one label are tied by branching amplitudes.
    sectors : the groups of waves whose overall phase is not measured. One coupling in each is real.
    ranks : the number of incoherent sets of couplings in each sector; 1 if none is given.
    """

    waves: Sequence[str]
    families: Sequence[object]
    sectors: Sequence[Ints]
    components: Sequence[Component]
    tprime_bins: int
    ranks: Sequence[int] = ()

    @property
    def rank(self) -> int:
        return max(self.ranks, default=1)

    @cached_property
    def terms(self) -> list[Term]:
        couplings: dict[tuple[int, object], int] = {}
        terms, branchings = [], 0
        for j, component in enumerate(self.components):
            for wave in component.waves:
                key = j, self.families[wave]
                tied = key in couplings
                coupling = couplings.setdefault(key, len(couplings))
                terms.append(Term(j, wave, coupling, branchings if tied else -1))
                branchings += tied
        return terms

    @cached_property
    def leading_terms(self) -> list[Term]:
        """The term that each coupling belongs to."""
        return [term for term in self.terms if term.branching < 0]

    def references(self, sector: Ints) -> list[Term]:
        """The terms that fix a sector's phase: the coupling of the r-th is real in rank r."""
        return [term for term in self.leading_terms if term.wave in sector][: self.rank]

    def label(self, term: Term) -> str:
        component = self.components[term.component]
        return (
            f"{component.name}[{self.waves[term.wave]}]" if component.resonant else component.name
        )

    @cached_property
    def parameters(self) -> Parameters:
        members = [p for component in self.components for p in component.parameters.values()]
        coupling = partial(Parameter, role="wave_coupling")
        for term in self.terms:
            if term.branching >= 0:
                name = f"{self.label(term)}.branching"
                members += [coupling(f"{name}.re", 1.0), coupling(f"{name}.im", 0.0)]
        place = {term: i for s in self.sectors for i, term in enumerate(self.references(s))}
        depth = {
            w: rank for sector, rank in zip(self.sectors, self.ranks, strict=False) for w in sector
        }
        for t, r in np.ndindex(self.tprime_bins, self.rank):
            for term in self.leading_terms:
                name = f"{self.label(term)}.coupling[{t}{f', {r}' * (self.rank > 1)}]"
                order = place.get(term, self.rank)
                present = r < depth.get(term.wave, 1)
                members.append(coupling(f"{name}.re", 0.0, free=present and r <= order))
                members.append(coupling(f"{name}.im", 0.0, free=present and r < order))
        return Parameters(members)

    @cached_property
    def shape_size(self) -> int:
        return sum(len(component.parameters) for component in self.components)

    @cached_property
    def shared_size(self) -> int:
        return self.shape_size + 2 * (len(self.terms) - len(self.leading_terms))

    def local(self, t: int) -> Ints:
        """The parameters that t′ bin t depends on."""
        size = 2 * self.rank * len(self.leading_terms)
        return np.r_[: self.shared_size, self.shared_size + t * size + np.arange(size)]

    def unpack(self, x: Floats) -> tuple[Complexes, Complexes]:
        """B, with a final 1 for the index −1, and C (t′, rank, coupling)."""
        branching = np.append(as_complex(x[self.shape_size : self.shared_size], (-1,)), 1)
        return branching, as_complex(x[self.shared_size :], (self.tprime_bins, self.rank, -1))

    def line_shapes(self, x: Floats, points: Points, *, derivatives: bool = False) -> LineShapes:
        shapes, at = [], 0
        full = partial(np.broadcast_to, shape=(len(points.tprime), *points.mass.shape))
        for component in self.components:
            index = {key: at + i for i, key in enumerate(component.parameters)}
            free = [key for key, p in component.parameters.items() if p.free and derivatives]
            channel = replace(component.channel, tprime=points.tprime[:, None, None])
            function = partial(component.shape, points.mass, channel)
            value, slopes = differentiate(function, {key: x[i] for key, i in index.items()}, free)
            shapes.append(
                (full(value), {index[k]: full(d) for k, d in zip(free, slopes, strict=True)})
            )
            at += len(index)
        return shapes

    def term_amplitudes(self, x: Floats, shapes: LineShapes, points: Points) -> Complexes:
        """F C D of every term, shape (term, t′, bin, node, rank)."""
        branching, couplings = self.unpack(x)
        return np.array([
            (points.factor[:, :, wave] * shapes[j][0])[..., None]
            * (branching[b] * couplings[:, None, None, :, c])
            for j, wave, c, b in self.terms
        ])  # fmt: skip

    def amplitudes(self, x: Floats, shapes: LineShapes, points: Points) -> Complexes:
        """T (t′, bin, wave, node × rank). The bin's mean ρ is T T†."""
        total = np.zeros((*points.factor.shape, self.rank), complex)
        for term, part in zip(self.terms, self.term_amplitudes(x, shapes, points), strict=True):
            total[:, :, term.wave] += part
        return total.reshape(*total.shape[:3], -1)

    def slopes(self, x: Floats, shapes: LineShapes, points: Points, t: int) -> Complexes:
        """∂T/∂x[local(t)] in one t′ bin, shape (parameter, bin, wave, node × rank)."""
        branching, couplings = self.unpack(x)
        out = np.zeros((len(self.local(t)), *points.factor.shape[1:], self.rank), complex)
        for j, wave, c, b in self.terms:
            factor, coupling = points.factor[t, :, wave], couplings[t, :, c]
            for i, slope in shapes[j][1].items():
                out[i, :, wave] += (factor * slope[t])[..., None] * (branching[b] * coupling)
            base = factor * shapes[j][0][t]
            if b >= 0:
                i = self.shape_size + 2 * b
                out[i, :, wave] = base[..., None] * coupling
                out[i + 1, :, wave] = 1j * out[i, :, wave]
            for r in range(self.rank):
                i = self.shared_size + 2 * (r * couplings.shape[2] + c)
                out[i, :, wave, :, r] = base * branching[b]
                out[i + 1, :, wave, :, r] = 1j * branching[b] * base
        return out.reshape(*out.shape[:3], -1)
