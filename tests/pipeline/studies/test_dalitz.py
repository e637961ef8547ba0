"""The studies of a Dalitz fit."""

import pytest
from support.commands import SERIAL
from support.results import require_valid_hepdata, stored_group

import argand
from argand.examples.catalogue import write_example


@pytest.mark.slow
def test_every_study_runs_on_a_dalitz_fit(tmp_path, command):
    path = write_example("cleo-qmipwa", tmp_path)
    changes = {
        "events = 140_793": "events = 30_000",
        "starts = 8": "starts = 1",
        "count = 26": "count = 9",
        '"magnitude_phase"': '"spline"',
        "starts = 20": "starts = 3",
    }
    text = (
        path.read_text()
        + "\n[bootstrap]\nreplicas = 20\n\n[variants.radius]\nreaction.parent_radius = 4\n"
    )
    for old, new in changes.items():
        text = text.replace(old, new)
    path.write_text(text)
    assert command("run", path, *SERIAL)[0] == 0
    spread = stored_group(path, "bootstrap").sel(parameter=["kappa.imag", "K*(892).fit_fraction"])
    assert spread["error"].values == pytest.approx(spread["fit_error"].values, rel=0.6)
    assert (
        0 < abs(stored_group(path, "systematics")["shift"].sel(parameter="kappa.real").item()) < 0.1
    )
    found = argand.profile(argand.load(path), "K2*(1430).magnitude", points=3)
    assert float(found["upper"] - found["lower"]) == pytest.approx(
        2 * float(found["error"]), rel=0.15
    )
    require_valid_hepdata(argand.export(argand.load(path)))
