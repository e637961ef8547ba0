"""What the page of the report says, and in which order."""

import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup
from support.paths import STORES

import argand
from argand.reporting.contents import report_of
from argand.reporting.layout import page_html
from argand.reporting.results import stored_results


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    shutil.unpack_archive(STORES / "format-2.zip", folder)
    return folder


def stored(stores, kind):
    analysis = argand.load(stores / kind / "analysis.toml")
    results, _ = stored_results(analysis)
    return analysis, {group: result.load() for group, result in results.items()}


def page_of(analysis, results, warnings=(), figures=()):
    report = report_of(analysis, results, warnings, {})
    return BeautifulSoup(page_html(report, dict.fromkeys(figures, b"")), "html.parser")


def summary_rows(page):
    head, *rows = page.select_one("#summary table").find_all("tr")
    words = [cell.text for cell in head]
    return [dict(zip(words, [cell.text for cell in row], strict=True)) for row in rows]


@pytest.mark.parametrize("kind", ["three-pion", "eta-pi", "dalitz", "dalitz-bins", "fat"])
def test_the_page_opens_with_the_summary_and_every_link_leads_somewhere(stores, kind):
    analysis, results = stored(stores, kind)
    page = page_of(analysis, results, ["<script>"], ["cell_status", "overview"])
    opening = [tag.get("class", [tag.name])[-1] for tag in page.select("#summary > *")]
    assert opening[:5] == ["h1", "source", "doubtful", "warnings", "main"]
    assert page.select_one(".main img")["alt"] == "Overview"
    assert all(page.select_one(link["href"]) for link in page.find_all("a"))
    assert {section["id"] for section in page.find_all("section")} >= set(results) - {"stage1"}
    assert not page.find("script") and "##" not in page.text


def test_each_resonance_has_one_row_from_a_good_refit_or_else_from_stage_2(stores):
    analysis, results = stored(stores, "three-pion")
    fit = results["stage2"]
    refit = fit.assign(value=fit["value"] + 1, stage2_value=fit["value"], stage2_error=fit["error"])
    refit.attrs["verdict"] = []
    mass = fit["value"].sel(parameter="a2(1320).mass").item()
    for status, expected in (("ok", mass + 1), ("flagged", mass)):
        rows = summary_rows(page_of(analysis, results | {"refit": refit.assign(status=status)}))
        assert len(rows) == len(analysis.config.stage2.resonances)
        (row,) = [row for row in rows if row["resonance"] == "a2(1320)"]
        value, error = map(float, row["mass [GeV]"].split(" ± "))
        assert value == pytest.approx(expected, abs=error / 10)


def test_the_verdict_tells_of_failed_cells_and_missing_stages(stores):
    analysis, results = stored(stores, "three-pion")
    waves = results["stage1"]
    assert "not finished" in page_of(analysis, {"stage1": waves}).select_one(".doubtful").text
    waves["status"].values[0, :2] = "crashed"
    page = page_of(analysis, results)
    assert "Stage 1 failed in 2 cells" in page.select_one(".failed h3").text
    assert len(page.select(".warnings details li")) == 2


def test_a_blinded_asymmetry_is_called_so(stores):
    analysis, results = stored(stores, "dalitz")
    fit = results["stage1"]
    values = np.full(fit.sizes["component"], -0.047)
    values[0] = 777.0  # with its hidden offset
    fit["cp_asymmetry"] = "component", values
    fit["cp_asymmetry_error"] = "component", np.full_like(values, 0.012)
    fit["cp_blinded"] = "component", values > 1
    fit["overall_cp_asymmetry"], fit["overall_cp_asymmetry_error"] = 777.0, 0.01
    fit["cp_differs"] = "component", np.ones(len(values), bool)
    page = page_of(analysis, results)
    assert [row["CP asymmetry [%]"] for row in summary_rows(page)][:2] == ["blinded", "−4.7 ± 1.2"]
    assert "Overall CP asymmetry [%]: blinded." in page.select_one("#summary").text
    assert "77700" not in page.select_one("#summary").text


def test_series_are_folded_and_an_unknown_figure_has_a_place(stores):
    analysis, results = stored(stores, "three-pion")
    blocks = [f"spin_density_t{t}{page}" for t in range(1, 12) for page in ("", "_2", "_3")]
    page = page_of(analysis, results, figures=["overview", *blocks, "my_<plot>"])
    assert len(page.find_all("img")) == 35
    assert len([image for image in page.find_all("img") if not image.find_parent("details")]) == 3
    assert page.select_one("#other h3").text == "My <plot>"
    low = results["stage1"]["tprime_low"].values[0]
    assert page.select_one("#interference summary").text.startswith(f"{low:.3g} < t′")
