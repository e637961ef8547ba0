"""No fit to published waves may depend on how it is written down. The waves are made up."""

from dataclasses import replace

import pytest
from hypothesis import given
from support import published
from support.invariance import SEEDED, Numbers, compare
from support.rewritings import REWRITINGS

import argand


def table(folder, how, stem, meson, seed):
    """The file of one channel, with its rows in any order and its intensities in any unit."""
    rows = [x for x in published.rows(published.amplitudes(meson), seed=seed) if x["mass"] > 1.2]
    for row in rows:
        row["intensity"] *= how.scale
        row["intensity_error"] *= how.scale
    return published.write_rows(folder / f"{stem}.csv", how.shuffled(rows))


def two_channels(folder, how):
    reaction = {"type": "two_pseudoscalars", "beam": "pi-", "beam_momentum": 190.0}
    reaction |= {"final_state": ["eta", "pi-"], "frame": "gottfried_jackson"}
    channels = {
        how.label(0): {"input": table(folder, how, "eta", published.ETA, 1)},
        how.label(1): {
            "reaction": {"final_state": ["eta'(958)", "pi-"]},
            "input": table(folder, how, "prime", published.ETA_PRIME, 2),
        },
    }
    a2 = {"mass": {"start": 1.3}, "width": {"start": 0.12}, "waves": ["D1+"]}
    pi1 = {"mass": {"start": 1.55}, "width": {"start": 0.3}, "waves": ["P1+"]}
    return {
        "reaction": reaction,
        "stage2": {
            "starts": 4,
            "channels": how.table(channels),
            "resonances": how.table({how.name(0): a2, how.name(1): pi1}),
        },
        "variants": {"a": {"stage2": {"bin_average": False}}},
        "hypotheses": {"a": {"stage2": {"resonances": {how.name(1): {"width": 0.33}}}}},
    }


def channel_results(how, analysis, client):
    found, fit = Numbers(), argand.fit_resonances(analysis, client=client)
    names = [f"{how.name(i)}.{key}" for i in range(2) for key in ("mass", "width")]
    found.fit("stage 2", fit, names)
    poles = fit.sel(resonance=[how.name(0), how.name(1)])
    found.measured("poles", poles["pole_mass"].values, poles["pole_mass_error"].values)
    found.studies(analysis, client, names)
    found.comparison(analysis, client)
    return found


@pytest.mark.slow
@SEEDED
@given(REWRITINGS)
def test_intensities_and_phases_of_two_channels(how):
    compare(two_channels, channel_results, replace(how, tasks=None))  # there is no stage 1 to stop
