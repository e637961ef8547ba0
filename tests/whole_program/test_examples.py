"""The examples that come with argand, and the one in the README."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
from support.paths import ROOT

import argand
from argand.analyses.kind import kind
from argand.analyses.validation import validate
from argand.examples.catalogue import list_examples, write_example


def test_the_readme_example_runs(toy, monkeypatch, capsys):
    shutil.move(toy.parent, toy.parents[1] / "my-fit")
    monkeypatch.chdir(toy.parents[1])
    readme = (ROOT / "README.md").read_text()
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    runpy.run_path("example.py", run_name="__main__")
    assert "a2(1320).mass" in capsys.readouterr().out and Path("matrix.pdf").exists()


@pytest.mark.parametrize("name", list_examples())
def test_every_example_resolves_to_a_model_that_data_can_fix(tmp_path, name, outside):
    """That builds its reaction, waves, components and resonances, and those of its variants."""
    if name == "compass-eta-pi":  # its model is set up on the bins of its input
        shutil.copytree(
            outside("compass_etapi"), tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
        tmp_path.chmod(0o700)
    analysis = argand.load(write_example(name, tmp_path))
    assert analysis.output == tmp_path / "results.zarr"
    assert validate(analysis)
    assert kind(analysis).degeneracies() == []
