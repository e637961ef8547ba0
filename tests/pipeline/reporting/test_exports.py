"""Exported tables."""

import csv

import pytest
from support.dalitz_fits import fit

import argand


def test_the_exported_interference_fractions_are_a_triangle(dalitz_toy):
    result = fit(dalitz_toy)
    with (
        argand.export(argand.load(dalitz_toy)) / "csv" / "interference_fractions.csv"
    ).open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6 and all(float(row["interference_fraction_error"]) > 0 for row in rows)
    total = sum(float(row["interference_fraction"]) for row in rows) + result["fit_fraction"].sum()
    assert total == pytest.approx(1)
