"""Expressions of columns, against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from argand.datasets.formats.expressions import compile_expression
from argand.datasets.formats.table import Chunk, Jagged, Table
from argand.errors import DataError

RNG = np.random.default_rng(1)
X, Y = RNG.normal(size=(2, 200)) * 2
N, FLAGS = RNG.integers(0, 4, 200), RNG.integers(0, 16, 200).astype(np.uint8)
A, B = RNG.random((2, 200)) < 0.5
BIG = np.uint64(2**63 + 1) + np.arange(200, dtype=np.uint64)
PADDED = RNG.normal(size=(200, 3))
COLUMNS = {
    "x": X,
    "y": Y,
    "n": N,
    "flags": FLAGS,
    "a": A,
    "b": B,
    "zero_or_one": A.astype(np.int32),
    "big": BIG,
    "single": np.where(A, 0.35, 0.1).astype(np.float32),
    "fixed": PADDED,
    "jagged": Jagged.of(PADDED[np.arange(3) < N[:, None]], N),
    "K.fX": 2 * X,
    "_1_K~_Px": 3 * X,
    "x-y": 4 * X,
    "holes": np.where(A, np.nan, X),
}


def values(text):
    table = Table(Path("f"), {name: name for name in COLUMNS}, None)
    return compile_expression(text, "cut", table).exact(Chunk(Path("f"), COLUMNS, np.arange(200)))


MEANINGS = {
    "!a && b": ~A & B,
    "!a == b": ~A == B,
    "!n == 1": N == 0,
    "not n == 1": N != 1,
    "not a and b or x > 1": (~A & B) | (X > 1),
    "a || b && x > 0": A | (B & (X > 0)),
    "x > 1 & y < 2": (X > 1) & (Y < 2),
    "x > 1 | y < 0 & a": (X > 1) | ((Y < 0) & A),
    "~(x > 1) & zero_or_one": (X <= 1) & A,
    "~zero_or_one": ~A,
    "(flags & 4) != 0": FLAGS // 4 % 2 == 1,
    "flags >> 1 | 0x10": FLAGS // 2 + 16,
    "flags - 20": FLAGS.astype(int) - 20,
    "-flags * 100": FLAGS.astype(int) * -100,
    "-x^2": -(X**2),
    "2 * x^2 + 1": 2 * X**2 + 1,
    "2^-n": 0.5**N,
    "2**n**2": 2.0 ** (N**2),
    "x - y - 1": (X - Y) - 1,
    "x / 2 / 4 + 1/2": X / 8 + 0.5,
    "-1 < x <= 2": (X > -1) & (X <= 2),
    "a ? x : b ? y : 3": np.where(A, X, np.where(B, Y, 3)),
    "x if n > 1 else -x": np.where(N > 1, X, -X),
    "a == true && b != False": A & B,
    "a + b": A.astype(int) + B,
    "TMath::Abs(x) + TMath::Sqrt(n) * TMath::Pi()": abs(X) + N**0.5 * np.pi,
    "max(x, y, 0) - np.minimum(x, y)": np.max([X, Y, 0 * X], axis=0) - np.min([X, Y], axis=0),
    "atan2(y, x) + pow(2, x) + log(1 + n) / pi": np.angle(X + 1j * Y) + 2**X + np.log1p(N) / np.pi,
    "single == 0.35": A,
    "single >= 0.35 && -single >= -0.35": A,
    "abs(single) > 0.1": A,
    "n % 2 + n // 2": N % 2 + N // 2,
    "n - 2 < 0 || (n - 2) % 2 == 0": (N < 2) | (N % 2 == 0),
    "big % 2": (np.arange(200) + 1) % 2,
    "big - 9223372036854775809": np.arange(200),
    "big == 9223372036854775810": np.arange(200) == 1,
    "fixed[2] + len(fixed)": PADDED[:, 2] + 3,
    "n > 0 && jagged[0] > 1": (N > 0) & (PADDED[:, 0] > 1),
    "jagged[1] > 0 && Length$(jagged) > 1": (N > 1) & (PADDED[:, 1] > 0),
    "n == 0 || jagged[n - 1] > 0": (N == 0) | (PADDED[np.arange(200), N - 1] > 0),
    "n > 2 ? jagged[2] : 0": np.where(N > 2, PADDED[:, 2], 0),
    "K.fX + `_1_K~_Px`": 5 * X,
    "_1_K~_Px": 3 * X,
    "x-y": 4 * X,
    "X − Y": X - Y,
    "isnan(holes)": A,
    "!a && holes > 0": ~A & (X > 0),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_an_expression_means_what_root_or_python_means(text):
    assert values(text).astype(float) == pytest.approx(MEANINGS[text].astype(float), rel=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flags & 4 == 4", "character 6, ROOT and Python read"),
        ("flags & x > 0", "character 1, this is not true or false"),
        ("~flags", "not true or false"),
        ("!x > 1", "negates the first value only"),
        ("x < y == a", "chain is ambiguous"),
        ("x^2^3", "ambiguous"),
        ("x % 2", "negative"),
        ("(flags >> 2) & 1 == 0", "differently"),
        ("a & (1 << 0) == 0", "differently"),
        ("a == b == a", "ambiguous"),
        ("x = 1", 'character 3, .*write "=="'),
        ("(x > 1", "character 7, the expression ends too soon"),
        ("x > > 1", "character 5"),
        ("sqr(x)", 'Did you mean "sqrt"'),
        ("pow(x)", "takes 2 values"),
        ("x > 0 && Flag > 1", 'no column "Flag" for cut, at character 10. Did you mean "flags"'),
        ("fixed > 0", r"Pick one, as in x\[0\]"),
        ("x[0]", "not an array"),
        ("fixed[3]", "lacks in row 0 "),
        ("jagged[0]", f"lacks in row {np.argmax(N == 0)} "),
        ("!(holes > 0)", f"NaN or infinite in row {np.argmax(A)} "),
        ("1 / n", "NaN or infinite"),
        ("__import__('os')", "is no operator"),
        ("-" * 500 + "x", "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_refused_with_its_place(text, message):
    with pytest.raises(DataError, match=message):
        values(text)


def _joined(parts):
    """A formula with only the brackets that it needs: its text, how tightly it binds, its value."""
    (left, left_binds, a), sign, (right, right_binds, b) = parts
    binds, compute = {
        "||": (1, np.logical_or),
        "or": (1, np.logical_or),
        "&&": (2, np.logical_and),
        "and": (2, np.logical_and),
        "<": (3, np.less),
        ">=": (3, np.greater_equal),
        "+": (4, np.add),
        "-": (4, np.subtract),
        "*": (5, np.multiply),
    }[sign]
    if left_binds < binds or left_binds == binds == 3:
        left = f"({left})"
    if right_binds <= binds:
        right = f"({right})"
    return f"{left} {sign} {right}", binds, compute(a, b).astype(float)


LEAVES = st.sampled_from(
    [("x", 9, X), ("-y", 6, -Y), ("n", 9, 1.0 * N), ("a", 9, 1.0 * A), ("0.5", 9, 0 * X + 0.5)]
)
SIGNS = st.sampled_from(["||", "or", "&&", "and", "<", ">=", "+", "-", "*"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.recursive(LEAVES, lambda part: st.tuples(part, SIGNS, part).map(_joined), max_leaves=10))
def test_any_formula_agrees_with_numpy(formula):
    text, _, expected = formula
    assert np.array_equal(values(text), expected)
