"""Quantities of a stage-1 result, with errors from its full covariance, for any rank."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.acceptance import inherit_acceptance
from argand.datasets.spin_density import OK
from argand.datasets.store import CELL, as_dataset
from argand.errors import ArgandError, suggest


class _Forms:
    """Real quantities Re Σ_ab K_ab ρ_ab of some waves, and their gradients, in every cell."""

    def __init__(self, result: xr.Dataset, names: Sequence[str]) -> None:
        self.result, known = as_dataset(result), [str(x) for x in result["wave"].values]
        for name in names:
            if name not in known:
                raise ArgandError(f'There is no wave "{name}". {suggest(name, known)}')
        self.names, owners = list(names), self.result["parameter_wave"].values
        rows = np.concatenate([np.flatnonzero(owners == name) for name in names])
        self.good = self.result["status"].values == OK
        self.amplitudes = np.nan_to_num(self.result["amplitude"].sel(wave=self.names).values)
        self.present = (
            np.arange(2 * self.amplitudes.shape[-1])
            < np.array([(owners == x).sum() for x in names])[:, None]
        )
        self.covariance = np.nan_to_num(
            self.result["covariance"].isel(parameter=rows, parameter_b=rows).values
        )
        sector = self.result["sector"].sel(wave=self.names).values
        self.interfere = sector[:, None] == sector

    def integral(self) -> Complexes:
        if "integral" not in self.result:
            raise ArgandError("This input has no integral matrix, so its waves cannot be added.")
        return np.nan_to_num(self.result["integral"].sel(wave=self.names, wave_b=self.names).values)

    def __call__(self, kernel: Complexes) -> tuple[Floats, Floats]:
        kernel = (kernel + kernel.conj().mT) / 2 * self.interfere
        pulled = np.ascontiguousarray(kernel.mT @ self.amplitudes)
        value = (pulled * self.amplitudes.conj()).real.sum(axis=(-2, -1))
        return value, 2 * pulled.view(float)[..., self.present]

    def element(self, a: int, b: int, factor: complex = 1) -> tuple[Floats, Floats]:
        """Re (factor × ρ_ab)."""
        kernel = np.zeros(self.interfere.shape, complex)
        kernel[a, b] = factor
        return self(kernel)

    def finish(self, value: Floats, gradient: Floats, over: Sequence[str] = ()) -> xr.Dataset:
        """Cells are independent, so variances add. A failed cell makes its sums NaN."""
        variance = np.einsum("tmi,tmij,tmj->tm", gradient, self.covariance, gradient)
        pairs = {"value": value, "error": np.abs(variance)}
        out = xr.Dataset(
            {name: (CELL, np.where(self.good, x, np.nan)) for name, x in pairs.items()},
            {name: self.result[name].variable for name in CELL},
        )
        for dim in over:
            out = out.sum(dim, skipna=False)
        return inherit_acceptance(out.assign(error=out["error"] ** 0.5), self.result)


def _dimensions(sum_over: str | Sequence[str]) -> list[str]:
    over = [sum_over] if isinstance(sum_over, str) else list(sum_over)
    if not set(over) <= set(CELL):
        raise ArgandError('sum_over takes "tprime", "mass", or both.')
    return over


def _selection(
    waves: xr.Dataset, select: str | Sequence[str] | Callable[[str], bool] | None
) -> list[str]:
    known = [str(x) for x in waves["wave"].values]
    chosen = (
        [select]
        if isinstance(select, str)
        else filter(select, known)
        if callable(select) or select is None
        else select
    )
    if not (names := list(dict.fromkeys(chosen))):
        raise ArgandError("The selection holds no wave.")
    return names


def intensity(
    waves: xr.Dataset,
    select: str | Sequence[str] | Callable[[str], bool] | None = None,
    *,
    sum_over: str | Sequence[str] = (),
    relative: bool = False,
) -> xr.Dataset:
    """The intensity of a wave, or of a coherent sum Σ_ab ρ_ab I_ab, as `value` and `error`.

    Parameters
    ----------
    waves : a stage-1 result.
    select : a name, several, or a test of names. All waves by default.
    sum_over : "tprime", "mass", or both. A sum with a failed cell in it is NaN.
    relative : divide by the coherent sum of all waves, with the correlation of the two.
    """
    names, over = _selection(waves, select), _dimensions(sum_over)
    forms = _Forms(
        waves, list(dict.fromkeys([*names, *_selection(waves, None)])) if relative else names
    )
    integral = forms.integral() if len(forms.names) > 1 else np.ones((1, 1))
    chosen = np.isin(forms.names, names)
    value, gradient = forms(integral * np.outer(chosen, chosen))
    if relative:
        axes, (total, total_gradient) = tuple(map(CELL.index, over)), forms(integral)
        total = np.where(forms.good, total, np.nan).sum(axis=axes, keepdims=True)
        value = value / total
        gradient = (
            gradient - value.sum(axis=axes, keepdims=True)[..., None] * total_gradient
        ) / total[..., None]
    return forms.finish(value, gradient, over)


def _pair(waves: xr.Dataset, a: str, b: str) -> _Forms:
    if a == b:
        raise ArgandError(f'Name two different waves, not "{a}" twice.')
    return _Forms(waves, [a, b])


def _modulus_squared(forms: _Forms) -> tuple[Floats, ...]:
    (re, d_re), (im, d_im) = forms.element(0, 1), forms.element(0, 1, -1j)
    square = re * re + im * im
    return re, im, d_re, d_im, np.where(square > 0, square, np.nan)


def phase(waves: xr.Dataset, wave: str, reference: str) -> xr.Dataset:
    """arg ρ_ab in degrees: `wave` minus `reference`. NaN if they do not interfere."""
    forms = _pair(waves, wave, reference)
    re, im, d_re, d_im, square = _modulus_squared(forms)
    gradient = (re[..., None] * d_im - im[..., None] * d_re) / square[..., None]
    return forms.finish(np.degrees(np.arctan2(im, re)) + 0 * square, np.degrees(gradient))


def coherence(waves: xr.Dataset, a: str, b: str) -> xr.Dataset:
    """|ρ_ab|/√(ρ_aa ρ_bb), which is 1 at rank 1. NaN if the waves do not interfere."""
    forms = _pair(waves, a, b)
    re, im, d_re, d_im, square = _modulus_squared(forms)
    value, slope = (
        np.sqrt(square),
        (re[..., None] * d_re + im[..., None] * d_im) / square[..., None],
    )
    for own, change in (forms.element(0, 0), forms.element(1, 1)):
        own = np.where(own > 0, own, np.nan)
        value, slope = value / np.sqrt(own), slope - change / own[..., None] / 2
    return forms.finish(value, value[..., None] * slope)


def overlap(waves: xr.Dataset, a: str, b: str, *, sum_over: str | Sequence[str] = ()) -> xr.Dataset:
    """2 Re(ρ_ab I_ab): the events that the interference of two waves adds to their coherent sum."""
    forms = _pair(waves, a, b)
    return forms.finish(*forms(forms.integral() * (1 - np.eye(2))), _dimensions(sum_over))
