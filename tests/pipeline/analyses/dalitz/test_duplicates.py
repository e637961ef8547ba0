"""Duplicated events in a Dalitz plot."""

import numpy as np
import pytest
from support.lab_events import analysis_of, pick

from argand.analyses.dalitz.samples import read_samples, sample_remarks

DALITZ = """
[reaction]
type = "dalitz"
parent = "D+"
final_state = ["K-", "pi+", "pi+"]

[events.data]
path = "data*.npz"

[components.NR]
shape = "constant"
magnitude = 1
phase = 0
"""


def plot_events(size, digits=16):
    """A part of the Dalitz plot, with a narrow band."""
    rng = np.random.default_rng(8)
    band = np.where(rng.random(size) < 0.3, rng.normal(1.3, 0.005, size), rng.uniform(1, 1.6, size))
    return {"m12_sq": band.round(digits), "m13_sq": rng.uniform(1, 1.6, size).round(digits)}


def remarks_of(folder, files, keys):
    return "\n".join(sample_remarks(*read_samples(analysis_of(folder, DALITZ, files, keys))))


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("size", "digits"), [(300, 2), (20_000, 2), (3000, 3), (100_000, 3)])
def test_rounded_dalitz_variables_coincide_by_chance(tmp_path, size, digits):
    events = plot_events(size, digits)
    files = {"data": pick(events, slice(size // 2)), "side": pick(events, slice(size // 2, None))}
    keys = {"events.background": {"path": "side.npz", "weight": 0.1}}
    assert not remarks_of(tmp_path, files, keys)


@pytest.mark.parametrize("digits", [3, 16])
def test_duplicates_in_a_dalitz_plot(tmp_path, digits):
    events = plot_events(4000, digits) | {"event": np.arange(4000)}
    single = {name: x.astype("f4") for name, x in pick(events, slice(2000)).items()}
    files = {"data1": events, "data2": single}
    assert "events.data: about 3" in remarks_of(tmp_path / "twice", files, {})
    assert not remarks_of(tmp_path / "tied", files, {"events.data.event_id": "event"})
    kernel = {"shape": "kernel", "signal_fraction": 0.9, "sample": "side.npz"}
    text = remarks_of(tmp_path / "map", {"data": events, "side": single}, {"background": kernel})
    assert "have duplicates in background.sample" in text
