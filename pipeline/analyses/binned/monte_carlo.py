"""Where each sample's Monte Carlo comes from: from files, or from argand as plain phase space."""

from typing import Any

from argand.analyses.binned.reactions import Binned, make_reaction
from argand.config.load import dotted
from argand.datasets.acceptance import uncorrected_attributes
from argand.datasets.samples import MONTE_CARLO
from argand.stage1_massindep.perfect_detector import PhaseSpace

_KEY = 'monte_carlo = "phase_space"'


def table_key(sample: str) -> str:
    """The config key of a sample's table."""
    return dotted("samples", sample) if sample else "events"


def phase_space_of(analysis: Binned) -> PhaseSpace:
    """The samples for which argand draws phase space. An impossible request is an error."""
    config = analysis.config
    stage1 = analysis.need(config.stage1, "stage1")
    samples = tuple(name for name, table in config.event_tables.items() if table.monte_carlo)
    for name in samples:
        _require_drawable(analysis, name)
    if samples and stage1.monte_carlo_errors == "independent":
        raise analysis.error(
            "stage1.monte_carlo_errors",
            f'"independent" is for two separate samples, and {_KEY} makes one. Remove the key.',
        )
    return PhaseSpace(samples, stage1.phase_space_factor)


def _require_drawable(analysis: Binned, sample: str) -> None:
    """Refuse a sample that asks for phase space where argand cannot draw it."""
    config = analysis.config
    key = f"{table_key(sample)}.monte_carlo"
    for role in MONTE_CARLO:
        if getattr(config.event_tables[sample], role):
            raise analysis.error(
                key, f"stands in for accepted and generated, but {role} is given. Remove one."
            )
    if not make_reaction(analysis).draws_phase_space:
        raise analysis.error(
            key,
            f'argand cannot draw the phase space of the reaction "{config.reaction.type}". '
            "Give accepted and generated instead.",
        )
    if config.simulate:
        raise analysis.error(
            key,
            "[simulate] writes Monte Carlo of its own, so give accepted and generated. To fit "
            "the toy without them, use a variant, or remove [simulate] once the data are written.",
        )


def require_monte_carlo(analysis: Binned) -> None:
    """Refuse a sample that has no Monte Carlo of either kind."""
    for name, table in analysis.config.event_tables.items():
        missing = [role for role in MONTE_CARLO if not getattr(table, role)]
        if table.monte_carlo or not missing:
            continue
        message = "is missing, and the fit needs it."
        if make_reaction(analysis).draws_phase_space and not analysis.config.simulate:
            message += (
                f" If you have no Monte Carlo, write {_KEY} in place of accepted and generated. "
                "The results are then not acceptance-corrected."
            )
        raise analysis.error(f"{table_key(name)}.{missing[0]}", message)


def acceptance_attributes(analysis: Binned) -> dict[str, Any]:
    """The attributes that mark a result as not acceptance-corrected; none if it is corrected."""
    return uncorrected_attributes() if phase_space_of(analysis).samples else {}
