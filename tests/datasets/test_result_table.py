"""Tables of results, and how their numbers are rounded when they are shown."""

import numpy as np
import pytest

from argand.datasets.result_table import Labels, Numbers, Table, rounded, text_table


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (1.316861, 0.001334, ("1.3169", "0.0013")),
        (-0.5736, 0.0424, ("-0.574", "0.042")),
        (2.0, 0.1, ("2.00", "0.10")),
        (47.26, 1.54, ("47.3", "1.5")),
        (2747.4, 175.8, ("2747", "176")),
        (1.0, 1e-30, ("1.000000000000", "0.000000000000")),
        (0.107, 0.0, ("0.107", "fixed")),
        (1.23456789, np.nan, ("1.23457", "unknown")),
        (1.5, np.inf, ("1.5", "unknown")),
        (1.5, -1.0, ("1.5", "unknown")),
    ],
)
def test_a_value_is_shown_to_two_digits_of_its_error(value, error, expected):
    assert rounded(value, error) == expected


def test_errors_follow_a_plus_minus_or_have_a_column_of_their_own():
    names = Labels("parameter", ["mass", "width"])
    values = Numbers("value", [1.3182, 0.107], [0.0012, 0.0])
    apart = Numbers("value", values.values, values.errors, error_header="error")
    table = Table("Fit", [names, values, apart])
    assert table.header() == ["parameter", "value", "value", "error"]
    assert table.texts(0) == ["mass", "1.3182 ± 0.0012", "1.3182", "0.0012"]
    assert table.texts(1) == ["width", "0.107 ± fixed", "0.107", "fixed"]
    assert table.labels == [names]
    assert table.numbers == [values, apart]
    assert table.rows == range(2)


def test_a_value_without_an_error_follows_its_style_or_another_error():
    assert Numbers("x", [1.23456]).texts(0) == ["1.235"]
    assert Numbers("x", [1.23456], [None], style="+.1f").texts(0) == ["+1.2"]
    assert Numbers("shift", [0.012345], rounded_like=[0.03]).texts(0) == ["0.012"]


def test_a_value_that_is_not_finite_is_shown_as_missing():
    assert Numbers("x", [np.nan]).texts(0) == ["–"]
    assert Numbers("x", [np.inf], rounded_like=[0.1], missing="failed").texts(0) == ["failed"]


def test_a_table_of_text_keeps_its_rows_as_they_are():
    table = text_table("Cuts", ["cut", "rows"], [["<b> & 1%", 40], ["x > 1", 0.123456789]], ["A."])
    assert table.header() == ["cut", "rows"]
    assert [table.texts(row) for row in table.rows] == [
        ["<b> & 1%", "40"],
        ["x > 1", "0.123456789"],
    ]
    assert table.numbers == []
    assert table.notes == ["A."]


def test_a_table_may_have_no_rows_or_be_a_title_alone():
    assert not text_table("Empty", ["cut"], []).rows
    assert not Table("Title").rows
    assert Table("Title").header() == []
