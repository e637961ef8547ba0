"""Write the tutorial's ROOT files into the current folder. All their events are simulated.

argand draws the events from the models below. This script then stores them as an experiment
would: in trees with names of its own, in single precision and in MeV.
"""

import tempfile
from pathlib import Path

import numpy as np
import uproot

import argand

MEV_PER_GEV = 1000
JUNK_EVENTS = 4000  # badly reconstructed events among the data, which a cut should remove

# The true resonances. A coupling is [magnitude, degrees] in each t′ bin; ours are invented.
THREE_PION_TRUTH = """
tprime = [[0.1, 0.3], [0.3, 0.7]]

[resonances."a2(1320)"]
shape = "breit_wigner"
mass = 1.318
width = 0.107
waves = ["2++ 1+ rho(770) pi D"]

[resonances."pi2(1670)"]
shape = "breit_wigner"
mass = 1.670
width = 0.260
waves = ["2-+ 0+ f2(1270) pi S", "2-+ 0+ rho(770) pi F"]

[waves."1++ 0+ rho(770) pi S"]
nonresonant = {shape = "simple", c0 = 2}

[couplings]
"1++ 0+ rho(770) pi S".nonresonant = [[300, 0], [200, 0]]
"2++ 1+ rho(770) pi D"."a2(1320)" = [[400, -20], [400, -10]]
"2-+ 0+ f2(1270) pi S"."pi2(1670)" = [[600, -60], [480, -50]]
"2-+ 0+ rho(770) pi F"."pi2(1670)" = [[600, 60], [480, 70]]
"""

THREE_PION_SIMULATION = """
[reaction]
type = "diffractive"

[events]
data = "data.npz"
accepted = "accepted.npz"
generated = "generated.npz"

[simulate]
truth = "truth.toml"
events = 50_000
generated = 250_000
flat = 0.05

[stage1]
mass = {range = [1.1, 1.9], bins = 20}
tprime = {edges = [0.1, 0.3, 0.7]}
waves = [
    "1++ 0+ rho(770) pi S",
    "2++ 1+ rho(770) pi D",
    "2-+ 0+ f2(1270) pi S",
    "2-+ 0+ rho(770) pi F",
    "flat",
]
"""

DALITZ_SIMULATION = """
[reaction]
type = "dalitz"
parent = "D+"
final_state = ["K-", "pi+", "pi+"]

[events]
data = "data.npz"

[simulate]
events = 10_000

[components."K*(892)"]
shape = "breit_wigner"
pair = [1, 2]
spin = 1
mass = 0.896
width = 0.050
magnitude = 1
phase = 0

[components."K0*(1430)"]
shape = "breit_wigner"
pair = [1, 2]
spin = 0
mass = 1.430
width = 0.270
magnitude = 3
phase = 50

[components.nonresonant]
shape = "constant"
magnitude = 6
phase = -20
"""

Arrays = dict[str, np.ndarray]


def simulate(config: str, seed: int) -> dict[str, Arrays]:
    """Return the arrays of each sample that `config` simulates, by the sample's name."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "truth.toml").write_text(THREE_PION_TRUTH)
        Path(folder, "analysis.toml").write_text(config)
        analysis = argand.load(Path(folder, "analysis.toml"), {"seed": seed})
        return {path.stem: dict(np.load(path)) for path in argand.simulate(analysis)}


def momentum_branches(events: Arrays) -> Arrays:
    """Return branches like `pip_px` in MeV, from four-vectors (E, px, py, pz) in GeV."""
    particles = {
        "beam": events["beam"],
        "pim1": events["final"][:, 0],
        "pim2": events["final"][:, 1],
        "pip": events["final"][:, 2],
    }
    branches = {}
    for particle, vectors in particles.items():
        for component, values in zip(["E", "px", "py", "pz"], vectors.T, strict=True):
            branches[f"{particle}_{component}"] = MEV_PER_GEV * values
    return branches


def write_tree(path: str, tree: str, branches: Arrays) -> None:
    """Write a ROOT file with one TTree of single-precision branches."""
    with uproot.recreate(path) as file:
        file.mktree(tree, dict.fromkeys(branches, "float32"))
        file[tree].extend(branches)
        print(f"{path}: {file[tree].num_entries} simulated events")


def write_three_pions() -> None:
    """Write data, accepted and generated events of π⁻p → π⁻π⁻π⁺p."""
    rng = np.random.default_rng(1)
    samples = simulate(THREE_PION_SIMULATION, seed=1)

    signal = momentum_branches(samples["data"])
    signal["vertex_chi2"] = rng.chisquare(3, len(signal["beam_E"]))

    # The junk has no structure in its angles, and mostly a poor vertex.
    phase_space = momentum_branches(simulate(THREE_PION_SIMULATION, seed=2)["accepted"])
    chosen = rng.choice(len(phase_space["beam_E"]), JUNK_EVENTS, replace=False)
    junk = {name: values[chosen] for name, values in phase_space.items()}
    junk["vertex_chi2"] = rng.uniform(0, 100, JUNK_EVENTS)

    data = {name: np.concatenate([signal[name], junk[name]]) for name in signal}
    write_tree("data.root", "events", data)

    accepted = momentum_branches(samples["accepted"])
    accepted["vertex_chi2"] = rng.chisquare(3, len(accepted["beam_E"]))
    write_tree("mc_accepted.root", "events", accepted)
    write_tree("mc_generated.root", "truth", momentum_branches(samples["generated"]))


def write_dalitz() -> None:
    """Write decays D⁺ → K⁻π⁺π⁺ as two squared Kπ masses in MeV²."""
    events = simulate(DALITZ_SIMULATION, seed=1)["data"]
    branches = {
        "m2_Kpi1": MEV_PER_GEV**2 * events["m12_sq"],
        "m2_Kpi2": MEV_PER_GEV**2 * events["m13_sq"],
    }
    write_tree("d_decays.root", "DecayTree", branches)


if __name__ == "__main__":
    write_three_pions()
    write_dalitz()
