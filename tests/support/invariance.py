"""Comparing the results of one analysis that is written down in two ways.

Each kind of analysis gives its numbers by plain labels, with the power of the weights' scale taken
out. A rewriting must reproduce them to a small part of their errors. Set REWRITINGS=30 in the
environment to try more than the usual two.
"""

import os
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from hypothesis import Phase, settings

import argand
from support.rewritings import Rewriting, run

SEEDED = settings(
    max_examples=int(os.environ.get("REWRITINGS", 2)),
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
)
TOLERANCE = 0.03  # of an error


class Numbers(dict):
    """By label: some values, and the scale on which they must agree."""

    def add(self, label, values, errors):
        self[label] = np.asarray(values, float), np.asarray(errors, float)

    def measured(self, label, values, errors, *, scale=1.0):
        self.add(label, values / scale, errors / scale)
        self.add(f"error of {label}", errors / scale, errors / scale)

    def fit(self, label, result, names):
        assert result["status"] == "ok", result["message"].item()
        own = result.sel(parameter=names)
        self.measured(label, own["value"].values, own["error"].values)
        self.add(f"χ² of {label}", [result["chi2"], result["ndf"]], 3)
        shown = str(argand.describe(result))
        assert all(name in shown for name in names)

    def cells(self, waves, names, scale):
        assert np.isin(waves["status"], ["ok", "flat_direction"]).all()
        for i, name in enumerate(names):
            found = argand.observables.intensity(waves, name)
            self.measured(
                f"intensity {i}", found["value"].values, found["error"].values, scale=scale
            )
        coherence = argand.observables.overlap(waves, *names[:2])
        self.measured("overlap", coherence["value"].values, coherence["error"].values, scale=scale)

    def studies(self, analysis, client, names):
        """The profile of the first parameter, and the bootstrap and the variants of all."""
        scan = argand.profile(analysis, names[0], points=3, client=client)
        self.add("MINOS", [scan["lower"], scan["upper"]], scan["error"])
        shifts = argand.fit_variants(analysis, client=client).sel(parameter=names)
        assert shifts["status"] == "ok", shifts["message"].item()
        self.add("shifts", shifts["shift"].sortby("variant"), shifts["error"])
        if analysis.config.bootstrap:
            replicas = argand.bootstrap(analysis, client=client).sel(parameter=names)
            assert replicas["status"] == "ok"
            self.add("replicas", replicas["replica_value"], 3 * replicas["fit_error"])

    def refit(self, analysis, client, names):
        result = argand.refit(analysis, client=client)
        assert result["status"] == "ok", result["message"].item()
        own = result.sel(parameter=names)
        self.measured("refit", own["value"].values, own["error"].values)

    def comparison(self, analysis, client):
        tests = argand.compare(analysis, client=client).sortby("hypothesis")
        assert tests["status"] == "ok", tests["message"].item()
        self.add("comparison", [tests["delta"], tests["delta_ndf"]], 3)

    def toys(self, analysis, client, names):
        """Each toy's results, and so its events, which follow from the fit and the seed."""
        toys = argand.fit_toys(analysis, client=client).sel(parameter=names).isel(fit=-1)
        assert (toys["toy_status"] == "ok").all()
        self.measured("toys", toys["toy_value"].values, toys["toy_error"].values)


def compare(kind, step, how):
    expected = _plain(kind, step)
    with tempfile.TemporaryDirectory() as folder:
        found = run(partial(step, how), kind, Path(folder), how)
    assert found.keys() == expected.keys()
    for label, (values, errors) in expected.items():
        distance = np.abs(found[label][0] - values)
        assert (distance <= TOLERANCE * errors + 1e-9).all(), (label, found[label][0], values)


@cache
def _plain(kind, step):
    with tempfile.TemporaryDirectory() as folder:
        return run(partial(step, Rewriting()), kind, Path(folder), Rewriting())
