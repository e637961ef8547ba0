"""The Dalitz likelihood against exact amplitudes, and its gradient against differences."""

from dataclasses import replace

import numpy as np
import pytest
from support import rough_toy
from support.dalitz_fits import FLAT
from support.examples import cleo, example

import argand
from argand.analyses.dalitz.build import make_model
from argand.analyses.dalitz.detector import make_detectors
from argand.analyses.dalitz.stage1 import prepare
from argand.simulation.dalitz import generate_events
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.sparse import apply


def test_the_gradient_holds_with_a_cushion_and_with_yields(tmp_path):
    rng = np.random.default_rng(1)
    points = rough_toy.signal(rng, 2000, FLAT, {})
    path = rough_toy.write_analysis(tmp_path, points, weight=rng.choice([1.1, 1.1, -0.4], 2000))
    sample = {"data": "data.npz", "signal_events": {"start": 1000}}
    sample["backgrounds"] = {"other": rough_toy.rough_map(rng, 3, events={"start": 200})}
    path.write_text(path.read_text().replace('[events]\ndata = "data.npz"\n', ""))
    likelihood = prepare(argand.load(path, {"samples.all": sample}))[0]
    x, free = likelihood.parameters.start, np.flatnonzero(likelihood.parameters.free)
    steps = 1e-4 * np.eye(len(x))[free]
    slopes = [(likelihood(x + h)[0] - likelihood(x - h)[0]) / 2e-4 for h in steps]
    assert likelihood.cushions[0] > 0.4
    assert likelihood(x)[1][free] == pytest.approx(slopes, rel=1e-4, abs=1e-5)


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("C", {"reaction.normalisation": "unit", "reaction.frame": "resonance"}),
        ("I2", {"background.signal_fraction": {"start": 0.9, "constraint": [0.95, 0.1]}}),
        *(
            ("QMIPWA", {"components.S.interpolation": x})
            for x in ("magnitude_phase", "spline", "steps")
        ),
    ],
)
def test_the_tabulated_likelihood_and_its_gradient_are_right(tmp_path, name, settings):
    analysis, rng = cleo(tmp_path, name, **settings), np.random.default_rng(1)
    (model, x), (detector,) = make_model(analysis), make_detectors(analysis)
    points = generate_events(model, x, detector, 2000, rng)
    exact = model.exact(x, points).sum(axis=0)
    tabulated = apply(model.matrices(points)[0], model.table(model.tabulate(x)))
    assert np.abs(tabulated - exact).max() < 1e-4 * np.abs(exact).mean()
    likelihood = DalitzLikelihood(model, [Sample(detector, points, np.ones(2000))])
    x, free = likelihood.parameters.start, likelihood.parameters.free
    steps = 1e-6 * np.eye(len(x))[free]
    numerical = [(likelihood(x + h)[0] - likelihood(x - h)[0]) / 2e-6 for h in steps]
    assert likelihood(x)[1][free] == pytest.approx(numerical, rel=1e-5, abs=1e-4)
    scores = likelihood.scores(x).sum(axis=0) - likelihood.parameters.penalty(x)[1]
    assert -scores[free] == pytest.approx(numerical, rel=1e-5, abs=1e-4)
    finer = replace(likelihood, model=replace(model, order=8))
    assert finer(x)[0] == pytest.approx(likelihood(x)[0], abs=2000 * 1e-4)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (
            "lhcb-kskpi",
            {
                "simulate.events": 500,
                "simulate.map_events": 5000,
                "components.(KSpi)S.mass": {"start": 1.435},
                "components.K2*(1430)0.mass": {"start": 1.43},
                "components.rho(1450).width": {"start": 0.4},
                "samples.favoured.mistag.fraction": {"start": 0.1},
            },
        ),
        (
            "lhcb-b2dkpi",
            {
                "samples.TOS.signal_events": {"start": 900},
                "samples.TIS.signal_events": 500,
                "components.Dv*(2007).mass": {"start": 2.0},
            },
        ),
    ],
)
def test_the_gradient_of_several_samples_is_right(tmp_path, name, settings):
    argand.simulate(analysis := example(tmp_path, name, **settings))
    likelihood = prepare(analysis)[0]
    x, free = likelihood.parameters.start, likelihood.parameters.free
    numerical = [
        (likelihood(x + h)[0] - likelihood(x - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(x))[free]
    ]
    assert likelihood(x)[1][free] == pytest.approx(numerical, rel=1e-5, abs=1e-4)
