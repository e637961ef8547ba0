"""Checking a config and its variants without reading events, so that a typo costs no fit."""

from argand.analyses.kind import kind
from argand.config.load import Analysis, dotted
from argand.config.variants import variant_analysis, without_path
from argand.datasets.result_table import Table
from argand.errors import ConfigError


def validate(analysis: Analysis) -> list[Table]:
    """Raise the first fault of the config or of a variant, or else describe the model."""
    tables = kind(analysis).validate()
    for name in analysis.config.variants:
        variant = variant_analysis(analysis, name)
        try:
            kind(variant).validate()
        except ConfigError as error:
            message = without_path(analysis, error)
            raise analysis.error(dotted("variants", name), message) from None
    return tables
