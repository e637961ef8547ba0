"""Checking a config and its variants without reading events, so that a typo costs no fit."""

from argand.analyses.kind import kind
from argand.config.load import Analysis, dotted
from argand.config.variants import changed_analysis, without_path
from argand.datasets.result_table import Table
from argand.errors import ConfigError


def validate(analysis: Analysis) -> list[Table]:
    """Raise the first fault of the config, a variant or a hypothesis, or describe the model."""
    tables = kind(analysis).validate()
    config = analysis.config
    for key, changes in (("variants", config.variants), ("hypotheses", config.hypotheses)):
        for name, table in changes.items():
            place = dotted(key, name)
            changed = changed_analysis(analysis, table, place)
            try:
                kind(changed).validate()
            except ConfigError as error:
                raise analysis.error(place, without_path(analysis, error)) from None
    if config.refit and config.refit.run and not (config.fits_events and config.stage2):
        raise analysis.error("refit", "needs events and a [stage2]. Remove it.")
    if config.plot_style:
        from argand.plot.themes import theme_of

        theme_of(analysis)
    return tables
