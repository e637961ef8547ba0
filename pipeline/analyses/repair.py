"""What ``--overwrite`` does with a damaged store, so that a run makes again only what is lost."""

from collections.abc import Sequence

from argand.analyses.corrections import faults_of, with_outdated_warning
from argand.analyses.kind import kind
from argand.config.load import Analysis
from argand.datasets.store import discard_damage, discarded_groups, has_group, open_group
from argand.datasets.store_checks import find_damage
from argand.datasets.store_records import GROUPS, sound_attributes
from argand.execution.stored import variant_stores
from argand.execution.writing import writing


def discard_damaged_groups(analysis: Analysis, groups: Sequence[str]) -> bool:
    """Discard what is damaged in these groups, and return whether there was any.

    ``--overwrite`` does this first, so that the run makes again what is lost. The group
    "systematics" includes the stores of the variants.
    """
    store = analysis.output
    groups = list(groups)
    with writing(analysis):
        if "stage1" in groups and analysis.config.fits_events:
            if find_damage(store / "stage1").cells:
                # This raises if the events are gone, before cells are lost that need them.
                kind(analysis).stage1_settings()
            if sound_attributes(store / "stage2") is None:
                groups.append("stage2")  # a new stage 1 could not set it aside
        found = discard_damage(store, groups)
        if "systematics" in groups:
            for variant in variant_stores(analysis):
                found += discard_damage(variant, GROUPS)
    return bool(found)


def is_reusable_fit(analysis: Analysis, group: str) -> bool:
    """Whether the store has this group as one fit, not in cells, that no correction affects."""
    if not has_group(analysis.output, group):
        return False
    fit = open_group(analysis.output, group)
    is_one_fit = fit["status"].ndim == 0
    return is_one_fit and not faults_of(with_outdated_warning(analysis, group, fit))


def unrepaired_warnings(analysis: Analysis) -> list[str]:
    """A line for each group that was discarded as damaged, and whose files are still there."""
    return [
        f'{group} is not made again yet, and is left out. Run "argand run --overwrite", or delete '
        f"{analysis.output / group}."
        for group in discarded_groups(analysis.output)
        if (analysis.output / group).exists()
    ]
