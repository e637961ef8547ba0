"""docs/config.md describes every key, and is what docs/make_config.py writes."""

import runpy
from pathlib import Path

import pytest

import argand
from argand.config.common import Table
from argand.examples.catalogue import write_example
from argand.physics.lineshapes.registry import SHAPES

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def generator():
    """The names that docs/make_config.py defines."""
    return runpy.run_path(str(DOCS / "make_config.py"))


def subclasses(table):
    for child in table.__subclasses__():
        yield child
        yield from subclasses(child)


def test_the_reference_is_current(generator):
    is_current = (DOCS / "config.md").read_text(encoding="utf-8") == generator["page"]()
    assert is_current, 'docs/config.md is stale. Run "python docs/make_config.py", and commit it.'


@pytest.mark.usefixtures("generator")  # which imports every table
def test_every_key_has_a_description():
    undescribed = [
        f"{table.__name__}.{key}"
        for table in subclasses(Table)
        for key, field in table.model_fields.items()
        if not field.description
    ]
    assert not undescribed, "Write a docstring below each of these keys."


def test_a_new_shape_needs_a_text(generator, monkeypatch):
    monkeypatch.setitem(SHAPES, "gaussian", lambda m, channel, *, mass: m)
    with pytest.raises(generator["Undescribed"], match='"gaussian" has no text'):
        generator["page"]()


def test_a_new_key_of_a_shape_needs_a_text(generator, monkeypatch):
    monkeypatch.setitem(SHAPES, "exponential", lambda m, channel, *, alpha, beta: m)
    with pytest.raises(generator["Undescribed"], match="exponential .* beta"):
        generator["page"]()


def test_loading_leaves_the_overrides_as_they_were(tmp_path):
    mass = {"range": [1.0, 2.0], "bins": 10}
    overrides = {"stage1.mass": mass, "stage1.mass.bins": 5}
    analysis = argand.load(write_example("compass-demo", tmp_path), overrides)
    assert analysis.config.stage1.mass.bins == 5
    assert mass == {"range": [1.0, 2.0], "bins": 10}
