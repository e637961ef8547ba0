"""The two LHCb Dalitz analyses, and an independent generator."""

import json

import numpy as np
import pytest
import uproot
from test_dalitz_run import SERIAL, pulls

import argand
from argand.analyses.dalitz.build import make_decay, make_model
from argand.analyses.dalitz.detector import make_detectors
from argand.analyses.dalitz.stage1 import fitted_likelihood, prepare
from argand.examples.catalogue import write_example
from argand.execution.toy_files import simulated_truth
from argand.physics.dalitz.quadrature import quadrature
from argand.physics.dalitz.square import from_square, to_square
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.breit_wigner import breit_wigner
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.lass import glass, lass
from argand.stage1_massindep.dalitz.goodness import pixel_edges
from argand.stage1_massindep.dalitz.maps import smooth
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region
from argand.stage1_massindep.dalitz.slices import legendre_matrix

LAURA = """
[reaction]
type = "dalitz"
parent = "B+"
final_state = ["K+", "K+", "K-"]
masses = {"B+" = 5.27934, "K+" = 0.493677, "K-" = 0.493677}
frame = "covariant"
spin_factor = "covariant"
normalisation = "unit"
resonance_radius = 4

[components]
phi = {pair = [3, 1], spin = 1, mass = 1.01946, width = 0.004247, re = 1.1, im = 0}
f2 = {pair = [3, 1], spin = 2, mass = 1.5174, width = 0.086, re = {start = 0}, im = {start = 1}}
NR = {shape = "constant", re = {start = 1}, im = {start = 0}}
"""


def example(folder, name, **settings):
    return argand.load(write_example(name, folder), settings)


def fitted_pulls(analysis, fit):
    free = set(fit["parameter"].values[fit["free"].values])
    return pulls(fit, {name: x for name, x in simulated_truth(analysis).items() if name in free})


@pytest.fixture(scope="module")
def computed(reference):
    return json.loads((reference / "lhcb_and_fat.json").read_text())


@pytest.mark.parametrize("name", ["lhcb-kskpi", "lhcb-b2dkpi"])
def test_fractions_match_another_program(tmp_path, computed, name):
    result = argand.predict(example(tmp_path, name))
    ours = 100 * result["fit_fraction"].sel(component=list(computed[name]))
    assert ours.values == pytest.approx(list(computed[name].values()), rel=0.01)
    for pair, value in computed.get(f"{name} interference", {}).items():
        a, b = pair.split(" & ")
        found = result["interference_fraction"].sel(component=a, component_b=b)
        assert 100 * float(found) == pytest.approx(value, rel=0.01)


def test_coherence_and_amplitudes_match_another_program(tmp_path, command):
    path = write_example("lhcb-kskpi", tmp_path)
    printed = json.loads(command("predict", path, "--json")[1])
    found = printed["coherence"]
    assert [found["R"], found["R_region"]] == pytest.approx([0.577, 0.833], abs=0.003)
    assert found["phase_minus_region"] == pytest.approx(0.9, abs=0.1)
    assert found["region_over_rate_ratio"] == pytest.approx(0.565, abs=0.002)
    assert found["cp_even_fraction"] == pytest.approx(0.777, abs=0.003) and printed["unverified"]
    model, x = make_model(argand.load(path))
    terms = model.exact(x, np.array([[model.decay.total - 2.0], [0.8]]))[:, 0]
    totals = [terms[:11].sum(), terms[11:].sum()]
    assert totals == pytest.approx([4.966046 - 4.363271j, 5.27806 - 11.790713j], rel=1e-5)


def test_the_fit_of_a_laura_toy_gives_the_reference_result(tmp_path, outside):
    (path := tmp_path / "analysis.toml").write_text(LAURA)
    analysis = argand.load(path, {"events.data": outside("laura_B2KKK_toy.csv")})
    assert argand.predict(analysis)["fit_fraction"].values == pytest.approx(
        [0.378, 0.312, 0.312], abs=1e-3
    )
    fit = argand.fit_waves(analysis)
    found = fit.sel(parameter=["f2.re", "f2.im", "NR.re", "NR.im"])
    assert found["value"].values == pytest.approx([0.056, 0.976, 0.966, -0.070], abs=0.002)
    assert found["error"].values == pytest.approx([0.087, 0.018, 0.019, 0.089], abs=0.001)
    likelihood = fitted_likelihood(analysis, fit)
    assert 2 * (likelihood(likelihood.parameters.start)[0] - fit["nll"]) == pytest.approx(
        4.35, abs=0.05
    )
    assert 2 * float(fit["minimum_nll"][1] - fit["nll"]) == pytest.approx(1114, abs=2)


def test_lass_is_unitary_and_contains_its_special_cases():
    m, channel = np.linspace(0.7, 1.36, 7), Channel((0.494, 0.140), 0, 1.5, mass_range=(0.7, 1.36))
    shape, q = {"mass": 1.435, "width": 0.279, "a": 1.95, "r": 1.76}, breakup(m, 0.494, 0.140)
    plain = lass(m, channel, **shape)
    assert np.abs(1 + 2j * q / m * plain) == pytest.approx(1)
    assert glass(m, channel, **shape) == pytest.approx(plain)
    ratio = lass(m, channel, **shape | {"a": 0.0}) / breit_wigner(
        m, channel, mass=1.435, width=0.279
    )
    assert ratio == pytest.approx(ratio[0].real)
    factor = lass(m, channel, **shape, b1=2.0, b2=-1.0, b3=0.5) / plain
    x = m / 1.435
    exponent = 2 * x - x**2 + x**3 / 2
    assert np.log(factor) == pytest.approx(exponent - exponent[3])


def test_the_square_plot_and_the_edge_cut_have_the_right_areas(tmp_path):
    decay, rng = make_decay(example(tmp_path, "lhcb-b2dkpi")), np.random.default_rng(1)
    square = np.reshape(np.meshgrid(*[(np.arange(300) + 0.5) / 300] * 2), (2, -1))
    points, jacobian = from_square(decay, (0, 1), square)
    assert jacobian.mean() == pytest.approx(152.092, rel=1e-4)
    assert to_square(decay, (0, 1), points) == pytest.approx(square, abs=1e-6)
    share = decay.clear_of_edge(decay.generate(400_000, rng), 0.96).mean()
    assert Region(decay, 0.96).nodes(NO_EDGES, 4)[1].sum() / 152.092 == pytest.approx(
        share, abs=0.002
    )


def test_a_kernel_estimate_keeps_a_slope_up_to_the_boundary(tmp_path):
    decay = make_decay(example(tmp_path, "lhcb-kskpi"))
    points, area = quadrature(decay, pixel_edges(decay), 3)
    true = points[0] - 0.6 + points[1] / 2
    ratio = smooth(Region(decay), points, area * true)(points) / true
    assert np.abs(ratio / np.median(ratio) - 1).max() < 0.01


def test_the_moments_of_three_waves_follow_the_paper():
    h = np.array([1.0, 0.4 - 0.7j, -0.3 + 0.5j])
    r = np.outer(h, h.conj()).real
    expected = [
        np.trace(r),
        2 * r[0, 1] / 3**0.5 + 4 * r[1, 2] / 15**0.5,
        2 * r[0, 2] / 5**0.5 + 2 * r[1, 1] / 5 + 2 * r[2, 2] / 7,
        6 / 7 * 0.6**0.5 * r[1, 2],
        2 * r[2, 2] / 7,
    ]
    assert (legendre_matrix([0, 1, 2]) * r).sum(axis=(1, 2)) == pytest.approx(expected)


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


def test_both_modes_of_a_toy_are_recovered(tmp_path):
    settings = {"simulate.events": 40_000, "simulate.map_events": 600_000, "stage1.starts": 1}
    argand.simulate(analysis := example(tmp_path, "lhcb-kskpi", **settings))
    fit = argand.fit_waves(analysis)
    assert fit["status"] == "ok" and np.abs(fitted_pulls(analysis, fit)).max() < 3
    found = fit.sel(quantity=["R", "R_region"])
    assert (np.abs(found["coherence"] - [0.577, 0.833]) < 3 * found["coherence_error"]).all()
    assert found["coherence_error"].min() > 0.003 and fit["chi2"] < 1.2 * fit["ndf"]


def test_a_toy_of_two_categories_gives_its_truth_moments_and_spin(tmp_path, client):
    settings = {"stage1.starts": 2, "samples.TIS.signal_events": {"start": 8490}}
    argand.simulate(analysis := example(tmp_path, "lhcb-b2dkpi", **settings))
    fit = argand.fit_waves(analysis, client=client)
    assert fit["status"] == "ok" and np.abs(fitted_pulls(analysis, fit)).max() < 3
    assert float(fit["error"].sel(parameter="TIS/signal_events")) == pytest.approx(95, rel=0.03)
    moments = argand.legendre_moments(analysis)
    scaled = (moments["moment_value"] - moments["model_moment"]) / moments["moment_error"]
    assert 0.9 < float(scaled.isel(mass=slice(3, None)).std()) < 1.1
    model, x = make_model(analysis)
    rate = np.abs(model.exact(x, model.grid[0]).sum(axis=0)) ** 2 * model.grid[1]
    seen = np.array(
        [d.efficiency(model.grid[0]) @ rate / rate.sum() for d in make_detectors(analysis)]
    )
    assert (
        np.abs(moments["corrected_yield"] - [10_600, 8490] / seen)
        < 3 * moments["corrected_yield_error"]
    ).all()
    scan = argand.scan_spin(analysis, "D1*(2760)", client=client)
    assert (
        scan["delta"].sel(hypothesis="1") == 0 and scan["delta"].drop_sel(hypothesis="1").min() > 25
    )


def test_model_building_drops_what_was_not_generated(tmp_path, client):
    (path := tmp_path / "analysis.toml").write_text(LAURA)
    settings = {"events.data": "data.npz", "simulate.events": 4000, "stage1.starts": 2}
    argand.simulate(argand.load(path, settings))
    spare = {"pair": [3, 1], "mass": 1.72, "width": 0.135, "re": {"start": 0.2}, "im": {"start": 0}}
    built = argand.build_model(
        argand.load(path, settings | {"components.f0": spare}), client=client
    )
    assert built["status"] == "ok" and list(built["kept"].values) == [True, True, True, False]
    assert 0 <= built["gain"][3] < 16 and built["gain"][1:3].min() > 1000
    # The f2 and the φ overlap where their bands cross, so the two alone still interfere.
    strict = {"model_building": {"interference_limit": 1e-9, "keep": ["f2"]}}
    built = argand.build_model(argand.load(path, settings | strict))
    assert not built["kept"].sel(component="NR") and "interference stays" in built["message"].item()


def test_independent_bins_recover_the_tensor_through_its_moments(tmp_path, client, command):
    path = write_example("lhcb-b2dkpi-bins", tmp_path)
    code, text = command("run", path, "--scheduler", client.scheduler.address)
    assert code == 0 and "solutions of equal likelihood" in text and "Unverified" in text
    fit = argand.open(tmp_path / "results.zarr")["stage2"].to_dataset()
    assert np.abs(fitted_pulls(argand.load(path), fit)).max() < 3 and fit["chi2"] < 1.3 * fit["ndf"]
    assert fit["error"].sel(parameter="D2*(2460).mass") < 3e-4
    assert command("export", path)[0] == 0


def test_a_root_histogram_is_read_with_its_axes(tmp_path, command):
    analysis = example(tmp_path, "lhcb-b2dkpi")
    decay, values = make_decay(analysis), np.array([[1.0, 2, 3], [4, 5, 6]])
    with uproot.recreate(tmp_path / "maps.root") as file:
        file["square"] = values, np.linspace(0, 1, 3), np.linspace(0, 1, 4)
        file["plain"] = values, np.array([4.0, 10, 23]), np.array([0.0, 3, 6, 12])
    table = {"shape": "histogram", "file": "maps.root"}

    def efficiency(**more):
        changed = argand.load(analysis.path, {"samples.TOS.efficiency": table | more})
        return make_detectors(changed)[0].efficiency

    points = from_square(decay, (0, 1), np.array([[0.2, 0.7], [0.9, 0.5]]))[0]
    assert efficiency(name="square")(points) == pytest.approx([3, 5])
    plain = efficiency(name="plain", axes=["m12_sq", "m23_sq"])
    assert plain(np.array([[12.0], [decay.total - 16]])) == pytest.approx([5])
    for more, message in (({}, "name one TH2"), ({"name": "plain"}, "square plot")):
        with pytest.raises(argand.ArgandError, match=message):
            efficiency(**more)


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("lhcb-kskpi", "samples.favoured.mode=KS", "must name one of [modes]"),
        ("lhcb-kskpi", "samples.favoured.mistag.fraction=0.99", "leaves no signal"),
        ("lhcb-kskpi", "components.(Kpi)S.share.mass=S", 'there is no "S"'),
        ("lhcb-kskpi", "components.a2(1320).spin=3", "ends at spin 2"),
        ("lhcb-kskpi", "coherence.region.mass=[793, 993]", "this pair covers"),
        ("lhcb-b2dkpi", "samples.TOS.backgrounds.combinatorial.fraction=0.1", "give each"),
        ("lhcb-b2dkpi", "reaction.virtual_poles=modulus", "effective_mass"),
        ("lhcb-b2dkpi", "components.D0*(2400).width=0", "needs a width"),
        ("lhcb-b2dkpi-bins", "stage2.resonances.NR P.spin=3", "0 or 1 or 2"),
    ],
)
def test_bad_config_is_named(tmp_path, command, name, setting, message):
    code, text = command("check", write_example(name, tmp_path), "--set", setting, *SERIAL)
    assert code == 2 and message in text


def test_yields_and_maps_that_do_not_suit_the_events_are_refused(tmp_path):
    argand.simulate(analysis := example(tmp_path, "lhcb-b2dkpi"))
    for key, value, message in (
        ("signal_events", 40_000, "fixed yields of 40790"),
        ("efficiency.values", [[0.01, 0]], "where the efficiency is zero"),
    ):
        with pytest.raises(argand.ArgandError, match=message):
            argand.legendre_moments(argand.load(analysis.path, {f"samples.TOS.{key}": value}))
