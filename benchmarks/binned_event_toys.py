"""Pulls of binned fits with monte_carlo = "phase_space", and with several rows for each event.

    python benchmarks/binned_event_toys.py [phase_space] [event_id]

Each t′ bin of one 3π analysis is a toy. A pull is (fitted − true intensity) / error.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from pulls import report

import argand
from argand.physics.reaction import Reduced
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS

TOYS, EVENTS = 200, 2000
LOW, HIGH = 1.26, 1.30
WAVES = ["1++ 0+ rho(770) pi S", "2++ 1+ rho(770) pi D", "0-+ 0+ rho(770) pi P"]
TRUE = np.sqrt([0.5, 0.3, 0.2]) * np.exp(1j * np.array([0, 1.0, -2.0]))
TPRIME = np.linspace(0.1, 0.9, TOYS + 1)
REACTION = Diffractive(190.0, ISOBAR_SETS["compass"])
RNG = np.random.default_rng(1)


def uniform(size, low=LOW):
    """Masses and decays of plain phase space."""
    mass = RNG.uniform(low, HIGH, size)
    return mass, REACTION.generate(mass, RNG, {})


class Truth:
    """Draws events of the true amplitudes, and knows the intensities of `EVENTS` of them."""

    def __init__(self):
        psi = REACTION.amplitudes(uniform(2_000_000)[1], WAVES)[:, 0]
        self.couplings = TRUE / np.sqrt((np.abs(psi) ** 2).mean(axis=1))
        intensity = np.abs(self.couplings @ psi) ** 2
        self.ceiling = 1.05 * intensity.max()
        self.trials = EVENTS * self.ceiling / intensity.mean()
        self.intensities = EVENTS * np.abs(TRUE) ** 2 / intensity.mean()

    def draw(self):
        mass, decay = uniform(RNG.poisson(self.trials))
        intensity = np.abs(self.couplings @ REACTION.amplitudes(decay, WAVES)[:, 0]) ** 2
        kept = RNG.uniform(0, self.ceiling, len(mass)) < intensity
        return mass[kept], decay[kept]


def in_lab(toys):
    """The arrays of a file, from the masses and decays of each toy."""
    mass, decay = (np.concatenate(part) for part in zip(*toys, strict=True))
    tprime = np.repeat((TPRIME[1:] + TPRIME[:-1]) / 2, [len(toy[0]) for toy in toys])
    beam, final = REACTION.to_lab(Reduced(mass, tprime, decay), RNG, {})
    return {"beam": beam, "final": final}


def as_candidates(events):
    """Each event 1 to 3 times, with weights that sum to 1, in random order."""
    copies = RNG.integers(1, 4, len(events["beam"]))
    number = RNG.permutation(np.repeat(np.arange(len(copies)), copies))
    rows = {name: values[number] for name, values in events.items()}
    return rows | {"weight": 1 / copies[number], "event": number}


def fit(title, truth, files, keys):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for sample, arrays in files.items():
            np.savez(folder / f"{sample}.npz", **arrays)
        (folder / "analysis.toml").write_text('[reaction]\ntype = "diffractive"\n')
        stage1 = {"mass": {"edges": [LOW, HIGH]}, "tprime": {"edges": TPRIME.tolist()}}
        overrides = {"stage1": stage1 | {"waves": WAVES, "starts": 4}}
        overrides |= {f"events.{sample}.path": f"{sample}.npz" for sample in files}
        waves = argand.fit_waves(argand.load(folder / "analysis.toml", overrides | keys))
    good = waves["status"].values[:, 0] == "ok"
    fitted = np.einsum("taa->ta", waves["rho"].values[:, 0]).real
    print(f"{title}: {good.sum()} of {TOYS} toys are ok", flush=True)
    report(WAVES, ((fitted - truth.intensities) / waves["intensity_error"].values[:, 0])[good])


def phase_space(truth, data):
    drawn = {"events.monte_carlo": "phase_space"}
    fit("Phase space", truth, {"data": data}, drawn)
    few = drawn | {"stage1.phase_space_factor": 1}
    fit("As little of it as data", truth, {"data": data}, few)
    without = few | {"stage1.monte_carlo_errors": False}
    fit("The same, without its errors", truth, {"data": data}, without)
    noise, sideband = (
        in_lab([uniform(RNG.poisson(size), HIGH - 0.01) for _ in range(TOYS)])
        for size in (500, 1000)
    )
    files = {
        "data": {name: np.concatenate([data[name], noise[name]]) for name in data},
        "background": sideband,
    }
    fit("With 20 % background", truth, files, drawn | {"events.background.weight": 0.5})


def event_id(truth, data):
    generated = in_lab([uniform(6000) for _ in range(TOYS)])
    files = {
        "data": as_candidates(data),
        "accepted": as_candidates(generated),
        "generated": generated,
    }
    ids = {"events.data.event_id": "event", "events.accepted.event_id": "event"}
    fit("1 to 3 rows for each event, with event_id", truth, files, ids)
    fit("The same, with none for the data", truth, files, {"events.accepted.event_id": "event"})


if __name__ == "__main__":
    model = Truth()
    signal = in_lab([model.draw() for _ in range(TOYS)])
    for study in (phase_space, event_id):
        if study.__name__ in sys.argv[1:] or not sys.argv[1:]:
            study(model, signal)
