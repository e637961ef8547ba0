"""The same resonance model with its waves in a given order, so that two share their residuals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from argand.config.binned import ModelWave, ResonanceModel
from argand.config.load import Analysis
from argand.physics.three_pion.wave_names import matching_name


def _ordered(model: ResonanceModel, order: Sequence[str]) -> ResonanceModel:
    """The model with a table for each of its waves. Those in `order` come first."""
    model = model.respelled(partial(matching_name, known=order))
    own = {*model.waves, *(wave for x in model.resonances.values() for wave in x.waves)}
    tables = {wave: model.waves.get(wave, ModelWave()) for wave in order if wave in own}
    return model.model_copy(update={"waves": tables | model.waves})


def listed_waves(model: ResonanceModel) -> list[str]:
    """The waves in the order in which a model takes them."""
    of_resonances = [wave for table in model.resonances.values() for wave in table.waves]
    return list(dict.fromkeys([*model.waves, *of_resonances]))


def with_wave_order(analysis: Analysis, nominal: Analysis) -> Analysis:
    """The analysis with the waves of its stage 2 in the `nominal` order, if that is another."""
    model, first = analysis.config.stage2, nominal.config.stage2
    if not (isinstance(model, ResonanceModel) and isinstance(first, ResonanceModel)):
        return analysis
    if listed_waves(model) == listed_waves(first):
        return analysis
    stage2 = _ordered(model, listed_waves(first))
    return replace(analysis, config=analysis.config.model_copy(update={"stage2": stage2}))
