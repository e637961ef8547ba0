"""What ``--overwrite`` does with a damaged store, so that a run makes again only what is lost."""

from collections.abc import Sequence

from argand.analyses.corrections import faults_of, marked
from argand.analyses.kind import kind
from argand.config.load import Analysis
from argand.datasets.store import discard_damage, discarded_groups, has_group, open_group
from argand.datasets.store_checks import find_damage
from argand.datasets.store_records import GROUPS, sound_attributes
from argand.execution.stored import variant_stores
from argand.execution.writing import writing


def give_up_damaged(analysis: Analysis, groups: Sequence[str]) -> bool:
    """What --overwrite does first, so that the run makes again what is damaged. Whether any was.

    With "systematics" go the stores of the variants.
    """
    store, groups = analysis.output, list(groups)
    with writing(analysis):
        if "stage1" in groups and analysis.config.fits_events:
            if find_damage(store / "stage1").cells:
                kind(analysis).stage1_settings()  # no events, no refit: nothing is given up
            if sound_attributes(store / "stage2") is None:
                groups.append("stage2")  # a new stage 1 could not set it aside
        found = discard_damage(store, groups)
        if "systematics" in groups:
            for variant in variant_stores(analysis):
                found += discard_damage(variant, GROUPS)
    return bool(found)


def is_sound_fit(analysis: Analysis, group: str) -> bool:
    """Whether the store has this group as one fit, not in cells, that no correction affects."""
    if not has_group(analysis.output, group):
        return False
    fit = open_group(analysis.output, group)
    return not fit["status"].ndim and not faults_of(marked(analysis, group, fit))


def unrepaired(analysis: Analysis) -> list[str]:
    """A line for each group that was given up, and whose files are still there."""
    return [
        f'{group} is not made again yet, and is left out. Run "argand run --overwrite", or delete '
        f"{analysis.output / group}."
        for group in discarded_groups(analysis.output)
        if (analysis.output / group).exists()
    ]
