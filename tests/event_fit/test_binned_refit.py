"""The refit of a binned analysis, on a toy that is drawn without argand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import newton
from support import k_pi_toy as toy
from support.lab_events import analysis_of, pick

import argand
from argand.analyses.binned.refit import event_fit, refit_cells
from argand.execution.executor import Executor

SHAPE = ["R.mass", "R.width"]


@pytest.fixture(scope="module")
def files():
    rng = np.random.default_rng(1)
    return {"data": toy.data(rng), **toy.monte_carlo(rng)}


@pytest.fixture(scope="module")
def nominal(tmp_path_factory, files):
    analysis = analysis_of(tmp_path_factory.mktemp("k_pi"), toy.CONFIG, files, toy.FILES)
    refit = argand.refit(analysis)
    return analysis, argand.fit_waves(analysis), argand.fit_resonances(analysis), refit


@pytest.fixture
def refit_of(nominal, files, tmp_path):
    """Refits other events or settings, starting from the nominal stages."""
    _, waves, stage2, _ = nominal

    def refit(changed, settings=None, stage2=stage2, waves=waves):
        analysis = analysis_of(tmp_path, toy.CONFIG, files | changed, toy.FILES | (settings or {}))
        return refit_cells(analysis, waves, stage2, Executor())

    return refit


def pulls(fit, truth=toy.TRUTH):
    """The data cannot tell the signs of the couplings here, if the D wave follows them."""
    assert fit["status"] == "ok", fit["message"].item()
    own = fit.sel(parameter=list(truth))
    return (np.abs(own["value"].values) - list(truth.values())) / own["error"].values


def assert_same(fit, other, names=SHAPE):
    fit, other = fit.sel(parameter=names), other.sel(parameter=names)
    assert (np.abs(fit["value"] - other["value"]) < 0.01 * other["error"]).all()
    assert fit["error"].values == pytest.approx(other["error"].values, rel=0.005)


def test_shapes_and_couplings_are_the_true_ones(nominal, files):
    *_, refit = nominal
    assert np.abs(pulls(refit)).max() < 3
    assert refit["error"].sel(parameter="R[P].coupling[0].re") < 3
    assert refit["observed_events"].sum() == len(files["data"]["mass"])
    assert refit["expected_events"].sum() == pytest.approx(len(files["data"]["mass"]), rel=1e-4)


def test_derivatives_match_differences(tmp_path):
    rng = np.random.default_rng(2)
    files, settings = {}, {"stage1.rank": {"all": 2}, "stage1.waves": ["S", "P", "D", "flat"]}
    for name, slope in (("a", 0.3), ("b", -0.3)):
        own = {"data": toy.data(rng, slope=slope, share=0.3), **toy.monte_carlo(rng, 2000, slope)}
        own["background"] = toy.background(rng, 40)
        files |= {f"{name}-{role}": events for role, events in own.items()}
        settings |= {f"samples.{name}.{role}": f"{name}-{role}.npz" for role in own}
    settings["stage2.resonances.R.mass"] = {"start": 0.9, "constraint": [0.9, 0.01]}
    settings["stage2.waves.S.range"] = [0.8, 0.95]
    analysis = analysis_of(tmp_path, toy.CONFIG, files, settings)
    waves = argand.fit_waves(analysis)
    fit = event_fit(analysis, waves, argand.fit_resonances(analysis), Executor())
    likelihood = fit.likelihood
    assert all(cell.fitted.all() and cell.floor for cell in likelihood.cells)

    ys = [y + rng.normal(size=len(y)) for y in fit.groups]
    dx = 0.01 * fit.start * fit.parameters.free * rng.normal(size=len(fit.start))
    dys = [rng.normal(size=len(y)) for y in ys]
    here = likelihood.expand(fit.start, ys)
    slope, curvature = here.gradient @ dx, dx @ here.hessian @ dx
    for group, dy in zip(here.groups, dys, strict=True):
        slope += group.gradient @ dy
        curvature += dy @ group.hessian @ dy + 2 * dy @ group.mixed @ dx[group.shared]

    def at(t):
        return likelihood(fit.start + t * dx, [y + t * dy for y, dy in zip(ys, dys, strict=True)])

    assert (at(1e-4) - at(-1e-4)) / 2e-4 == pytest.approx(slope, rel=1e-4)
    assert (at(1e-3) + at(-1e-3) - 2 * here.value) / 1e-6 == pytest.approx(curvature, rel=1e-4)


@pytest.mark.slow
def test_order_of_events_and_scale_of_weights_do_not_matter(nominal, files, refit_of):
    _, waves, stage2, refit = nominal
    changed = {}
    for role, weight in (("data", 1e-4), ("accepted", 7.0), ("generated", 7.0)):
        size = len(files[role]["mass"])
        changed[role] = pick(files[role], slice(None, None, -1)) | {"weight": np.full(size, weight)}
    scale = np.where(stage2["role"] == "wave_coupling", 1e-2, 1)
    fit = refit_of(
        changed,
        stage2=stage2.assign(value=stage2["value"] * scale),
        waves=waves.assign(amplitude=waves["amplitude"] * 1e-2),
    )
    fit = fit.assign(value=fit["value"] / scale, error=fit["error"] / scale)
    assert_same(fit, refit, list(toy.TRUTH))


@pytest.mark.slow
def test_rows_of_one_event_count_once(files, refit_of):
    size = len(files["data"]["mass"])
    weights = np.random.default_rng(3).uniform(0.5, 1.5, size)
    once = files["data"] | {"weight": weights, "number": np.arange(size)}
    twice = toy.joined(once, once) | {"weight": np.tile(weights / 2, 2)}
    with_ids = {"events.data": {"path": "data.npz", "event_id": "number"}}
    assert_same(refit_of({"data": twice}, with_ids), refit_of({"data": once}))


@pytest.mark.slow
def test_constraints_and_limits_hold(nominal, refit_of):
    *_, refit = nominal
    own = refit.sel(parameter="R.mass")
    mass, error = float(own["value"]), float(own["error"])
    key = "stage2.resonances.R.mass"
    no_monte_carlo = {"stage1.monte_carlo_errors": False}
    plain = float(refit_of({}, no_monte_carlo)["error"].sel(parameter="R.mass"))
    pulled = {key: {"start": 0.9, "constraint": [mass + plain, plain]}}
    own = refit_of({}, pulled | no_monte_carlo).sel(parameter="R.mass")
    assert own["value"] == pytest.approx(mass + plain / 2, abs=0.03 * plain)
    assert own["error"] == pytest.approx(plain / 2**0.5, rel=0.03)
    limited = refit_of({}, {key: {"start": 0.91, "limits": [mass + 3 * error, 1]}})
    assert limited["status"] == "flagged" and "R.mass is at a limit" in limited["message"].item()


@pytest.mark.slow
def test_a_resonance_may_be_narrower_than_a_bin_and_than_stage2_found(refit_of):
    truth = toy.TRUTH | {"R.width": 0.008, "R[P].coupling[0].re": 200.0}
    rng = np.random.default_rng(4)
    fit = refit_of({"data": toy.data(rng, truth), **toy.monte_carlo(rng, 60_000)})
    assert np.abs(pulls(fit, truth)).max() < 3.5


@pytest.mark.slow
def test_a_cell_needs_monte_carlo_but_no_data(files, refit_of):
    def without_last_bin(role):
        return {role: pick(files[role], files[role]["mass"] < 0.95)}

    fit = refit_of(without_last_bin("accepted"))
    assert fit.sizes["cell"] == 3 and np.abs(pulls(fit)).max() < 3.5
    assert any("1 cells are left out" in line for line in fit.attrs["warnings"])
    fit = refit_of(without_last_bin("data"))
    assert fit["observed_events"][-1] == 0 and fit["expected_events"][-1] > 0


def test_a_refit_that_is_too_large_is_refused(refit_of, monkeypatch, tmp_path):
    monkeypatch.setattr("argand.analyses.binned.refit.task_memory", lambda sharing: 3e8)
    with pytest.raises(argand.ConfigError, match=r"refit: needs about 0\.4 GB .* has 0\.3 GB"):
        refit_of({})
    assert not list(tmp_path.glob("**/*.mass"))


@pytest.mark.slow
def test_damaged_masses_are_read_again_and_the_rows_stay(nominal, refit_of, tmp_path):
    refit_of({})
    rows = {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/*.f64")}
    for path in rows:
        masses = path.with_suffix(".mass")
        masses.write_bytes(bytes(masses.stat().st_size))
    assert_same(refit_of({}), nominal[-1])
    assert len(rows) == 3 and rows == {path: path.stat().st_mtime_ns for path in rows}


@pytest.mark.slow
def test_a_background_is_subtracted(files, tmp_path):
    rng = np.random.default_rng(5)
    changed = {"data": toy.joined(files["data"], toy.background(rng, 6000))}
    changed["sideband"] = toy.background(rng, 6000)
    settings = toy.FILES | {"events.background": "sideband.npz"}
    refit = argand.refit(analysis_of(tmp_path, toy.CONFIG, files | changed, settings))
    assert np.abs(pulls(refit)).max() < 3
    observed = len(changed["data"]["mass"]) - len(changed["sideband"]["mass"])
    assert refit["observed_events"].sum() == observed


@pytest.mark.slow
@pytest.mark.parametrize("noisy", ["background", "monte_carlo"])
def test_errors_match_the_scatter_of_toys(nominal, files, tmp_path, monkeypatch, noisy):
    """With the data fixed, all of the scatter comes from the Monte Carlo."""
    _, waves, _, refit = nominal
    monkeypatch.setattr("argand.event_fit.free_waves._RANDOM_STARTS", 0)
    rng = np.random.default_rng(6)
    settings = toy.FILES | {"stage1.monte_carlo_errors": noisy == "monte_carlo"}
    if noisy == "background":
        settings["events.background"] = "sideband.npz"
    values = []
    for number in range(16):
        if noisy == "background":
            changed = {"data": toy.joined(toy.data(rng), toy.background(rng, 4000))}
            changed |= {"sideband": toy.background(rng, 4000)}
        else:
            changed = toy.monte_carlo(rng, 4000)
        analysis = analysis_of(tmp_path / str(number), toy.CONFIG, files | changed, settings)
        fit = event_fit(analysis, waves, refit, Executor())
        best = fit.run_from(fit.start)
        values.append(best.x)
    covariance = fit.conclude([best], Executor()).covariance
    if noisy == "monte_carlo":
        covariance -= replace(fit, monte_carlo_errors=False).conclude([best], Executor()).covariance
    free = fit.parameters.free
    ratios = np.var(values, axis=0, ddof=1)[free] / np.diag(covariance)[free]
    assert 0.7 < ratios.mean() ** 0.5 < 1.35


@pytest.mark.slow
def test_a_background_leaves_the_degrees_of_freedom_as_they_are(nominal, files, tmp_path):
    rng = np.random.default_rng(5)
    chi2 = {}
    for name, size in (("clean", 0), ("subtracted", 300)):
        own = files | {"data": toy.joined(files["data"], toy.background(rng, size))}
        settings = {"stage1.waves": ["S", "P"], "stage1.mass.bins": 10, "output": f"{name}.zarr"}
        if size:
            own["background"] = toy.background(rng, size)
            settings["events.background"] = "background.npz"
        chi2[name] = argand.refit(analysis_of(tmp_path, toy.CONFIG, own, toy.FILES | settings))
    assert 5 < chi2["clean"]["ndf"] < 10
    assert abs(chi2["subtracted"]["ndf"] - chi2["clean"]["ndf"]) <= 1


def test_the_refit_has_poles_of_its_own(nominal):
    *_, refit = nominal
    mass, width = refit["value"].sel(parameter=SHAPE).values

    def denominator(m):
        return mass**2 - m**2 - 1j * mass * width * toy.spaces(m)[1] / toy.spaces(mass)[1]

    pole = newton(denominator, mass - 0.5j * width)
    assert refit["pole_mass"].item() == pytest.approx(pole.real, abs=1e-6)
    assert refit["pole_width"].item() == pytest.approx(-2 * pole.imag, abs=1e-6)
    error = refit["error"].sel(parameter="R.mass").item()
    assert refit["pole_mass_error"].item() == pytest.approx(error, rel=0.1)


@pytest.mark.slow
def test_the_refit_of_a_model_that_stage_2_rejects_says_so(files, tmp_path):
    wrong = {"stage2.resonances.R.mass": 0.93}
    analysis = analysis_of(tmp_path, toy.CONFIG, files, toy.FILES | wrong)
    assert "the model is wrong, and so is this fit" in str(argand.describe(argand.refit(analysis)))
    assert "Quote that fit" not in str(argand.describe(argand.fit_resonances(analysis)))


def test_the_moments_of_stage2_do_not_depend_on_the_size_of_a_decay_amplitude(
    nominal, files, tmp_path
):
    _, _, stage2, _ = nominal
    scaled = {
        name: x | {"amplitudes": x["amplitudes"] * [0.01, 40, 1]} for name, x in files.items()
    }
    analysis = analysis_of(tmp_path, toy.CONFIG, scaled, toy.FILES)
    other = argand.fit_resonances(analysis, argand.fit_waves(analysis))
    assert stage2["status"] == "ok"
    assert_same(other, stage2, [*SHAPE, "R[P].coupling[0].re"])
