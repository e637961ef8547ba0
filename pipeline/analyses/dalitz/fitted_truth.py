"""The amplitude that the fits of a Dalitz plot give, as the truth of a simulation."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from argand.analyses.dalitz.build import Dalitz, coherence_request, make_decay, make_model
from argand.analyses.dalitz.stage2 import in_range, make_problem
from argand.analyses.known_starts import values_by_name
from argand.analyses.stored_truth import KEY, StoredFits, stored_fits
from argand.arrays import Bools, Floats
from argand.config.load import from_content
from argand.event_fit.dalitz_wave import stage1_name, with_modelled_wave
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.results import prediction
from argand.stage1_massindep.dalitz.terms import BinnedTerm, real_pairs
from argand.stage1_massindep.summaries import named_asymmetries
from argand.stage2_resfit.knot_form import knot_points
from argand.stage2_resfit.model import Model


class TrueAmplitude(NamedTuple):
    """An amplitude at its parameters x, and for each fit the true values by that fit's names."""

    model: DalitzModel
    x: Floats
    values: dict[str, dict[str, float]]


def derived_values(analysis: Dalitz, model: DalitzModel, x: Floats) -> dict[str, float]:
    """An amplitude's fractions, coherence and asymmetries, by the names that studies give them."""
    result = prediction(model, coherence_request(analysis), x)
    fractions = zip(result["component"].values, result["fit_fraction"].values, strict=True)
    values = {f"{name}.fit_fraction": float(value) for name, value in fractions}
    if "coherence" in result:
        for name, value in zip(result["quantity"].values, result["coherence"].values, strict=True):
            values[f"coherence.{name}"] = float(value)
    if "cp_asymmetry" in result:
        values |= {name: value for name, (value, _) in named_asymmetries(result).items()}
    return values


def _at_values(amplitude: DalitzModel, values: Mapping[str, float]) -> tuple[DalitzModel, Floats]:
    """The amplitude with integrals that suit these values, and those as its x."""
    x = np.array([values[p.name] for p in amplitude.parameters])
    return amplitude.around(x), x


def _true_knots(
    wave: BinnedTerm, modelled: Bools, model: Model, values: Mapping[str, float], fitted: Floats
) -> Floats:
    """The parameters of a binned wave: the `model`'s at its `modelled` knots, and else `fitted`."""
    amplitudes = wave.at_knots(fitted)
    points = knot_points(wave.knots.s[modelled])
    x = model.parameters.vector(values)
    amplitudes[modelled] = model.amplitudes(x, model.line_shapes(x, points), points).ravel()
    return real_pairs(amplitudes, polar=wave.knots.polar)


def _with_stage2(
    analysis: Dalitz, binned: DalitzModel, fits: StoredFits, stage2: Mapping[str, float]
) -> TrueAmplitude:
    """The amplitude in which the model of stage 2 takes the place of its binned wave."""
    stage1 = values_by_name(fits.waves)
    model = make_problem(analysis, fits.waves).problem.model
    (wave,) = (x for x in binned.terms if isinstance(x, BinnedTerm) and x.name == model.waves[0])
    covered = in_range(analysis, wave.knots.s)
    amplitude = with_modelled_wave(binned, stage1, model, stage2, covered)
    values = stage1 | {p.name: p.start for p in amplitude.parameters} | fits.refit
    amplitude, x = _at_values(amplitude, values)
    values |= derived_values(analysis, amplitude, x)

    of_stage1 = {name: values[stage1_name(name, model.parameters.names)] for name in stage1}
    knots = [p.name for p in wave.parameters]
    floating = np.array([p.free for p in wave.parameters[: len(covered)]])
    fitted = np.array([of_stage1[name] for name in knots])
    true_knots = _true_knots(wave, covered & floating, model, values, fitted)
    of_stage1 |= dict(zip(knots, true_knots.tolist(), strict=True))
    others = [term.name for term in binned.terms if term is not wave]
    asymmetries = {"overall_cp_asymmetry", *(f"{name}.cp_asymmetry" for name in others)}
    fractions = Fractions(amplitude)(x)[:-1]  # the terms that replace the wave come last
    for name, fraction in zip(others, np.diag(fractions), strict=False):
        of_stage1[f"{name}.fit_fraction"] = float(fraction)
    of_wave = np.triu(fractions[len(others) :, len(others) :]).sum()
    of_stage1[f"{wave.name}.fit_fraction"] = float(of_wave)
    of_stage1 |= {name: x for name, x in values.items() if name in asymmetries}
    of_stage2 = {name: values[name] for name in model.parameters.names}
    return TrueAmplitude(amplitude, x, {"stage1": of_stage1, "stage2": of_stage2, "refit": values})


def fitted_amplitude(analysis: Dalitz, fits: StoredFits) -> TrueAmplitude:
    """The amplitude of the last of the `fits`: the refit, both stages together, or stage 1."""
    amplitude, _ = make_model(analysis)
    amplitude = replace(amplitude, order=int(fits.waves.get("integration_order", amplitude.order)))
    if fits.fit is not None:
        return _with_stage2(analysis, amplitude, fits, values_by_name(fits.fit))
    values = values_by_name(fits.waves)
    amplitude, x = _at_values(amplitude, values)
    return TrueAmplitude(amplitude, x, {"stage1": values | derived_values(analysis, amplitude, x)})


def stored_amplitude(analysis: Dalitz, store: Path) -> tuple[TrueAmplitude, str]:
    """The amplitude of the fits in another analysis's `store`, and a hash that identifies them."""
    fits = stored_fits(analysis, store)
    if "value" not in fits.waves:
        raise analysis.error(
            KEY,
            f"{store} holds a fit in bins, which gives no amplitude over a whole Dalitz plot. "
            'Run "argand toys" on its own config.',
        )
    content = fits.model_content(analysis, ["reaction", "components", "modes", "resolution", "cp"])
    content["components"] = {  # a file of start values may be gone, and is not needed
        name: {key: x for key, x in table.items() if key != "start"}
        for name, table in content["components"].items()
    }
    if content.get("cp", {}).get("blind"):
        raise analysis.error(KEY, f"{store} is blinded, and its toys would show its asymmetries.")
    fitted = from_content(content, analysis.path)
    ours, theirs = analysis.config, fitted.config
    same_modes = ours.modes.keys() == theirs.modes.keys()
    if ours.reaction.final_state != theirs.reaction.final_state or not same_modes:
        raise analysis.error(KEY, f"{store} describes another decay, or other modes.")
    in_our_order = theirs.model_copy(update={"modes": {x: theirs.modes[x] for x in ours.modes}})
    with analysis.blame(KEY):
        truth = fitted_amplitude(replace(fitted, config=in_our_order), fits)
    if truth.model.decay != make_decay(analysis):
        raise analysis.error(KEY, f"{store} was fitted with other masses than reaction.masses.")
    return truth, fits.key
