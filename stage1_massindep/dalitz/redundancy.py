"""Which parameters of a Dalitz amplitude no events can fix, and which have too few."""

from dataclasses import replace

import numpy as np

from argand.fitting.parameters import Parameters
from argand.fitting.redundancy import Redundancy, find_redundancy, generic_point
from argand.stage1_massindep.dalitz.differences import unblinded
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.region import Region
from argand.stage1_massindep.dalitz.search import in_real_parts
from argand.stage1_massindep.dalitz.sparse import apply, intensity
from argand.stage1_massindep.dalitz.starts import random_start
from argand.stage1_massindep.dalitz.terms import BinnedTerm

_BLOCK = 4096  # points


def redundant_parameters(model: DalitzModel, region: Region) -> Redundancy:
    """The flat directions of the normalised |M|² in the region, at random couplings.

    Knots count as interpolated in Re and Im. In magnitude and phase, a wave that can imitate
    another term does so only up to the interpolation's error, which measures nothing.
    """
    linear = replace(in_real_parts(model, fixed_knots_too=True), order=2)
    terms_seen = [
        replace(term, difference=unblinded(term.difference)) if term.difference else term
        for term in linear.terms
    ]
    linear = replace(linear, terms=terms_seen)
    parameters = Parameters(linear.parameters)
    rng = np.random.default_rng(0)  # any generic point will do
    points, areas = region.nodes(linear.edges, linear.order)
    normal = np.zeros((len(parameters.names),) * 2)
    with np.errstate(all="ignore"):
        x = generic_point(parameters, random_start(linear, parameters, rng), rng)
        terms = linear.tabulate(x)
        table = linear.table(terms)
        table_slopes = linear.slopes(terms)
        for mode in range(len(linear.modes)):
            # The sums of u uᵀ over the plot, where u is |M| and its derivatives.
            products = np.zeros((len(normal) + 1,) * 2)
            for first in range(0, len(areas), _BLOCK):
                rows = slice(first, first + _BLOCK)
                matrices = linear.matrices(points[:, rows], mode)
                modulus = np.sqrt(intensity(matrices, table))
                change = sum(
                    (apply(matrix, table_slopes) * apply(matrix, table).conj()[:, None]).real
                    for matrix in matrices
                )
                u = np.column_stack([modulus, change / np.where(modulus > 0, modulus, 1)[:, None]])
                products += (u.T * areas[rows]) @ u
            norm = products[0, 0]
            overlaps = products[0, 1:]
            normal += (products[1:, 1:] - np.outer(overlaps, overlaps) / norm) / norm
    return find_redundancy(normal, Parameters(model.parameters))


def emptiest_knot(likelihood: DalitzLikelihood) -> tuple[str, float, float] | None:
    """The wave, the place in GeV² and the events of the floating knot that has the fewest."""
    model = likelihood.model
    found = []
    points = np.hstack([sample.points for sample in likelihood.samples])
    for term in model.terms:
        if not isinstance(term, BinnedTerm):
            continue
        middles = (term.knots.s[1:] + term.knots.s[:-1]) / 2
        events = np.zeros(len(term.knots.s))
        for pair in model.combinations(term.pair, term.symmetrised):
            nearest = np.searchsorted(middles, model.decay.square(points, pair))
            events += np.bincount(nearest, likelihood.weights / likelihood.unit, len(events))
        for s, count, parameter in zip(term.knots.s, events, term.parameters, strict=False):
            if parameter.free:
                found.append((term.name, float(s), float(count)))
    return min(found, key=lambda knot: knot[2], default=None)


def redundant_shares(likelihood: DalitzLikelihood) -> Redundancy:
    """The flat directions among the fractions and yields, as of two backgrounds of one shape."""
    parameters = likelihood.parameters
    shares = parameters.holding([p.name for p in parameters.members if p.role != "share"])
    if shares.free.sum() < 2:
        return Redundancy()
    with np.errstate(all="ignore"):
        return find_redundancy(likelihood.information(parameters.start), shares)


def amplitude_degeneracy(model: DalitzModel, region: Region) -> str:
    """What no events can fix in the amplitude, with the remedy; empty if there is nothing."""
    found = redundant_parameters(model, region)
    if not found:
        return ""
    return (
        f"{found}: a change of some can be undone by the others. Remove a component that another "
        f"can imitate, or a knot outside the fitted region, or fix {found.directions} of them."
    )


def share_degeneracy(likelihood: DalitzLikelihood) -> str:
    """What no events can fix among the fractions and yields, with the remedy; else empty."""
    found = redundant_shares(likelihood)
    return f"{found}: their shapes are alike. Fix {found.directions} of them." if found else ""
