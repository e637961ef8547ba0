"""The examples that come with argand, and the one in the README."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import ROOT

import argand
from argand.examples.catalogue import list_examples, write_example


def test_the_readme_example_runs(toy, monkeypatch):
    shutil.move(toy.parent, toy.parents[1] / "my-fit")
    monkeypatch.chdir(toy.parents[1])
    readme = (ROOT / "README.md").read_text()
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    result = subprocess.run(
        [sys.executable, "example.py"], capture_output=True, text=True, check=True
    )
    assert "a2(1320).mass" in result.stdout and Path("matrix.pdf").exists()


@pytest.mark.parametrize("name", list_examples())
def test_every_example_loads(tmp_path, name):
    assert argand.load(write_example(name, tmp_path)).output == tmp_path / "results.zarr"
