"""What follows from a resonance fit: t′ spectra and slopes, coupling phases, branching ratios."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.fitting.propagation import propagate
from argand.stage2_resfit.model import Model, Points

_TPRIME_NODES = 12  # of the Gauss-Legendre rule in each t′ bin
_SLOPE_STEPS = 16
_LOGARITHMIC_STEPS = 4  # the first of those steps, which fit the logarithms of the counts
_TINY = 1e-300  # stands in for a yield of zero, whose logarithm is needed


def yields(model: Model, x: Floats, points: Points) -> Floats:
    """The events Σ_mass |F C D|² of each term within its wave's range, shape (term, t′)."""
    terms = model.term_amplitudes(x, model.line_shapes(x, points), points)
    return (terms.real**2 + terms.imag**2).sum(axis=(2, 3, 4))


def fit_slopes(counts: Floats, weights: Floats, bins: Floats, powers: Floats) -> Floats:
    """The slope b in 1/GeV² of A t′^power e^(−b t′), for each row of `counts` (term, t′).

    The curve is integrated over the `bins` (t′, 2) in GeV². This is least squares with fixed
    `weights` (term, t′), by Gauss-Newton steps from a fit of the logarithms.
    """
    nodes, node_weights = np.polynomial.legendre.leggauss(_TPRIME_NODES)
    t = bins.mean(axis=1)[:, None] + np.diff(bins) * nodes / 2
    measure = np.diff(bins) * node_weights * t ** powers[:, None, None]
    slopes = np.zeros(len(counts))
    scale = np.ones(len(counts))
    for step in range(_SLOPE_STEPS):
        density = measure * np.exp(-slopes[:, None, None] * t)
        curve = scale[:, None] * density.sum(axis=-1)
        mean_t = (density * t).sum(axis=-1) / density.sum(axis=-1)
        if step < _LOGARITHMIC_STEPS:
            misfit = np.log(counts / curve)
            w = weights * counts**2
        else:
            misfit = counts / curve - 1
            w = weights * curve**2
        # A straight line through the relative misfit against t′ gives the steps of b and ln A.
        centre = (w * mean_t).sum(axis=1, keepdims=True) / w.sum(axis=1, keepdims=True)
        lever = mean_t - centre
        slope_step = -(w * lever * misfit).sum(axis=1) / (w * lever**2).sum(axis=1)
        scale *= np.exp((w * misfit).sum(axis=1) / w.sum(axis=1) + slope_step * centre[:, 0])
        slopes += slope_step
    return slopes


def ratio_label(term: str, other_wave: str) -> str:
    """The name of the ratio of a term's yield to that of its resonance in another wave."""
    return f"{term} / [{other_wave}]"


def derived_quantities(
    model: Model, x: Floats, covariance: Floats, points: Points, bins: Floats, powers: Sequence[int]
) -> xr.Dataset:
    """The yields, t′ slopes, coupling phases and branching ratios of the terms at x.

    Each has an error from the fit's whole covariance. Slopes are in 1/GeV², and NaN with one t′
    bin. Phases are in degrees, and NaN above rank 1. `bins` (t′, 2) are in GeV², and `powers` is
    |M| of each wave.
    """
    terms = model.terms
    count = len(bins)
    ratios = []  # the places of each ratio's numerator and denominator among the terms
    for i, term in enumerate(terms):
        if term.has_branching:
            ratios.append((terms.index(model.leading_terms[term.coupling]), i))
    upper, lower = np.array(ratios, int).reshape(-1, 2).T
    exponents = np.array([powers[term.wave] for term in terms], float)

    known: dict[bytes, Floats] = {}  # both propagations take the same steps

    def yields_at(y: Floats) -> Floats:
        if y.tobytes() not in known:
            known[y.tobytes()] = yields(model, y, points)
        return known[y.tobytes()]

    def couplings(y: Floats) -> Floats:
        branching, leading = model.unpack(y)
        return np.array([branching[t.branching] * leading[:, 0, t.coupling] for t in terms])

    with np.errstate(all="ignore"):
        counts, errors = propagate(yields_at, x, covariance)
        nominal = couplings(x)
        weights = np.where(errors > 0, errors, np.inf) ** -2.0

        def slopes_phases_and_ratios(y: Floats) -> Floats:
            found = np.maximum(yields_at(y), _TINY)
            if count > 1:
                slopes = fit_slopes(found, weights, bins, exponents)
            else:
                slopes = np.full(len(terms), np.nan)
            # A phase is counted from the nominal one, so that it does not jump at ±180°.
            phases = np.angle(nominal, deg=True) + np.angle(couplings(y) * nominal.conj(), deg=True)
            if model.rank > 1:
                phases = np.full(phases.shape, np.nan)
            ratio = found[upper].sum(axis=1) / found[lower].sum(axis=1)
            return np.concatenate([slopes, phases.ravel(), ratio])

        results = propagate(slopes_phases_and_ratios, x, covariance)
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
    wave_is_used = np.abs(points.factor).sum(axis=(0, 3)).T > 0  # (wave, bin)
    covered = [centres[used] for used in wave_is_used]
    names = [model.label(term) for term in terms]
    ratio_names = [ratio_label(names[a], model.wave_label(terms[b].wave)) for a, b in ratios]
    coordinates = {
        "term": names,
        "term_wave": ("term", [model.wave_label(term.wave) for term in terms]),
        "term_power": ("term", exponents),
        "term_low": ("term", [covered[term.wave].min() for term in terms]),
        "term_high": ("term", [covered[term.wave].max() for term in terms]),
        "ratio": np.array(ratio_names, str),
    }
    return xr.Dataset(out, coordinates)
