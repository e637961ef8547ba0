"""From a nonresonant term with `shape = "template"` to its line shape."""

from collections.abc import Mapping
from functools import partial

from argand.arrays import Bools, Floats
from argand.config.binned import Nonresonant
from argand.config.load import dotted
from argand.datasets import covariance_tables
from argand.datasets.statuses import unfinished
from argand.datasets.store import open_group
from argand.datasets.store_records import is_store
from argand.datasets.templates import stage1_template, table_template
from argand.errors import ConfigError, DataError
from argand.physics.reaction import Reaction
from argand.physics.three_pion.wave_names import matching_name, standard_name
from argand.stage2_resfit.model import Model
from argand.stage2_resfit.template import Template, make_template


def read_template(
    table: Nonresonant, wave: str, reaction: Reaction, production: Mapping[str, float]
) -> Template:
    """The template of a wave, from the store, the export or the table that `table` names."""
    path = table.file
    if not path.exists():
        raise ConfigError(f"{path} does not exist. Mend the path.")
    name = table.wave or wave
    factor = partial(reaction.production, **production)  # type: ignore[arg-type]
    exported = covariance_tables.exported_files(path, covariance_tables.AMPLITUDES)
    if path.is_file() and not exported:
        reference = table.reference and standard_name(table.reference)
        parts = table_template(path, standard_name(name), reference, standard_name)
        return make_template(parts, factor)
    if exported:
        waves = covariance_tables.read_amplitudes(exported[0], reaction.sector)
    elif is_store(path):
        waves = open_group(path, "stage1")
    else:
        raise ConfigError(f"{path} is no table, store or export. Mend the path.")
    if "tprime" not in waves.dims:
        raise ConfigError(f"{path} holds no stage 1 in bins of mass.")
    if unfinished(waves):
        raise DataError(f'{path}: some cells are not fitted yet. Run "argand stage1" for it.')
    spell = partial(matching_name, known=list(waves["wave"].values))
    parts = stage1_template(path, waves, spell(name), table.reference and spell(table.reference))
    return make_template(parts, factor)


def require_coverage(model: Model, tprime: Floats, mass: Floats, used: Bools) -> None:
    """Refuse a template that lacks a cell in which its wave is `used` (t′, bin, wave)."""
    for component in model.components:
        if not isinstance(component.shape, Template):
            continue
        (wave,) = component.waves
        for own_tprime, fitted in zip(tprime, used[..., wave], strict=True):
            gap = component.shape.gap(own_tprime, mass[fitted]) if fitted.any() else ""
            if gap:
                key = dotted("stage2", "waves", model.waves[wave], "nonresonant")
                raise ConfigError(
                    f"{key}: the template {gap}. Extend it, or narrow the wave's range."
                )
