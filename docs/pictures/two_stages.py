"""Draw two_stages.png, the picture of concepts.md. It is a sketch: no point comes from a fit."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

EVENTS, MARKED, MODEL = "0.45", "tab:blue", "tab:red"  # colours

MASS_EDGES = np.linspace(1.0, 1.64, 17)  # GeV
TPRIME_EDGES = np.array([0.1, 0.3, 0.7])  # GeV²
MARKED_BIN = 6
A2 = (1.32, 0.11)  # mass and width in GeV

D_MASS, KAON_MASS, PION_MASS = 1.870, 0.494, 0.140  # GeV
KNOTS = np.linspace(0.5, 2.9, 13)  # GeV²
MARKED_KNOT = 6
K0_STAR = (1.43, 0.27)  # mass and width in GeV

INTENSITY_ERROR = 0.04  # as a part of the peak
PHASE_ERROR = 7  # degrees


def breit_wigner(s: np.ndarray, mass: float, width: float) -> np.ndarray:
    """Return the amplitude at the squared masses `s`, with a magnitude of 1 at its peak."""
    return mass * width / (mass**2 - s - 1j * mass * width)


def draw_cells(ax: Axes, rng: np.random.Generator) -> None:
    """Draw events in mass and t′, under the grid of cells."""
    mass = rng.uniform(MASS_EDGES[0], MASS_EDGES[-1], 4000)
    density = 0.2 + 0.8 * np.abs(breit_wigner(mass**2, *A2)) ** 2
    mass = mass[rng.random(len(mass)) < density]
    tprime = TPRIME_EDGES[0] + rng.exponential(0.22, len(mass))
    ax.plot(mass, tprime, ".", color=EVENTS, markersize=2)
    ax.vlines(MASS_EDGES, TPRIME_EDGES[0], TPRIME_EDGES[-1], color="black", linewidth=0.5)
    ax.hlines(TPRIME_EDGES, MASS_EDGES[0], MASS_EDGES[-1], color="black", linewidth=0.5)
    low, high = MASS_EDGES[MARKED_BIN : MARKED_BIN + 2]
    ax.fill_between([low, high], *TPRIME_EDGES[:2], color=MARKED, alpha=0.5, zorder=3)
    label(ax, "one cell", (low, 0.22), (0.04, 0.5))
    ax.set(xlim=MASS_EDGES[[0, -1]], ylim=TPRIME_EDGES[[0, -1]], xlabel="mass", ylabel="t′")


def draw_dalitz_plot(ax: Axes, rng: np.random.Generator) -> None:
    """Draw decays D⁺ → K⁻π⁺π⁺ in their two squared Kπ masses, with a line at each knot."""
    lowest, highest = (KAON_MASS + PION_MASS) ** 2, (D_MASS - PION_MASS) ** 2
    s12, s13 = rng.uniform(lowest, highest, (2, 12000))
    # The kaon and the second pion in the rest frame of the first pair give the boundary.
    kaon_energy = (s12 + KAON_MASS**2 - PION_MASS**2) / (2 * np.sqrt(s12))
    pion_energy = (D_MASS**2 - s12 - PION_MASS**2) / (2 * np.sqrt(s12))
    momenta = np.sqrt((kaon_energy**2 - KAON_MASS**2) * (pion_energy**2 - PION_MASS**2))
    centre = KAON_MASS**2 + PION_MASS**2 + 2 * kaon_energy * pion_energy
    inside = np.abs(s13 - centre) < 2 * momenta
    density = np.abs(breit_wigner(s12, *K0_STAR) + breit_wigner(s13, *K0_STAR)) ** 2 / 3
    kept = inside & (rng.random(len(s12)) < density)
    ax.plot(s12[kept], s13[kept], ".", color=EVENTS, markersize=2)
    ax.vlines(KNOTS, lowest, highest, color="black", linewidth=0.5, linestyle=":")
    ax.axvline(KNOTS[MARKED_KNOT], color=MARKED, linewidth=2.5)
    label(ax, "one knot", (KNOTS[MARKED_KNOT], 2.5), (0.68, 0.88))
    ax.set(ylim=(lowest, highest), xlabel="m² of one pair", ylabel="m² of another pair")


def label(ax: Axes, text: str, point: tuple[float, float], place: tuple[float, float]) -> None:
    """Point at `point`, in data coordinates, from a text at `place`, in parts of the axes."""
    ax.annotate(
        text,
        point,
        place,
        textcoords="axes fraction",
        color=MARKED,
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 2},
        arrowprops={"arrowstyle": "->", "color": MARKED},
    )


def draw_points(ax: Axes, x: np.ndarray, y: np.ndarray, error: float, marked: int) -> None:
    """Draw the results of stage 1, of which one stands out."""
    ax.errorbar(x, y, error, fmt="o", color="black", markersize=3, linewidth=0.8)
    ax.plot(x[marked], y[marked], "o", color=MARKED, markersize=8, zorder=3)


def draw_binned_stages(axes: dict[str, Axes], rng: np.random.Generator) -> None:
    """Draw a wave's intensity and phase in each mass bin, without and with a resonance."""
    centres = (MASS_EDGES[:-1] + MASS_EDGES[1:]) / 2
    true = breit_wigner(centres**2, *A2)
    intensity = rng.normal(np.abs(true) ** 2, INTENSITY_ERROR)
    phase = rng.normal(np.angle(true, deg=True), PHASE_ERROR)
    for top, bottom in [("rho", "rho phase"), ("fit", "fit phase")]:
        draw_points(axes[top], centres, intensity, INTENSITY_ERROR, MARKED_BIN)
        draw_points(axes[bottom], centres, phase, PHASE_ERROR, MARKED_BIN)
        axes[top].set(ylabel="intensity")
        axes[bottom].set(xlabel="mass", ylabel="phase")
    label(axes["rho"], "that cell", (centres[MARKED_BIN], intensity[MARKED_BIN]), (0.04, 0.75))
    mass = np.linspace(centres[0], centres[-1], 200)
    curve = breit_wigner(mass**2, *A2)
    axes["fit"].plot(mass, np.abs(curve) ** 2, color=MODEL)
    axes["fit phase"].plot(mass, np.angle(curve, deg=True), color=MODEL)


def draw_dalitz_stages(axes: dict[str, Axes], rng: np.random.Generator) -> None:
    """Draw a binned wave's magnitude and phase at each knot, without and with a resonance."""
    true = breit_wigner(KNOTS, *K0_STAR)
    magnitude = rng.normal(np.abs(true), INTENSITY_ERROR)
    phase = rng.normal(np.angle(true, deg=True), PHASE_ERROR)
    for top, bottom in [("knots", "knots phase"), ("pole", "pole phase")]:
        draw_points(axes[top], KNOTS, magnitude, INTENSITY_ERROR, MARKED_KNOT)
        draw_points(axes[bottom], KNOTS, phase, PHASE_ERROR, MARKED_KNOT)
        axes[top].set(ylabel="magnitude")
        axes[bottom].set(xlabel="m² of the pair", ylabel="phase")
    label(axes["knots"], "that knot", (KNOTS[MARKED_KNOT], magnitude[MARKED_KNOT]), (0.04, 0.75))
    s = np.linspace(KNOTS[0], KNOTS[-1], 200)
    curve = breit_wigner(s, *K0_STAR)
    axes["pole"].plot(s, np.abs(curve), color=MODEL)
    axes["pole phase"].plot(s, np.angle(curve, deg=True), color=MODEL)


def draw_arrow(ax: Axes, text: str) -> None:
    """Fill a gap between two panels with an arrow to the right, and its name."""
    ax.axis("off")
    ax.annotate("", (1, 0.5), (0, 0.5), arrowprops={"width": 3, "color": "black"})
    ax.text(0.5, 0.57, text, ha="center", fontweight="bold")


def main() -> None:
    """Write the picture beside this script."""
    rng = np.random.default_rng(1)
    figure = Figure(figsize=(11, 6.8), layout="constrained")
    upper, lower = figure.subfigures(2, hspace=0.06)
    widths = [3, 0.8, 3, 0.8, 3]

    upper.suptitle("A binned analysis", x=0.005, ha="left", fontweight="bold", fontsize=13)
    binned = upper.subplot_mosaic(
        [["events", "1", "rho", "2", "fit"], ["events", "1", "rho phase", "2", "fit phase"]],
        width_ratios=widths,
    )
    draw_cells(binned["events"], rng)
    draw_binned_stages(binned, rng)
    binned["events"].set_title("Events, sorted into cells")
    binned["rho"].set_title("ρ in each cell,\nwith no resonance assumed")
    binned["fit"].set_title("Resonances:\nmasses and widths", color=MODEL)

    lower.suptitle("A Dalitz plot", x=0.005, ha="left", fontweight="bold", fontsize=13)
    dalitz = lower.subplot_mosaic(
        [["events", "1", "knots", "2", "pole"], ["events", "1", "knots phase", "2", "pole phase"]],
        width_ratios=widths,
    )
    draw_dalitz_plot(dalitz["events"], rng)
    draw_dalitz_stages(dalitz, rng)
    dalitz["events"].set_title("Events, all in one fit")
    dalitz["knots"].set_title("A wave at each knot,\nwith no resonance assumed")
    dalitz["pole"].set_title("Resonances:\nmasses and widths", color=MODEL)

    for row in [binned, dalitz]:
        draw_arrow(row["1"], "Stage 1")
        draw_arrow(row["2"], "Stage 2")
        for ax in row.values():
            ax.set(xticks=[], yticks=[])
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=80)


if __name__ == "__main__":
    main()
