"""The model of a binned wave, fitted to the events. That is an isobar fit by another road."""

import numpy as np
import pytest
from support import rough_toy
from support.commands import SERIAL
from support.dalitz_fits import FLAT
from support.results import stored_group

import argand
from argand.analyses.dalitz.refit import modelled_likelihood
from argand.stage1_massindep.dalitz.sparse import apply

_, POLE, _ = rough_toy.POLES["f"]
SHAPE = {"shape": "pole", "real": {"start": POLE.real}, "imag": {"start": POLE.imag}}
KNOTS = np.array([0.08, 0.6, 0.85, 0.96, 1.07, 1.4, 4.0, 23.0])


def true_wave(s):
    return rough_toy.CONSTANT + rough_toy.POLES["f"][2] / (POLE**2 - s)


@pytest.fixture(scope="module")
def points():
    return rough_toy.signal(np.random.default_rng(4), 4000, FLAT, {})


def two_stages(folder, points, wave="S", extra="", **columns):
    """The toy's config, with a binned ππ wave in place of its f and its constant."""
    folder.mkdir(exist_ok=True)
    path = rough_toy.write_analysis(folder, points, **columns)
    tables = [
        x
        for x in path.read_text().split("\n[")
        if not x.startswith(("components.NR", "components.f]"))
    ]
    start = [[abs(z), float(np.angle(z, deg=True))] for z in true_wave(KNOTS).tolist()]
    path.write_text(
        "\n[".join(tables)
        + f"""
[components.{wave}]
shape = "binned"
pair = [2, 3]
knots = {KNOTS.tolist()}
interpolation = "real_imag"
start = {start}
[refit]
starts = 1
[stage2]
starts = 2
nonresonant = "constant"
{extra}
[stage2.resonances.f]
shape = "pole"
real = {{start = {POLE.real}}}
imag = {{start = {POLE.imag}}}
"""
    )
    return path


def pole_of(fit):
    part = fit.sel(parameter=["f.real", "f.imag"])
    return np.concatenate([part["value"], part["error"]])


@pytest.fixture(scope="module")
def isobar_fit(tmp_path_factory, points):
    path = rough_toy.write_analysis(tmp_path_factory.mktemp("isobars"), points)
    floating = {f"components.f.{key}": SHAPE[key] for key in ("real", "imag")}
    return argand.fit_waves(argand.load(path, floating))


def test_it_is_the_isobar_fit_and_every_output_of_stage_2_says_that_it_is_off(
    tmp_path, points, isobar_fit, command, no_figures
):
    path = two_stages(tmp_path, points)
    code, text = command("run", path, *SERIAL)
    refit = stored_group(path, "refit")
    assert code == 0 and refit["nll"] == pytest.approx(float(isobar_fit["nll"]), abs=0.02)
    assert pole_of(refit) == pytest.approx(pole_of(isobar_fit), abs=1e-4)
    fit = stored_group(path, "stage2")
    assert set(fit["parameter"].values) <= set(refit["parameter"].values)

    # Straight lines between so few knots flatten the peak, and only the events can tell.
    assert abs(pole_of(fit)[1] - POLE.imag) > 2 * pole_of(fit)[3]
    warning = "Stage 2 disagrees with the fit of its model to the events"
    assert warning in fit.attrs["warnings"][0] and warning in text and "−ln L = " in text
    for words in (["status"], ["stage2", *SERIAL], ["stage2", "--overwrite", *SERIAL]):
        assert command(words[0], path, *words[1:])[1].count(warning) == 1
    assert warning in (tmp_path / "results-report" / "index.html").read_text(encoding="utf-8")
    folder = argand.export(argand.load(path))
    assert warning in (folder / "latex" / "stage2_parameters.tex").read_text(encoding="utf-8")
    assert (folder / "csv" / "refit_parameters.csv").exists()


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize(
    "settings",
    [
        {
            "reaction.normalisation": "unit",
            "components.K.re": 40.0,
            "components.chi.re.start": -5.0,
        },
        {"events.data": {"path": "data.npz", "weight": 1e-3}},
        {
            "components.K.re": {"start": 0.8},
            "components.K.im": {"start": 0.0},
            "components.S.fixed_knots": [6],
        },
    ],
    ids=["normalised isobars", "scaled weights", "a knot as the reference"],
)
def test_the_pole_does_not_depend_on(tmp_path, points, isobar_fit, settings):
    refit = argand.refit(argand.load(two_stages(tmp_path, points), settings))
    assert refit["status"] == "ok"
    assert pole_of(refit) == pytest.approx(pole_of(isobar_fit), abs=1e-4)


@pytest.mark.slow
def test_the_wave_stays_binned_beyond_the_range_and_a_shared_name_is_kept_apart(tmp_path, points):
    path = two_stages(tmp_path, points, extra="range = [0.5, 1.5]")
    path.write_text(path.read_text().replace("components.chi", "components.f"))
    analysis = argand.load(path)
    refit = argand.refit(analysis)
    names = set(refit["parameter"].values)
    assert {"stage1.f.real", "f.real", "S.re[1]", "S.re[5]"} <= names and "S.re[3]" not in names
    values, errors = pole_of(refit).reshape(2, 2)
    assert refit["status"] == "ok" and (abs(values - [POLE.real, POLE.imag]) < 3 * errors).all()

    waves, fit = (stored_group(path, group) for group in ("stage1", "stage2"))
    likelihood, start = modelled_likelihood(analysis, waves, fit)
    model, x = likelihood.model, likelihood.parameters.vector(start)
    of_wave = model.exact(x, points)[2:]
    u = rough_toy.TOTAL - points.sum(axis=0)
    inside = (u > 0.6) & (u < 1.4)
    assert not of_wave[:2, ~inside].any() and not of_wave[2:, inside].any()
    knots = waves["amplitude"].values
    assert of_wave.sum(axis=0)[~inside] == pytest.approx(np.interp(u[~inside], KNOTS, knots))
    tabulated = apply(model.matrices(points)[0], model.table(model.tabulate(x)))
    assert tabulated == pytest.approx(model.exact(x, points).sum(axis=0), rel=1e-3)


def test_it_can_be_left_out_and_a_table_has_none(tmp_path, points, command, no_figures):
    path = two_stages(tmp_path, points)
    assert command("run", path, "--set", "refit.run=false", *SERIAL)[0] == 0
    assert set(argand.open(tmp_path / "results.zarr").children) == {"stage1", "stage2"}
    code, text = command("refit", path, "--set", "stage2.input=cleo-table8", *SERIAL)
    assert code == 2 and "stage2.input: a refit needs the events" in text
