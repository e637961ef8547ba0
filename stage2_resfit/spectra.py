"""What follows from a resonance fit: t′ spectra and slopes, coupling phases, branching ratios."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.fitting.propagation import propagate
from argand.stage2_resfit.model import Model, Points


def yields(model: Model, x: Floats, points: Points) -> Floats:
    """Σ_mass |F C D|² of each term, shape (term, t′): its events within its wave's range."""
    terms = model.term_amplitudes(x, model.line_shapes(x, points), points)
    return (terms.real**2 + terms.imag**2).sum(axis=(2, 3, 4))


def fit_slopes(counts: Floats, weights: Floats, bins: Floats, powers: Floats) -> Floats:
    """b of A t′^power e^(−b t′), integrated over `bins` (t′, 2), for each row of `counts`.

    This is least squares with fixed `weights`, by Gauss-Newton steps from a fit of the logarithms.
    """
    nodes, node_weights = np.polynomial.legendre.leggauss(12)
    t = bins.mean(axis=1)[:, None] + np.diff(bins) * nodes / 2
    measure, slopes = (
        np.diff(bins) * node_weights * t ** powers[:, None, None],
        np.zeros(len(counts)),
    )
    scale = np.ones(len(counts))
    for step in range(16):
        density = measure * np.exp(-slopes[:, None, None] * t)
        curve, mean = (
            scale[:, None] * density.sum(axis=-1),
            (density * t).sum(axis=-1) / density.sum(axis=-1),
        )
        size = counts if step < 4 else curve
        change, w = np.log(counts / curve) if step < 4 else counts / curve - 1, weights * size**2
        centre = (w * mean).sum(axis=1, keepdims=True) / w.sum(axis=1, keepdims=True)
        turn = -(w * (mean - centre) * change).sum(axis=1) / (w * (mean - centre) ** 2).sum(axis=1)
        scale *= np.exp((w * change).sum(axis=1) / w.sum(axis=1) + turn * centre[:, 0])
        slopes += turn
    return slopes


def ratio_label(term: str, other_wave: str) -> str:
    """The name of the ratio of a term's yield to that of its resonance in another wave."""
    return f"{term} / [{other_wave}]"


def derived_quantities(
    model: Model, x: Floats, covariance: Floats, points: Points, bins: Floats, powers: Sequence[int]
) -> xr.Dataset:
    """Each with an error from the fit's whole covariance. `powers` is |M| of each wave."""
    terms, count = model.terms, len(bins)
    ratios = [
        (terms.index(model.leading_terms[t.coupling]), i)
        for i, t in enumerate(terms)
        if t.branching >= 0
    ]
    upper, lower = np.array(ratios, int).reshape(-1, 2).T
    exponents = np.array([powers[term.wave] for term in terms], float)

    def couplings(y: Floats) -> Floats:
        branching, leading = model.unpack(y)
        return np.array([branching[t.branching] * leading[:, 0, t.coupling] for t in terms])

    with np.errstate(all="ignore"):
        counts, errors = propagate(lambda y: yields(model, y, points), x, covariance)
        nominal, weights = couplings(x), np.where(errors > 0, errors, np.inf) ** -2.0

        def others(y: Floats) -> Floats:
            found = np.maximum(yields(model, y, points), 1e-300)
            slopes = (
                fit_slopes(found, weights, bins, exponents)
                if count > 1
                else np.full(len(terms), np.nan)
            )
            phases = np.angle(nominal, deg=True) + np.angle(couplings(y) * nominal.conj(), deg=True)
            phases = phases if model.rank == 1 else phases * np.nan
            return np.concatenate(
                [slopes, phases.ravel(), found[upper].sum(axis=1) / found[lower].sum(axis=1)]
            )

        results = propagate(others, x, covariance)
    out: dict[str, tuple[list[str], Floats]] = {}
    for suffix, spectrum, flat in zip(("", "_error"), (counts, errors), results, strict=True):
        slopes, phases, ratio = np.split(flat, [len(terms), len(terms) * (1 + count)])
        out |= {
            f"term_yield{suffix}": (["term", "tprime"], spectrum),
            f"slope{suffix}": (["term"], slopes),
            f"coupling_phase{suffix}": (["term", "tprime"], phases.reshape(-1, count)),
            f"branching_ratio{suffix}": (["ratio"], ratio),
        }
    centres = points.mass.mean(axis=1)
    covered = [centres[inside > 0] for inside in np.abs(points.factor).sum(axis=(0, 3)).T]
    names = [model.label(term) for term in terms]
    ratio_names = [ratio_label(names[a], model.waves[terms[b].wave]) for a, b in ratios]
    return xr.Dataset(out, {
        "term": names,
        "term_wave": ("term", [model.waves[term.wave] for term in terms]),
        "term_power": ("term", exponents),
        "term_low": ("term", [covered[term.wave].min() for term in terms]),
        "term_high": ("term", [covered[term.wave].max() for term in terms]),
        "ratio": np.array(ratio_names, str),
    })  # fmt: skip
