"""A finished Dalitz fit in Python: amplitudes, event weights, projections and their figures."""

from functools import partial

import numpy as np
import pytest
from support import charged_toy as toy

import argand
from argand import plot
from argand.errors import ArgandError

VETO = {"band": {"pair": [1, 3], "mass": [1.1, 1.15]}}


def passes(points):
    return np.abs(np.sqrt(points[1]) - 1.125) > 0.025


def efficiency(points):
    return (1 + 0.3 * (points[0] + points[1] - 3)) * (1 - 0.1 * points[2])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    rng = np.random.default_rng(1)
    signal = toy.draw(rng, 8000, lambda x: toy.intensity(x, toy.DIFFERENCES) * efficiency(x))
    points = np.hstack([signal, toy.uniform(rng, 3000)])
    tables = {"efficiency": {"x1": 0.3, "asymmetry": 0.1}, "background": {"signal_fraction": 0.8}}
    content = toy.config(points, cp=toy.CP, vetoes=VETO, **tables)
    analysis = argand.load(content, folder=tmp_path_factory.mktemp("fitted"))
    return analysis, argand.fit_waves(analysis), points[:, passes(points)]


@pytest.fixture(scope="module")
def flat():
    return toy.uniform(np.random.default_rng(2), 1_500_000)


def filled(values, weights, edges):
    """A histogram and its error."""
    return np.histogram(values, edges, weights=weights)[0], np.sqrt(
        np.histogram(values, edges, weights=weights**2)[0]
    )


def require_equal(histogram, expected):
    """Within the histogram's own noise."""
    values, errors = histogram
    assert (np.abs(values - expected) <= 4.5 * errors + 2e-3 * expected + 1e-9).all()
    assert values.sum() == pytest.approx(expected.sum(), abs=4 * np.linalg.norm(errors))


def test_amplitudes_are_those_of_the_formulas(fitted, flat):
    analysis, result, _ = fitted
    x = dict(zip(result["parameter"].values, result["value"].values, strict=True))
    poles = {
        name: (*own[:3], x[f"{name}.re"] + 1j * x[f"{name}.im"]) for name, own in toy.POLES.items()
    }
    differences = {name: x[f"{name}.delta_re"] + 1j * x[f"{name}.delta_im"] for name in poles}
    s, t, charge = points = flat[:, :100]
    found = argand.dalitz_amplitudes(analysis, result, s, t, charge=charge)
    for name in poles:
        expected = toy.terms(points, differences, poles)[name]
        assert found.sel(component=name).values == pytest.approx(expected, rel=1e-9)
    assert np.isnan(argand.dalitz_amplitudes(analysis, result, 9.0, 1.0, charge=1)).all()


def test_histograms_of_event_weights_are_the_stored_projections(fitted, flat):
    analysis, result, _ = fitted
    s, t, charge = flat
    weights = partial(argand.event_weights, analysis, result, m12_sq=s, m13_sq=t)
    total = weights(charge=charge)
    assert not total[~passes(flat)].any()
    for pair, values in enumerate((s, t, toy.TOTAL - s - t)):
        stored = result.isel(pair=pair)
        edges = stored["projection_edges"].values
        require_equal(filled(values, total, edges), stored["projection_model"].values)
    negative = stored["charge_model"].sel(charge=-1).values
    require_equal(filled(values, total * (charge < 0), edges), negative)
    for part, expected in (
        ("background", stored["projection_background"]),
        ("K", stored["projection_component"].sel(component="K")),
    ):
        require_equal(filled(values, weights(part=part), edges), expected.values)


def test_weights_of_the_fits_own_monte_carlo_give_its_projections_exactly(tmp_path):
    rng = np.random.default_rng(3)
    data = toy.draw(rng, 2000, lambda x: toy.intensity(x, {}) * efficiency(x))
    s, t, _ = accepted = toy.draw(rng, 20_000, efficiency)
    own = rng.uniform(0.5, 1.5, len(s))
    content = toy.config(data, vetoes=VETO)
    content["events"]["accepted"] = toy.columns(accepted) | {"weight": own}
    analysis = argand.load(content, folder=tmp_path)
    result = argand.fit_waves(analysis)
    weights = argand.event_weights(
        analysis, result, m12_sq=s, m13_sq=t, weight=3 * own, accepted=True
    )
    found, _ = filled(s, weights, result["projection_edges"].values[0])
    assert found == pytest.approx(result["projection_model"].values[0], rel=1e-9)


def test_a_sliced_angle_has_the_data_and_the_weighted_model(fitted, flat):
    analysis, result, data = fitted
    options = {"range": (-0.9, 0.7), "bins": 16, "slice": {"m12": (1.2, 1.3)}, "by_charge": True}
    found = argand.project(analysis, result, "cos12", **options)
    weights = argand.event_weights(analysis, result, m12_sq=flat[0], m13_sq=flat[1], charge=flat[2])

    def histogram(points, weights):
        kept = (np.abs(np.sqrt(points[0]) - 1.25) < 0.05) & (points[2] > 0)
        return filled(toy.cosine_of(*points[:2]), weights * kept, found["edges"].values)

    positive = found.sel(charge=1)
    assert positive["data"].values == pytest.approx(histogram(data, np.ones(data.shape[1]))[0])
    require_equal(histogram(flat, weights), positive["model"].values)
    top, bottom = plot.projection(found, log=True).axes
    assert top.get_yscale() == "log" and top.get_ylabel() == "Entries / 0.1"
    assert top.get_title().startswith("1.2 < $m$(") and "theta" in bottom.get_xlabel()


@pytest.fixture(scope="module")
def identical(tmp_path_factory):
    folder = tmp_path_factory.mktemp("identical")
    phi = {"pair": [1, 2], "spin": 1, "mass": 1.0195, "width": 0.0042, "magnitude": 1, "phase": 0}
    reaction = {"type": "dalitz", "parent": "B+", "final_state": ["K-", "K+", "K+"]}
    content = {
        "reaction": reaction | {"normalisation": "unit"},
        "components": {"phi(1020)": phi, "NR": {"shape": "constant"}},
        "events": {"data": "toy.npz"},
        "simulate": {"events": 1000},
        "stage1": {"starts": 1},
    }
    analysis = argand.load(content, folder=folder)
    (path,) = argand.simulate(analysis)
    return analysis, argand.fit_waves(analysis), dict(np.load(path))


def test_low_and_high_masses_add_up_to_the_stored_projection(identical):
    analysis, result, events = identical
    edges = result["projection_edges"].values[0]
    low, high, both = (
        argand.project(analysis, result, name, bins=edges)
        for name in ("m_low_sq", "m_high_sq", "m12_sq")
    )
    lighter = np.minimum(events["m12_sq"], events["m13_sq"])
    assert low["data"].values == pytest.approx(np.histogram(lighter, edges)[0])
    for name in "data", "model":
        stored = result[f"projection_{name}"].values[0]
        assert both[name].values == pytest.approx(stored, rel=0.01)  # whose quadrature is coarser
        assert (low[name] + high[name]).values == pytest.approx(both[name].values, rel=1e-9)
    for name in "m_low", "m_high", "cos_low":
        whole = argand.project(analysis, result, name, bins=10)
        assert [whole["data"].sum(), whole["model"].sum()] == pytest.approx([1000, 1000], rel=2e-3)


def test_a_narrow_peak_gets_a_panel_and_the_folded_axes_differ(identical):
    _, result, _ = identical
    assert result["peak"].values.tolist() == ["phi(1020)"]
    model = result["peak_model"].values[0]
    assert (model > model.max() / 2).sum() >= 4
    top, _ = plot.peaks(result).axes
    assert top.get_title() == r"$\phi(1020)$" and top.get_ylabel() == "Entries / 0.84 MeV"
    data, *_ = plot.dalitz_plot(result).axes
    assert "low" in data.get_xlabel() and "high" in data.get_ylabel()


def test_the_covariance_of_the_fractions_is_that_of_drawn_parameters(fitted, flat):
    _, result, _ = fitted
    names = list(result["parameter"].values)
    rng = np.random.default_rng(4)
    points = flat[:, :20_000]
    unit = toy.terms(points, {}, {name: (*own[:3], 1) for name, own in toy.POLES.items()})
    shapes = np.array([unit["V"], unit["K"], np.ones(points.shape[1])])
    overlaps = shapes @ shapes.conj().T
    fractions = []
    for x in rng.multivariate_normal(result["value"].values, result["covariance"].values, 4000):
        v = dict(zip(names, x, strict=True))
        mean = np.array([v[f"{n}.re"] + 1j * v[f"{n}.im"] for n in ("V", "K", "NR")])
        delta = np.array([v[f"{n}.delta_re"] + 1j * v[f"{n}.delta_im"] for n in "VK"] + [0])
        rates = sum(np.outer(c, c.conj()) * overlaps for c in (mean - delta, mean + delta)).real
        fractions.append(np.diag(rates) / rates.sum())
    stored = result["fit_fraction_covariance"].values
    errors = result["fit_fraction_error"].values
    assert np.diag(stored) == pytest.approx(errors**2)
    assert np.abs((np.cov(np.transpose(fractions)) - stored) / np.outer(errors, errors)).max() < 0.1


@pytest.mark.parametrize(
    ("variable", "options", "message"),
    [
        ("mass", {}, "is no variable"),
        ("m_low", {}, "needs identical daughters"),
        ("m12", {"range": (1000, 1040)}, "Masses are in GeV"),
        ("m12", {"slice": {"m13": 1.0}}, r"as \(low, high\)"),
        ("m12", {"bins": 0}, "bins must be"),
        ("m12", {"sample": "other"}, "This analysis has none"),
    ],
)
def test_a_slip_is_refused_by_name(fitted, variable, options, message):
    analysis, result, _ = fitted
    with pytest.raises(ArgandError, match=message):
        argand.project(analysis, result, variable, **options)


def test_a_result_of_another_model_is_refused(fitted, tmp_path):
    _, result, points = fitted
    other = argand.load(toy.config(points, cp=toy.CP), {"components.K.real": 0.9}, folder=tmp_path)
    with pytest.raises(ArgandError, match=r"other settings.*components\.K\.real"):
        argand.dalitz_amplitudes(other, result, 1.5, 1.0, charge=1)
