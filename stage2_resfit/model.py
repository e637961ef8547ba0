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
from argand.stage2_resfit.known_phase_space import KnownPhaseSpace

_NO_BRANCHING = -1  # as an index, it picks the 1 that `Model.unpack` appends to the B


@dataclass(frozen=True)
class Component:
    """A resonance or a nonresonant term. `parameters` has the shape's keywords as keys."""

    name: str
    shape: Shape
    channel: Channel
    parameters: Mapping[str, Parameter]
    waves: Sequence[int]
    resonant: bool = True

    def with_parameters(self, changed: Mapping[str, Parameter]) -> "Component":
        """The same component, with these in place of its parameters of the same names."""
        own = {key: changed.get(p.name, p) for key, p in self.parameters.items()}
        return replace(self, parameters=own)


class Term(NamedTuple):
    """One component in one wave, as indices of the component, the wave, its C and its B."""

    component: int
    wave: int
    coupling: int
    branching: int

    @property
    def has_branching(self) -> bool:
        """Whether it has a B. The component's first wave in each family has none."""
        return self.branching != _NO_BRANCHING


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

    @cached_property
    def _channels(self) -> dict[int, tuple[Channel, Channel]]:
        """By its identity, each channel that `channel_here` was given, and what it returned."""
        return {}

    def channel_here(self, channel: Channel) -> Channel:
        """The channel with the t′ of these points, and a phase space that is quick at them."""
        given, here = self._channels.get(id(channel), (None, channel))
        if given is not channel:
            space = channel.phase_space and KnownPhaseSpace(channel.phase_space, self.mass)
            here = replace(channel, tprime=self.tprime[:, None, None], phase_space=space)
            self._channels[id(channel)] = channel, here
        return here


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
    prefix : what the names of terms put before a wave: its channel, in a fit of several.
    """

    waves: Sequence[str]
    families: Sequence[object]
    sectors: Sequence[Ints]
    components: Sequence[Component]
    tprime_bins: int
    ranks: Sequence[int] = ()
    prefix: str = ""

    @property
    def rank(self) -> int:
        return max(self.ranks, default=1)

    @cached_property
    def terms(self) -> list[Term]:
        """Each component in each of its waves. Its waves of one family share a coupling."""
        couplings: dict[tuple[int, object], int] = {}
        terms = []
        branchings = 0
        for j, component in enumerate(self.components):
            for wave in component.waves:
                key = j, self.families[wave]
                if key in couplings:
                    terms.append(Term(j, wave, couplings[key], branchings))
                    branchings += 1
                else:
                    couplings[key] = len(couplings)
                    terms.append(Term(j, wave, couplings[key], _NO_BRANCHING))
        return terms

    @cached_property
    def _term_indices(self) -> Ints:
        """The four indices of all terms, shape (4, term)."""
        return np.array(self.terms, int).reshape(-1, 4).T

    @cached_property
    def leading_terms(self) -> list[Term]:
        """The term that each coupling belongs to."""
        return [term for term in self.terms if not term.has_branching]

    def references(self, sector: Ints) -> list[Term]:
        """The terms that fix a sector's phase: the coupling of the r-th is real in rank r."""
        return [term for term in self.leading_terms if term.wave in sector][: self.rank]

    def with_parameters(self, changed: Mapping[str, Parameter]) -> "Model":
        """The same model, with these in place of its shapes' parameters of the same names."""
        return replace(self, components=[c.with_parameters(changed) for c in self.components])

    def wave_label(self, wave: int) -> str:
        """The name of a wave in the names of results."""
        return f"{self.prefix}{self.waves[wave]}"

    def label(self, term: Term) -> str:
        """The name of a term. A nonresonant component has one wave, so its own name is enough."""
        component = self.components[term.component]
        if component.resonant:
            return f"{component.name}[{self.wave_label(term.wave)}]"
        return component.name

    @cached_property
    def parameters(self) -> Parameters:
        """All parameters, in the order that the module's docstring gives.

        The couplings of a sector's `references` form a triangle: that of reference i is complex in
        the ranks below i, real in rank i, and zero above.
        """
        members = [p for component in self.components for p in component.parameters.values()]
        coupling = partial(Parameter, role="wave_coupling")
        for term in self.terms:
            if term.has_branching:
                name = f"{self.label(term)}.branching"
                members += [coupling(f"{name}.re", 1.0), coupling(f"{name}.im", 0.0)]
        reference_numbers = {}
        for sector in self.sectors:
            for i, term in enumerate(self.references(sector)):
                reference_numbers[term] = i
        wave_ranks = {}
        for sector, rank in zip(self.sectors, self.ranks, strict=False):
            for wave in sector:
                wave_ranks[wave] = rank
        for t, r in np.ndindex(self.tprime_bins, self.rank):
            index = f"{t}, {r}" if self.rank > 1 else f"{t}"
            for term in self.leading_terms:
                name = f"{self.label(term)}.coupling[{index}]"
                real_in_rank = reference_numbers.get(term, self.rank)
                present = r < wave_ranks.get(term.wave, 1)
                members.append(coupling(f"{name}.re", 0.0, free=present and r <= real_in_rank))
                members.append(coupling(f"{name}.im", 0.0, free=present and r < real_in_rank))
        return Parameters(members)

    @cached_property
    def shape_size(self) -> int:
        """The number of parameters of the line shapes."""
        return sum(len(component.parameters) for component in self.components)

    @cached_property
    def shared_size(self) -> int:
        """The number of parameters that all t′ bins share: those of the shapes and of the B."""
        return self.shape_size + 2 * (len(self.terms) - len(self.leading_terms))

    def local(self, t: int) -> Ints:
        """The places in x of the parameters that t′ bin t depends on."""
        size = 2 * self.rank * len(self.leading_terms)
        own = self.shared_size + t * size + np.arange(size)
        return np.concatenate([np.arange(self.shared_size), own])

    def unpack(self, x: Floats) -> tuple[Complexes, Complexes]:
        """The branching amplitudes B in x, followed by a 1, and the C (t′, rank, coupling)."""
        branching = np.append(as_complex(x[self.shape_size : self.shared_size], (-1,)), 1)
        return branching, as_complex(x[self.shared_size :], (self.tprime_bins, self.rank, -1))

    def line_shapes(self, x: Floats, points: Points, *, derivatives: bool = False) -> LineShapes:
        """The D of each component at the points, with any `derivatives` by its free parameters."""
        shapes = []
        at = 0
        full = partial(np.full, (len(points.tprime), *points.mass.shape))
        for component in self.components:
            index = {key: at + i for i, key in enumerate(component.parameters)}
            free = [key for key, p in component.parameters.items() if p.free and derivatives]
            channel = points.channel_here(component.channel)
            function = partial(component.shape, points.mass, channel)
            value, slopes = differentiate(function, {key: x[i] for key, i in index.items()}, free)
            by_parameter = {index[key]: full(d) for key, d in zip(free, slopes, strict=True)}
            shapes.append((full(value), by_parameter))
            at += len(index)
        return shapes

    def term_amplitudes(self, x: Floats, shapes: LineShapes, points: Points) -> Complexes:
        """The amplitude F C D of every term, shape (term, t′, bin, node, rank)."""
        branching, couplings = self.unpack(x)
        components, waves, own_couplings, own_branchings = self._term_indices
        shape = np.array([value for value, _ in shapes])[components]
        base = np.moveaxis(points.factor, 2, 0)[waves] * shape
        coupling = (branching[own_branchings] * couplings[..., own_couplings]).transpose(2, 0, 1)
        return base[..., None] * coupling[:, :, None, None]

    def amplitudes(self, x: Floats, shapes: LineShapes, points: Points) -> Complexes:
        """The amplitudes T (t′, bin, wave, node × rank). The bin's mean ρ is T T†."""
        total = np.zeros((*points.factor.shape, self.rank), complex)
        for term, part in zip(self.terms, self.term_amplitudes(x, shapes, points), strict=True):
            total[:, :, term.wave] += part
        return total.reshape(*total.shape[:3], -1)

    def slopes(self, x: Floats, shapes: LineShapes, points: Points, t: int) -> Complexes:
        """∂T/∂x[local(t)] in one t′ bin, shape (parameter, bin, wave, node × rank)."""
        branching, couplings = self.unpack(x)
        out = np.zeros((len(self.local(t)), *points.factor.shape[1:], self.rank), complex)
        for term in self.terms:
            wave = term.wave
            shape, shape_slopes = shapes[term.component]
            factor = points.factor[t, :, wave]
            coupling = couplings[t, :, term.coupling]
            b = branching[term.branching]
            for i, slope in shape_slopes.items():
                out[i, :, wave] += (factor * slope[t])[..., None] * (b * coupling)
            base = factor * shape[t]
            if term.has_branching:  # by Re B and Im B
                i = self.shape_size + 2 * term.branching
                out[i, :, wave] = base[..., None] * coupling
                out[i + 1, :, wave] = 1j * out[i, :, wave]
            for r in range(self.rank):  # by Re C and Im C
                i = self.shared_size + 2 * (r * couplings.shape[2] + term.coupling)
                out[i, :, wave, :, r] = base * b
                out[i + 1, :, wave, :, r] = 1j * b * base
        return out.reshape(*out.shape[:3], -1)
