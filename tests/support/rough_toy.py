"""Simulated B⁺ → K⁺π⁻π⁺ under rough maps and vetoes, in NumPy alone and with nothing of argand's.

A point is s = m²(K⁺π⁻) and t = m²(K⁺π⁺), in GeV².
"""

import numpy as np

B, KAON, PION = 5.27941, 0.493677, 0.13957
TOTAL = B**2 + KAON**2 + 2 * PION**2
S_RANGE = (KAON + PION) ** 2, (B - PION) ** 2
U_RANGE = (2 * PION) ** 2, (B - KAON) ** 2
# By name: the pair, the pole in √s, and the coupling.
POLES = {
    "K": ([1, 2], 0.9 - 0.025j, 0.8 + 0j),
    "f": ([2, 3], 0.98 - 0.04j, 0.5 + 0.6j),
    "chi": ([2, 3], 3.41 - 0.006j, -0.2 + 0.15j),
}
CONSTANT = 0.5 - 0.3j
VETOES = {
    "D0": {"pair": [1, 2], "mass": [1.756, 1.931]},
    "J/psi": {"pair": [2, 3], "mass": [3.019, 3.179]},
    "psi(2S)": {"pair": [2, 3], "mass": [3.627, 3.747]},
}
ABSENT = {
    "shape": "pole",
    "pair": [1, 2],
    "real": 1.718,
    "imag": -0.16,
    "re": {"start": 0.01},
    "im": {"start": 0.01},
}


def cosine(s, t, a, b, c):
    """cos θ from a to c in the frame of (a, b), from m²(ab), m²(ac) and the three masses."""
    energy_a = (s + a * a - b * b) / (2 * np.sqrt(s))
    energy_c = (B * B - s - c * c) / (2 * np.sqrt(s))
    momenta = np.sqrt(np.abs((energy_a**2 - a * a) * (energy_c**2 - c * c)))
    return (a * a + c * c + 2 * energy_a * energy_c - t) / (2 * momenta)


def square_plot(s, t):
    """m′ and θ′ of the pair K⁺π⁻."""
    low, high = np.sqrt(S_RANGE)
    mass = np.arccos(2 * (np.sqrt(s) - low) / (high - low) - 1) / np.pi
    return mass, np.arccos(np.clip(cosine(s, t, KAON, PION, PION), -1, 1)) / np.pi


def uniform(rng, size):
    """About half of `size` points (2, n), uniform over the plot."""
    s, t = rng.uniform(*S_RANGE, (2, size))
    return np.array([s, t])[:, np.abs(cosine(s, t, KAON, PION, PION)) < 1]


def from_square_plot(mass, theta):
    """The points (2, n) at m′ and θ′."""
    low, high = np.sqrt(S_RANGE)
    s = (low + (high - low) * (1 + np.cos(np.pi * mass)) / 2) ** 2
    at_0, at_1 = cosine(s, 0, KAON, PION, PION), cosine(s, 1, KAON, PION, PION)
    return np.array([s, (np.cos(np.pi * theta) - at_0) / (at_1 - at_0)])


def look_up(table, s, t):
    """The value of a histogram as the config gives it: of the square plot, or of m12² and m23²."""
    values = np.array(table["values"])
    if "axes" in table:
        x = (s - S_RANGE[0]) / np.ptp(S_RANGE)
        y = (TOTAL - s - t - U_RANGE[0]) / np.ptp(U_RANGE)
    else:
        x, y = square_plot(s, t)
    x, y = x * values.shape[0], y * values.shape[1]
    if not table.get("interpolate"):
        return values[x.astype(int), np.minimum(y.astype(int), values.shape[1] - 1)]
    x, y = np.clip(x - 0.5, 0, values.shape[0] - 1), np.clip(y - 0.5, 0, values.shape[1] - 1)
    i, k = np.minimum(x.astype(int), len(values) - 2), np.minimum(y.astype(int), len(values.T) - 2)
    below = values[i, k] + (x - i) * (values[i + 1, k] - values[i, k])
    above = values[i, k + 1] + (x - i) * (values[i + 1, k + 1] - values[i, k + 1])
    return below + (y - k) * (above - below)


def kept(s, t, vetoes, edge_cut=1.0):
    """Whether each point passes the vetoes and the edge cut."""
    u = TOTAL - s - t
    passed = np.ones(len(s), bool)
    for veto in vetoes.values():
        mass = np.sqrt(s if veto["pair"] == [1, 2] else u)
        passed &= (mass < veto["mass"][0]) | (mass > veto["mass"][1])
    for angle in ((s, t, KAON, PION, PION), (t, s, KAON, PION, PION), (u, s, PION, PION, KAON)):
        passed &= np.abs(cosine(*angle)) <= edge_cut
    return passed


def intensity(s, t):
    amplitude = CONSTANT
    for pair, pole, coupling in POLES.values():
        amplitude = amplitude + coupling / (pole**2 - (s if pair == [1, 2] else TOTAL - s - t))
    return np.abs(amplitude) ** 2


def signal(rng, size, efficiency, vetoes, edge_cut=1.0):
    """Exactly `size` points (2, n). The peaks are drawn apart, since they tower over the rest."""
    parts, found = [], 0
    while found < size:
        for low, high, candidates in ((0, 6, 100_000), (6, 800, 13_233_333)):
            s, t = uniform(rng, candidates) if low == 0 else _near_peaks(rng, candidates)
            chance = intensity(s, t) * look_up(efficiency, s, t) / np.max(efficiency["values"])
            assert chance.max() < 800
            accepted = (rng.uniform(low, high, len(s)) < chance) & kept(s, t, vetoes, edge_cut)
            parts.append([s[accepted], t[accepted]])
            found += accepted.sum()
    return rng.permutation(np.hstack(parts), axis=1)[:, :size]


def _near_peaks(rng, size):
    """Those of `uniform(rng, size)` that lie in bands outside which the intensity stays below 6."""
    bands, side = [], np.ptp(S_RANGE)
    for in_s, low, high in ((True, S_RANGE[0], 1.5), (False, U_RANGE[0], 1.6), (False, 11.4, 11.9)):
        count = rng.poisson(size * (high - low) / side)
        own, t = rng.uniform(low, high, count), rng.uniform(*S_RANGE, count)
        s = own if in_s else TOTAL - own - t
        new = (s > (S_RANGE[0] if in_s else 1.5)) & (s < S_RANGE[1])
        bands.append([s[new], t[new]])
    s, t = np.hstack(bands)
    return np.array([s, t])[:, np.abs(cosine(s, t, KAON, PION, PION)) < 1]


def background(rng, size, table, vetoes, edge_cut=1.0):
    """Exactly `size` points (2, n) that follow a histogram of events over the square plot."""
    values = np.array(table["values"])
    bins = rng.choice(values.size, 5 * size, p=values.ravel() / values.sum())
    square = np.array(np.unravel_index(bins, values.shape)) + rng.random((2, len(bins)))
    points = from_square_plot(*(square / np.array(values.shape)[:, None]))
    return points[:, kept(*points, vetoes, edge_cut)][:, :size]


def mixed(rng, signals=6000, backgrounds=6000):
    """Points, and each one's chance to be signal, from a Gaussian peak on a flat mass spectrum."""
    points = np.hstack(
        [signal(rng, signals, {"values": [[1.0]]}, {}), uniform(rng, 3 * backgrounds)]
    )
    mass = np.r_[rng.normal(0, 1, signals), rng.uniform(-6, 6, backgrounds)]
    peak = signals * np.exp(-(mass**2) / 2) / np.sqrt(2 * np.pi)
    return points[:, : len(mass)], peak / (peak + backgrounds / 12)


def s_weights(chance):
    """Those of the signal, after Pivk and Le Diberder, physics/0402083."""
    parts = np.array([chance / chance.sum(), (1 - chance) / (1 - chance).sum()])
    return np.linalg.inv(parts @ parts.T)[0] @ parts


def rough_map(rng, bins, **keys):
    """The config table of a histogram whose bins scatter by up to 30 %."""
    return {"shape": "histogram", "values": rng.uniform(0.7, 1.3, (bins, bins)).tolist(), **keys}


def write_analysis(folder, points, **columns):
    """Write the events and the true model, with every coupling but the first floating."""
    np.savez(folder / "data.npz", m12_sq=points[0], m13_sq=points[1], **columns)
    lines = [
        "[reaction]",
        'type = "dalitz"',
        'parent = "B+"',
        'final_state = ["K+", "pi-", "pi+"]',
        f'masses = {{"B+" = {B}, "K+" = {KAON}, "pi+" = {PION}, "pi-" = {PION}}}',
        "[events]",
        'data = "data.npz"',
        "[stage1]",
        "starts = 1",
        "[components.NR]",
        'shape = "constant"',
        f"re = {{start = {CONSTANT.real}}}",
        f"im = {{start = {CONSTANT.imag}}}",
    ]
    for name, (pair, pole, coupling) in POLES.items():
        lines += [f"[components.{name}]", 'shape = "pole"', f"pair = {pair}"]
        lines += [f"real = {pole.real}", f"imag = {pole.imag}"]
        for key, value in (("re", coupling.real), ("im", coupling.imag)):
            lines.append(f"{key} = {value}" if name == "K" else f"{key} = {{start = {value}}}")
    (folder / "analysis.toml").write_text("\n".join(lines))
    return folder / "analysis.toml"


def pulls(fit):
    """(fitted − true)/error of the six floating couplings."""
    couplings = {"NR": CONSTANT, "f": POLES["f"][2], "chi": POLES["chi"][2]}
    part = fit.sel(parameter=[f"{name}.{key}" for name in couplings for key in ("re", "im")])
    truth = np.array(list(couplings.values())).view(float)
    return (part["value"].values - truth) / part["error"].values
