"""An export is an input of stage 2, and a store or an export is a template."""

import shutil

import numpy as np
import pytest
from support.paths import STORES

import argand
from argand.analyses.binned.stage2 import model_on_grid
from argand.analyses.kind import kind
from argand.errors import ArgandError


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    shutil.unpack_archive(STORES / "format-2.zip", folder)
    for name in ("three-pion", "eta-pi", "dalitz"):
        argand.export(argand.load(folder / name / "analysis.toml"))
    return folder


def reading(folder, path, **keys):
    overrides = {"stage2.input": path, "output": "back.zarr"}
    overrides |= {f"stage2.{key}": value for key, value in keys.items()}
    return argand.load(folder / "analysis.toml", overrides)


@pytest.mark.parametrize("name", ["three-pion", "eta-pi", "dalitz"])
def test_the_fit_of_an_export_is_that_of_its_store(exported, name):
    stored = argand.open(exported / name / "results.zarr")["stage2"]
    analysis = reading(exported / name, "results-export")
    fit = argand.fit_resonances(analysis)
    assert fit["points"] == stored["points"]
    assert fit["chi2"] == pytest.approx(float(stored["chi2"]), abs=1e-3)
    assert (abs(fit["value"] - stored["value"]) <= 0.01 * stored["error"]).all()
    assert fit["error"].values == pytest.approx(stored["error"].values, rel=0.01)
    assert kind(analysis).figures(fit)


@pytest.mark.slow
def test_the_exported_intensities_and_phases_come_close(exported):
    stored = argand.open(exported / "three-pion" / "results.zarr")["stage2"]
    fit = argand.fit_resonances(reading(exported / "three-pion", "results-export/csv/waves.csv"))
    shapes = stored["role"].values == "shape"
    assert (abs(fit["value"] - stored["value"]) <= 1.5 * stored["error"]).values[shapes].all()
    assert "give its folder as the input" in " ".join(fit.attrs["warnings"])


def test_an_export_with_sorted_rows_is_refused(exported):
    folder = exported / "three-pion"
    header, *lines = (
        (folder / "results-export/csv/amplitude_covariance.csv").read_text().splitlines()
    )
    (folder / "sorted.csv").write_text("\n".join([header, *sorted(lines)]))
    with pytest.raises(ArgandError, match="rows were sorted"):
        kind(reading(folder, "sorted.csv")).plan_stage2()


@pytest.mark.parametrize("path", ["results.zarr", "results-export", "results-export/csv/waves.csv"])
def test_a_template_follows_the_intensity_of_its_source(exported, path):
    folder = exported / "three-pion"
    waves = argand.open(folder / "results.zarr")["stage1"]
    wave = str(waves["wave"].values[0])
    term = {wave: {"nonresonant": {"shape": "template", "path": path}}}
    binned = model_on_grid(argand.load(folder / "analysis.toml", {"stage2.waves": term}))
    points = binned.points(waves["tprime"].values, waves["mass"].values[:, None], 1.0)
    shape, _ = binned.model.line_shapes(binned.model.parameters.start, points)[-1]
    intensity = abs(points.factor[:, :, binned.model.waves.index(wave)] * shape)[..., 0] ** 2
    measured = waves["rho"].sel(wave=wave, wave_b=wave).values.real
    assert intensity / intensity.sum() == pytest.approx(measured / measured.sum())


def test_a_dalitz_table_with_no_errors_needs_assumed_ones(exported):
    folder = exported / "dalitz"
    table = np.loadtxt(folder / "results-export/csv/wave_1.csv", delimiter=",", skiprows=1)
    np.savetxt(folder / "bare.txt", table[:, [0, 1, 3]], header="s magnitude phase")
    with pytest.raises(ArgandError, match="bare.txt: the table has no errors"):
        kind(reading(folder, "bare.txt")).plan_stage2()
    plans = [kind(reading(folder, "bare.txt", assumed_error=x)).plan_stage2() for x in (1, 2)]
    assert "errors are assumed: 1 " in plans[0].warnings[0]
    x = plans[0].fit.parameters.start
    s = np.square(plans[0].fit.problem.points.mass[:, 0])
    fitted = np.isclose(table[:, :1], s).any(axis=1)
    chi2 = [np.square(plan.fit.residuals(x)).sum() for plan in plans]  # of a model that is 0
    assert chi2 == pytest.approx(np.square(table[fitted, 1]).sum() / np.array([1, 4]))


@pytest.mark.slow
def test_stores_of_two_reactions_as_channels_give_their_own_fits(exported):
    """They share no resonance here. One has amplitudes in t′ bins, and the other moments."""
    stage2 = {"channels": {}, "resonances": {}, "waves": {}, "starts": 4}
    expected = {}
    for name in ("three-pion", "eta-pi"):
        content = argand.load(exported / name / "analysis.toml").content
        own = content["stage2"]
        stage2["channels"][name] = {
            "reaction": content["reaction"],
            "input": f"{name}/results.zarr",
        }
        for key, table in own["resonances"].items():
            waves = [f"{name}/{wave}" for wave in table["waves"]]
            stage2["resonances"][f"{name} {key}"] = table | {"waves": waves}
        stage2["waves"] |= {f"{name}/{wave}": x for wave, x in own.get("waves", {}).items()}
        expected[name] = float(argand.open(exported / name / "results.zarr")["stage2"]["chi2"])
    (exported / "both.toml").write_text("")
    analysis = argand.load(exported / "both.toml", {"stage2": stage2})
    fit = argand.fit_resonances(analysis)
    assert fit["channel_chi2"].to_series().to_dict() == pytest.approx(expected, abs=0.01)
    assert {"channel_1_moments_t1", "channel_2_argand_t1"} <= set(kind(analysis).figures(fit))
