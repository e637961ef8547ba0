"""From the content of a config to that of a toy: its constraints, its yields and its search."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from argand.config.common import Refit
from argand.config.load import Analysis
from argand.datasets.samples import labelled
from argand.stage1_massindep.start_count import most_starts

Content = dict[str, Any]  # a parsed TOML file

# A toy runs no studies, and shares neither a cache nor a cluster with its analysis.
_LEFT_OUT = "cache", "cluster", "bootstrap", "variants", "hypotheses", "compare", "toys"
_YIELDS = "signal_events", "events"
# The starts of a toy's fits beside the one from the truth, unless it gets the config's search.
_PLOT_STARTS = 1  # the config's own start values, and no random one
_CELL_STARTS = 2
_STAGE2_STARTS = 2
_REFIT_STARTS = 1  # the toy's own stage 2


class _Number(NamedTuple):
    """Where the content may have a parameter: at the `key` of a `table`."""

    group: str
    name: str
    table: Content
    key: str


def own_content(analysis: Analysis) -> Content:
    """A copy of the analysis's content, without what a toy has no use for."""
    return {key: deepcopy(x) for key, x in analysis.content.items() if key not in _LEFT_OUT}


def event_table(content: Content, sample: str) -> Content:
    """The table of a sample's files; that is ``[events]`` for the sample with no name."""
    return content["samples"][sample] if sample else content["events"]


def _shares(content: Content) -> Iterator[_Number]:
    """The fractions and the yields of the samples of a Dalitz analysis."""
    yield _Number("stage1", "signal_fraction", content.get("background", {}), "signal_fraction")
    for name, sample in content.get("samples", {}).items():
        yield _Number("stage1", labelled(name, "signal_events"), sample, "signal_events")
        parts = {"mistag": sample.get("mistag", {})} | sample.get("backgrounds", {})
        for part, table in parts.items():
            for key in ("fraction", "events"):
                yield _Number("stage1", labelled(name, f"{part}.{key}"), table, key)


def _numbers(analysis: Analysis, content: Content) -> Iterator[_Number]:
    """Every place at which the content may have a parameter of either stage."""
    tables = [("stage1", name, x) for name, x in content.get("components", {}).items()]
    for mode, listed in content.get("modes", {}).items():
        tables += [("stage1", labelled(mode, name), x) for name, x in listed.items()]
    stage2 = content.get("stage2", {})
    tables += [("stage2", name, x) for name, x in stage2.get("resonances", {}).items()]
    tables.append(("stage2", "nonresonant", stage2.get("nonresonant")))
    spelled = getattr(analysis.config.stage2, "waves", {})
    for wave, table in zip(spelled, stage2.get("waves", {}).values(), strict=True):
        tables.append(("stage2", f"nonresonant[{wave}]", table.get("nonresonant")))
    for group, name, table in tables:
        if isinstance(table, dict):
            yield from (_Number(group, f"{name}.{key}", table, key) for key in table)
    for name in content.get("resolution", {}):
        yield _Number("stage1", f"{name}.resolution", content["resolution"], name)
    for name, table in content.get("cp", {}).get("differences", {}).items():
        yield from (_Number("stage1", f"{name}.delta_{key}", table, key) for key in table)
    yield from _shares(content)


def redraw_constraints(
    analysis: Analysis,
    content: Content,
    truth: Mapping[str, Mapping[str, float]],
    rng: np.random.Generator,
) -> None:
    """Give each Gaussian constraint a new mean, around the `truth` of its stage and name.

    A constraint stands for another measurement, which a toy repeats too. Where the truth is not
    known, the constraint's own mean takes its place.
    """
    for group, name, table, key in sorted(_numbers(analysis, content), key=lambda x: x[:2]):
        number = table.get(key)
        if isinstance(number, dict) and "constraint" in number:
            mean, sigma = number["constraint"]
            centre = truth.get(group, {}).get(name, mean)
            number["constraint"] = [float(rng.normal(centre, sigma)), sigma]


def scale_yields(content: Content, scale: float) -> None:
    """Multiply each number of events that a Dalitz sample gives, with its limits and constraint."""
    for _, _, table, key in _shares(content):
        if key not in _YIELDS or key not in table:
            continue
        if not isinstance(table[key], dict):
            table[key] *= scale
            continue
        for part in table[key].keys() - {"fixed"}:
            table[key][part] = (scale * np.array(table[key][part])).tolist()


def shorten_search(analysis: Analysis, content: Content) -> None:
    """Leave each fit only the few starts that go with one from the truth."""
    config = analysis.config
    if config.fits_events:
        is_one_fit = config.reaction.type == "dalitz" and not config.stage1.bins
        starts = (
            _PLOT_STARTS if is_one_fit else min(_CELL_STARTS, most_starts(config.stage1.starts))
        )
        content.setdefault("stage1", {})["starts"] = starts
        if config.refit or (is_one_fit and config.stage2):
            starts = min(_REFIT_STARTS, (config.refit or Refit()).starts)
            content.setdefault("refit", {})["starts"] = starts
    if config.stage2:
        content["stage2"]["starts"] = min(_STAGE2_STARTS, config.stage2.starts)


def set_fraction_column(content: Content, parameter: str, column: str) -> None:
    """Take each event's own value of the fraction with this name from a column of the data."""
    (number,) = (x for x in _shares(content) if x.name == parameter)
    number.table[number.key] = column
