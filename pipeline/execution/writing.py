"""Holding off other runs while one writes to a store."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from argand.config.load import Analysis
from argand.datasets.files import link_or_copy, replacing
from argand.datasets.locks import locked
from argand.datasets.store_records import node_attributes, read_contents

log = logging.getLogger("argand")


@contextmanager
def writing(analysis: Analysis, *, shared: bool = False) -> Iterator[None]:
    """Lock the store against other runs. The jobs of one array hold a `shared` lock."""
    read_contents(analysis.output)  # nothing is written beside a folder that is no store
    with locked(analysis.cache / "lock", analysis.output, shared=shared):
        if _former_folders(analysis):
            with one_job_at_a_time(analysis):
                _take_over_former_folders(analysis)
        yield


def _former_folders(analysis: Analysis) -> dict[Path, Path]:
    """The folders that a store of the first release lacks, each with the one that it used then.

    That release gave `fit.v1` and `fit.v2` one `fit.cache` and one `fit-variants`.
    """
    output = analysis.output
    groups = [node_attributes(output / name) for name in ("stage1", "stage2")]
    if analysis.nominal or not any(group.get("argand_format") == 1 for group in groups):
        return {}
    cache = output.with_name(f"{output.stem}.cache")
    pairs = {analysis.cache / "cells": cache / "cells"}
    pairs[analysis.beside("variants")] = output.with_name(f"{output.stem}-variants")
    return {new: old for new, old in pairs.items() if old.is_dir() and not new.exists()}


def _take_over_former_folders(analysis: Analysis) -> None:
    """Copy the first release's folders to their new places.

    The old ones stay for the other stores. Their files are named by their settings, so none clash.
    """
    for new, old in _former_folders(analysis).items():
        with replacing(new) as temporary:
            shutil.copytree(old, temporary, copy_function=link_or_copy)
        log.info("%s starts with the content of %s.", new, old)


def one_job_at_a_time(analysis: Analysis) -> AbstractContextManager[None]:
    """A lock under which one job of an array at a time sorts the events and creates the store."""
    return locked(analysis.cache / "turn", analysis.output, wait=True)
