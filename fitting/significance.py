"""From a difference of χ² or of −2 ln L to a probability, and from that to standard deviations."""

import numpy as np
from scipy.special import chdtrc, chdtri, gammaln, ndtri_exp

from argand.arrays import Floats

LEVEL = 0.05  # the probability above a test's threshold
_SMALLEST = 1e-290  # probability that is taken as it is computed
_REJECTED = 1e-4  # the probability of a χ² that counts as far worse than another
_TAIL_TERMS = 30


def log_tail(delta: Floats, ndf: Floats) -> Floats:
    """ln of the probability that a χ² with `ndf` degrees of freedom exceeds `delta`.

    Where that underflows, it comes from the asymptotic series of the incomplete gamma function,
    Eq. 8.11.2 of the NIST Digital Library of Mathematical Functions.
    """
    a, z = np.broadcast_arrays(np.divide(ndf, 2), np.maximum(delta, 0) / 2)
    with np.errstate(all="ignore"):
        direct = chdtrc(2 * a, 2 * z)
        ratios = (a[..., None] - np.arange(1, _TAIL_TERMS)) / z[..., None]
        series = 1 + np.cumprod(ratios, axis=-1).sum(axis=-1)
        far = (a - 1) * np.log(z) - z - gammaln(a) + np.log(series)
        return np.where(a > 0, np.where(direct < _SMALLEST, far, np.log(direct)), np.nan)


def sigmas(log_probability: Floats) -> Floats:
    """The z at which both tails of a Gaussian together have this probability.

    So a Δχ² of one degree of freedom has z = √Δχ².
    """
    return np.abs(ndtri_exp(log_probability - np.log(2)))


def wilks_threshold(ndf: Floats) -> Floats:
    """The Δχ² that a true simpler model exceeds with the probability `LEVEL`."""
    return np.where(ndf > 0, chdtri(np.maximum(ndf, 1), LEVEL), np.nan)


def toy_probability(observed: Floats, toys: Floats) -> Floats:
    """The probability of a value at least as `observed`, among `toys` (toy, …) that may be NaN.

    The observation counts as one of the toys, so that it is never 0 (North, Curtis and Sham,
    Am. J. Hum. Genet. 71, 439).
    """
    good = np.isfinite(toys).sum(axis=0)
    probability = (1 + (toys >= observed).sum(axis=0)) / (1 + good)
    return np.where(np.isfinite(observed) & (good > 0), probability, np.nan)


def toy_threshold(toys: Floats) -> float:
    """The value above which `toy_probability` is at most `LEVEL`; NaN if the toys are too few."""
    falling = np.sort(toys[np.isfinite(toys)])[::-1]
    allowed = int(LEVEL * (len(falling) + 1) + 1e-9)  # values above it, with the observation
    return float(falling[allowed - 1]) if allowed else np.nan


def is_far_worse(chi2: float, ndf: float, other_chi2: float, other_ndf: float) -> bool:
    """Whether a χ² is unlikely even with the errors scaled until the other is a perfect fit."""
    if not (ndf > 0 and other_ndf > 0 and other_chi2 > 0):
        return False
    return bool(chdtrc(ndf, chi2 * other_ndf / other_chi2) < _REJECTED)
