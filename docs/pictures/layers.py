"""Draw layers.png, the picture of developing.md, from the layers that pyproject.toml enforces."""

import tomllib
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

JOBS = {
    "cli": "the commands",
    "api": "the public functions",
    "studies": "bootstrap, variants, profiles, model studies",
    "reporting": "tables, the report, the export",
    "analyses": "for each kind: from a config to a fit, and into the store",
    "execution": "running tasks, and resuming",
    "observables": "public names",
    "plot": "figures",
    "config": "TOML, event files, parameters, plugins",
    "examples": "configs to start from",
    "simulation": "toy truth, detector and generators",
    "event_fit": "resonances fitted to events",
    "stage1_massindep": "fits to events",
    "stage2_resfit": "fits to the results of stage 1",
    "datasets": "what is on disk",
    "physics": "formulas",
    "fitting": "parameters, minimisers, errors",
    "arrays": "type names",
    "decorators": "marks of plugins",
    "errors": "bad input",
    "jit": "compiling kernels",
}
IN_PIPELINE, OUTSIDE = "#dbe9f6", "#fde8cd"  # colours
GAP = 0.06  # between two boxes, in their height


def main() -> None:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    contract = settings["tool"]["importlinter"]["contracts"][0]
    layers = [layer.split(" | ") for layer in contract["layers"] if layer != "__main__"]
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    ax = figure.add_subplot(xlim=(-1, 12), ylim=(len(layers), 0))
    ax.set_axis_off()
    for row, names in enumerate(layers):
        width = 12 / len(names)
        for place, name in enumerate(names):
            is_top_level = (ROOT / name).is_dir()
            corner = place * width + GAP, row + GAP
            colour = OUTSIDE if is_top_level else IN_PIPELINE
            ax.add_patch(Rectangle(corner, width - 2 * GAP, 1 - 2 * GAP, color=colour))
            middle = (place + 0.5) * width
            ax.text(middle, row + 0.36, name, ha="center", va="center", weight="bold")
            ax.text(middle, row + 0.7, JOBS[name], ha="center", va="center", size=9)
    ax.annotate("", (-0.3, len(layers) - 0.2), (-0.3, 0.2), arrowprops={"arrowstyle": "->"})
    ax.text(-0.6, len(layers) / 2, "may import", rotation=90, ha="center", va="center")
    figure.savefig(HERE / "layers.png", dpi=90)


if __name__ == "__main__":
    main()
