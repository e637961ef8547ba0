"""Quantities of a stage-1 result, with errors from its full covariance, for any rank."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.acceptance import inherit_acceptance
from argand.datasets.spin_density import OK
from argand.datasets.store import CELL, as_dataset
from argand.errors import ArgandError, suggest
from argand.fitting.propagation import real_matrix, square_noise
from argand.physics.trees.step_names import as_step

# Some waves: a name, several, a test of names, or None for all.
Selection: TypeAlias = str | Sequence[str] | Callable[[str], bool] | None


def freed_owners(result: xr.Dataset) -> dict[str, str]:
    """The freed wave of each step, by the step's name."""
    if "freed_wave" not in result.coords:
        return {}
    pairs = zip(result["wave"].values, result["freed_wave"].values, strict=True)
    return {str(step): str(wave) for step, wave in pairs if wave}


def require_known(result: xr.Dataset, names: Sequence[str]) -> None:
    """Refuse a name that is not that of one wave with one amplitude."""
    known = [str(x) for x in result["wave"].values]
    for name in names:
        if name in known:
            continue
        owners = freed_owners(result)
        if steps := [step for step, wave in owners.items() if wave == name]:
            raise ArgandError(
                f'"{name}" is freed, so it has an amplitude in each step. Name one, like '
                f'"{steps[len(steps) // 2]}", or draw them all with argand.plot.isobar.'
            )
        if not as_step(name):
            known = list(dict.fromkeys(owners.get(x, x) for x in known))
        raise ArgandError(f'There is no wave "{name}". {suggest(name, known)}')


class _QuadraticForms:
    """Real quantities Re Σ_ab K_ab ρ_ab of some waves, and their gradients, in every cell."""

    def __init__(self, result: xr.Dataset, names: Sequence[str]) -> None:
        self.result = as_dataset(result)
        require_known(result, names)
        self.names = list(names)
        owners = self.result["parameter_wave"].values
        rows = np.concatenate([np.flatnonzero(owners == name) for name in names])
        self.good = self.result["status"].values == OK
        self.amplitudes = np.nan_to_num(self.result["amplitude"].sel(wave=self.names).values)
        # Which of (wave, 2 × rank) are parameters: a sector of a lower rank has fewer.
        counts = np.array([(owners == name).sum() for name in names])
        self.present = np.arange(2 * self.amplitudes.shape[-1]) < counts[:, None]
        self.covariance = np.nan_to_num(
            self.result["covariance"].isel(parameter=rows, parameter_b=rows).values
        )
        sector = self.result["sector"].sel(wave=self.names).values
        self.interfere = sector[:, None] == sector

    def integral(self) -> Complexes:
        """The integral matrix of the waves, shape (t′, bin, wave, wave)."""
        if "integral" not in self.result:
            raise ArgandError("This input has no integral matrix, so its waves cannot be added.")
        return np.nan_to_num(self.result["integral"].sel(wave=self.names, wave_b=self.names).values)

    def __call__(self, kernel: Complexes) -> tuple[Floats, Floats]:
        """The value (t′, bin) for the matrix K, and its gradient (t′, bin, parameter)."""
        kernel = (kernel + kernel.conj().mT) / 2 * self.interfere
        pulled = np.ascontiguousarray(kernel.mT @ self.amplitudes)
        value = (pulled * self.amplitudes.conj()).real.sum(axis=(-2, -1))
        return value, 2 * pulled.view(float)[..., self.present]

    def step_noise(self, kernel: Complexes) -> Floats:
        """The mean and the variance (2, t′, bin) that the steps' noise adds to the value for K."""
        noise = np.zeros((2, *self.good.shape))
        is_step = np.isin(self.names, list(freed_owners(self.result)))
        if not is_step.any():
            return noise
        kernels = np.broadcast_to(kernel * self.interfere, self.good.shape + self.interfere.shape)
        of_steps = np.broadcast_to(is_step[:, None], self.present.shape)[self.present]
        present = self.present[is_step].ravel()
        ranks = np.eye(self.amplitudes.shape[-1])
        for t, m in np.argwhere(self.good):
            form = real_matrix(np.kron(kernels[t, m][np.ix_(is_step, is_step)].T, ranks))
            covariance = self.covariance[t, m][np.ix_(of_steps, of_steps)]
            noise[:, t, m] = square_noise(form[np.ix_(present, present)] @ covariance)
        return noise

    def element(self, a: int, b: int, factor: complex = 1) -> tuple[Floats, Floats]:
        """The value and the gradient of Re (factor × ρ_ab)."""
        kernel = np.zeros(self.interfere.shape, complex)
        kernel[a, b] = factor
        return self(kernel)

    def finish(
        self, value: Floats, gradient: Floats, over: Sequence[str] = (), least: Floats | float = 0.0
    ) -> xr.Dataset:
        """The `value` and `error` in each cell, or summed `over` some dimensions.

        Cells are independent, so variances add. Each is at `least` so large. A failed cell makes
        its sums NaN.
        """
        variance = np.einsum("tmi,tmij,tmj->tm", gradient, self.covariance, gradient)
        pairs = {"value": value, "error": np.maximum(np.abs(variance), least)}
        out = xr.Dataset(
            {name: (CELL, np.where(self.good, x, np.nan)) for name, x in pairs.items()},
            {name: self.result[name].variable for name in CELL},
        )
        for dim in over:
            out = out.sum(dim, skipna=False)
        return inherit_acceptance(out.assign(error=out["error"] ** 0.5), self.result)


def summed_dimensions(sum_over: str | Sequence[str]) -> list[str]:
    """The dimensions that `sum_over` names."""
    over = [sum_over] if isinstance(sum_over, str) else list(sum_over)
    if not set(over) <= set(CELL):
        raise ArgandError('sum_over takes "tprime", "mass", or both.')
    return over


def selected_waves(waves: xr.Dataset, select: Selection) -> list[str]:
    """The names of the selected waves, each once."""
    known = [str(x) for x in waves["wave"].values]
    if isinstance(select, str):
        names = [select]
    elif select is None:
        names = known
    elif callable(select):
        names = [name for name in known if select(name)]
    else:
        names = list(select)
    if "freed_wave" in waves.coords:  # a freed wave is the sum of its steps
        owners = waves["freed_wave"].values
        names = [x for name in names for x in np.array(known)[owners == name].tolist() or [name]]
    names = list(dict.fromkeys(names))
    if not names:
        raise ArgandError("The selection holds no wave.")
    require_known(waves, names)
    return names


def intensity(
    waves: xr.Dataset,
    select: Selection = None,
    *,
    sum_over: str | Sequence[str] = (),
    relative: bool = False,
) -> xr.Dataset:
    """The intensity of a wave, or of a coherent sum Σ_ab ρ_ab I_ab, as `value` and `error`.

    The noise of freed steps would add up to a signal, so its mean is subtracted, and the result can
    be negative. Only the sum of all waves, which the number of events fixes, stays as it is.

    Parameters
    ----------
    waves : a stage-1 result.
    select : a name, several, or a test of names. All waves by default.
    sum_over : "tprime", "mass", or both. A sum with a failed cell in it is NaN.
    relative : divide by the coherent sum of all waves, with the correlation of the two.
    """
    names = selected_waves(waves, select)
    over = summed_dimensions(sum_over)
    needed = names
    if relative:
        needed = list(dict.fromkeys([*names, *selected_waves(waves, None)]))
    forms = _QuadraticForms(waves, needed)
    integral = forms.integral() if len(forms.names) > 1 else np.ones((1, 1))
    chosen = np.isin(forms.names, names)
    kernel = integral * np.outer(chosen, chosen)
    value, gradient = forms(kernel)
    least = np.zeros(value.shape)
    if len(names) < waves.sizes["wave"]:
        noise, least = forms.step_noise(kernel)
        value = value - noise
    if relative:
        axes = tuple(CELL.index(dim) for dim in over)
        total, total_gradient = forms(integral)
        total = np.where(forms.good, total, np.nan).sum(axis=axes, keepdims=True)
        value = value / total
        least = least / total**2
        share = value.sum(axis=axes, keepdims=True)
        gradient = (gradient - share[..., None] * total_gradient) / total[..., None]
    return forms.finish(value, gradient, over, least)


def _pair(waves: xr.Dataset, a: str, b: str) -> _QuadraticForms:
    if a == b:
        raise ArgandError(f'Name two different waves, not "{a}" twice.')
    return _QuadraticForms(waves, [a, b])


def _off_diagonal(forms: _QuadraticForms) -> tuple[Floats, ...]:
    """Re ρ_ab and Im ρ_ab of a pair of waves, their gradients, and |ρ_ab|², or NaN for 0."""
    re, d_re = forms.element(0, 1)
    im, d_im = forms.element(0, 1, -1j)
    square = re * re + im * im
    return re, im, d_re, d_im, np.where(square > 0, square, np.nan)


def phase(waves: xr.Dataset, wave: str, reference: str) -> xr.Dataset:
    """arg ρ_ab in degrees: `wave` minus `reference`. NaN if they do not interfere."""
    forms = _pair(waves, wave, reference)
    re, im, d_re, d_im, square = _off_diagonal(forms)
    gradient = (re[..., None] * d_im - im[..., None] * d_re) / square[..., None]
    degrees = np.degrees(np.arctan2(im, re)) + 0.0  # the sum turns −0 into 0
    return forms.finish(np.where(np.isfinite(square), degrees, np.nan), np.degrees(gradient))


def relative_amplitude(waves: xr.Dataset, wave: str, reference: str) -> list[xr.Dataset]:
    """The real and the imaginary part of ρ_ab/√ρ_bb, with `reference` as b.

    At rank 1 that is the wave's T where the reference's is real. At a higher rank it is the part
    of T that is coherent with the reference.
    """
    forms = _QuadraticForms(waves, [wave, reference])
    own, d_own = forms.element(1, 1)
    own = np.where(own > 0, own, np.nan)
    parts = []
    for factor in (1, -1j):
        value, gradient = forms.element(0, 1, factor)
        gradient = gradient - (value / own / 2)[..., None] * d_own
        parts.append(forms.finish(value / np.sqrt(own), gradient / np.sqrt(own)[..., None]))
    return parts


def coherence(waves: xr.Dataset, a: str, b: str) -> xr.Dataset:
    """|ρ_ab|/√(ρ_aa ρ_bb), which is 1 at rank 1. NaN if the waves do not interfere."""
    forms = _pair(waves, a, b)
    re, im, d_re, d_im, square = _off_diagonal(forms)
    value = np.sqrt(square)
    slope = (re[..., None] * d_re + im[..., None] * d_im) / square[..., None]  # of ln value
    for own, change in (forms.element(0, 0), forms.element(1, 1)):
        own = np.where(own > 0, own, np.nan)
        value = value / np.sqrt(own)
        slope = slope - change / own[..., None] / 2
    return forms.finish(value, value[..., None] * slope)


def overlap(waves: xr.Dataset, a: str, b: str, *, sum_over: str | Sequence[str] = ()) -> xr.Dataset:
    """2 Re(ρ_ab I_ab): the events that the interference of two waves adds to their coherent sum.

    A freed wave is the sum of its steps, less their noise as in `intensity`.
    """
    first, second = selected_waves(waves, a), selected_waves(waves, b)
    if shared := set(first) & set(second):
        raise ArgandError(f'Name two different waves, not "{a if a == b else min(shared)}" twice.')
    forms = _QuadraticForms(waves, [*first, *second])
    is_first = np.isin(forms.names, first)
    kernel = forms.integral() * (is_first[:, None] != is_first)
    value, gradient = forms(kernel)
    noise, least = forms.step_noise(kernel)
    return forms.finish(value - noise, gradient, summed_dimensions(sum_over), least)
