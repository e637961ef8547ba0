"""The χ² of published intensities and phases: what cannot be fitted, and what to warn of."""

from dataclasses import replace

import numpy as np
import xarray as xr

from argand.analyses.binned.reactions import Binned
from argand.arrays import Bools
from argand.datasets.statuses import cell_name
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.phase_form import PhaseForm, dependent_phases, phase_form


def _cell(waves: xr.Dataset, t: int, m: int) -> str:
    return cell_name(waves["mass"].values[m], waves["tprime"].values[t])


def _require_intensities(analysis: Binned, waves: xr.Dataset, model: Model, used: Bools) -> None:
    """Refuse a fitted intensity with no error, and a t′ bin in which a wave has no intensity."""
    errors = waves["intensity_error"].sel(wave=list(model.waves)).values
    without_error = np.argwhere(used & (errors == 0))
    if len(without_error):
        t, m, wave = without_error[0]
        raise analysis.error(
            "stage2.input",
            f'the intensity of "{model.waves[wave]}" at {_cell(waves, t, m)} has no error. '
            "Give one, remove the row, or narrow the wave's range.",
        )
    absent = np.argwhere(~(used & (errors > 0)).any(axis=1))
    if len(absent):
        t, wave = absent[0]
        where = f" at t' = {waves['tprime'].values[t]:.4g}" if len(used) > 1 else ""
        raise analysis.error(
            "stage2.input",
            f'"{model.waves[wave]}" has no intensity in its range{where}, so nothing fixes its '
            "size. Add it, or take the wave out of the model.",
        )


def _reference_remarks(
    analysis: Binned, waves: xr.Dataset, model: Model, form: PhaseForm
) -> list[str]:
    """Remarks on phases against waves with no model. A wave that loses all of them is an error."""
    used = form.measurement.used
    known = np.isfinite(waves["phase_error"].sel(wave=list(model.waves)).values) & used[..., None]
    partners = known.any(axis=(0, 1))  # (wave of the model, wave of the input)
    names = waves["wave"].values
    alone = [sector[0] for sector in form.measurement.sectors if len(sector) == 1]
    remarks = []
    for wave in alone:
        name = model.waves[wave]
        references = waves["is_reference"].sel(wave=name).values & partners[wave]
        if references.any():
            other = names[np.argmax(references)]
            raise analysis.error(
                "stage2",
                f'the phases of "{name}" are against "{other}", which is missing from the model '
                "in those bins, and no other fitted wave has a phase against it there. Give "
                f'"{other}" a model in that range, or remove these phases from the input.',
            )
        if len(model.waves) > 1:
            remarks.append(f'"{name}" has no fitted phase, so only its intensity counts.')
    is_modelled = np.zeros(waves["active"].shape, bool)
    is_modelled[..., [list(names).index(name) for name in model.waves]] = used
    is_lone = ~is_modelled & (known.sum(axis=-2) == 1)
    lost = (known & is_lone[..., None, :]).sum(axis=(0, 1))
    for wave, other in np.argwhere(lost * waves["is_reference"].sel(wave=list(model.waves)).values):
        remarks.append(
            f'{lost[wave, other]} phases of "{model.waves[wave]}" are left out, since their '
            f'reference "{names[other]}" has no model in those bins.'
        )
    for other, linked in zip(names, partners.T, strict=True):
        if other not in model.waves and linked.sum() > 1:
            remarks.append(
                f'"{other}" has no model, so only the differences of the phases against it count.'
            )
    return remarks


def intensity_form(
    analysis: Binned, model: Model, waves: xr.Dataset, used: Bools, rank: int | None
) -> tuple[Model, PhaseForm, list[str]]:
    """The model with a free phase for each group of connected waves, its χ², and remarks."""
    _require_intensities(analysis, waves, model, used)
    form = phase_form(waves, model.waves, used)
    remarks = _reference_remarks(analysis, waves, model, form)
    if dependent := dependent_phases(form):
        remarks.append(
            f"{dependent} fitted phases follow from the others, yet count as independent. So the "
            "errors are too small: give each wave one reference."
        )
    sectors = form.measurement.sectors
    group_of = {wave: group for group, sector in enumerate(sectors) for wave in sector}
    # A branching amplitude has a phase, so it ties only waves that measured phases connect.
    families = [(family, group_of[wave]) for wave, family in enumerate(model.families)]
    model = replace(model, families=families, sectors=sectors, ranks=[rank or 1] * len(sectors))
    return model, form, remarks


def require_phase_space(
    analysis: Binned, waves: xr.Dataset, model: Model, points: Points, used: Bools
) -> None:
    """Refuse published numbers in a bin where the reaction cannot make their wave."""
    closed = np.argwhere(used & ~(points.factor > 0).any(axis=-1))
    if len(closed):
        t, m, wave = closed[0]
        raise analysis.error(
            "stage2",
            f'"{model.waves[wave]}" is measured at {_cell(waves, t, m)}, below its threshold. '
            "Check the reaction, or raise the wave's range.",
        )
