"""The toys that tell what a difference between two models means, where no theorem does."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.kind import kind
from argand.analyses.study_settings import result_key
from argand.analyses.toy import ToyMaker
from argand.analyses.toy_content import Content, own_content
from argand.arrays import Floats
from argand.config.load import Analysis, from_content
from argand.datasets.files import digest
from argand.errors import ArgandError, ConfigError
from argand.execution.executor import Executor
from argand.execution.replicas import resumable_map
from argand.fitting import streams
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.null_toys import NullToys
from argand.studies.contrast import lowest_start, of_stage1


class Model(NamedTuple):
    """An analysis, its stage 1 if it has one, and the fit that is compared."""

    analysis: Analysis
    waves: xr.Dataset | None
    fit: xr.Dataset


def _files(null: Model, rival: Model, count: int) -> list[Path]:
    """Where the result of each toy is kept, so that a rerun does only what is missing."""
    folder = null.analysis.cache / "comparison" / digest([result_key(x.fit) for x in (null, rival)])
    return [folder / f"toy-{number}.npy" for number in range(count)]


def stage2_gains(null: Model, rival: Model, count: int, executor: Executor) -> Floats:
    """By how much the rival's χ² is lower, shape (toy, 1), in toys of the input of stage 2."""
    true, other = (kind(x.analysis).plan_stage2(x.waves) for x in (null, rival))
    if not (isinstance(true.fit, ResonanceFit) and isinstance(other.fit, ResonanceFit)):
        raise ConfigError("this kind of fit has no toys. Remove compare.toys.")
    start = null.fit["start_value"][lowest_start(null.fit)]
    values = dict(zip(null.fit["parameter"].values, start.values, strict=True))
    toys = NullToys(true.fit, true.fit.parameters.vector(values), other.fit, other.starts.seeds())
    seed = null.analysis.config.seed
    items = {
        path: (seed, streams.COMPARISON_TOYS, number)
        for number, path in enumerate(_files(null, rival, count))
    }
    return np.array(resumable_map(executor, "Comparison: toys", NullToys.gain, toys, items))


def _changed_alike(toy: Content, null: Content, rival: Content) -> Content:
    """The tables of a `toy` of the `null` model, with all that the `rival` changes in it."""
    changed = {key: value for key, value in toy.items() if key in rival or key not in null}
    for key, value in rival.items():
        if all(isinstance(tables.get(key), dict) for tables in (toy, null, rival)):
            changed[key] = _changed_alike(toy[key], null[key], value)
        elif value != null.get(key):
            changed[key] = value
    return changed


def _rival_on(toy: Analysis, null: Analysis, rival: Analysis) -> Analysis:
    """The rival model on the events of a toy, with all its starts and a store of its own."""
    content = _changed_alike(dict(toy.content), own_content(null), own_content(rival))
    content["stage1"] = content.get("stage1", {}) | {"starts": rival.config.stage1.starts}
    content["output"] = str(toy.output.with_name("rival.zarr"))
    return from_content(content, toy.path)


def _stage1_gain(
    shared: tuple[ToyMaker, Analysis, Analysis, int], item: tuple[int, Path]
) -> Floats:
    """By how much the rival's −2 ln L is lower in one toy: in all, and then in any cells."""
    make_toy, null, rival, size = shared
    number, folder = item
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run has left
    folder.mkdir(parents=True)
    try:
        toy = make_toy(number, folder)
        fits = [kind(x).stage1(Executor()) for x in (_rival_on(toy, null, rival), toy)]
        contrast = of_stage1(*fits)
    except ArgandError:
        return np.full(size, np.nan)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return np.append(contrast.delta, [] if contrast.cells is None else contrast.cells.delta)


def stage1_gains(null: Model, rival: Model, count: int, executor: Executor) -> Floats:
    """By how much the rival's −2 ln L is lower, shape (toy, 1 + cells), in simulated events."""
    make_toy = kind(null.analysis).toy_maker(null.fit, None, executor)
    status = null.fit["status"]
    size = 1 + (status.size if status.ndim else 0)
    items = {
        path: (number, path.with_suffix("").resolve())
        for number, path in enumerate(_files(null, rival, count))
    }
    shared = make_toy, null.analysis, rival.analysis, size
    return np.array(resumable_map(executor, "Comparison: toys", _stage1_gain, shared, items))
