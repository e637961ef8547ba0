"""The results, settings and exports of one small analysis of each kind stay what they were.

tests/stores/format-2.zip holds their stores, and tests/reference/format-2-exports.zip the tables
that commit 5dc7a09 exported from those.
"""

import json
import re
import shutil

import numpy as np
import pytest
from support.make_stores import KINDS
from support.paths import REFERENCE, STORES

import argand

# Where a search passed and how near it came may differ from one processor to the next.
INCIDENTAL = re.compile(r"edm|(start|minimum|solution)_.*")
# So may the one that a cell shows of several equal solutions.
OF_ONE_SOLUTION = set(
    ["amplitude", "rho", "covariance", "intensity_error", "phase_error", "smallest_eigenvalue"]
)
TOLERANCE = 1e-3  # of the largest number in a variable


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    shutil.unpack_archive(STORES / "format-2.zip", folder)
    shutil.unpack_archive(REFERENCE / "format-2-exports.zip", folder / "expected")
    return folder


def without_checksums(settings):
    """Those of simulated events and of fits hang on the last bit of every number."""
    return re.sub(r'"[0-9a-f]{16,}"', "checksum", json.dumps(settings, sort_keys=True))


def assert_same_variable(found, expected, label):
    assert found.dims == expected.dims, label
    if expected.dtype.kind not in "fc":
        assert found.values.tolist() == expected.values.tolist(), label
        return
    scale = np.abs(expected.values[np.isfinite(expected.values)]).max(initial=0)
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=TOLERANCE * scale + 1e-6, err_msg=label
    )


def assert_among_the_solutions(waves, amplitude):
    distances = abs(waves["solution_amplitude"] - amplitude).max(["wave", "rank"])
    assert (distances.min("solution") < TOLERANCE * abs(amplitude).max()).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_run_gives_the_pinned_results_and_settings(made, pinned, kind):
    results = argand.open(made(kind) / "results.zarr")
    before = argand.open(pinned / kind / "results.zarr")
    assert set(results.children) == set(before.children)
    for group in before.children:
        found, expected = results[group].to_dataset().load(), before[group].to_dataset().load()
        settings = without_checksums(found.attrs["settings"])
        assert settings == without_checksums(expected.attrs["settings"])
        assert found.attrs.get("warnings") == expected.attrs.get("warnings")
        names = set(expected.variables)
        if "solutions" in expected and (expected["solutions"] > 1).any():
            assert_among_the_solutions(found, expected["amplitude"])
            names -= OF_ONE_SOLUTION
        for name in names:
            if not INCIDENTAL.fullmatch(name):
                assert_same_variable(found[name], expected[name], f"{group}/{name}")
        for name in {"value", "moment_value"} & set(expected):
            error = expected[name.replace("value", "error")] if group != "model_building" else 1
            assert (abs(found[name] - expected[name]) <= 0.01 * error + 1e-9).all(), (group, name)


def tables_in(folder):
    return {x.relative_to(folder): x.read_text(encoding="utf-8") for x in folder.glob("*/*")}


def assert_same_text(found, expected, label):
    """Word for word, except for the last bits of a number that is written with all its digits."""
    long_number = re.compile(r"-?\d+\.\d{10,}(?:e[-+]\d+)?")
    assert long_number.sub("#", found) == long_number.sub("#", expected), label
    numbers = [list(map(float, long_number.findall(text))) for text in (found, expected)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-12), label


def title_and_results(latex):
    """The first line of a LaTeX table, and the numbers in its columns of results, row by row."""
    title = latex.split("\n")[0]
    _, *rows = re.findall(r"^(?!%|\\hline|\\multicolumn)(.*) \\\\", latex, re.MULTILINE)
    labels = re.search(r"\\begin\{tabular\}\{(l*)", latex)[1]
    results = [" ".join(row.split(" & ")[len(labels) :]) for row in rows]
    plain = [re.sub(r" \\times 10\^\{(-?\d+)\}", r"e\1", row) for row in results]
    numbers = [re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?|fixed", row) for row in plain]
    return title, [[x if x == "fixed" else float(x) for x in row] for row in numbers if row]


@pytest.mark.parametrize("kind", KINDS)
def test_a_pinned_store_gives_the_pinned_tables(pinned, kind):
    found = tables_in(argand.export(argand.load(pinned / kind / "analysis.toml")))
    expected = tables_in(pinned / "expected" / kind / "results-export")
    assert len(expected) >= 10
    added = re.compile(r"amplitude_covariance|moment_information|knot_covariance_\d")
    assert {name for name in found if not added.fullmatch(name.stem)} == expected.keys()
    for name, text in expected.items():
        if name.suffix == ".tex":  # names and powers of ten are typeset since
            assert title_and_results(found[name]) == title_and_results(text), name
        else:
            assert_same_text(found[name], text, name)


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("kind", ["three-pion", "eta-pi", "dalitz", "dalitz-bins"])
def test_a_pinned_stage_2_is_recognised_by_the_checksum_of_its_input(pinned, tmp_path, kind):
    folder = shutil.copytree(pinned / kind, tmp_path / kind)
    before = argand.open(folder / "results.zarr").load()
    fit = argand.fit_resonances(argand.load(folder / "analysis.toml"), before["stage1"])
    assert fit.attrs["settings"] == before["stage2"].attrs["settings"]
    assert set(argand.open(folder / "results.zarr").children) == set(before.children)
