"""Ways to write down one and the same analysis, none of which may change its result."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import strategies as st

from argand.config.load import from_content
from argand.execution.executor import Executor

# Each looks like something that argand itself writes, or that a format gives a meaning to.
AWKWARD = [
    "a1[1260]",
    "x.phase",
    "S.re[0]",
    "b.coupling[0]",
    "c.branching.d",
    "phase space",
    "1++ 0+ sigma pi P",
    "1++ 0+ [pipi]S pi P",
    "at a limit",
    "Flat",
    "=1+$x_%",
    "ρ(770)⁰.mass",
]
LABELS = ["metadata", "z.phase", "0", "δ &", "Data"]  # of samples, which may hold no / or [


@dataclass(frozen=True)
class Rewriting:
    """The default changes nothing.

    `order` seeds the order of tables, waves, files and events. `scale` multiplies the data's
    weights, and `monte_carlo_scale` the others. `turn` is about the beam, in degrees. Stage 1 is
    stopped after `tasks` tasks, and goes on from a config with yet another order of its tables.
    """

    order: int | None = None
    names: tuple[str, ...] = ()
    files: int = 1
    scale: float = 1.0
    monte_carlo_scale: float = 1.0
    mev: bool = False
    turn: float = 0.0
    tasks: int | None = None
    reversed_tables: bool = False

    def name(self, i):
        return self.names[i] if self.names else f"name{i}"

    def label(self, i):
        return LABELS[(i + self.order) % len(LABELS)] if self.names else f"sample{i}"

    def shuffled(self, items):
        """A list in another order."""
        if self.order is None:
            return list(items)
        order = np.random.default_rng([self.order, len(items)]).permutation(len(items))
        if (order == np.arange(len(items))).all():
            order = order[::-1]
        return [items[i] for i in order]

    def table(self, entries):
        """A table with its keys in another order, which `reversed_tables` turns round."""
        items = self.shuffled(list(entries.items()))
        return dict(items[::-1] if self.reversed_tables else items)

    def source(self, folder, stem, arrays, *, data=True):
        """Write the events, and give the table that names their files."""
        size = len(next(iter(arrays.values())))
        arrays = {"weight": np.ones(size)} | arrays
        arrays["weight"] = arrays["weight"] * (self.scale if data else self.monte_carlo_scale)
        cosine, sine = np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))
        for key in arrays.keys() & {"beam", "final"}:
            arrays[key] = arrays[key] * (1000 if self.mev else 1)
            arrays[key][..., 1:3] = arrays[key][..., 1:3] @ [[cosine, sine], [-sine, cosine]]
        for key in arrays.keys() & {"m12_sq", "m13_sq"}:
            arrays[key] = arrays[key] * (1e6 if self.mev else 1)
        paths = [f"{stem}-{i}.npz" for i in range(self.files)]
        parts = np.array_split(self.shuffled(np.arange(size)), self.files)
        for path, rows in zip(paths, parts, strict=True):
            if not (folder / path).exists():
                np.savez(folder / path, **{key: values[rows] for key, values in arrays.items()})
        has_units = arrays.keys() & {"final", "m12_sq"}
        return {"path": self.shuffled(paths), "units": "MeV" if self.mev and has_units else "GeV"}


REWRITINGS = st.builds(
    Rewriting,
    order=st.integers(0, 1000),
    names=st.permutations(AWKWARD).map(tuple),
    files=st.integers(2, 3),
    scale=st.sampled_from([1e-6, 1e12, 0.1, 37.0]),
    monte_carlo_scale=st.sampled_from([1e9, 1e-7, 3.0]),
    mev=st.sampled_from([True, False]),
    turn=st.floats(20, 340),
    tasks=st.integers(1, 2),
)


class Stopping(Executor):
    """Is interrupted, as by Ctrl-C, once it has run so many tasks whose label starts like this."""

    def __init__(self, labels, tasks):
        super().__init__()
        self.labels, self.left = labels, tasks

    def each(self, label, *arguments):
        for finished in super().each(label, *arguments):
            yield finished
            self.left -= label.startswith(self.labels)
            if self.left == 0:
                raise KeyboardInterrupt


def run(step, kind, folder, how):
    """The result of `step(analysis, client)` for the analysis that `kind(folder, how)` gives.

    If `how` says so, it is interrupted in stage 1, and again in the first study.
    """
    stops = [Stopping("Stage 1", how.tasks), Stopping(("Profile", "Bootstrap"), 1)]
    for client in stops if how.tasks else []:
        with pytest.raises(KeyboardInterrupt):
            step(from_content(kind(folder, how), folder / "analysis.toml"), client)
        how = replace(how, reversed_tables=not how.reversed_tables)
    return step(from_content(kind(folder, how), folder / "analysis.toml"), Executor())
