"""Intensities, phases and moments as the input of stage 2."""

import numpy as np
import pytest
from support.published import (
    MASSES,
    TRUTH,
    amplitudes,
    load,
    rows,
    series,
    write_hepdata,
    write_rows,
)

import argand
from argand.analyses.binned.stage2 import stage2_input
from argand.analyses.kind import kind
from argand.errors import ArgandError


def plan(folder, table, **keys):
    return kind(load(folder, input=write_rows(folder / "waves.csv", table), **keys)).plan_stage2()


def assert_true_values(fit):
    assert fit["status"] == "ok" and fit["chi2"] < 1e-3
    found = fit["value"].sel(parameter=list(TRUTH)).values
    assert found == pytest.approx(list(TRUTH.values()), abs=1e-4)


def test_whole_turns_gaps_and_changing_references_leave_the_truth(tmp_path):
    table = rows()
    against_p = rows(reference="P1+")
    for i, row in enumerate(table):
        if row["mass"] > 1.5:
            table[i] = against_p[i]
        elif row["wave"] == "P1+":
            row["phase"] += 360 * (i % 3 - 1)
    table[17] |= {"phase": -1080, "phase_error": 0}
    table[18] |= {"phase": "", "phase_error": ""}
    fit = argand.fit_resonances(load(tmp_path, input=write_rows(tmp_path / "waves.csv", table)))
    assert_true_values(fit)
    assert fit["points"] == 3 * len(MASSES) - 2


def test_a_reference_with_no_model_has_a_free_phase(tmp_path):
    """Two phases of error σ against it give one difference, of error √2 σ."""
    free = plan(tmp_path, rows(reference="G1+"))
    table = [row | {"phase_error": 4 * np.sqrt(2)} for row in rows()]
    direct = plan(tmp_path, table).fit.problem
    x = direct.parameters.start + np.random.default_rng(1).random(len(direct.parameters.start))
    assert free.fit.problem.chi2(x) == pytest.approx(direct.chi2(x))
    assert free.fit.problem.size == direct.size
    assert any('"G1+" has no model' in line for line in free.warnings)


def test_the_gradient_is_that_of_finite_differences(tmp_path):
    table = {"path": write_rows(tmp_path / "w.csv", rows(reference="G1+")), "bin_width": 0.04}
    problem = kind(load(tmp_path, input=table)).plan_stage2().fit.problem
    x = problem.parameters.start + np.r_[np.zeros(4), 200, 30, 40, -50]
    steps = 1e-6 * np.eye(len(x))
    numeric = [(problem.chi2(x + step) - problem.chi2(x - step)) / 4e-6 for step in steps]
    assert problem.linearise(x).gradient == pytest.approx(numeric, rel=1e-4, abs=1e-4)


def test_waves_with_no_phases_are_fitted_by_their_intensities(tmp_path):
    table = [{key: x for key, x in row.items() if "phase" not in key} for row in rows()]
    fit = argand.fit_resonances(load(tmp_path, input=write_rows(tmp_path / "waves.csv", table)))
    assert_true_values(fit)
    assert fit["points"] == 2 * len(MASSES)


@pytest.mark.parametrize("form", ["reversed", "plain", "t.csv", "t.yaml", "t.json"])
def test_every_form_of_the_same_numbers_is_the_same_input(tmp_path, form):
    table = [row for row in rows(seed=1) if row["wave"] != "G1+"]
    expected = plan(tmp_path, table).settings
    columns = {
        ("INTENSITY", "D1+"): series(table, "D1+", "intensity"),
        ("INTENSITY", "P1+"): series(table, "P1+", "intensity"),
        ("PHASE [DEG]", "P1+"): series(table, "P1+", "phase"),
    }
    if form == "reversed":
        given = write_rows(tmp_path / "other.csv", table[::-1])
    elif form == "plain":
        for i, points in enumerate(columns.values()):
            np.savetxt(tmp_path / f"{i}.txt", points, header="mass value error")
        given = {"intensities": {"D1+": "0.txt", "P1+": "1.txt"}, "phases": {"P1+": "2.txt"}}
        given["reference"] = "D1+"
    else:
        given = {
            "path": write_hepdata(tmp_path / form, columns),
            "intensities": {
                "D1+": 1,
                "P1+": {"column": "INTENSITY", "qualifiers": {"WAVE": "P1+"}},
            },
            "phases": {"P1+": "PHASE"},
            "reference": "D1+",
        }
    found = kind(load(tmp_path, input=given)).plan_stage2()
    assert found.settings == expected
    assert any('"sys" are left out' in line for line in found.warnings) == form.startswith("t.")


def without(table, column):
    return [{key: x for key, x in row.items() if key != column} for row in table]


BAD_TABLES = {
    '"P1+" is against "D2+", which is missing': lambda t: [x | {"reference": "D2+"} for x in t],
    'no errors of "intensity"': lambda t: without(t, "intensity_error"),
    'no errors of "phase"': lambda t: without(t, "phase_error"),
    "intensities have no errors": lambda t: [x | {"intensity_error": 0} for x in t],
    "phases have no errors": lambda t: [x | {"phase_error": 0} for x in t],
    '"D1+" at m = 1.14 GeV has no error': lambda t: [t[0] | {"intensity_error": ""}, *t[1:]],
    '"P1+" has no reference': lambda t: without(t, "reference"),
    '"D1+" appears twice': lambda t: [*t, t[0] | {"intensity": 1}],
    "line 2: the error is negative": lambda t: [t[0] | {"intensity_error": -1}, *t[1:]],
    "below its threshold": lambda t: [t[0] | {"mass": 0.6}, *t[1:]],
    "overlaps that from 1.1 to 1.18": lambda t: [
        x | {"mass_low": x["mass"] - 0.04, "mass_high": x["mass"] + 0.04} for x in t
    ],
    "not MeV": lambda t: [x | {"mass": 1000 * x["mass"]} for x in t],
    '"P1+" and "S0-" do not interfere': lambda t: [
        x | {"reference": "S0-"} for x in [*t, t[0] | {"wave": "S0-"}]
    ],
    '"D1+" are against "G1+", which is missing from the model': lambda t: [
        x | {"phase": ""} if x["wave"] == "P1+" else x for x in rows(reference="G1+")
    ],
}


@pytest.mark.parametrize("message", BAD_TABLES)
def test_what_cannot_be_fitted_is_refused_by_name(tmp_path, message):
    with pytest.raises(ArgandError) as refusal:
        plan(tmp_path, BAD_TABLES[message](rows()))
    assert message in str(refusal.value)


def moment_rows():
    """The moments of P1+ and D1+, from a sum over the angles."""
    waves = amplitudes()
    cosine, weights = np.polynomial.legendre.leggauss(8)
    sine = np.sqrt(1 - cosine**2)
    # The mean of sin²φ is 1/2.
    amplitude = np.outer(waves["P1+"], 3**0.5 * sine) + np.outer(
        waves["D1+"], 15**0.5 * sine * cosine
    )
    table = []
    for L in range(6):
        values = abs(amplitude) ** 2 / 2 @ (np.polynomial.Legendre.basis(L)(cosine) * weights / 2)
        for m, value in zip(MASSES, values, strict=True):
            table.append({"mass": m, "moment": f"H0({L},0)", "value": value, "error": 50.0})
    return table


@pytest.mark.slow
def test_moments_give_the_truth_and_a_report(tmp_path):
    analysis = load(tmp_path, input=write_rows(tmp_path / "h.csv", moment_rows()), starts=6)
    fit = argand.fit_resonances(analysis)
    assert_true_values(fit)
    assert fit["points"] == 6 * len(MASSES)
    assert "pi1.mass" in (argand.write_report(analysis) / "index.html").read_text()
    wider = plan(tmp_path, [row | {"error": 60.0} for row in moment_rows()], starts=6)
    assert wider.settings["input"] != fit.attrs["settings"]["input"]
    with pytest.raises(ArgandError, match='"Y20" is no moment'):
        plan(tmp_path, [moment_rows()[0] | {"moment": "Y20"}])


@pytest.mark.slow
def test_a_template_is_the_nonresonant_term_of_a_variant(tmp_path):
    waves = amplitudes()
    deck = 60 * np.exp(-((MASSES - 1.2) ** 2) + 0.8j * MASSES)
    waves["D1+"] += (0.3 - 1j) * deck

    def write_template(values):
        pairs = zip(MASSES, values, strict=True)
        write_rows(
            tmp_path / "deck.csv", [{"mass": m, "re": z.real, "im": z.imag} for m, z in pairs]
        )

    write_template(1e6 * deck)
    term = {"D1+": {"nonresonant": {"shape": "template", "path": "deck.csv"}}}
    keys = {"input": write_rows(tmp_path / "waves.csv", rows(waves))}
    fit = argand.fit_resonances(load(tmp_path, waves=term, **keys))
    assert_true_values(fit)

    overrides = {"stage2.input": "waves.csv", "variants.deck.stage2.waves": term}
    table = argand.fit_variants(argand.load(tmp_path / "analysis.toml", overrides))
    varied = (table["value"] + table["shift"]).sel(parameter="a2.mass", variant="deck")
    assert varied == pytest.approx(TRUTH["a2.mass"], abs=1e-4)

    write_template(deck.conj())
    settings = kind(load(tmp_path, waves=term, **keys)).plan_stage2().settings
    assert settings["templates"] != fit.attrs["settings"]["templates"]
    assert settings["input"] == fit.attrs["settings"]["input"]
    write_rows(tmp_path / "deck.csv", [{"mass": m, "intensity": 1} for m in MASSES[:5]])
    with pytest.raises(ArgandError, match="not the bin at 1.34 GeV"):
        kind(load(tmp_path, waves=term, **keys)).plan_stage2()


def test_each_tprime_bin_takes_its_own_template(tmp_path):
    table = []
    template = []
    for low, high, slope in ((0.1, 0.3, 1.0), (0.3, 1.0, -2.0)):
        edges = {"tprime_low": low, "tprime_high": high}
        waves = amplitudes()
        deck = np.exp(-slope * MASSES)
        waves["D1+"] += 40j * deck / deck.mean()
        table += [row | edges for row in rows(waves)]
        template += [{"mass": m, "magnitude": x} | edges for m, x in zip(MASSES, deck, strict=True)]
    term = {"shape": "template", "path": write_rows(tmp_path / "deck.csv", template)}
    path = write_rows(tmp_path / "waves.csv", table)
    analysis = load(tmp_path, input=path, waves={"D1+": {"nonresonant": term}})
    assert_true_values(argand.fit_resonances(analysis))


def test_hepdata_gives_edges_tprime_radians_and_asymmetric_errors(tmp_path):
    axes = "M [GEV],M [GEV] LOW,M [GEV] HIGH,T LOW,T HIGH"
    lines = [
        f"{axes},I,error +,error -",
        "1.3,1.28,1.32,0.1,0.3,900,40,-20",
        "1.3,1.28,1.32,0.3,1.0,-,,",
        f"{axes},PHI [RAD],error +,error -",
        "1.3,1.28,1.32,0.1,0.3,1.5,10%,-10%",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    given = {"path": "t.csv", "tprime": "T", "reference": "D1+", "phases": {"P1+": "PHI"}}
    given["intensities"] = {"D1+": "I", "P1+": "I"}
    waves = stage2_input(load(tmp_path, input=given))
    assert waves["mass_low"].values.tolist() == [1.28]
    assert waves["tprime_high"].values.tolist() == [0.3, 1.0]
    assert waves["active"].values[:, 0, 0].tolist() == [True, False]
    cell = waves.isel(tprime=0, mass=0).sel(wave="P1+", wave_b="D1+")
    assert cell["intensity_error"] == 30
    assert np.angle(cell["rho"].item()) == pytest.approx(1.5)
    assert cell["phase_error"].item() == pytest.approx(np.degrees(0.15))
    assert "asymmetric" in waves.attrs["remarks"][0]


def test_units_are_read_as_whole_words(tmp_path):
    def read(mass, phase):
        lines = [f"M [{mass}],I,error +,error -", "1300,900,40,-40"]
        lines += [f"M [{mass}],PHI [{phase}],error +,error -", "1300,30,2,-2"]
        (tmp_path / "t.csv").write_text("\n".join(lines))
        given = {"path": "t.csv", "reference": "D1+", "phases": {"P1+": "PHI"}}
        given["intensities"] = {"D1+": "I", "P1+": "I"}
        return stage2_input(load(tmp_path, input=given)).sel(wave="P1+", wave_b="D1+")

    waves = read("MeV/c**2", "Grad")
    assert waves["mass"] == 1.3 and np.angle(waves["rho"].item(), deg=True) == pytest.approx(30)
    with pytest.raises(ArgandError, match=r"gev\*\*2"):
        read("GeV**2", "DEG")


def test_a_template_in_radians_is_refused(tmp_path):
    write_rows(tmp_path / "deck.csv", [{"mass": m, "intensity": 1, "phase": m} for m in MASSES])
    term = {"D1+": {"nonresonant": {"shape": "template", "path": "deck.csv"}}}
    with pytest.raises(ArgandError, match="look like radians"):
        plan(tmp_path, rows(), waves=term)


def test_a_toy_does_not_depend_on_the_measured_phases(tmp_path):
    plain = rows()
    x = argand.fit_resonances(load(tmp_path, input=write_rows(tmp_path / "waves.csv", plain)))
    x = x["value"].values
    turned = [row | {"phase": row["phase"] + 179.5} if row["phase"] else row for row in plain]
    moved = x * np.random.default_rng(1).normal(1, 0.01, len(x))
    residuals = []
    for table in (plain, turned):
        fit = plan(tmp_path, table).fit
        toy = fit.shifted(fit.toy_offsets(x, np.random.default_rng(2)))
        residuals.append(toy.residuals(moved))
    assert residuals[1] == pytest.approx(residuals[0], abs=1e-9)


def test_an_element_of_rho_may_name_its_waves_in_either_order(tmp_path):
    waves = [{"name": name, "daughters": [0.548, 0.14], "L": 1} for name in ("D1+", "P1+")]
    matrices = []
    for name in ("Im rho[D1+, P1+]", "Im rho[P1+, D1+]"):
        write_rows(tmp_path / "h.csv", [{"mass": 1.3, "moment": name, "value": 1, "error": 1}])
        load(tmp_path)
        changes = {"reaction": {"type": "precomputed", "waves": waves}, "stage2.input": "h.csv"}
        analysis = argand.load(tmp_path / "analysis.toml", changes)
        matrices.append(stage2_input(analysis)["moment_matrix"].values)
    assert matrices[0].any() and matrices[1] == pytest.approx(-matrices[0])
