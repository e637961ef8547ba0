"""What many toys say of a fit: its bias, the mean and the width of its pulls, and its coverage."""

import numpy as np

from argand.arrays import Floats

OUTLIER = 5.0  # errors, by which a toy may miss the truth


def _mean(values: Floats) -> tuple[Floats, Floats]:
    """The mean along the first axis and its error, without the entries that are NaN."""
    known = np.ma.masked_invalid(values)
    error = known.std(axis=0, ddof=1) / np.sqrt(np.maximum(known.count(axis=0), 1))
    return np.ma.filled(known.mean(axis=0), np.nan), np.ma.filled(error, np.nan)


def _width(values: Floats) -> tuple[Floats, Floats]:
    """The standard deviation along the first axis and its error, without the entries that are NaN.

    The variance of s² is (μ₄ − s⁴ (n − 3)/(n − 1))/n, which holds for long tails too. Few toys
    tell little of μ₄, so it is taken to be at least a Gaussian's.
    """
    known = np.ma.masked_invalid(values)
    count = np.maximum(known.count(axis=0), 2)
    width = np.ma.filled(known.std(axis=0, ddof=1), np.nan)
    fourth = np.ma.filled(((known - known.mean(axis=0)) ** 4).mean(axis=0), np.nan)
    variance = (np.maximum(fourth, 3 * width**4) - width**4 * (count - 3) / (count - 1)) / count
    return width, np.sqrt(variance) / np.where(width > 0, 2 * width, np.nan)


def _share_within(pulls: Floats, limit: float) -> tuple[Floats, Floats]:
    """The share of the pulls within ±`limit` and its error, half the Wilson interval of 1σ."""
    count = np.isfinite(pulls).sum(axis=0)
    toys = np.where(count > 0, count, np.nan)
    share = (np.abs(pulls) < limit).sum(axis=0) / toys
    return share, np.sqrt(toys * share * (1 - share) + 0.25) / (toys + 1)


def pull_statistics(pulls: Floats) -> dict[str, Floats]:
    """By name, the statistics of `pulls` (toy, …). A toy that has no pull has NaN."""
    found: dict[str, Floats] = {"pull_count": np.isfinite(pulls).sum(axis=0)}
    found["pull_mean"], found["pull_mean_error"] = _mean(pulls)
    found["pull_width"], found["pull_width_error"] = _width(pulls)
    found["coverage"], found["coverage_error"] = _share_within(pulls, 1)
    found["coverage_2sigma"], found["coverage_2sigma_error"] = _share_within(pulls, 2)
    found["outliers"] = (np.abs(pulls) > OUTLIER).sum(axis=0)
    return found


def shift_statistics(shifts: Floats, errors: Floats) -> dict[str, Floats]:
    """By name, the statistics of the toys' `shifts` from the truth and `errors`, both (toy, …)."""
    found = {}
    found["bias"], found["bias_error"] = _mean(shifts)
    found["spread"], found["spread_error"] = _width(shifts)
    found["mean_fit_error"], _ = _mean(errors)
    return found


def pooled_statistics(pulls: Floats) -> dict[str, float]:
    """By name, the mean, width and coverage of the `pulls` (toy, parameter) all together.

    Those of one toy are correlated, so the errors come from leaving out one toy at a time.
    """
    known = np.isfinite(pulls)
    filled = np.where(known, pulls, 0)
    terms = known, filled, filled**2, known & (np.abs(filled) < 1)
    by_toy = np.array([term.sum(axis=1) for term in terms], float)[:, known.any(axis=1)]
    total = by_toy.sum(axis=1, keepdims=True)
    count, first, second, covered = np.hstack([total, total - by_toy])
    with np.errstate(all="ignore"):  # one toy alone has no errors
        estimates = {
            "pull_mean": first / count,
            "pull_width": np.sqrt((second - first**2 / count) / (count - 1)),
            "coverage": covered / count,
        }
        found = {"outliers": (np.abs(filled) > OUTLIER).sum()}
        for name, values in estimates.items():
            found[name] = values[0]
            found[f"{name}_error"] = values[1:].std() * np.sqrt(len(values) - 2)
    return found
